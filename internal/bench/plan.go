package bench

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"

	"speceval/internal/client"
	"speceval/prompts"
	"speceval/specdecode"
)

// Plan is the requests of a run, which are sent one at a time.
type Plan struct {
	Prompts []prompts.Prompt // in the order of sending
	Repeats int
	// Replay supplies the earlier turns' answers, so that later turns are asked what that run asked.
	Replay []specdecode.Record
	// AfterPrompt is called when all of a prompt's requests are done, and may stop the run.
	AfterPrompt func() (stop bool)
}

// Requests is how many records a lane has when the plan is complete.
func (p Plan) Requests() int {
	turns := 0
	for _, prompt := range p.Prompts {
		turns += 1 + len(prompt.FollowUps)
	}
	return turns * p.Repeats
}

// Lane is one server's part in a run.
type Lane struct {
	Driver
	Done      []specdecode.Record // by an earlier, unfinished run
	OnRecord  func(specdecode.Record) error
	OnDiscard func(specdecode.Attempt) error
}

type requestKey struct {
	category, id string
	turn, repeat int
}

type recordIndex map[requestKey]specdecode.Record

func indexRecords(records []specdecode.Record) recordIndex {
	index := make(recordIndex, len(records))
	for _, r := range records {
		index[requestKey{r.Category, r.Name(), r.Turn, r.Repeat}] = r
	}
	return index
}

// Run sends every request to each lane. The lanes take turns to go first, so that drift falls on
// all alike, and all continue the first lane's conversation.
func Run(ctx context.Context, plan Plan, lanes ...Lane) error {
	replay := indexRecords(plan.Replay)
	done := make([]recordIndex, len(lanes))
	for i, lane := range lanes {
		done[i] = indexRecords(lane.Done)
		for _, record := range lane.Done {
			lane.seen.add(record)
		}
	}
	firstLane := map[string]int{} // by category, so that the order alternates within each too
	for _, prompt := range plan.Prompts {
		if _, seen := firstLane[prompt.Category]; !seen {
			firstLane[prompt.Category] = len(firstLane)
		}
		for repeat := range plan.Repeats {
			questions := make([]client.Question, len(lanes))
			for i := range questions {
				questions[i] = client.Question{Prompt: prompt, Salt: rand.Text()}
			}
			var history []string
			for turn := range 1 + len(prompt.FollowUps) {
				key := requestKey{prompt.Category, prompt.Name(), turn, repeat}
				if earlier, ok := replay[key]; ok {
					history = earlier.History
				}
				for offset := range lanes {
					i := (firstLane[prompt.Category] + offset) % len(lanes)
					questions[i].History = history
					if err := lanes[i].ask(ctx, &questions[i], key, done[i]); err != nil {
						return err
					}
				}
				firstLane[prompt.Category]++
				_, answer := done[0][key].Parts()
				history = append(slices.Clip(history), answer)
			}
		}
		if plan.AfterPrompt() {
			break
		}
	}
	return nil
}

func (l Lane) ask(ctx context.Context, q *client.Question, key requestKey, done recordIndex) error {
	if _, ok := done[key]; ok {
		return nil
	}
	record, err := l.retry(ctx, job{template: l.Template}, q, func(a specdecode.Attempt) error {
		a.Repeat = key.repeat
		return l.OnDiscard(a)
	})
	if err != nil {
		return fmt.Errorf("prompt %s: %w", key.id, err)
	}
	record.PromptHash, record.Repeat = q.Prompt.Hash(), key.repeat
	done[key] = record
	return l.OnRecord(record)
}

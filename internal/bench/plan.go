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

// Plan is the requests of a run.
type Plan struct {
	Alone []prompts.Prompt // sent one at a time, in this order
	// Rounds follow in batches, at Concurrency. Each is complete before the next begins.
	Rounds      [][]prompts.Prompt
	Concurrency int
	Repeats     int
	// InPasses sends all of Alone once before any of it again, so that a drift shows between a prompt's repeats.
	InPasses bool
	// Replay supplies the earlier turns' answers, so that later turns are asked what that run asked.
	Replay []specdecode.Record
	// Enough is asked after each prompt that is alone and after each round, and may stop the run.
	Enough func() bool
}

// Requests is how many records a lane has for some of the plan's prompts.
func (p Plan) Requests(parts ...[]prompts.Prompt) int {
	turns := 0
	for _, prompt := range slices.Concat(parts...) {
		turns += 1 + len(prompt.FollowUps)
	}
	return turns * p.Repeats
}

// Lane is one server's part in a run.
type Lane struct {
	Driver
	Done      []specdecode.Record // by an earlier, unfinished run
	OnRecord  func(specdecode.Record) error
	OnBatch   func(specdecode.Batch, []specdecode.Record) error
	OnDiscard func(...specdecode.Attempt) error
	// OnProgress is told of each reply in a batch, and with a negative number, of those that were thrown away.
	OnProgress func(replies int)
}

type requestKey struct {
	category, id string
	turn, repeat int
}

// conversation is one repeat of a prompt.
type conversation struct {
	prompts.Prompt
	repeat int
}

func (c conversation) key(turn int) requestKey {
	return requestKey{c.Category, c.Name(), turn, c.repeat}
}

type recordIndex map[requestKey]specdecode.Record

func (index recordIndex) add(records ...specdecode.Record) recordIndex {
	for _, r := range records {
		index[requestKey{r.Category, r.Name(), r.Turn, r.Repeat}] = r
	}
	return index
}

// Runner carries out a Plan on each lane. All continue the first lane's conversations.
type Runner struct {
	plan   Plan
	replay recordIndex
	lanes  []*laneState
}

type laneState struct {
	Lane
	done    recordIndex
	streams int
	batches int // the highest number so far
}

// NewRunner takes up what the lanes have done already.
func NewRunner(plan Plan, lanes ...Lane) *Runner {
	r := &Runner{plan: plan, replay: recordIndex{}.add(plan.Replay...)}
	for _, lane := range lanes {
		state := &laneState{Lane: lane, done: recordIndex{}.add(lane.Done...), streams: plan.Concurrency}
		for _, record := range lane.Done {
			lane.seen.add(record)
			state.batches = max(state.batches, record.Batch)
		}
		r.lanes = append(r.lanes, state)
	}
	return r
}

// history is the answers that come before a turn. previous is the lane's own reply to the turn before it.
func (r *Runner) history(key requestKey, previous specdecode.Record) []string {
	for _, index := range []recordIndex{r.replay, r.lanes[0].done} {
		if asked, ok := index[key]; ok {
			return asked.History
		}
	}
	if key.turn == 0 {
		return nil
	}
	key.turn--
	if leading, ok := r.lanes[0].done[key]; ok {
		previous = leading
	}
	return continued(previous)
}

// continued is the history that follows a reply.
func continued(r specdecode.Record) []string {
	_, answer := r.Parts()
	return append(slices.Clip(r.History), answer)
}

// SendAlone sends the prompts that are timed, and reports whether the plan has had enough. The lanes take turns to go
// first, so that drift falls on all alike.
func (r *Runner) SendAlone(ctx context.Context) (enough bool, err error) {
	conversations := r.plan.conversations(r.plan.Alone, r.plan.InPasses)
	firstLane := map[string]int{} // by category, so that the order alternates within each too
	for _, c := range conversations {
		if _, seen := firstLane[c.Category]; !seen {
			firstLane[c.Category] = len(firstLane)
		}
		questions := make([]client.Question, len(r.lanes))
		for i := range questions {
			questions[i] = client.Question{Prompt: c.Prompt, Salt: rand.Text()}
		}
		for turn := range 1 + len(c.FollowUps) {
			for offset := range r.lanes {
				i := (firstLane[c.Category] + offset) % len(r.lanes)
				questions[i].History = r.history(c.key(turn), specdecode.Record{})
				if err := r.lanes[i].ask(ctx, &questions[i], c.key(turn)); err != nil {
					return false, err
				}
			}
			firstLane[c.Category]++
		}
		if c.repeat == r.plan.Repeats-1 && r.plan.Enough() {
			return true, nil
		}
	}
	return false, nil
}

// conversations has each repeat of each prompt.
func (p Plan) conversations(of []prompts.Prompt, inPasses bool) (all []conversation) {
	for _, prompt := range of {
		for repeat := range p.Repeats {
			all = append(all, conversation{prompt, repeat})
		}
	}
	if inPasses {
		slices.SortStableFunc(all, func(a, b conversation) int { return a.repeat - b.repeat })
	}
	return all
}

func (l *laneState) ask(ctx context.Context, q *client.Question, key requestKey) error {
	if _, ok := l.done[key]; ok {
		return nil
	}
	record, err := l.retry(ctx, job{template: l.Template}, q, func(spoilt ...specdecode.Attempt) error {
		spoilt[0].Repeat = key.repeat
		return l.OnDiscard(spoilt...)
	})
	if err != nil {
		return fmt.Errorf("prompt %s: %w", key.id, err)
	}
	record.PromptHash, record.Repeat = q.Prompt.Hash(), key.repeat
	l.done.add(record)
	return l.OnRecord(record)
}

package bench

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"speceval/internal/client"
	"speceval/scrape"
	"speceval/specdecode"
)

// batch is the conversations that were sent between two readings of the counters.
type batch struct {
	span
	records []specdecode.Record // those that can be kept
	replies []*client.Reply     // one for each record

	spoilt   []specdecode.Attempt
	failures int
	trouble  error  // the first failure, or else why the counters are not the batch's alone
	culprit  string // names what had the trouble
}

// sendBatch sends at most size of the pending conversations, starting one whenever another ends.
func (r *Runner) sendBatch(ctx context.Context, lane *laneState, pending []conversation, size int) *batch {
	b := &batch{culprit: "a batch"}
	clock := batchClock{
		streams: lane.streams,
		pending: len(pending),
		began:   time.Now(),
		open:    map[int]time.Time{},
	}
	j := job{template: lane.Template}
	j.Concurrency, j.MaxRequests = lane.streams, min(size, len(pending))
	j.enough = func(sent int) bool { return b.trouble != nil || clock.longEnough(sent) }
	j.question = func(i int) client.Question {
		c, turn, previous := pending[i], 0, specdecode.Record{}
		for record, done := lane.done[c.key(turn)]; done; record, done = lane.done[c.key(turn)] {
			turn, previous = turn+1, record
		}
		return client.Question{Prompt: c.Prompt, History: r.history(c.key(turn), previous), Salt: rand.Text()}
	}
	j.followUp = func(i int, q client.Question, answer specdecode.Record) (client.Question, bool) {
		q.History = r.history(pending[i].key(answer.Turn+1), answer)
		return q, answer.Turn < len(q.Prompt.FollowUps)
	}
	j.yield = func(o outcome) error {
		if o.err != nil || o.record.Turn == len(o.prompt.FollowUps) {
			clock.end(o.index)
		}
		b.add(o, pending[o.index].repeat)
		if o.err == nil {
			lane.OnProgress(1)
		}
		return nil
	}
	var err error
	b.span, err = lane.execute(ctx, j)
	if err = cmp.Or(err, b.unproved(lane.needsCounters())); err != nil {
		lane.OnProgress(-len(b.records))
		b.spoil(err)
	}
	return b
}

func (b *batch) add(o outcome, repeat int) {
	if o.err == nil {
		o.record.PromptHash, o.record.Repeat = o.prompt.Hash(), repeat
		b.records, b.replies = append(b.records, o.record), append(b.replies, o.reply)
		return
	}
	o.failure.Repeat = repeat
	b.spoilt = append(b.spoilt, *o.failure)
	if b.failures++; b.trouble == nil {
		b.trouble, b.culprit = o.err, "prompt "+o.prompt.Name()
	}
}

// unproved says why the replies cannot be kept, or is nil. Those with their own statistics need no counters.
func (b *batch) unproved(needsCounters bool) error {
	if b.counted != nil && b.failures > 0 && b.counted.Count(scrape.Tokens) == nil {
		b.counted, b.auditErr = nil, foreignError{"the counters may hold the work of a failed request"}
	}
	_, foreign := errors.AsType[foreignError](b.auditErr)
	if foreign && !needsCounters {
		return nil
	}
	return b.auditErr
}

// spoil throws the replies away.
func (b *batch) spoil(err error) {
	if _, changed := errors.AsType[ChangedError](err); changed || b.trouble == nil {
		b.trouble, b.culprit = err, "a batch"
	}
	reason := b.trouble.Error()
	if b.failures > 0 {
		reason = "it shared the counters with a request that failed: " + reason
	}
	for _, r := range b.records {
		b.spoilt = append(b.spoilt, specdecode.Attempt{
			ID: r.ID, Category: r.Category, Turn: r.Turn, Repeat: r.Repeat, Started: r.Started,
			Code: codeFor(b.trouble), Reason: reason,
		})
	}
	b.records, b.replies = nil, nil
}

// batchClock says when a batch may end. Streams fall idle while its last replies finish, so it must last several
// times as long as its longest conversation. Beyond that it would only have more to lose.
type batchClock struct {
	streams, pending int
	began            time.Time
	open             map[int]time.Time // when each conversation in flight began
	longest          time.Duration
}

// longEnough is asked before conversation number sent begins.
func (c *batchClock) longEnough(sent int) bool {
	const lengths, leastPerStream = 4, 2
	longest := c.longest
	for _, began := range c.open {
		longest = max(longest, time.Since(began))
	}
	c.open[sent] = time.Now()
	least := leastPerStream * c.streams
	return sent >= least && c.pending-sent >= least && time.Since(c.began) >= lengths*longest
}

func (c *batchClock) end(i int) {
	c.longest = max(c.longest, time.Since(c.open[i]))
	delete(c.open, i)
}

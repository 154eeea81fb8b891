package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"speceval/internal/client"
	"speceval/prompts"
	"speceval/specdecode"
	"speceval/specdecode/stats"
)

// SendRounds sends the prompts that are not timed.
func (r *Runner) SendRounds(ctx context.Context) error {
	for _, round := range r.plan.Rounds {
		for _, lane := range r.lanes {
			groups := [][]prompts.Prompt{round}
			// Statistics leave out the steps without a draft, and merged chunks would hide them too.
			if lane.needsCounters() || (lane.seen.undrafted && len(lane.counters.endpoints) > 0) {
				groups = stats.GroupBy(round, func(p prompts.Prompt) string { return p.Category })
			}
			for _, group := range groups {
				if err := r.sendGroup(ctx, lane, group); err != nil {
					return err
				}
			}
		}
		if r.plan.Enough() {
			break
		}
	}
	return nil
}

// needsCounters reports whether acceptance can be had from the counters, and in no other way.
func (s *Server) needsCounters() bool {
	return len(s.counters.endpoints) > 0 && !s.seen.ownCounts && s.Setup().Speculation != specdecode.SpeculationOff
}

// sendGroup sends batches until every turn of the prompts is done. After trouble the next batch is half as large, so
// that a request that fails often spoils little but itself.
func (r *Runner) sendGroup(ctx context.Context, lane *laneState, group []prompts.Prompt) error {
	pending := r.plan.conversations(group, true)
	const mostPerStream = 16
	largest := mostPerStream * r.plan.Concurrency
	size, fruitless := largest, 0
	for {
		if pending = slices.DeleteFunc(pending, lane.finished); len(pending) == 0 {
			return nil
		}
		b := r.sendBatch(ctx, lane, pending, size)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err := lane.keep(ctx, b); err != nil {
			return err
		}
		if b.trouble == nil {
			size, fruitless = min(2*size, largest), 0
			continue
		}
		// Halving gets past a request that fails, but not past another client.
		if fruitless++; len(b.records) > 0 || (b.failures > 0 && b.sent > 1) {
			fruitless = 0
		}
		size = max(b.sent/2, 1)
		if client.CauseOf(b.trouble) == "http_429" && lane.streams > 1 {
			lane.streams = max(b.peak/2, 1)
			lane.Note(fmt.Sprintf("the server limits requests, so the rest go in %s",
				specdecode.Plural(lane.streams, "stream")))
		}
		var err error
		switch {
		case isPermanent(b.trouble):
			err = b.trouble
		case fruitless == attempts:
			err = cmp.Or(lane.OnDiscard(b.spoilt...), lane.giveUp(b.trouble))
		default:
			err = lane.recoverFrom(ctx, b.trouble, measuring, lane.OnDiscard, b.spoilt...)
		}
		if _, changed := errors.AsType[ChangedError](err); changed {
			return err
		} else if err != nil {
			return fmt.Errorf("%s: %w", b.culprit, err)
		}
	}
}

// finished goes by the last turn, since no turn is done before the one that it follows.
func (l *laneState) finished(c conversation) bool {
	_, done := l.done[c.key(len(c.FollowUps))]
	return done
}

// keep completes the records of a batch that has any, and hands them over.
func (l *laneState) keep(ctx context.Context, b *batch) error {
	if len(b.records) == 0 {
		return nil
	}
	l.batches++
	whole := specdecode.Batch{
		Number: l.batches, Requests: len(b.records), PeakInFlight: b.peak, Seconds: b.ended.Sub(b.started).Seconds(),
	}
	if b.counted != nil {
		work := b.counted.Work(0)
		whole.Steps, whole.Spec = work.Steps, work.Spec
		if work.Steps != nil && *work.Steps == 0 { // the counter is not counting, or there is nothing to prove
			whole.Steps = nil
		}
	}
	streams := make([]stream, len(b.records))
	for i, reply := range b.replies {
		streams[i] = streamOf(reply)
	}
	proveSteps(b.records, streams, whole.Steps)

	var naming errgroup.Group
	naming.SetLimit(b.peak)
	for i, reply := range b.replies {
		naming.Go(func() error {
			r := &b.records[i]
			if r.StepTokens != nil {
				l.nameTokens(ctx, l.Template, reply)
			}
			reply.Trace(r)
			r.Batch = whole.Number
			r.DropTimings()
			return nil
		})
	}
	_ = naming.Wait() // none fails
	l.seen.add(specdecode.Record{Spec: whole.Spec, Steps: whole.Steps})
	l.done.add(b.records...)
	return l.OnBatch(whole, b.records)
}

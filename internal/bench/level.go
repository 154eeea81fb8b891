package bench

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"slices"

	"speceval/internal/client"
	"speceval/internal/engine"
	"speceval/prompts"
	"speceval/scrape"
	"speceval/specdecode"
	"speceval/specdecode/stats"
	"speceval/specdecode/steady"
)

// A timeout costs minutes, so fewer of them show that a server is dead.
const timeoutWeight = 8

// Traffic is what a level of a load test sends.
type Traffic struct {
	Prompts     []prompts.Prompt // cycled
	First       int              // the index of the first to send
	KeepReplies bool
	// Review may flag the records, before they are summed up.
	Review func([]specdecode.Record)
	OnDone func() // after each conversation, one call at a time
}

// levelTally gathers one level's requests as they end.
type levelTally struct {
	Traffic
	specdecode.Level
	hashes       map[int]string // by the prompt's index
	streams      []stream       // one for each record, if there are counters to hold them against
	audited      bool
	gaps         stats.Tally // between chunks, in microseconds
	firstFailure error
	unanswered   int // failures since the last reply, weighted
}

// Level warms the server for one load and measures it. No request is repeated, and the counters are read only while
// the server is drained. It also says how many conversations it began. Beside an error, the level is unfinished.
func (d Driver) Level(ctx context.Context, s Schedule, traffic Traffic) (specdecode.Level, int, error) {
	t := &levelTally{Traffic: traffic, gaps: stats.Tally{}, hashes: map[int]string{}}
	t.Level = specdecode.Level{Load: s.Load, Failures: map[string]int{}}
	j := job{Schedule: s, template: d.Template}
	j.question = func(i int) client.Question { return d.uncached(t.Traffic.Prompts[t.promptOf(i)]) }
	j.followUp = func(_ int, q client.Question, answer specdecode.Record) (client.Question, bool) {
		q.History = continued(answer)
		return q, answer.Turn < len(q.Prompt.FollowUps)
	}
	j.yield = func(o outcome) error {
		if endedByUs := errors.Is(o.err, context.Canceled); endedByUs {
			return o.err
		}
		return t.add(o)
	}
	measure := func() (span, error) {
		if err := d.warmLevel(ctx, s); err != nil {
			return span{}, err
		}
		t.audited = len(d.counters.endpoints) > 0
		return d.execute(ctx, j)
	}
	whole, err := measure()
	if errors.Is(err, scrape.ErrRestarted) {
		d.Note("the server restarted (server_restarted): warming up again")
		if err = d.startOver(ctx, false); err == nil {
			whole, err = measure()
		}
	}
	switch {
	case len(t.Records) == 0 && err == nil:
		err = fmt.Errorf("at %s, every request failed; the first because %w", s.Name(), t.firstFailure)
	case err == nil:
		if err = d.account(ctx, t, whole); err != nil {
			err = fmt.Errorf("at %s: %w", s.Name(), err)
		}
	}
	t.Unfinished = err != nil
	t.sumUp(whole, d.Setup())
	return t.Level, whole.sent, err
}

func (t *levelTally) promptOf(arrival int) int { return (t.First + arrival) % len(t.Traffic.Prompts) }

func (t *levelTally) sumUp(whole span, setup specdecode.Setup) {
	if t.Work != nil && t.Work.Steps != nil && *t.Work.Steps > 0 {
		proveSteps(t.Records, t.streams, t.Work.Steps)
	}
	for i := 0; setup.Speculation == specdecode.SpeculationOff && i < len(t.Records); i++ {
		t.Records[i].StepTokens = nil // a long list of ones
	}
	t.Review(t.Records)
	t.Started, t.Ended = whole.started, whole.ended
	t.PeakInFlight, t.Drained, t.Unsent = whole.peak, whole.drained, whole.unsent
	t.StepGapMS = t.gaps.Distribution(1e-3)
	t.Summarize()
	if t.Failed > 0 {
		t.Warnings.Addf(specdecode.FailedRequests, "no figure counts the %s that failed; the first because %v",
			specdecode.Plural(t.Failed, "request"), t.firstFailure)
	}
	t.Warnings = slices.Concat(t.Warnings, whole.lag, specdecode.FigureWarnings(t.Figures, setup.K),
		steady.MemoryWarnings(t.Records))
	for _, w := range specdecode.RecordWarnings(t.Records, nil) {
		if w.Code != specdecode.BufferedStream || whole.lag == nil { // a late reader sees bursts too
			t.Warnings.Add("", w)
		}
	}
}

func (t *levelTally) add(o outcome) error {
	if o.err != nil || o.record.Turn == len(o.prompt.FollowUps) {
		t.OnDone()
	}
	if o.err != nil {
		return t.fail(o)
	}
	t.unanswered = 0
	at := t.promptOf(o.index)
	if t.hashes[at] == "" {
		t.hashes[at] = t.Traffic.Prompts[at].Hash()
	}
	o.record.PromptHash = t.hashes[at]
	if !t.KeepReplies {
		o.record.Text, o.record.ToolCalls, o.record.History = "", nil, nil
	}
	if t.audited {
		t.streams = append(t.streams, streamOf(o.reply))
	}
	t.Records = append(t.Records, o.record)
	chunks := o.reply.Chunks
	if !o.record.Has(specdecode.BufferedStream) && o.reply.Engine.Chunk != engine.Token {
		for i := 1; i < len(chunks); i++ {
			t.gaps[int((chunks[i].At-chunks[i-1].At).Microseconds())]++
		}
	}
	return nil
}

// fail stores a failure, and ends the level once each stream has met a dead server.
func (t *levelTally) fail(o outcome) error {
	cause := client.CauseOf(o.err)
	o.failure.Code = specdecode.FailedRequests
	t.Discarded = append(t.Discarded, *o.failure)
	t.firstFailure = cmp.Or(t.firstFailure, o.err)
	t.Failed++
	t.Failures[cause]++
	switch {
	case cause == client.Timeout:
		t.unanswered += timeoutWeight
	case cause == client.Connection,
		client.Rejected(o.err) && len(t.Records) == 0: // some prompts may be refused, but not all
		t.unanswered++
	}
	if t.unanswered >= timeoutWeight*(max(t.Concurrency, 1)+1) {
		return fmt.Errorf("at %s, one request after another failed; the last because %w", t.Name(), o.err)
	}
	return nil
}

// account keeps the level's counters if they are ours alone. It fails if the server did not last.
func (d Driver) account(ctx context.Context, t *levelTally, whole span) error {
	if t.Failed > 0 {
		if err := d.Client.Ping(ctx); err != nil && !client.Rejected(err) && client.CauseOf(err) != "http_429" {
			return fmt.Errorf("the server stopped answering: %w", err)
		}
	}
	switch foreign, isForeign := errors.AsType[foreignError](whole.auditErr); {
	case errors.Is(whole.auditErr, scrape.ErrRestarted):
		return fmt.Errorf("%s: %w", specdecode.ServerRestarted, whole.auditErr)
	case isForeign && t.Failed > 0:
		t.Warnings.Addf(specdecode.FigureAbsent,
			"the counters are left out, because they hold the work of failed requests or of another client: %s",
			foreign.evidence)
	case isForeign:
		t.Warnings.Addf(specdecode.ForeignTraffic, "the counters are left out, and the load was higher than ours: %s",
			foreign.evidence)
	case whole.auditErr != nil:
		t.Warnings.Addf(specdecode.NoMetrics, "the counters are left out: %v%s",
			whole.auditErr, d.remedy(whole.auditErr))
	case whole.counted != nil:
		t.Work = new(whole.counted.Work(whole.ended.Sub(whole.started).Seconds()))
		d.seen.add(specdecode.Record{Spec: t.Work.Spec, Steps: t.Work.Steps})
	}
	return nil
}

// uncached keeps a repeated prompt from the prefix cache: by a salt, or where the engine takes none, by a
// random start. Single letters are one token each, so its length does not vary.
func (s *Server) uncached(p prompts.Prompt) client.Question {
	if s.Client.Engine.IsolatesCache() {
		return client.Question{Prompt: p, Salt: rand.Text()}
	}
	const letters = 6
	var tag []byte
	for range letters {
		tag = append(tag, byte('a'+mathrand.IntN(26)), ' ')
	}
	return client.Question{Prompt: p.WithPrefix(string(tag[:len(tag)-1]) + "\n")}
}

package bench

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"speceval/internal/client"
	"speceval/internal/engine"
	"speceval/prompts"
	"speceval/scrape"
	"speceval/specdecode"
	"speceval/specdecode/stats"
)

// MaxInFlight bounds a level whose server has stopped keeping up with its rate.
const MaxInFlight = 1 << 16

// A timeout costs minutes, so fewer of them show that a server is dead.
const timeoutWeight = 8

// Workload is what a load test sends. Only each prompt's first turn is used.
type Workload struct {
	Prompts     []prompts.Prompt // cycled
	KeepReplies bool
	OnDone      func() // after each request, one call at a time
}

// levelRun gathers one level's requests as they end.
type levelRun struct {
	*Target
	Workload
	hashes   []string
	deadline time.Time // zero without a time limit
	giveUp   context.CancelCauseFunc

	mu                  sync.Mutex
	level               specdecode.Level
	inFlight            int
	opening             int         // tokens in first chunks
	gaps                stats.Tally // in microseconds
	firstFailure        error
	unanswered, tooMany int // failures since the last reply, and how many mean a dead server
}

// Load runs one level. Counters are read only before and after it, while the server is drained.
func (t *Target) Load(ctx context.Context, s Schedule, w Workload) (specdecode.Level, error) {
	before, err := t.snapshot(ctx)
	if errors.Is(err, scrape.ErrRestarted) {
		t.Notify("the server restarted (server_restarted): warming up again")
		if err = t.startOver(ctx, false); err == nil {
			before, err = t.snapshot(ctx)
		}
	}
	if err != nil {
		return specdecode.Level{}, err
	}
	sending, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	run := &levelRun{Target: t, Workload: w, giveUp: giveUp, gaps: stats.Tally{}, tooMany: timeoutWeight * (max(s.Concurrency, 1) + 1),
		level: specdecode.Level{Load: specdecode.Load{Concurrency: s.Concurrency, Rate: s.Rate}, Failures: map[string]int{}}}
	for _, p := range w.Prompts[:min(len(w.Prompts), cmp.Or(s.MaxRequests, math.MaxInt))] {
		run.hashes = append(run.hashes, p.Hash())
	}

	stopLagWatch, err := watchLag()
	if err != nil {
		return run.level, err
	}
	run.dispatch(sending, s)
	lagWarnings := stopLagWatch()

	level := &run.level
	if err := context.Cause(sending); err != nil {
		return *level, err
	}
	if len(level.Records) == 0 {
		return *level, fmt.Errorf("at %s, every request failed; the first because %w", level.Name(), run.firstFailure)
	}
	if err := run.account(ctx, before); err != nil {
		return *level, fmt.Errorf("at %s: %w", level.Name(), err)
	}
	level.StepGapMS = run.gaps.Distribution(1e-3)
	level.Summarize()
	level.Warnings = append(level.Warnings, lagWarnings...)
	level.Warnings = append(level.Warnings, specdecode.FigureWarnings(level.Figures, t.Server.K)...)
	for _, w := range specdecode.RecordWarnings(level.Records, nil) {
		if w.Code != specdecode.BufferedStream || lagWarnings == nil { // a late reader sees bursts too
			level.Warnings = append(level.Warnings, w)
		}
	}
	return *level, nil
}

// dispatch sends each request at its arrival, or when there is room, and waits for them all.
func (run *levelRun) dispatch(ctx context.Context, s Schedule) {
	room := make(chan struct{}, cmp.Or(s.Concurrency, MaxInFlight))
	var requests sync.WaitGroup
	start := time.Now()
	open := ctx
	if s.MaxDuration > 0 {
		run.deadline = start.Add(s.MaxDuration)
		var cancel context.CancelFunc
		open, cancel = context.WithDeadline(ctx, run.deadline)
		defer cancel()
	}
	unsent := 0
	for i, offset := range s.arrivals() {
		arrival := start.Add(offset)
		if wait := time.Until(arrival); wait > 0 && sleep(ctx, wait) != nil {
			break
		}
		// An arrival from before the time limit may still go just after it, unless others are waiting.
		if mayGo := open.Err() == nil || (s.Rate > 0 && unsent == 0); mayGo && enter(open, room) {
			if s.Rate == 0 {
				arrival = time.Now()
			}
			requests.Go(func() {
				defer func() { <-room }()
				run.send(ctx, i, arrival)
			})
			continue
		}
		if s.Rate == 0 || ctx.Err() != nil {
			break
		}
		unsent++
	}
	requests.Wait()
	if s.Rate > 0 {
		// Each request owns its share of the schedule, or a short level would seem to beat its rate.
		span := time.Duration(float64(s.MaxRequests) / s.Rate * float64(time.Second))
		if sent := len(run.level.Records) + run.level.Failed; sent != s.MaxRequests || (s.MaxDuration > 0 && s.MaxDuration < span) {
			span = s.MaxDuration
		}
		_ = sleep(ctx, time.Until(start.Add(span))) // the caller sees ctx
	}
	end := time.Now()
	run.level.Started, run.level.Ended, run.level.Unsent = start.UTC(), start.UTC().Add(end.Sub(start)), unsent
}

// enter takes a place in the room, waiting for one while the level is open.
func enter(open context.Context, room chan<- struct{}) bool {
	select {
	case room <- struct{}{}:
		return true
	default:
	}
	select {
	case room <- struct{}{}:
		return true
	case <-open.Done():
		return false
	}
}

func (run *levelRun) send(ctx context.Context, i int, arrival time.Time) {
	i %= len(run.Prompts)
	q := client.Question{Prompt: run.uncached(run.Prompts[i]), Salt: rand.Text()}
	run.mu.Lock()
	run.inFlight++
	run.level.PeakInFlight = max(run.level.PeakInFlight, run.inFlight)
	run.mu.Unlock()

	reply, err := run.Client.Ask(ctx, run.Template, q)
	var record specdecode.Record
	if err == nil {
		record, err = run.loadRecord(q, reply)
	}

	run.mu.Lock()
	defer run.mu.Unlock()
	run.inFlight--
	run.OnDone()
	if !run.deadline.IsZero() && time.Now().After(run.deadline) {
		run.level.Drained++
	}
	if err != nil {
		run.fail(err)
		return
	}
	run.unanswered = 0
	run.opening += max(reply.FirstChunkTokens(), 1)
	record.PromptHash, record.WaitSeconds = run.hashes[i], new(max(reply.Started.Sub(arrival), 0).Seconds())
	run.level.Records = append(run.level.Records, record)
	run.learn(reply, record)
	if !record.Has(specdecode.BufferedStream) && run.Client.Engine.Chunk != engine.Token {
		for j := 1; j < len(reply.Chunks); j++ {
			run.gaps[int((reply.Chunks[j].At-reply.Chunks[j-1].At).Microseconds())]++
		}
	}
}

func (run *levelRun) loadRecord(q client.Question, reply *client.Reply) (specdecode.Record, error) {
	if reply.Tokens == nil {
		return specdecode.Record{}, errNoUsage
	}
	record := newRecord(q, reply, nil)
	record.StepTokens = nil
	if record.StepsSource == specdecode.FromStream { // a busy server merges steps
		record.Steps, record.StepsSource = nil, ""
	}
	if record.Has(specdecode.BufferedStream) { // to leave out a held-back reply would flatter the percentiles
		record.TTFTSeconds = new(reply.Chunks[0].At.Seconds())
	}
	if !run.KeepReplies {
		record.Text, record.ToolCalls = "", nil
	}
	if err := record.Check(); err != nil {
		return record, &client.Error{Cause: client.Malformed, Message: "the server's figures contradict each other: " + err.Error()}
	}
	return record, nil
}

func (run *levelRun) fail(err error) {
	run.level.Failed++
	run.level.Failures[client.CauseOf(err)]++
	run.firstFailure = cmp.Or(run.firstFailure, err)
	switch cause := client.CauseOf(err); {
	case cause == client.Timeout:
		run.unanswered += timeoutWeight
	case cause == client.Connection, client.Rejected(err) && len(run.level.Records) == 0: // a few prompts may be refused, but not all
		run.unanswered++
	}
	if run.unanswered >= run.tooMany {
		run.giveUp(fmt.Errorf("at %s, one request after another failed; the last because %w", run.level.Name(), err))
	}
}

// account keeps the level's counters if they are ours alone. It fails if the server did not last.
func (run *levelRun) account(ctx context.Context, before []scrape.Snapshot) error {
	level := &run.level
	warn := func(code specdecode.Code, message string) {
		level.Warnings = append(level.Warnings, specdecode.Warning{Code: code, Message: message})
	}
	if level.Failed > 0 {
		if err := run.Client.Ping(ctx); err != nil && !client.Rejected(err) && client.CauseOf(err) != "http_429" {
			return fmt.Errorf("the server stopped answering: %w", err)
		}
		warn(specdecode.FailedRequests, fmt.Sprintf("no figure counts the %s that failed; the first because %v", specdecode.Plural(level.Failed, "request"), run.firstFailure))
	}
	if len(run.endpoints) == 0 {
		return nil
	}
	ours := usage{requests: len(level.Records), opening: run.opening}
	for i := range level.Records {
		ours.tokens += level.Records[i].Tokens
	}
	account, err := run.settle(ctx, before, ours)
	switch {
	case errors.Is(err, scrape.ErrRestarted):
		return fmt.Errorf("%s: %w", specdecode.ServerRestarted, err)
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		warn(specdecode.NoMetrics, "the counters are left out: "+err.Error()+run.advice(err))
	case account.foreign != "" && level.Failed > 0:
		warn(specdecode.FigureAbsent, "the counters are left out, because they hold the work of failed requests or of another client: "+account.foreign)
	case account.foreign != "":
		warn(specdecode.ForeignTraffic, "the counters are left out, and the load was higher than ours: "+account.foreign)
	default:
		level.Work = new(account.delta.Work(level.Ended.Sub(level.Started).Seconds()))
		run.seen.add(specdecode.Record{Spec: level.Work.Spec, Steps: level.Work.Steps})
	}
	return nil
}

package experiment

import (
	"cmp"
	"context"
	"strings"

	"speceval/internal/bench"
	"speceval/prompts"
	"speceval/specdecode"
	"speceval/specdecode/steady"
)

// loadTest is the levels of a load test, under way.
type loadTest struct {
	*experiment
	// remembers is set once a drafter is known to remember replies. Until then every level starts at the first prompt.
	remembers bool
	reached   int // how far through the prompts any level has got
}

// measureLoad takes the levels in order. At each, the servers take turns to go first.
func (e *experiment) measureLoad(ctx context.Context) error {
	t := &loadTest{experiment: e}
	for _, r := range e.recorders {
		if err := t.prepare(ctx, r); err != nil {
			return r.explain(err)
		}
	}
	for i, schedule := range e.Load.Levels {
		first := 0
		if t.remembers {
			first = t.reached
		}
		for offset := range e.recorders {
			r := e.recorders[(i+offset)%len(e.recorders)]
			if err := t.measureLevel(ctx, r, schedule, first); err != nil {
				return r.explain(err)
			}
		}
	}
	for _, r := range e.recorders {
		r.checkMemory(ctx, r.File.Levels[0].AcceptRate)
		if e.Settings.Schedule.SyntheticPromptTokens == 0 {
			r.File.Prompts = r.File.Prompts[:min(t.reached, len(r.File.Prompts))]
		}
	}
	return nil
}

// prepare warms a server, makes up its prompts if it must, and finds out whether they may be sent twice.
func (t *loadTest) prepare(ctx context.Context, r *recorder) (err error) {
	if err := r.driver.Warm(ctx); err != nil {
		return err
	}
	if tokens := t.Settings.Schedule.SyntheticPromptTokens; tokens > 0 {
		extend := func(p prompts.Prompt) prompts.Prompt { return p.WithSystem(t.Load.System).WithSuffix(t.Load.Suffix) }
		if r.header.Prompts, err = r.driver.Synthesize(ctx, tokens, extend); err != nil {
			return err
		}
		if err := r.SetHeader(r.header); err != nil {
			return err
		}
	}
	levels := t.Load.Levels
	if once := len(levels) == 1 && levels[0].MaxRequests > 0 && levels[0].MaxRequests <= len(r.header.Prompts); once {
		return nil
	}
	if err = r.probeMemory(ctx); r.remembers {
		t.remembers = true
		r.note("the drafter remembers earlier replies, so each level gets prompts of its own")
	}
	return err
}

// measureLevel keeps whatever finished, even beside an error.
func (t *loadTest) measureLevel(ctx context.Context, r *recorder, schedule bench.Schedule, first int) error {
	name := strings.TrimSpace(r.target.Name + " " + schedule.Name())
	t.notify(Event{Stage: name, Total: cmp.Or(schedule.MaxRequests, -1)})
	level, sent, err := r.driver.Level(ctx, schedule, bench.Traffic{
		Prompts: prompts.Interleave(r.header.Prompts), First: first, KeepReplies: t.Load.KeepReplies,
		OnDone: func() { t.notify(Event{Ticks: 1}) },
		Review: func(records []specdecode.Record) { r.markRemembered(schedule.Load, records) },
	})
	t.reached, t.remembers = max(t.reached, first+sent), t.remembers || r.remembers
	if len(level.Records) == 0 && (r.Empty() || level.Failed == 0) {
		return err
	}
	if err == nil && !r.remembers {
		records := steady.AtFullLoad(level.Records)
		level.Warnings.Add("", steady.ChangeWarnings(records, r.recheck(ctx, records))...)
	}
	if err := cmp.Or(r.AddLevel(level), r.saveServer(), err); err != nil {
		return err
	}
	t.notify(Event{Level: &level, Target: r.target.Name})
	return nil
}

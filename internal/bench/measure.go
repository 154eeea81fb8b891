package bench

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"speceval/internal/client"
	"speceval/internal/engine"
	"speceval/prompts"
	"speceval/scrape"
	"speceval/specdecode"
)

const (
	attempts = 3
	// warmupTokens is enough for a server to compile and capture its decode path.
	warmupTokens = 64
	mostProbes   = 8
)

// foreignError means that another client's work is in the counters around a request.
type foreignError struct{ evidence string }

func (e foreignError) Error() string { return e.evidence + ": another client is using it" }

// Warm sends prompts whose figures are not kept. They are sent again after a restart.
func (t *Target) Warm(ctx context.Context, warmups []prompts.Prompt) error {
	t.warmups = warmups
	request := t.Request
	if limit := t.Server.MaxModelLen; limit > 0 && request.MaxTokens > limit {
		return &client.Error{Cause: client.BadSetting, Message: fmt.Sprintf(
			"--max-tokens %d is above the server's context length of %d", request.MaxTokens, limit)}
	}
	request.MaxTokens = min(request.MaxTokens, warmupTokens)
	template, err := t.Client.Template(request, t.Traced)
	if err != nil {
		return err
	}
	for _, p := range warmups {
		ask := asking{template: template, warming: true, discard: func(a specdecode.Attempt) error {
			t.Notify("repeating a warm-up, because " + a.Reason)
			return nil
		}}
		record, err := t.measure(ctx, &client.Question{Prompt: p, Salt: rand.Text()}, ask)
		if err != nil {
			return fmt.Errorf("warm-up: %w", err)
		}
		if record.Spec != nil && request.Greedy() && !record.Has(specdecode.ForeignTraffic) && len(t.Server.Probes) < mostProbes {
			t.Server.Probes = append(t.Server.Probes, specdecode.NewProbe(record))
		}
	}
	if t.emptyPage && len(t.endpoints) == 0 && len(warmups) > 0 {
		return t.lookAgain(ctx)
	}
	return nil
}

// asking is how one request is to be made.
type asking struct {
	template *client.Template
	warming  bool // then other clients and restarts spoil nothing
	discard  func(specdecode.Attempt) error
}

// measure repeats a request until it is clean. It gives q a fresh salt for each repeat.
func (t *Target) measure(ctx context.Context, q *client.Question, ask asking) (specdecode.Record, error) {
	for attempt := 1; ; attempt++ {
		started := time.Now()
		record, err := t.attempt(ctx, *q, ask)
		if err == nil || ctx.Err() != nil || client.Rejected(err) || errors.Is(err, scrape.ErrReplicas) {
			return record, err
		}
		spoilt := specdecode.Attempt{ID: q.Prompt.ID, Category: q.Prompt.Category, Turn: len(q.History),
			Started: started.UTC().Truncate(time.Millisecond), Code: codeFor(err), Reason: err.Error()}
		var recovery error
		restarted := false
		if attempt < attempts {
			restarted, recovery = t.recover(ctx, err)
		}
		if restarted {
			spoilt.Code = specdecode.ServerRestarted
		}
		if err := cmp.Or(ask.discard(spoilt), recovery); err != nil {
			return record, err
		}
		if attempt == attempts {
			return record, fmt.Errorf("gave up after %d attempts: %w%s", attempts, err, t.advice(err))
		}
		// Without counters, a lost connection is the only sign of a restart.
		if restarted || (client.CauseOf(err) == client.Connection && len(t.endpoints) == 0) {
			if err := t.startOver(ctx, ask.warming); err != nil {
				return record, err
			}
		}
		q.Salt = rand.Text()
	}
}

func codeFor(err error) specdecode.Code {
	if _, foreign := errors.AsType[foreignError](err); foreign {
		return specdecode.ForeignTraffic
	}
	if errors.Is(err, scrape.ErrRestarted) {
		return specdecode.ServerRestarted
	}
	return specdecode.Retried
}

func (t *Target) advice(err error) string {
	_, lagging := errors.AsType[lagError](err)
	switch code := codeFor(err); {
	case code == specdecode.ForeignTraffic && t.Client.Engine.StatsHint != "" && t.Setup().Speculation == specdecode.SpeculationOn:
		return "\n  Use an idle server, " + t.Client.Engine.StatsHint + ", or pass --metrics-url none"
	case code == specdecode.ForeignTraffic:
		return "\n  Use an idle server, or pass --metrics-url none"
	case lagging || code == specdecode.ServerRestarted:
		return "\n  If several replicas or workers are behind this address, give each one's own as a --metrics-url; or pass --metrics-url none"
	}
	return ""
}

func (t *Target) attempt(ctx context.Context, q client.Question, ask asking) (specdecode.Record, error) {
	before, err := t.snapshot(ctx)
	if err != nil {
		return specdecode.Record{}, err
	}
	reply, err := t.Client.Ask(ctx, ask.template, q)
	if err != nil {
		return specdecode.Record{}, err
	}
	counted, err := t.countersFor(ctx, before, reply)
	_, foreign := errors.AsType[foreignError](err)
	if err != nil && (!foreign || (reply.Spec == nil && !ask.warming)) {
		return specdecode.Record{}, err
	}
	if reply.Tokens == nil {
		return specdecode.Record{}, errNoUsage
	}
	record := newRecord(q, reply, counted)
	if foreign {
		record.Flags = append(record.Flags, specdecode.ForeignTraffic)
	}
	if t.Traced {
		t.Client.Trace(ctx, reply, &record)
	}
	if err := record.Check(); err != nil {
		return specdecode.Record{}, fmt.Errorf("the server's figures contradict each other: %w", err)
	}
	t.learn(reply, record)
	return record, nil
}

var errNoUsage = &client.Error{Cause: client.NoUsage,
	Message: "the reply had no usage and no counter gave its length, so its tokens cannot be counted (does a proxy drop stream_options? try --no-stream)"}

// snapshot reads the counters, and checks that they carry on from the last reading.
func (t *Target) snapshot(ctx context.Context) ([]scrape.Snapshot, error) {
	now, err := scrape.ReadAll(ctx, t.endpoints)
	if err != nil {
		return nil, err
	}
	if _, err := scrape.Diff(t.last, now); err != nil {
		return nil, err
	}
	t.last = now
	return now, nil
}

// countersFor gives the counters' change if it is the reply's alone. It fills in a missing token count.
func (t *Target) countersFor(ctx context.Context, before []scrape.Snapshot, reply *client.Reply) (*scrape.Delta, error) {
	if len(t.endpoints) == 0 {
		return nil, nil
	}
	ours := usage{requests: 1, tokens: *cmp.Or(reply.Tokens, new(-1)), opening: max(reply.FirstChunkTokens(), 1)}
	if t.Client.Engine.Chunk == engine.Step {
		ours.steps = len(reply.Chunks) - 1
	}
	account, err := t.settle(ctx, before, ours)
	if err != nil {
		return nil, err
	}
	if account.foreign != "" {
		return nil, foreignError{account.foreign}
	}
	t.seen.rounded = t.seen.rounded || account.delta.Rounded()
	t.seen.onlyDrafts = countsOnlyDrafts(account.delta)
	if reply.Tokens == nil && account.delta.Count(scrape.Requests) != nil {
		reply.Tokens = account.delta.Count(scrape.Tokens)
	}
	return &account.delta, nil
}

// recover waits until another attempt stands a chance, and reports whether the server restarted.
func (t *Target) recover(ctx context.Context, cause error) (restarted bool, err error) {
	if codeFor(cause) == specdecode.Retried {
		pause := t.Patience.Gauge
		if client.CauseOf(cause) == "http_429" {
			pause = t.Patience.Recover
		}
		if err := sleep(ctx, pause); err != nil {
			return false, err
		}
		if err := t.awaitServer(ctx, max(t.Wait, t.Patience.Recover)); err != nil {
			return false, fmt.Errorf("the server stopped answering: %w", err)
		}
	}
	t.awaitQuiet(ctx)
	_, err = t.snapshot(ctx)
	if errors.Is(err, scrape.ErrReplicas) {
		return false, err
	}
	return errors.Is(cause, scrape.ErrRestarted) || errors.Is(err, scrape.ErrRestarted), nil
}

// startOver warms a restarted server, and refuses one that is no longer the set-up being measured.
func (t *Target) startOver(ctx context.Context, warming bool) error {
	was, endpoints := t.Setup(), t.endpoints
	if err := t.identify(ctx); err != nil {
		return fmt.Errorf("%s: %s", specdecode.ServerRestarted, err.Error())
	}
	if warming {
		return nil
	}
	if err := t.Warm(ctx, t.warmups); err != nil {
		return err
	}
	change := ""
	if d := was.Difference(t.Setup(), specdecode.OfAnything); d != nil {
		change = "its " + d.Change()
	} else if len(endpoints) != len(t.endpoints) {
		change = "its metrics changed"
	}
	if change != "" {
		t.Server = was.Server
		return fmt.Errorf("%s: the server came back different (%s), so its figures cannot join the earlier ones", specdecode.ServerRestarted, change)
	}
	return nil
}

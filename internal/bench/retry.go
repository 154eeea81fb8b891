package bench

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"speceval/internal/client"
	"speceval/prompts"
	"speceval/scrape"
	"speceval/specdecode"
)

const (
	attempts = 3
	// warmupTokens is enough for a server to compile and capture its decode path.
	warmupTokens = 64
)

// Driver gets clean measurements from a server: it warms it, repeats what was spoilt, and outlasts a restart.
type Driver struct {
	*Server
	Warmups []prompts.Prompt
}

// Warm sends the warm-ups, whose figures are not kept.
func (d Driver) Warm(ctx context.Context) error {
	request := d.Request
	if limit := d.Info.MaxModelLen; limit > 0 && request.MaxTokens > limit {
		return &client.Error{Cause: client.BadSetting, Message: fmt.Sprintf(
			"--max-tokens %d is above the server's context length of %d", request.MaxTokens, limit)}
	}
	request.MaxTokens = min(request.MaxTokens, warmupTokens)
	discard := func(a specdecode.Attempt) error {
		d.Note("repeating a warm-up, because " + a.Reason)
		return nil
	}
	for i, p := range d.Warmups {
		request := request
		if i == 0 && len(d.Warmups) > 1 {
			request.Temperature = 0 // only a reply that repeats can show that the drafter is still the same
		}
		template, err := d.Client.Template(request, d.Traced)
		if err != nil {
			return err
		}
		q := &client.Question{Prompt: p, Salt: rand.Text()}
		if _, err := d.retry(ctx, job{template: template, purpose: warming}, q, discard); err != nil {
			if _, changed := errors.AsType[ChangedError](err); changed {
				return err
			}
			return fmt.Errorf("warm-up: %w", err)
		}
	}
	if len(d.counters.endpoints) > 0 || !errors.Is(d.counters.absent, scrape.ErrNoCounters) || len(d.Warmups) == 0 {
		return nil
	}
	// Some pages list a counter only once it has counted. The engine stays, so that the requests do.
	if _, err := d.counters.find(ctx, d.Client); err != nil {
		return err
	}
	d.counters.awaitQuiet(ctx)
	return d.revise(d.counters.describe)
}

// askAlone sends one request of a job's kind, once. A failure to read the counters is that request's.
func (s *Server) askAlone(ctx context.Context, j job, q client.Question) (o outcome) {
	sent := time.Now()
	j.Schedule, j.question = oneAtATime, func(int) client.Question { return q }
	j.yield = func(only outcome) error {
		o = only
		return nil
	}
	if _, err := s.execute(ctx, j); err != nil {
		return newOutcome(q, sent, nil, nil, err)
	}
	return o
}

// retry repeats a request until it is clean. It gives q a fresh salt for each repeat.
func (d Driver) retry(
	ctx context.Context, j job, q *client.Question, discard func(specdecode.Attempt) error,
) (specdecode.Record, error) {
	for attempt := 1; ; attempt++ {
		o := d.askAlone(ctx, j, *q)
		_, changed := errors.AsType[ChangedError](o.err)
		permanent := changed || client.Rejected(o.err) || errors.Is(o.err, scrape.ErrReplicas)
		if o.err == nil || ctx.Err() != nil || permanent {
			return o.record, o.err
		}
		if attempt == attempts {
			gaveUp := fmt.Errorf("gave up after %d attempts: %w%s", attempts, o.err, d.remedy(o.err))
			return o.record, cmp.Or(discard(*o.failure), gaveUp)
		}
		restarted, err := d.awaitRecovery(ctx, o.err)
		if restarted {
			o.failure.Code = specdecode.ServerRestarted
		}
		err = cmp.Or(discard(*o.failure), err)
		// Without counters, a lost connection is the only sign of a restart.
		lost := client.CauseOf(o.err) == client.Connection && len(d.counters.endpoints) == 0
		if err == nil && (restarted || lost) {
			err = d.startOver(ctx, j.purpose == warming)
		}
		if err != nil {
			return o.record, err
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

// remedy is a line of advice for an audit that failed, or is empty.
func (s *Server) remedy(err error) string {
	_, lagging := errors.AsType[lagError](err)
	hint := s.Client.Engine.StatsHint
	switch code := codeFor(err); {
	case code == specdecode.ForeignTraffic && hint != "" && s.Setup().Speculation == specdecode.SpeculationOn:
		return "\n  Use an idle server, " + hint + ", or pass --metrics-url none"
	case code == specdecode.ForeignTraffic:
		return "\n  Use an idle server, or pass --metrics-url none"
	case lagging || code == specdecode.ServerRestarted:
		return "\n  If several replicas or workers are behind this address, give each one's own as a --metrics-url; " +
			"or pass --metrics-url none"
	}
	return ""
}

// awaitRecovery waits until another attempt stands a chance, and reports whether the server restarted.
func (d Driver) awaitRecovery(ctx context.Context, cause error) (restarted bool, err error) {
	if codeFor(cause) == specdecode.Retried {
		pause := d.Patience.Gauge
		if client.CauseOf(cause) == "http_429" {
			pause = d.Patience.Recover
		}
		if err := sleep(ctx, pause); err != nil {
			return false, err
		}
		if err := d.await(ctx, max(d.Patience.Start, d.Patience.Recover)); err != nil {
			return false, fmt.Errorf("the server stopped answering: %w", err)
		}
	}
	d.counters.awaitQuiet(ctx)
	_, err = d.counters.snapshot(ctx)
	if errors.Is(err, scrape.ErrReplicas) {
		return false, err
	}
	return errors.Is(cause, scrape.ErrRestarted) || errors.Is(err, scrape.ErrRestarted), nil
}

// startOver warms a restarted server. Once measuring has begun, it must be the set-up that it was.
func (d Driver) startOver(ctx context.Context, warmingUp bool) error {
	endpoints := len(d.counters.endpoints)
	if !warmingUp {
		d.Earlier = append(d.Earlier, d.Setup())
		d.restarted, d.unheard = true, true
	}
	err := d.identify(ctx)
	if _, changed := errors.AsType[ChangedError](err); err != nil && !changed {
		// Not wrapped, or a refusal would be taken for a mistake in the user's settings.
		return fmt.Errorf("%s: %s", specdecode.ServerRestarted, err.Error())
	}
	if err != nil || warmingUp {
		return err
	}
	if err := d.Warm(ctx); err != nil {
		return err
	}
	if endpoints != len(d.counters.endpoints) {
		return ChangedError{Change: "metrics changed", Restarted: true}
	}
	return nil
}

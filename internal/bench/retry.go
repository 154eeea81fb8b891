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

const attempts = 3

// Driver gets clean measurements from a server: it warms it, repeats what was spoilt, and outlasts a restart.
type Driver struct {
	*Server
	Warmups []prompts.Prompt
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
	ctx context.Context, j job, q *client.Question, discard discarder,
) (specdecode.Record, error) {
	for attempt := 1; ; attempt++ {
		o := d.askAlone(ctx, j, *q)
		if o.err == nil || ctx.Err() != nil || isPermanent(o.err) {
			return o.record, o.err
		}
		if attempt == attempts {
			return o.record, cmp.Or(discard(*o.failure), d.giveUp(o.err))
		}
		if err := d.recoverFrom(ctx, o.err, j.purpose, discard, *o.failure); err != nil {
			return o.record, err
		}
		q.Salt = rand.Text()
	}
}

// isPermanent reports whether another attempt would fail alike.
func isPermanent(err error) bool {
	_, changed := errors.AsType[ChangedError](err)
	return changed || client.Rejected(err) || errors.Is(err, scrape.ErrReplicas)
}

func (d Driver) giveUp(err error) error {
	return fmt.Errorf("gave up after %d attempts: %w%s", attempts, err, d.remedy(err))
}

// discarder stores attempts that are thrown away.
type discarder = func(...specdecode.Attempt) error

// recoverFrom discards what an error spoilt, and makes the server ready for another attempt.
func (d Driver) recoverFrom(
	ctx context.Context, cause error, during purpose, discard discarder, spoilt ...specdecode.Attempt,
) error {
	restarted, err := d.awaitRecovery(ctx, cause)
	for i := 0; restarted && i < len(spoilt); i++ {
		spoilt[i].Code = specdecode.ServerRestarted
	}
	err = cmp.Or(discard(spoilt...), err)
	// Without counters, a lost connection is the only sign of a restart.
	lost := client.CauseOf(cause) == client.Connection && len(d.counters.endpoints) == 0
	if err == nil && (restarted || lost) {
		err = d.startOver(ctx, during == warming)
	}
	return err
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
	const replicas = "\n  If several replicas or workers are behind this address, give each one's own as a " +
		"--metrics-url; or pass --metrics-url none"
	_, lagging := errors.AsType[lagError](err)
	hint := s.Client.Engine.StatsHint
	switch code := codeFor(err); {
	case code == specdecode.ForeignTraffic && hint != "" && s.Setup().Speculation == specdecode.SpeculationOn:
		return "\n  Use an idle server, " + hint + ", or pass --metrics-url none"
	case code == specdecode.ForeignTraffic:
		return "\n  Use an idle server, or pass --metrics-url none"
	case lagging:
		return "\n  If a gateway replays stored replies, turn its cache off" + replicas
	case code == specdecode.ServerRestarted:
		return replicas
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

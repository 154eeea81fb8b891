package bench

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"speceval/internal/client"
	"speceval/internal/engine"
	"speceval/scrape"
)

// usage is what our own requests used.
type usage struct {
	requests int
	tokens   int // negative if unknown
	opening  int // tokens that came in first chunks, which no decode step need account for
	// shared is set for measured requests that overlapped. The drafts that their ends cut off can hide late ones.
	shared bool
	steps  int // as far as the stream showed them, or 0
}

// add counts a reply. Only a reply that was alone can be trusted to have a chunk for each step.
func (u *usage) add(reply *client.Reply, alone bool) {
	u.requests++
	u.tokens += *cmp.Or(reply.Tokens, new(-1))
	u.opening += max(reply.FirstChunkTokens(), 1)
	if alone && reply.Engine.Chunk == engine.Step {
		u.steps += len(reply.Chunks) - 1
	}
}

// lagError means that the counters never showed our own requests.
type lagError struct{ detail string }

func (e lagError) Error() string { return e.detail }

// foreignError means that another client's work is in the counters around ours.
type foreignError struct{ evidence string }

func (e foreignError) Error() string { return e.evidence + ": another client is using it" }

// readSince reads the counters, and gives their change since an earlier reading.
func (a *auditor) readSince(ctx context.Context, before []scrape.Snapshot) ([]scrape.Snapshot, scrape.Delta, error) {
	now, err := scrape.ReadAll(ctx, a.endpoints)
	if err != nil {
		return nil, scrape.Delta{}, err
	}
	delta, err := scrape.Diff(before, now)
	return now, delta, err
}

// snapshot reads the counters, and checks that they carry on from the last reading.
func (a *auditor) snapshot(ctx context.Context) ([]scrape.Snapshot, error) {
	now, _, err := a.readSince(ctx, a.last)
	if err != nil {
		return nil, err
	}
	a.last = now
	return now, nil
}

// opening is the snapshot that a job starts from. If it may reuse one, it takes that which has just closed a clean
// audit: any work since then shows as another client's, so nothing is lost but a scrape.
func (a *auditor) opening(ctx context.Context, mayReuse bool) ([]scrape.Snapshot, error) {
	const fresh = 50 * time.Millisecond
	settled := a.settled
	if a.settled = (time.Time{}); mayReuse && time.Since(settled) < fresh {
		return a.last, nil
	}
	return a.snapshot(ctx)
}

// settle scrapes until the counters account for our usage, and gives their change. It fails if they show more, or
// never as much. A server without lag is read once.
func (a *auditor) settle(ctx context.Context, before []scrape.Snapshot, ours usage) (*scrape.Delta, error) {
	start := time.Now()
	var previous *scrape.Delta
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		after, delta, err := a.readSince(ctx, before)
		if err != nil {
			return nil, err
		}
		a.last = after
		waited := time.Since(start)
		if evidence := ahead(delta, ours); evidence != "" {
			return nil, foreignError{evidence}
		}
		switch lag := behind(delta, ours); {
		case lag != "" && waited > a.Patience.Lag:
			return nil, lagError{fmt.Sprintf("after %s %s", a.Patience.Lag, lag)}
		case lag != "":
		case draftsMayBeLate(delta, ours) && waited < a.Patience.Lag/5:
		case delta.Busy() && waited > a.Patience.Gauge:
			return nil, foreignError{"the server was still running a request after ours had ended"}
		case delta.Busy():
		case ours.shared && delta.Spec() != nil && (previous == nil || !previous.Equal(delta)):
			pause = max(pause, a.Patience.Gauge/5)
		case !delta.Dialect.LateDrafts || (previous != nil && previous.Equal(delta)):
			a.rounded = a.rounded || delta.Rounded()
			a.onlyDrafts = countsOnlyDrafts(delta)
			a.settled = time.Now()
			return &delta, nil
		default:
			pause = max(pause, 20*time.Millisecond)
		}
		previous = &delta
		if err := sleep(ctx, pause); err != nil {
			return nil, err
		}
	}
}

// ahead gives the evidence that the server did more than we asked of it.
func ahead(d scrape.Delta, ours usage) string {
	if tokens := d.Count(scrape.Tokens); tokens != nil && ours.tokens >= 0 && *tokens > ours.tokens {
		return fmt.Sprintf("the server generated %d tokens while we used %d", *tokens, ours.tokens)
	}
	for _, q := range []scrape.Quantity{scrape.Requests, scrape.FirstTokens} {
		if requests := d.Count(q); requests != nil && *requests > ours.requests {
			return fmt.Sprintf("the server answered %d requests while we sent %d", *requests, ours.requests)
		}
	}
	// Only a reply's last step can accept drafts that are not in it.
	spec := d.Spec()
	if spec != nil && spec.AcceptedPerPos != nil && ours.tokens >= 0 &&
		spec.Accepted > ours.tokens+ours.requests*len(spec.AcceptedPerPos) {
		return fmt.Sprintf("the server accepted %d draft tokens while we used %d tokens", spec.Accepted, ours.tokens)
	}
	// This count includes tokens cut off at a reply's end, and steps that ran past it.
	const overrun = 32
	tokens := d.Count(scrape.LiveTokens)
	if tokens != nil && ours.tokens >= 0 && *tokens > ours.tokens+overrun*ours.requests {
		return fmt.Sprintf("the server decoded %d tokens while we used %d", *tokens, ours.tokens)
	}
	return ""
}

// behind says what the counters have yet to show of our own requests.
func behind(d scrape.Delta, ours usage) string {
	tokens, requests := d.Count(scrape.Tokens), d.Count(scrape.Requests)
	switch {
	case tokens == nil && requests == nil && !d.Rounded() && !countsOnlyDrafts(d):
		return "the server's counters showed no request"
	case tokens != nil && *tokens < ours.tokens:
		return fmt.Sprintf("the server's counters showed %d of our %d tokens", *tokens, ours.tokens)
	case requests != nil && *requests < ours.requests:
		return fmt.Sprintf("the server's counters showed %d of our %d requests", *requests, ours.requests)
	}
	spec := d.Spec()
	if spec == nil {
		return ""
	}
	if err := spec.Check(); err != nil {
		return "the server's counters contradicted each other: " + err.Error()
	}
	// Each token after the first is a step's own or an accepted draft.
	if steps := d.Count(scrape.Steps); steps != nil && *steps+spec.Accepted < ours.tokens-ours.opening {
		return fmt.Sprintf("the server's %d steps and %d accepted drafts did not account for our %d tokens",
			*steps, spec.Accepted, ours.tokens)
	}
	return ""
}

// countsOnlyDrafts reports a page that has been filtered down to the drafter's counters.
func countsOnlyDrafts(d scrape.Delta) bool {
	return !d.Dialect.Lazy && d.Spec() != nil && d.Count(scrape.Tokens) == nil && d.Count(scrape.Requests) == nil
}

// draftsMayBeLate reports that the stream's steps and the accepted drafts fall short of our tokens, on a server that
// counts no steps. Merged chunks look the same, so it is only a reason to wait a little.
func draftsMayBeLate(d scrape.Delta, ours usage) bool {
	spec := d.Spec()
	return spec != nil && d.Count(scrape.Steps) == nil &&
		ours.steps > 0 && ours.steps+spec.Accepted < ours.tokens-ours.opening
}

// awaitQuiet gives other clients, or our own abandoned request, time to finish.
func (a *auditor) awaitQuiet(ctx context.Context) {
	deadline := time.Now().Add(a.Patience.Quiet)
	before, err := scrape.ReadAll(ctx, a.endpoints)
	for first := true; err == nil && len(a.endpoints) > 0 && time.Now().Before(deadline); first = false {
		if sleep(ctx, a.Patience.Gauge) != nil {
			return
		}
		after, delta, err := a.readSince(ctx, before)
		if err != nil || (!delta.Busy() && ahead(delta, usage{}) == "") {
			return // the next attempt reports any error
		}
		before = after
		if first {
			a.note(fmt.Sprintf("waiting up to %s for the server to fall idle", a.Patience.Quiet))
		}
	}
}

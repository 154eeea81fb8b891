// Package bench sends prompts on a schedule, proves the counters around them clean, and hands
// each record to its caller.
package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"speceval/internal/client"
	"speceval/internal/engine"
	"speceval/prompts"
	"speceval/scrape"
	"speceval/specdecode"
)

// Patience is how long to wait for a server in each kind of trouble.
type Patience struct {
	Lag     time.Duration // for counters to catch up with a reply
	Gauge   time.Duration // for our own request to leave the gauges
	Quiet   time.Duration // for other clients to finish, before a repeat
	Recover time.Duration // for a server that stopped answering
}

// DefaultPatience suits a real server.
var DefaultPatience = Patience{Lag: 5 * time.Second, Gauge: 250 * time.Millisecond, Quiet: 15 * time.Second, Recover: 5 * time.Second}

// Options says how to reach a server and what to ask it.
type Options struct {
	Client      *client.Client
	HTTP        *http.Client        // for metrics
	Mask        func(string) string // removes secrets from a metrics page's errors
	Model       string              // empty: the served one
	MetricsURLs []*url.URL          // empty: the engine's own
	NoMetrics   bool
	Wait        time.Duration // for a server that is starting
	Request     specdecode.Request
	Traced      bool // keep what each step gave
	Patience    Patience
	Notify      func(message string) // says what a wait is for
}

// Target is a server that is ready to be measured.
type Target struct {
	Server   specdecode.Server
	Template *client.Template

	Options
	endpoints []*scrape.Endpoint
	known     map[url.URL]*scrape.Endpoint
	last      []scrape.Snapshot
	noMetrics string // why there are no endpoints
	emptyPage bool   // the metrics page answers, but has no counters yet
	warmups   []prompts.Prompt
	seen      evidence
}

// Connect learns what the server is, without generating anything.
func Connect(ctx context.Context, o Options) (*Target, error) {
	t := &Target{Options: o, known: map[url.URL]*scrape.Endpoint{}}
	if o.Wait > 0 {
		if err := t.awaitServer(ctx, o.Wait); err != nil {
			return nil, err
		}
	}
	if err := t.identify(ctx); err != nil {
		if e, ok := errors.AsType[*client.Error](err); ok && (e.Cause == client.Connection || e.Status == http.StatusServiceUnavailable) {
			err = fmt.Errorf("%w\n  Start the server or correct its address; --wait 5m waits for one that is starting", err)
		}
		return nil, err
	}
	var err error
	t.Template, err = t.Client.Template(o.Request, o.Traced)
	return t, err
}

func (t *Target) identify(ctx context.Context) error {
	models, err := t.Client.Identify(ctx)
	if err != nil {
		return err
	}
	if err := t.findMetrics(ctx); err != nil {
		return err
	}
	if t.Server, err = t.Client.ChooseModel(models, t.Model); err != nil {
		return err
	}
	t.Client.Describe(ctx, &t.Server)
	t.describeFromCounters()
	return nil
}

func (t *Target) describeFromCounters() {
	for _, snapshot := range t.last {
		t.Server.Started = max(t.Server.Started, snapshot.Started)
		_, counts := snapshot.Value(scrape.Tokens)
		_, drafts := snapshot.Value(scrape.Drafts)
		// An engine that lists its counters from the start shows by them whether, and how far, it drafts.
		if (counts || drafts) && !snapshot.Dialect.Lazy {
			t.Server.Speculating, t.Server.K = &drafts, max(t.Server.K, snapshot.Positions())
		}
	}
}

// lookAgain is for a page that lists a counter only once it has counted. The requests stay as they were.
func (t *Target) lookAgain(ctx context.Context) error {
	engine := t.Client.Engine
	err := t.findMetrics(ctx)
	t.Client.Engine = engine
	t.describeFromCounters()
	t.awaitQuiet(ctx)
	return err
}

func (t *Target) findMetrics(ctx context.Context) error {
	t.endpoints, t.last = nil, nil
	if t.NoMetrics {
		t.noMetrics = "--metrics-url is none"
		return nil
	}
	if t.Client.Engine == engine.Generic || len(t.MetricsURLs) == 0 {
		if err := t.probeMetrics(ctx); err != nil {
			return err
		}
	}
	if len(t.MetricsURLs) > 0 {
		t.endpoints = nil
		for _, u := range t.MetricsURLs {
			if endpoint := t.endpoint(u); !slices.Contains(t.endpoints, endpoint) {
				t.endpoints = append(t.endpoints, endpoint)
			}
		}
		snapshots, err := scrape.ReadAll(ctx, t.endpoints)
		if err != nil {
			return fmt.Errorf("%s: %w", specdecode.NoMetrics, err)
		}
		for i, snapshot := range snapshots {
			if snapshot.Dialect != snapshots[0].Dialect {
				return fmt.Errorf("%s is %s and %s is %s: their counters cannot be added",
					t.endpoints[0], snapshots[0].Dialect.Engine, t.endpoints[i], snapshot.Dialect.Engine)
			}
		}
		t.endpoints = scrape.Distinct(t.endpoints, snapshots)
		t.last, err = scrape.ReadAll(ctx, t.endpoints)
		return err
	}
	return nil
}

// endpoint is the same for the same URL, so that it remembers which processes have answered.
func (t *Target) endpoint(u *url.URL) *scrape.Endpoint {
	if t.known[*u] == nil {
		t.known[*u] = &scrape.Endpoint{URL: u, Client: t.HTTP, Mask: t.Mask, Dialects: engine.Dialects()}
	}
	return t.known[*u]
}

// probeMetrics tries the server's own address. Its metrics also tell an engine that hid its name.
func (t *Target) probeMetrics(ctx context.Context) error {
	t.noMetrics = "the server has no metrics of its own"
	for _, path := range t.Client.Engine.MetricsPaths() {
		endpoint := t.endpoint(t.Client.Route(path))
		snapshot, err := endpoint.Read(ctx)
		frontEnd, isFrontEnd := errors.AsType[scrape.FrontEndError](err)
		switch {
		case err == nil:
			t.endpoints, t.last = []*scrape.Endpoint{endpoint}, []scrape.Snapshot{snapshot}
			if t.Client.Engine == engine.Generic {
				t.Client.Engine = engine.Named(snapshot.Dialect.Engine)
			}
			return nil
		case isFrontEnd:
			t.Client.Engine = engine.Named(frontEnd.Dialect.Engine)
		case errors.Is(err, scrape.ErrReplicas):
			return err
		case !errors.Is(err, scrape.ErrUnusable) && t.Client.Engine != engine.Generic:
			// It may be a passing fault, and to go on would cost a whole run's acceptance.
			return fmt.Errorf("%w\n  Try again, or pass --metrics-url none to measure speed alone", err)
		}
		t.noMetrics, t.emptyPage = err.Error(), errors.Is(err, scrape.ErrNoCounters)
	}
	return nil
}

// awaitServer polls until the server and the metrics that the user named answer.
func (t *Target) awaitServer(ctx context.Context, limit time.Duration) error {
	deadline := time.Now().Add(limit)
	for first := true; ; first = false {
		err := t.Client.Ping(ctx)
		for _, u := range t.MetricsURLs {
			if _, scrapeErr := t.endpoint(u).Read(ctx); !errors.Is(scrapeErr, scrape.ErrUnusable) && !errors.Is(scrapeErr, scrape.ErrReplicas) {
				err = cmp.Or(err, scrapeErr)
			}
		}
		if err == nil || client.Rejected(err) {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%w (waited %s; see --wait)", err, limit)
		}
		if first {
			t.Notify(fmt.Sprintf("waiting up to %s for %s", limit, t.Client.Address()))
		}
		if err := sleep(ctx, min(limit/10, 500*time.Millisecond)); err != nil {
			return err
		}
	}
}

// learn takes in what a reply reveals of the server.
func (t *Target) learn(reply *client.Reply, record specdecode.Record) {
	if t.Client.Engine != engine.Generic { // hosted APIs change theirs from one reply to the next
		t.Server.Fingerprint = cmp.Or(t.Server.Fingerprint, reply.Fingerprint)
	}
	t.Server.K = max(t.Server.K, reply.K)
	if record.Drafted() {
		t.Server.Speculating = new(true)
	}
	if !t.Traced && record.StepsSource == specdecode.FromStream { // a load test's warm-up: its levels do not estimate steps
		record.Steps = nil
	}
	t.seen.add(record)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Setup is what is being measured.
func (t *Target) Setup() specdecode.Setup {
	return specdecode.NewSetup(t.Client.Model, t.Server, nil, nil)
}

package bench

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"speceval/internal/client"
	"speceval/internal/engine"
	"speceval/scrape"
	"speceval/specdecode"
)

// auditor finds a server's counters, and holds them against what we asked of it.
type auditor struct {
	Address
	note func(string)

	endpoints []*scrape.Endpoint
	known     map[url.URL]*scrape.Endpoint
	last      []scrape.Snapshot
	settled   time.Time // when last closed a clean audit, if no job has begun since
	absent    error     // why there are no endpoints

	rounded, onlyDrafts bool // what is amiss with the page, as audits have shown
}

// endpoint is the same for the same URL, so that it remembers which processes have answered.
func (a *auditor) endpoint(u *url.URL) *scrape.Endpoint {
	if a.known[*u] == nil {
		a.known[*u] = &scrape.Endpoint{
			URL: u, Client: a.Access.HTTP(), Mask: a.Access.Mask, Dialects: engine.Dialects(),
		}
	}
	return a.known[*u]
}

// find chooses the endpoints. It gives the engine, which its metrics can tell when it hid its name.
func (a *auditor) find(ctx context.Context, c *client.Client) (e *engine.Engine, err error) {
	a.endpoints, a.last = nil, nil
	e = c.Engine
	if a.NoMetrics {
		a.absent = errors.New("--metrics-url is none")
		return e, nil
	}
	if e == engine.Generic || len(a.MetricsURLs) == 0 {
		e, err = a.findOwn(ctx, c)
	}
	if err == nil && len(a.MetricsURLs) > 0 {
		err = a.useGiven(ctx)
	}
	return e, err
}

// findOwn tries the server's own address.
func (a *auditor) findOwn(ctx context.Context, c *client.Client) (*engine.Engine, error) {
	e := c.Engine
	a.absent = errors.New("the server has no metrics of its own")
	for _, path := range e.MetricsPaths() {
		endpoint := a.endpoint(c.Route(path))
		snapshot, err := endpoint.Read(ctx)
		frontEnd, isFrontEnd := errors.AsType[scrape.FrontEndError](err)
		switch {
		case err == nil:
			a.endpoints, a.last = []*scrape.Endpoint{endpoint}, []scrape.Snapshot{snapshot}
			if e == engine.Generic {
				e = engine.Named(snapshot.Dialect.Engine)
			}
			return e, nil
		case isFrontEnd:
			e = engine.Named(frontEnd.Dialect.Engine)
		case errors.Is(err, scrape.ErrReplicas):
			return e, err
		case !errors.Is(err, scrape.ErrUnusable) && e != engine.Generic:
			// It may be a passing fault, and to go on would cost a whole run's acceptance.
			return e, fmt.Errorf("%w\n  Try again, or pass --metrics-url none to measure speed alone", err)
		}
		a.absent = err
	}
	return e, nil
}

func (a *auditor) useGiven(ctx context.Context) error {
	a.endpoints = nil
	for _, u := range a.MetricsURLs {
		if endpoint := a.endpoint(u); !slices.Contains(a.endpoints, endpoint) {
			a.endpoints = append(a.endpoints, endpoint)
		}
	}
	snapshots, err := scrape.ReadAll(ctx, a.endpoints)
	if err != nil {
		return fmt.Errorf("%s: %w", specdecode.NoMetrics, err)
	}
	for i, snapshot := range snapshots {
		if snapshot.Dialect != snapshots[0].Dialect {
			return fmt.Errorf("%s is %s and %s is %s: their counters cannot be added",
				a.endpoints[0], snapshots[0].Dialect.Engine, a.endpoints[i], snapshot.Dialect.Engine)
		}
	}
	a.endpoints = scrape.Distinct(a.endpoints, snapshots)
	a.last, err = scrape.ReadAll(ctx, a.endpoints)
	return err
}

// ping fails while one of the pages that the user named does not answer.
func (a *auditor) ping(ctx context.Context) error {
	for _, u := range a.MetricsURLs {
		_, err := a.endpoint(u).Read(ctx)
		if err != nil && !errors.Is(err, scrape.ErrUnusable) && !errors.Is(err, scrape.ErrReplicas) {
			return err
		}
	}
	return nil
}

// describe adds what the counters show of the server.
func (a *auditor) describe(info *specdecode.Server) {
	for _, snapshot := range a.last {
		info.Started = max(info.Started, snapshot.Started)
		_, counts := snapshot.Value(scrape.Tokens)
		_, drafts := snapshot.Value(scrape.Drafts)
		// An engine that lists its counters from the start shows by them whether, and how far, it drafts.
		if (counts || drafts) && !snapshot.Dialect.Lazy {
			info.Speculating, info.K = &drafts, max(info.K, snapshot.Positions())
		}
	}
}

// unused reports whether the last reading shows that nothing has been drafted or written yet.
func (a *auditor) unused() bool {
	return len(a.last) > 0 && !slices.ContainsFunc(a.last, func(s scrape.Snapshot) bool {
		tokens, _ := s.Value(scrape.Tokens)
		drafts, _ := s.Value(scrape.Drafts)
		return tokens+drafts > 0
	})
}

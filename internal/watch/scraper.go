package watch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"speceval/scrape"
	"speceval/specdecode"
)

// Scraper reads replicas' own metrics pages.
type Scraper struct {
	targets []*target
	timeout time.Duration
	mask    func(string) string
	last    time.Time
}

// target is a replica and its last scrape.
type target struct {
	name     string
	endpoint *scrape.Endpoint
	snapshot scrape.Snapshot
	at       time.Time
	err      error
}

// StartScraper takes the first snapshots, and fails only if no replica gives one. A replica has
// timeout to answer. mask hides secrets in what goes wrong.
func StartScraper(
	ctx context.Context, endpoints []*scrape.Endpoint, timeout time.Duration, mask func(string) string,
) (*Scraper, error) {
	s := &Scraper{timeout: timeout, mask: mask}
	for _, endpoint := range endpoints {
		s.targets = append(s.targets, &target{endpoint: endpoint})
	}
	s.scrapeAll(ctx)
	snapshots := make([]scrape.Snapshot, len(endpoints))
	for i, t := range s.targets {
		snapshots[i] = t.snapshot
	}
	distinct := scrape.Distinct(endpoints, snapshots)
	s.targets = slices.DeleteFunc(s.targets, func(t *target) bool { return !slices.Contains(distinct, t.endpoint) })
	s.nameTargets()
	if !slices.ContainsFunc(s.targets, func(t *target) bool { return t.err == nil }) {
		return nil, fmt.Errorf("no replica gave its metrics: %s", mask(s.targets[0].err.Error()))
	}
	return s, nil
}

// nameTargets numbers those that differ only in what a name leaves out, such as a query.
func (s *Scraper) nameTargets() {
	seen := map[string]int{}
	for _, t := range s.targets {
		t.name = t.endpoint.URL.Host + strings.TrimSuffix(t.endpoint.URL.Path, "/metrics")
		seen[t.name]++
		if seen[t.name] > 1 {
			t.name += fmt.Sprintf(" #%d", seen[t.name])
		}
	}
}

func (s *Scraper) scrapeAll(ctx context.Context) {
	s.last = time.Now()
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	var all sync.WaitGroup
	for _, t := range s.targets {
		// Behind a balancer, two answers in a row from one process would pass for the whole.
		if errors.Is(t.err, scrape.ErrReplicas) {
			continue
		}
		all.Go(func() {
			t.snapshot, t.err = t.endpoint.Read(ctx)
			t.at = time.Now()
		})
	}
	all.Wait()
}

// Read gives the interval since the last reading.
func (s *Scraper) Read(ctx context.Context) Reading {
	start := s.last
	earlier := make([]target, len(s.targets))
	for i, t := range s.targets {
		earlier[i] = *t
	}
	s.scrapeAll(ctx)
	replicas := make([]Replica, len(s.targets))
	for i, t := range s.targets {
		replicas[i] = s.between(earlier[i], *t)
	}
	return newReading(s.last, s.last.Sub(start).Seconds(), replicas)
}

func (s *Scraper) between(earlier, later target) Replica {
	r := Replica{Name: later.name}
	switch {
	case errors.Is(later.err, context.DeadlineExceeded):
		r.fail(specdecode.NoMetrics, fmt.Sprintf("gave no metrics within %s", s.timeout))
	case later.err != nil:
		cause := strings.TrimPrefix(later.err.Error(), later.endpoint.String()+": ")
		r.fail(specdecode.NoMetrics, "gave no metrics: "+s.mask(cause))
	case earlier.err != nil:
		r.fail(specdecode.NoMetrics, "answers again, and is counted from the next interval")
	default:
		delta, err := scrape.Diff([]scrape.Snapshot{earlier.snapshot}, []scrape.Snapshot{later.snapshot})
		if err != nil {
			r.fail(specdecode.ServerRestarted, "is left out of this interval, since "+err.Error())
			break
		}
		r.measure(delta, later.at.Sub(earlier.at).Seconds())
	}
	return r
}

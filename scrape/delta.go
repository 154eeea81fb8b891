package scrape

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"speceval/specdecode"
)

// ErrRestarted means that two snapshots are not of one process, so their difference means nothing.
var ErrRestarted = errors.New("the server restarted")

// Delta is how far the counters of one or more endpoints moved.
type Delta struct {
	Dialect *Dialect
	totals
}

// Diff subtracts snapshots of the same endpoints, in the same order, and sums over them.
// A series that before lacks started at 0. Gauges keep their later value.
func Diff(before, after []Snapshot) (Delta, error) {
	var d Delta
	for i, later := range after {
		earlier := before[i]
		if err := later.follows(earlier); err != nil {
			return Delta{}, err
		}
		d.Dialect = later.Dialect
		for q := range quantities {
			d.values[q] += later.values[q]
			if !q.IsGauge() {
				d.values[q] -= earlier.values[q]
			}
			d.present[q] = d.present[q] || later.present[q]
			d.rounded[q] = d.rounded[q] || later.rounded[q]
		}
		d.perPos = grown(d.perPos, len(later.perPos))
		start := grown(earlier.perPos, len(later.perPos))
		for position, value := range later.perPos {
			d.perPos[position] += value - start[position]
		}
	}
	return d, nil
}

func (s Snapshot) follows(earlier Snapshot) error {
	if s.Dialect != earlier.Dialect || s.Started != earlier.Started {
		return fmt.Errorf("%w: its start time changed", ErrRestarted)
	}
	for series, value := range earlier.counters {
		if s.counters[series] < value {
			return fmt.Errorf("%w: a counter fell", ErrRestarted)
		}
	}
	return nil
}

// Count gives a quantity's change. It is unknown if the server lacks the series or rounds it.
func (d Delta) Count(q Quantity) *int {
	if !d.present[q] || d.rounded[q] {
		return nil
	}
	return new(int(math.Round(d.values[q])))
}

// Rounded reports whether the server prints any counter with too few digits to subtract.
func (d Delta) Rounded() bool { return slices.Contains(d.rounded[:], true) }

// Busy reports whether the server is known to have had a request in flight at the later snapshot.
func (d Delta) Busy() bool {
	return d.Dialect.ExactGauges && d.values[Running]+d.values[Waiting] > 0
}

// Equal reports whether two deltas counted the same.
func (d Delta) Equal(other Delta) bool {
	return d.values == other.values && slices.Equal(d.perPos, other.perPos)
}

// Spec is what the drafter did, or nil if the counters do not say.
func (d Delta) Spec() *specdecode.Counts {
	if d.Count(Drafts) == nil || d.Count(DraftTokens) == nil || d.rounded[Accepted] || d.rounded[AcceptedPerPos] {
		return nil
	}
	if !d.present[Accepted] && !d.Dialect.Lazy {
		return nil
	}
	counts := &specdecode.Counts{
		Drafts: d.Count(Drafts), DraftTokens: *d.Count(DraftTokens), Accepted: int(math.Round(d.values[Accepted])),
		Source: specdecode.FromCounters,
	}
	for _, accepted := range d.perPos {
		counts.AcceptedPerPos = append(counts.AcceptedPerPos, int(math.Round(accepted)))
	}
	return counts
}

// Work describes the delta as the work of the given span of time.
func (d Delta) Work(seconds float64) specdecode.Work {
	work := specdecode.Work{
		Seconds: seconds, Requests: d.Count(Requests), Tokens: d.Count(Tokens), FirstTokens: d.Count(FirstTokens),
		Steps: d.Count(Steps), Spec: d.Spec(),
	}
	if work.FirstTokens == nil {
		work.FirstTokens = work.Requests
	}
	if d.present[DecodeSeconds] {
		work.DecodeSeconds = new(d.values[DecodeSeconds])
	}
	return work
}

package watch

import (
	"fmt"
	"math"
	"slices"

	"speceval/scrape"
)

const (
	// minSteps is the least work by which a replica is judged.
	minSteps = 100
	// Among this many peers the spread between them is known, and a laggard must be outside it.
	minPeersForSpread = 5
	// maxDeviations is in median absolute deviations, each 0.67 of a standard deviation of normal noise: 4 in all.
	maxDeviations = 6
)

// lagCheck is one way to fall behind.
type lagCheck struct {
	format    string // of the replica's figure, then the median
	figure    func(Replica) *float64
	tolerance float64 // the least gap that counts, as a share of the median; positive if higher is worse
}

var lagChecks = []lagCheck{
	{"%.2f tokens a step against a median of %.2f", func(r Replica) *float64 { return r.TokensPerStep }, -0.2},
	{"tau %.2f against a median of %.2f", func(r Replica) *float64 { return r.Tau }, -0.2},
	{"%.1f ms a step against a median of %.1f", func(r Replica) *float64 { return r.StepMS }, 0.5},
}

// markLaggards compares each replica with those that serve the same model on the same engine.
func markLaggards(replicas []Replica) {
	peers := map[[2]string][]*Replica{}
	for i := range replicas {
		r := &replicas[i]
		steps := r.work.Steps
		if steps == nil && r.work.Spec != nil {
			steps = r.work.Spec.Drafts
		}
		if steps != nil && *steps >= minSteps {
			key := [2]string{r.dialect.Engine, r.Labels[scrape.ModelLabel]}
			peers[key] = append(peers[key], r)
		}
	}
	for _, group := range peers {
		for _, c := range lagChecks {
			c.mark(group)
		}
	}
}

func (c lagCheck) mark(peers []*Replica) {
	better := -math.Copysign(1, c.tolerance)
	var judged []*Replica
	var scores []float64 // higher is better
	for _, r := range peers {
		if figure := c.figure(*r); figure != nil {
			judged = append(judged, r)
			scores = append(scores, better**figure)
		}
	}
	if len(judged) < 2 {
		return
	}
	median := upperMedian(scores)
	allowed := math.Abs(c.tolerance * median)
	if len(scores) >= minPeersForSpread {
		deviations := make([]float64, len(scores))
		for i, score := range scores {
			deviations[i] = math.Abs(score - median)
		}
		allowed = max(allowed, maxDeviations*upperMedian(deviations))
	}
	for i, r := range judged {
		if r.Lag == "" && scores[i] < median-allowed {
			r.Lag = fmt.Sprintf(c.format, better*scores[i], better*median)
		}
	}
}

// upperMedian makes the better of two replicas the standard.
func upperMedian(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

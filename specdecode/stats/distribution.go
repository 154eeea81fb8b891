package stats

import (
	"maps"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// Distribution has exact quantiles: each is a value that was seen.
type Distribution struct {
	Mean float64 `json:"mean"`
	P1   float64 `json:"p1"`
	P5   float64 `json:"p5"`
	P10  float64 `json:"p10"`
	P50  float64 `json:"p50"`
	P90  float64 `json:"p90"`
	P95  float64 `json:"p95"`
	P99  float64 `json:"p99"`
}

// Tally counts how often each whole number was seen. Unlike a list, it stops growing.
type Tally map[int]int

// Distribution describes the numbers times scale, and is nil if there are none.
func (t Tally) Distribution(scale float64) *Distribution {
	var values, weights []float64
	for _, number := range slices.Sorted(maps.Keys(t)) {
		values = append(values, float64(number)*scale)
		weights = append(weights, float64(t[number]))
	}
	return Distribute(values, weights)
}

// Distribute describes sorted values, and is nil if there are none. weights may be nil.
func Distribute(sorted, weights []float64) *Distribution {
	if len(sorted) == 0 {
		return nil
	}
	at := func(p float64) float64 { return stat.Quantile(p, stat.Empirical, sorted, weights) }
	return &Distribution{stat.Mean(sorted, weights), at(.01), at(.05), at(.1), at(.5), at(.9), at(.95), at(.99)}
}

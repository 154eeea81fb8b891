package stats

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
)

// Observation is a value at a time. Those of one stratum are alike unless something changed.
type Observation struct {
	Stratum string
	Time    int
	Value   float64
}

// ChangePoint looks for the one time at which the values moved. They are in order of time. It gives the index of
// the first after the change, and the size of the step, or two zeros if chance explains it more often than alpha.
//
// The statistic is the largest standardised sum of the centred values up to a split. It is held against the same
// values shuffled within their strata, which assumes no distribution. The shuffles are seeded, so the answer repeats.
func ChangePoint(series []Observation, alpha float64) (first int, step float64) {
	indices := make([]int, len(series))
	for i := range indices {
		indices[i] = i
	}
	strata := GroupBy(indices, func(i int) string { return series[i].Stratum })
	// At [i], for a split after i: the sum's variance under shuffling, and how far a step of 1 would move the sum.
	variance, leverage := make([]float64, len(series)), make([]float64, len(series))
	centred := make([]float64, len(series))
	for _, stratum := range strata {
		n, mean, squares := float64(len(stratum)), 0.0, 0.0
		for _, i := range stratum {
			mean += series[i].Value / n
		}
		for _, i := range stratum {
			centred[i] = series[i].Value - mean
			squares += centred[i] * centred[i]
		}
		for before, i := range stratum { // with m of n before the split, the leverage is m(n-m)/n
			leverage[i] = (n - 2*float64(before) - 1) / n
			variance[i] = leverage[i] * squares / max(n-1, 1)
		}
	}
	floats.CumSum(variance, variance)
	floats.CumSum(leverage, leverage)

	const rounding = 1e-9
	largest := func() (z float64, first int, step float64) {
		sum := 0.0
		for i := 0; i+1 < len(series); i++ {
			sum += centred[i]
			if series[i].Time != series[i+1].Time && variance[i] > rounding && sum*sum/variance[i] > z {
				z, first, step = sum*sum/variance[i], i+1, -sum/leverage[i]
			}
		}
		return z, first, step
	}
	observed, first, step := largest()
	const shuffles = 2999
	random := rand.New(rand.NewPCG(1, 1))
	for asLarge, left := 1.0, shuffles; left > 0; left-- {
		for _, stratum := range strata {
			random.Shuffle(len(stratum), func(a, b int) {
				centred[stratum[a]], centred[stratum[b]] = centred[stratum[b]], centred[stratum[a]]
			})
		}
		if z, _, _ := largest(); z >= observed*(1-rounding) {
			asLarge++
		}
		if asLarge > math.Floor(alpha*(shuffles+1)) {
			return 0, 0
		}
	}
	return first, step
}

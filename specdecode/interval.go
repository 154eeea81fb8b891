package specdecode

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// Interval is a 95% confidence interval: low, then high.
type Interval [2]float64

// HalfWidth is the figure that follows "±".
func (i Interval) HalfWidth() float64 { return (i[1] - i[0]) / 2 }

// Contains reports whether x is inside the interval.
func (i Interval) Contains(x float64) bool { return i[0] <= x && x <= i[1] }

// sample is one prompt's share of the sums that a statistic is made of.
type sample struct {
	stratum string
	sums    []float64
}

// estimate is a statistic with its standard error. With df 0 the error is unknown.
type estimate struct{ value, stdErr, df float64 }

// jackknife estimates a statistic of the samples' sums, leaving out one prompt at a time.
// The value is NaN or infinite where the statistic is. samples must not be empty.
func jackknife(samples []sample, statistic func(sums []float64) float64) estimate {
	total := addUp(samples)
	e := estimate{value: statistic(total)}
	if len(samples) < 2 {
		return e
	}
	without := make([]float64, len(total))
	var variance, df float64
	for _, stratum := range stratify(samples) {
		n, part := float64(len(stratum)), addUp(stratum)
		replicates := make([]float64, len(stratum))
		for i, s := range stratum {
			// The rest of the stratum stands in for the prompt, so that the mix of categories holds.
			for j := range without {
				without[j] = total[j] - part[j] + (part[j]-s.sums[j])*n/(n-1)
			}
			replicates[i] = statistic(without)
		}
		variance += (n - 1) * stat.PopVariance(replicates, nil)
		df += n - 1
	}
	if finite(variance) {
		e.stdErr, e.df = math.Sqrt(max(variance, 0)), df
	}
	return e
}

func addUp(samples []sample) []float64 {
	total := make([]float64, len(samples[0].sums))
	for _, s := range samples {
		floats.Add(total, s.sums)
	}
	return total
}

// stratify splits two or more samples into strata of two or more: lone prompts are pooled.
func stratify(samples []sample) [][]sample {
	var strata [][]sample
	index := map[string]int{}
	for _, s := range samples {
		i, seen := index[s.stratum]
		if !seen {
			i = len(strata)
			index[s.stratum] = i
			strata = append(strata, nil)
		}
		strata[i] = append(strata[i], s)
	}
	var lone []sample
	strata = slices.DeleteFunc(strata, func(stratum []sample) bool {
		if len(stratum) == 1 {
			lone = append(lone, stratum[0])
		}
		return len(stratum) == 1
	})
	switch {
	case len(lone) == 1:
		strata[0] = append(strata[0], lone[0])
	case len(lone) > 1:
		strata = append(strata, lone)
	}
	return strata
}

// margin is how far the one-sided bound at the given confidence is from the value. df must be positive.
func (e estimate) margin(confidence float64) float64 {
	return e.stdErr * distuv.StudentsT{Sigma: 1, Nu: e.df}.Quantile(confidence)
}

// interval is nil when the error is unknown.
func (e estimate) interval() *Interval {
	if e.df == 0 {
		return nil
	}
	margin := e.margin(0.975)
	return &Interval{e.value - margin, e.value + margin}
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

package stats

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// Sample is one prompt's share of the sums that a statistic is made of.
type Sample struct {
	Stratum string // its category
	Sums    []float64
}

// Jackknife estimates a statistic of the samples' sums, and its error from how far the statistic moves when
// one prompt is left out. Prompts are taken to be independent, and the number in each stratum to be fixed.
//
// For a stratum of n prompts, each replicate leaves one out and scales the rest by n/(n-1), so that the mix of
// categories holds. The stratum adds (n-1)/n times the replicates' sum of squares to the variance. For a
// plain mean that is the textbook standard error. The degrees of freedom are Satterthwaite's, so a stratum that has
// most of the variance counts for little more than its own n-1.
//
// The value is NaN or infinite where the statistic is. samples must not be empty.
func Jackknife(samples []Sample, statistic func(sums []float64) float64) Estimate {
	total := Total(samples)
	e := Estimate{Value: statistic(total)}
	if len(samples) < 2 {
		return e
	}
	without := make([]float64, len(total))
	var variance, df, squares float64
	for _, stratum := range stratify(samples) {
		n, part := float64(len(stratum)), Total(stratum)
		replicates := make([]float64, len(stratum))
		for i, s := range stratum {
			for j := range without {
				without[j] = total[j] - part[j] + (part[j]-s.Sums[j])*n/(n-1)
			}
			replicates[i] = statistic(without)
		}
		own := (n - 1) * stat.PopVariance(replicates, nil)
		variance, squares, df = variance+own, squares+own*own/(n-1), df+n-1
	}
	if squares > 0 {
		df = variance * variance / squares
	}
	if Finite(variance) {
		e.StdErr, e.DF = math.Sqrt(max(variance, 0)), df
	}
	return e
}

// Quotient is the statistic of a ratio of two sums.
func Quotient(sums []float64) float64 { return sums[0] / sums[1] }

// Total adds up the samples' sums.
func Total(samples []Sample) []float64 {
	total := make([]float64, len(samples[0].Sums))
	for _, s := range samples {
		floats.Add(total, s.Sums)
	}
	return total
}

// stratify splits two or more samples into strata of two or more. A lone prompt shows no spread, so the lone
// ones are pooled, or join the first stratum if there is only one.
func stratify(samples []Sample) [][]Sample {
	var lone []Sample
	var strata [][]Sample
	for _, stratum := range GroupBy(samples, func(s Sample) string { return s.Stratum }) {
		if len(stratum) == 1 {
			lone = append(lone, stratum[0])
		} else {
			strata = append(strata, stratum)
		}
	}
	switch {
	case len(lone) == 1:
		strata[0] = append(strata[0], lone[0])
	case len(lone) > 1:
		strata = append(strata, lone)
	}
	return strata
}

// GroupBy gathers the items that share a key. Groups are in the order of their first items.
func GroupBy[T any, K comparable](items []T, key func(T) K) [][]T {
	var groups [][]T
	index := map[K]int{}
	for _, item := range items {
		k := key(item)
		if _, seen := index[k]; !seen {
			index[k] = len(groups)
			groups = append(groups, nil)
		}
		groups[index[k]] = append(groups[index[k]], item)
	}
	return groups
}

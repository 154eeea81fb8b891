package stats

import (
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// Observation is a value at a time. Those of one stratum are alike unless something changed.
type Observation struct {
	Stratum string
	Time    int
	Value   float64
}

// Stretch is the observations from From up to To, which are higher than the rest by Step.
type Stretch struct {
	From, To int
	Step     float64
}

// ChangePoint looks for the values having moved for good, or for a while. They are in order of time. It gives
// nothing if chance explains the best candidate more often than alpha.
//
// The statistics are the largest standardised sum of the centred values up to a split, and the range of those sums.
// Each is held against the same values shuffled within their strata, which assumes no distribution. The shuffles are
// seeded, so the answer repeats.
func ChangePoint(series []Observation, alpha float64) Stretch {
	c := newCusum(series)
	const shareForGood = 0.75
	for _, test := range []struct {
		search func() (score float64, from, to int)
		alpha  float64
	}{{c.forGood, shareForGood * alpha}, {c.forAWhile, (1 - shareForGood) * alpha}} {
		if score, from, to := test.search(); c.isRare(score, test.search, test.alpha) {
			// A change for good can pass for a stretch in the middle, and the reverse: the closer fit decides.
			_, first, last := c.forAWhile()
			found, fit := c.measure(from, to)
			if other, otherFit := c.measure(first, last); otherFit > fit {
				return other
			}
			return found
		}
	}
	return Stretch{}
}

const rounding = 1e-9

// cusum is a series, ready for its running sums to be taken.
type cusum struct {
	series   []Observation
	strata   [][]int   // indices
	centred  []float64 // on their stratum's mean
	variance []float64 // of the sum up to and including each, under shuffling
}

func newCusum(series []Observation) *cusum {
	indices := make([]int, len(series))
	for i := range indices {
		indices[i] = i
	}
	c := &cusum{series, GroupBy(indices, func(i int) string { return series[i].Stratum }),
		make([]float64, len(series)), make([]float64, len(series))}
	for _, stratum := range c.strata {
		n, mean, squares := float64(len(stratum)), 0.0, 0.0
		for _, i := range stratum {
			mean += series[i].Value / n
		}
		for _, i := range stratum {
			c.centred[i] = series[i].Value - mean
			squares += c.centred[i] * c.centred[i]
		}
		for before, i := range stratum { // a sum of m among n has m(n-m)/n times their variance
			c.variance[i] = (n - 2*float64(before) - 1) / n * squares / max(n-1, 1)
		}
	}
	floats.CumSum(c.variance, c.variance)
	return c
}

// sums gives each place where the time changes, with the sum of what comes before it.
func (c *cusum) sums(yield func(int, float64) bool) {
	sum := 0.0
	for i := 1; i < len(c.series); i++ {
		if sum += c.centred[i-1]; c.series[i-1].Time != c.series[i].Time && !yield(i, sum) {
			return
		}
	}
}

func (c *cusum) forGood() (score float64, from, to int) {
	for at, sum := range c.sums {
		if variance := c.variance[at-1]; variance > rounding && sum*sum/variance > score {
			score, from = sum*sum/variance, at
		}
	}
	return score, from, len(c.series)
}

func (c *cusum) forAWhile() (score float64, from, to int) {
	var lowest, highest float64
	from, to = len(c.series), len(c.series)
	for at, sum := range c.sums {
		if sum < lowest {
			lowest, from = sum, at
		} else if sum > highest {
			highest, to = sum, at
		}
	}
	return highest - lowest, min(from, to), max(from, to)
}

// isRare stops shuffling once too many have scored as high, which for a steady series is soon.
func (c *cusum) isRare(score float64, search func() (float64, int, int), alpha float64) bool {
	const shuffles = 3999
	defer copy(c.centred, slices.Clone(c.centred))
	random := rand.New(rand.NewPCG(1, 1))
	asHigh := 1.0 // the series itself
	for i := 0; i < shuffles && asHigh <= alpha*(shuffles+1); i++ {
		for _, stratum := range c.strata {
			random.Shuffle(len(stratum), func(a, b int) {
				c.centred[stratum[a]], c.centred[stratum[b]] = c.centred[stratum[b]], c.centred[stratum[a]]
			})
		}
		if other, _, _ := search(); other >= score-rounding {
			asHigh++
		}
	}
	return asHigh <= alpha*(shuffles+1)
}

// measure fits a stretch's step by least squares within the strata, and gives the sum of squares that it explains.
func (c *cusum) measure(from, to int) (Stretch, float64) {
	sum, leverage := floats.Sum(c.centred[from:to]), 0.0
	for _, stratum := range c.strata {
		first, _ := slices.BinarySearch(stratum, from)
		end, _ := slices.BinarySearch(stratum, to)
		inside, n := float64(end-first), float64(len(stratum))
		leverage += inside * (n - inside) / n
	}
	if leverage == 0 {
		return Stretch{}, 0
	}
	return Stretch{from, to, sum / leverage}, sum * sum / leverage
}

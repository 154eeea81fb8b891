package stats

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"
)

// Evidence is a sequential test. For each of some alternatives it holds the logarithm of the likelihood ratio
// against the null hypothesis, over all the observations so far.
//
// Under the null hypothesis the mean of those ratios is a martingale with expectation 1, so by Ville's
// inequality it ever reaches 1/α with probability at most α. One may look after every observation, and stop.
type Evidence struct {
	logRatios []float64
	peak      float64 // the highest that their mean has been when asked, as a logarithm
}

// NewEvidence starts with no observation.
func NewEvidence(alternatives int) Evidence {
	return Evidence{logRatios: make([]float64, alternatives)}
}

// Add takes one observation's likelihood ratio for one alternative.
func (e *Evidence) Add(alternative int, ratio float64) { e.logRatios[alternative] += math.Log(ratio) }

// Rejects reports whether the null hypothesis is, or has been, rejected at a false-alarm rate of at most alpha.
func (e *Evidence) Rejects(alpha float64) bool {
	e.peak = max(e.peak, floats.LogSumExp(e.logRatios)-math.Log(float64(len(e.logRatios))))
	return e.peak >= -math.Log(alpha)
}

// SignTest is the chance of at least so many falls among the pairs that differ, if falls and rises are alike.
func SignTest(falls, rises int) float64 {
	if falls == 0 {
		return 1
	}
	return distuv.Binomial{N: float64(falls + rises), P: 0.5}.CDF(float64(rises))
}

// NetFallTest bounds the chance that, of so many pairs of independent tries, the second tries have at least so
// many successes fewer than the first. That is likeliest when each try is a fair coin, and then the first's
// successes and the second's failures together are binomial.
func NetFallTest(pairs, fall int) float64 { return SignTest(pairs+fall, pairs-fall) }

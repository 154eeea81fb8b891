package verify

import (
	"math"

	"speceval/specdecode/stats"
)

// biasTest looks for a lean towards or away from the likeliest tokens, such as a verifier at the wrong
// temperature gives. Its alternatives draw each token with its probability to the power 1+β, for β of ±1/16,
// ±1/8, ±1/4, ±1/2 and ±1.
//
// It takes only tokens that are above the last listed rival, and probabilities conditional on that. So the tail
// need not be known, and what the list holds does not depend on which token was drawn.
type biasTest struct {
	evidence stats.Evidence
	// score is the sum of the drawn tokens' log probabilities, each less its expectation. information is the sum
	// of their variances. The first over the second estimates β, with the variance 1/information.
	score, information float64
}

const (
	smallestBeta = 1.0 / 16
	betaSizes    = 5 // each twice the last
)

func newBiasTest() *biasTest { return &biasTest{evidence: stats.NewEvidence(2 * betaSizes)} }

func (b *biasTest) add(t Token, temperature float64) {
	// Tokens further down have no weight, and their powers would overflow.
	const deepest = 30
	best := t.best().Logprob
	floor := max(t.floor(), best-deepest*temperature)
	if t.Logprob <= floor {
		return
	}
	// Log weights are relative to the token that was drawn, so its own weight is 1 under every alternative.
	var total, mean, square float64
	var totals [2 * betaSizes]float64
	for _, rival := range t.Top {
		if rival.Logprob <= floor {
			continue
		}
		x := (rival.Logprob - t.Logprob) / temperature
		weight, tilt := math.Exp(x), math.Exp(smallestBeta*x)
		total, mean, square = total+weight, mean+weight*x, square+weight*x*x
		for size := range betaSizes {
			totals[2*size] += weight * tilt
			totals[2*size+1] += weight / tilt
			tilt *= tilt
		}
	}
	for i, tilted := range totals {
		b.evidence.Add(i, total/tilted)
	}
	mean /= total
	b.score -= mean
	b.information += max(square/total-mean*mean, 0)
}

func (b *biasTest) fails() bool { return b.evidence.Rejects(falseAlarm) }

// temperatureRatio estimates the temperature that the tokens were drawn at, over the one asked for: 1/(1+β).
// What too few close choices leave unknown is nil.
func (b *biasTest) temperatureRatio() (*float64, *stats.Interval) {
	const leastInformation = 10 // below this the score is far from normal
	if b.information < leastInformation {
		return nil, nil
	}
	// The logarithm is -β to first order, and keeps the ratio positive when the bias is gross.
	return stats.Estimate{
		Value: -b.score / b.information, StdErr: 1 / math.Sqrt(b.information), DF: b.information,
	}.Exp()
}

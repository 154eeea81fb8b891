package stats

import (
	"gonum.org/v1/gonum/stat/distuv"
)

// BinomialLimit is the most events that chance explains, at the given one-sided confidence, in so many
// independent trials that each have the given rate.
func BinomialLimit(trials int, rate, confidence float64) float64 {
	events := distuv.Binomial{N: float64(trials), P: rate}
	limit := 0.0
	for limit < events.N && events.CDF(limit) < confidence {
		limit++
	}
	return limit
}

// SignLimit is the most falls that SignTest puts down to chance, beside so many rises.
func SignLimit(rises int, chance float64) int {
	falls := rises
	for SignTest(falls+1, rises) > chance {
		falls++
	}
	return falls
}

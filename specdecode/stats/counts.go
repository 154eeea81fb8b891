package stats

import (
	"math"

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

// CountAllowance is how far one count of events may exceed another by chance, when each is of so many
// independent trials at the given rate. Their difference has the variance 2·n·p·(1-p), and is taken as normal.
func CountAllowance(trials int, rate float64) float64 {
	const deviations = 2.6 // a normal variable is this far above its mean 0.5% of the time
	return math.Floor(deviations * math.Sqrt(2*float64(trials)*rate*(1-rate)))
}

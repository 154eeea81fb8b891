package stats

import "math"

// RunNoise is the change in speed that two separate runs of one server can show for no reason, taken as a 95%
// bound on their ratio. Pairing prompts does not see it. One idle CPU server has differed from itself by 6%.
const RunNoise = 0.10

// OneRunsNoise is one run's part in RunNoise, as a logarithm: each of the two gives half of the variance.
func OneRunsNoise() float64 { return math.Log1p(RunNoise) / math.Sqrt2 }

// Significant reports whether a ratio can be told from 1: its interval leaves 1 out, and it is further from 1
// than the noise that the interval does not see. That is RunNoise for timings from separate runs, or else 0.
func Significant(ratio *float64, interval *Interval, noise float64) bool {
	return ratio != nil && interval != nil && !interval.Contains(1) && Exceeds(*ratio, noise)
}

// Exceeds reports whether a ratio or its inverse is more than 1 + noise.
func Exceeds(ratio, noise float64) bool {
	return math.Abs(math.Log(ratio)) > math.Log1p(noise)+rounding
}

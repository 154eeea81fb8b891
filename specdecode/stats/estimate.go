// Package stats is the statistics behind every interval and verdict. It knows nothing of tokens or servers.
package stats

import (
	"math"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// Confidence is the one-sided confidence of each end of a 95% interval.
const Confidence = 0.975

// Interval is a 95% confidence interval: low, then high.
type Interval [2]float64

// HalfWidth is the figure that follows "±".
func (i Interval) HalfWidth() float64 { return (i[1] - i[0]) / 2 }

// Within cuts off what is impossible, which loses no coverage. The interval may be nil.
func (i *Interval) Within(least, most float64) *Interval {
	if i == nil {
		return nil
	}
	return &Interval{max(i[0], least), min(i[1], most)}
}

// Contains reports whether x is inside the interval.
func (i Interval) Contains(x float64) bool { return i[0] <= x && x <= i[1] }

// Estimate is a statistic with its standard error and degrees of freedom. With DF 0 the error is unknown.
type Estimate struct{ Value, StdErr, DF float64 }

// Margin is how far the one-sided bound at the given confidence is from the value: the standard error times
// the quantile of Student's t. It is infinite when the error is unknown, so that nothing is ruled out.
func (e Estimate) Margin(confidence float64) float64 {
	if e.DF == 0 {
		return math.Inf(1)
	}
	return e.StdErr * distuv.StudentsT{Sigma: 1, Nu: e.DF}.Quantile(confidence)
}

// Interval is nil when the error is unknown.
func (e Estimate) Interval() *Interval {
	if e.DF == 0 {
		return nil
	}
	margin := e.Margin(Confidence)
	return &Interval{e.Value - margin, e.Value + margin}
}

// Exp turns the estimate of a logarithm into a ratio with its interval. What is not finite is nil.
func (e Estimate) Exp() (*float64, *Interval) {
	if !Finite(e.Value) {
		return nil, nil
	}
	value := math.Exp(e.Value)
	if i := e.Interval(); i != nil && Finite(math.Exp(i[1])) {
		return &value, &Interval{math.Exp(i[0]), math.Exp(i[1])}
	}
	return &value, nil
}

// GrowthToSettle is how many times the samples would shrink the margin to a distance, or 0 if that is unknown.
// A margin falls with the square root of their number.
func (e Estimate) GrowthToSettle(confidence, distance float64) float64 {
	if e.DF == 0 || distance == 0 {
		return 0
	}
	shortfall := e.Margin(confidence) / distance
	return shortfall * shortfall
}

// PredictNext estimates one more draw from the normal distribution that gave the values. Its error joins the
// draw's own spread s with that of the mean: s·√(1 + 1/n).
func PredictNext(values []float64) Estimate {
	n := float64(len(values))
	return Estimate{stat.Mean(values, nil), stat.StdDev(values, nil) * math.Sqrt(1+1/n), n - 1}
}

// Finite reports whether x is neither NaN nor infinite.
func Finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

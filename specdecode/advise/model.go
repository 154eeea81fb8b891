package advise

import (
	"math"
	"slices"

	"speceval/specdecode/stats"

	"gonum.org/v1/gonum/stat"
)

// A sample has these sums for each run, the last once for each draft length.
const (
	sumTokens = iota
	sumSeconds
	sumDecodeTokens
	sumDecodeSeconds
	sumSteppedTokens
	sumSteps
)

// What no interval over prompts can see, each as a 95% bound.
const (
	traceError = 0.02    // error in tokens per step, for each doubling or halving of k
	curveError = 0.04    // the same without a trace
	slopeError = 1.0 / 3 // error in the cost of a draft token, away from where it was measured
)

// speedModel predicts speed at each draft length from the sums of a group of prompts.
type speedModel struct {
	runs     []predictor
	ks       []int // every draft length that is predicted, rising from 0
	measured []int // those that a run has

	// Each of these is zero, except in a copy of the model that shows how far one source of error moves a figure.
	slowdown    []float64 // the logarithm of a factor on each run's times
	tokensError float64   // in the logarithm of tokens per step, for each doubling of k
	costError   float64   // in the cost of a draft token, as a share of it
}

func (m speedModel) stride() int { return sumSteps + len(m.ks) }

// total adds up one sum over the runs at a measured draft length.
func (m speedModel) total(sums []float64, measured, sum int) float64 {
	total := 0.0
	for i := range m.runs {
		if m.runs[i].K != measured {
			continue
		}
		value := sums[i*m.stride()+sum]
		if m.slowdown != nil && (sum == sumSeconds || sum == sumDecodeSeconds) {
			value *= math.Exp(m.slowdown[i])
		}
		total += value
	}
	return total
}

// nearest is the measured draft length that k is predicted from: the next one up, whose trace hides least.
func (m speedModel) nearest(k int) int {
	at, _ := slices.BinarySearch(m.measured, k)
	return m.measured[min(at, len(m.measured)-1)]
}

func (m speedModel) tokensPerStepFrom(sums []float64, from, k int) float64 {
	return m.total(sums, from, sumSteppedTokens) / m.total(sums, from, sumSteps+slices.Index(m.ks, k))
}

func (m speedModel) tokensPerStep(sums []float64, k int) float64 {
	if k == 0 {
		return 1
	}
	from := m.nearest(k)
	return m.tokensPerStepFrom(sums, from, k) * math.Exp(m.tokensError*math.Log2(float64(k)/float64(from)))
}

// stepSeconds joins the measured step times by straight lines. Beyond them it follows their
// least-squares slope, since two close points alone would give mostly noise.
func (m speedModel) stepSeconds(sums []float64, k int) float64 {
	at := func(measured int) float64 {
		seconds, tokens := m.total(sums, measured, sumDecodeSeconds), m.total(sums, measured, sumDecodeTokens)
		return m.tokensPerStep(sums, measured) * seconds / tokens
	}
	above, found := slices.BinarySearch(m.measured, k)
	if found {
		return at(k)
	}
	if above > 0 && above < len(m.measured) {
		low, high := m.measured[above-1], m.measured[above]
		curvature := m.costError * float64(high-k) / float64(high-low)
		return at(low) + (at(high)-at(low))*float64(k-low)/float64(high-low)*(1+curvature)
	}
	xs, ys := make([]float64, len(m.measured)), make([]float64, len(m.measured))
	for i, measured := range m.measured {
		xs[i], ys[i] = float64(measured), at(measured)
	}
	_, slope := stat.LinearRegression(xs, ys, nil, false)
	end := m.nearest(k)
	distance := float64(k - end)
	// A longer draft is never cheaper, and noise must not take a short one's cost to nothing.
	return max(at(end)+max(slope, 0)*(distance-m.costError*math.Abs(distance)), at(end)/(1+2*math.Abs(distance)))
}

func (m speedModel) decodeSpeed(sums []float64, k int) float64 {
	return m.tokensPerStep(sums, k) / m.stepSeconds(sums, k)
}

// speed is end to end: the source run's replies and first-token waits, decoded at k's pace.
func (m speedModel) speed(sums []float64, k int) float64 {
	of := func(sum int) float64 { return m.total(sums, m.nearest(k), sum) }
	return of(sumTokens) / (of(sumSeconds) - of(sumDecodeSeconds) + of(sumDecodeTokens)/m.decodeSpeed(sums, k))
}

// perturbations gives two copies of the model for each source of error: at its upper bound, and at its lower.
func (m speedModel) perturbations() [][2]speedModel {
	var perturbations [][2]speedModel
	add := func(perturb func(m *speedModel, sign float64)) {
		up, down := m, m
		perturb(&up, 1)
		perturb(&down, -1)
		perturbations = append(perturbations, [2]speedModel{up, down})
	}
	tokensError := traceError
	if m.basis() != FromTrace {
		tokensError = curveError
	}
	add(func(m *speedModel, sign float64) { m.tokensError = sign * tokensError })
	add(func(m *speedModel, sign float64) { m.costError = sign * slopeError })
	noise := stats.OneRunsNoise()
	for i, run := range m.runs {
		shares := func(other predictor) bool { return run.Pairing != "" && other.Pairing == run.Pairing }
		if slices.ContainsFunc(m.runs[:i], shares) {
			continue
		}
		add(func(m *speedModel, sign float64) {
			m.slowdown = make([]float64, len(m.runs))
			for j, other := range m.runs {
				if j == i || shares(other) {
					m.slowdown[j] = sign * noise
				}
			}
		})
	}
	return perturbations
}

// basis is the weakest among the speculating runs.
func (m speedModel) basis() Basis {
	basis := FromTrace
	for _, run := range m.runs {
		if run.K > 0 && run.basis != FromTrace && basis != FromRunCurve {
			basis = run.basis
		}
	}
	return basis
}

// statistic computes a positive figure from a group of prompts' sums.
type statistic = func(m speedModel, sums []float64) float64

// figure estimates a statistic. Its interval joins the one over prompts with each other source of error,
// in quadrature, as independent errors of the logarithm.
func (m speedModel) figure(samples []stats.Sample, of statistic) (*float64, *stats.Interval) {
	value, interval := stats.Jackknife(samples, func(sums []float64) float64 { return math.Log(of(m, sums)) }).Exp()
	if interval == nil {
		return value, nil
	}
	total := stats.Total(samples)
	margin := math.Log(interval[1] / *value)
	for _, perturbed := range m.perturbations() {
		margin = math.Hypot(margin, math.Log(of(perturbed[0], total)/of(perturbed[1], total))/2)
	}
	if !stats.Finite(math.Exp(margin)) {
		return value, nil
	}
	return value, &stats.Interval{*value * math.Exp(-margin), *value * math.Exp(margin)}
}

package specdecode

import (
	"math"
	"slices"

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
	traceDoubt = 0.02    // error in tokens per step, for each doubling or halving of k
	curveDoubt = 0.04    // the same without a trace
	bendDoubt  = 1.0 / 3 // error in the cost of a draft token, away from where it was measured
)

// speedModel predicts speed at each draft length from the sums of a group of prompts.
type speedModel struct {
	runs     []predictor
	ks       []int // every draft length that is predicted, rising from 0
	measured []int // those that a run has

	// A model is bent by one doubt at a time, to see how far that moves a figure.
	slowdown []float64 // the logarithm of a factor on each run's times
	drift    float64   // in tokens per step
	bend     float64   // in step time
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

// source is the measured draft length that k is predicted from: the next one up, whose trace hides least.
func (m speedModel) source(k int) int {
	at, _ := slices.BinarySearch(m.measured, k)
	return m.measured[min(at, len(m.measured)-1)]
}

func (m speedModel) tokensPerStepFrom(sums []float64, source, k int) float64 {
	return m.total(sums, source, sumSteppedTokens) / m.total(sums, source, sumSteps+slices.Index(m.ks, k))
}

func (m speedModel) tokensPerStep(sums []float64, k int) float64 {
	if k == 0 {
		return 1
	}
	source := m.source(k)
	return m.tokensPerStepFrom(sums, source, k) * math.Exp(m.drift*math.Log2(float64(k)/float64(source)))
}

// stepSeconds joins the measured step times by straight lines. Beyond them it follows their
// least-squares slope, since two close points alone would give mostly noise.
func (m speedModel) stepSeconds(sums []float64, k int) float64 {
	at := func(measured int) float64 {
		return m.tokensPerStep(sums, measured) * m.total(sums, measured, sumDecodeSeconds) / m.total(sums, measured, sumDecodeTokens)
	}
	above, found := slices.BinarySearch(m.measured, k)
	if found {
		return at(k)
	}
	if above > 0 && above < len(m.measured) {
		low, high := m.measured[above-1], m.measured[above]
		bow := m.bend * float64(high-k) / float64(high-low)
		return at(low) + (at(high)-at(low))*float64(k-low)/float64(high-low)*(1+bow)
	}
	xs, ys := make([]float64, len(m.measured)), make([]float64, len(m.measured))
	for i, measured := range m.measured {
		xs[i], ys[i] = float64(measured), at(measured)
	}
	_, slope := stat.LinearRegression(xs, ys, nil, false)
	end := m.source(k)
	distance := float64(k - end)
	// A longer draft is never cheaper, and noise must not take a short one's cost to nothing.
	return max(at(end)+max(slope, 0)*(distance-m.bend*math.Abs(distance)), at(end)/(1+2*math.Abs(distance)))
}

func (m speedModel) decodeSpeed(sums []float64, k int) float64 {
	return m.tokensPerStep(sums, k) / m.stepSeconds(sums, k)
}

// speed is end to end: the source run's replies and first-token waits, decoded at k's pace.
func (m speedModel) speed(sums []float64, k int) float64 {
	of := func(sum int) float64 { return m.total(sums, m.source(k), sum) }
	return of(sumTokens) / (of(sumSeconds) - of(sumDecodeSeconds) + of(sumDecodeTokens)/m.decodeSpeed(sums, k))
}

// doubts gives the model bent each way by each of its doubts.
func (m speedModel) doubts() [][2]speedModel {
	var doubts [][2]speedModel
	add := func(bend func(m *speedModel, sign float64)) {
		up, down := m, m
		bend(&up, 1)
		bend(&down, -1)
		doubts = append(doubts, [2]speedModel{up, down})
	}
	drift := traceDoubt
	if m.basis() != FromTrace {
		drift = curveDoubt
	}
	add(func(m *speedModel, sign float64) { m.drift = sign * drift })
	add(func(m *speedModel, sign float64) { m.bend = sign * bendDoubt })
	// RunNoise bounds the ratio of two runs, to which each gives half the variance.
	noise := math.Log1p(RunNoise) / math.Sqrt2
	for i, run := range m.runs {
		shares := func(other predictor) bool { return run.Session != "" && other.Session == run.Session }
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
	return doubts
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

// figure estimates a positive figure. Its interval joins the one over prompts with every doubt.
func (m speedModel) figure(samples []sample, of func(m speedModel, sums []float64) float64) (*float64, *Interval) {
	value, interval := jackknife(samples, func(sums []float64) float64 { return math.Log(of(m, sums)) }).exp()
	if interval == nil {
		return value, nil
	}
	total, margin := addUp(samples), math.Log(interval[1] / *value)
	for _, bent := range m.doubts() {
		margin = math.Hypot(margin, math.Log(of(bent[0], total)/of(bent[1], total))/2)
	}
	if !finite(math.Exp(margin)) {
		return value, nil
	}
	return value, &Interval{*value * math.Exp(-margin), *value * math.Exp(margin)}
}

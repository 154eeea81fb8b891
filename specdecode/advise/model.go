package advise

import (
	"math"
	"slices"

	"speceval/specdecode/stats"

	"gonum.org/v1/gonum/stat"
)

// A sample has these sums for each measured draft length, the last once for each predicted one. After them come the
// times of each run on its own, which noise moves.
const (
	sumTokens = iota
	sumSeconds
	sumDecodeTokens
	sumDecodeSeconds
	sumTimedTokens // like the next two, but of the requests that were timed, as the sums above are
	sumTimedSteps
	sumSteppedTokens
	sumSteps
)

// timeSums are the sums that a slow machine changes.
var timeSums = [...]int{sumSeconds, sumDecodeSeconds}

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

	// noiseGroups has the indexes of the runs that share their noise, and of each other run alone.
	noiseGroups [][]int

	// Each of these is zero, except in a copy of the model that shows how far one source of error moves a figure.
	tokensError float64 // in the logarithm of tokens per step, for each doubling of k
	costError   float64 // in the cost of a draft token, as a share of it
}

func (m speedModel) stride() int { return sumSteps + len(m.ks) }

// pooled is the part of a sample that figures are computed from. Its size does not grow with the number of runs.
func (m speedModel) pooled(sums []float64) []float64 { return sums[:len(m.measured)*m.stride()] }

// sumsAt is the sums of all runs at a measured draft length.
func (m speedModel) sumsAt(sums []float64, measured int) []float64 {
	i, _ := slices.BinarySearch(m.measured, measured)
	return sums[i*m.stride():][:m.stride()]
}

// timesOf is one run's timeSums.
func (m speedModel) timesOf(sums []float64, run int) []float64 {
	return sums[len(m.pooled(sums))+run*len(timeSums):][:len(timeSums)]
}

// nearest is the measured draft length that k is predicted from: the next one up, whose trace hides least.
func (m speedModel) nearest(k int) int {
	at, _ := slices.BinarySearch(m.measured, k)
	return m.measured[min(at, len(m.measured)-1)]
}

func (m speedModel) tokensPerStepFrom(sums []float64, from, k int) float64 {
	return m.sumsAt(sums, from)[sumSteppedTokens] / m.sumsAt(sums, from)[sumSteps+slices.Index(m.ks, k)]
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
		own := m.sumsAt(sums, measured)
		return own[sumTimedTokens] / own[sumTimedSteps] * own[sumDecodeSeconds] / own[sumDecodeTokens]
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
	own := m.sumsAt(sums, m.nearest(k))
	return own[sumTokens] / (own[sumSeconds] - own[sumDecodeSeconds] + own[sumDecodeTokens]/m.decodeSpeed(sums, k))
}

// perturbation gives a model and its sums with one source of error at its upper bound (1) or its lower (-1).
type perturbation func(m speedModel, sign float64) (speedModel, []float64)

// perturbations has one for each source of error.
func (m speedModel) perturbations(total []float64) []perturbation {
	tokensError := traceError
	if m.basis() != FromTrace {
		tokensError = curveError
	}
	all := []perturbation{
		func(m speedModel, sign float64) (speedModel, []float64) {
			m.tokensError = sign * tokensError
			return m, total
		},
		func(m speedModel, sign float64) (speedModel, []float64) {
			m.costError = sign * slopeError
			return m, total
		},
	}
	noise := stats.OneRunsNoise()
	for _, group := range m.noiseGroups {
		all = append(all, func(m speedModel, sign float64) (speedModel, []float64) {
			return m, m.slowed(total, group, sign*noise)
		})
	}
	return all
}

// slowed gives the pooled sums, had some runs taken exp(slowdown) times as long.
func (m speedModel) slowed(total []float64, runs []int, slowdown float64) []float64 {
	sums := slices.Clone(m.pooled(total))
	for _, run := range runs {
		for i, seconds := range m.timesOf(total, run) {
			m.sumsAt(sums, m.runs[run].K)[timeSums[i]] += seconds * math.Expm1(slowdown)
		}
	}
	return sums
}

func groupByNoise(runs []source) [][]int {
	var groups [][]int
	paired := map[string]int{}
	for i, run := range runs {
		if group, seen := paired[run.Pairing]; seen && run.Pairing != "" {
			groups[group] = append(groups[group], i)
			continue
		}
		paired[run.Pairing] = len(groups)
		groups = append(groups, []int{i})
	}
	return groups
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
	margin := math.Log(interval[1] / *value)
	for _, perturbed := range m.perturbations(stats.Total(samples)) {
		margin = math.Hypot(margin, math.Log(of(perturbed(m, 1))/of(perturbed(m, -1)))/2)
	}
	if !stats.Finite(math.Exp(margin)) {
		return value, nil
	}
	return value, &stats.Interval{*value * math.Exp(-margin), *value * math.Exp(margin)}
}

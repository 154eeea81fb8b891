package advise

import (
	"errors"
	"slices"

	"speceval/specdecode"
	"speceval/specdecode/compare"
	"speceval/specdecode/stats"

	"gonum.org/v1/gonum/floats"
)

// Advice is what each draft length would give, overall and by category.
type Advice struct {
	Choice
	Categories map[string]Choice `json:"categories,omitempty"`
	Basis      Basis             `json:"basis"`
	// BaselineEstimated is set when speedups are against step times extended down to k = 0.
	BaselineEstimated bool                `json:"baseline_estimated,omitempty"`
	Warnings          specdecode.Warnings `json:"warnings"`

	// Objection, unless it is empty, is why the run named ObjectedTo leaves the advice without speedups.
	Objection  compare.Objection `json:"objection,omitempty"`
	ObjectedTo string            `json:"-"`
	Longest    int               `json:"-"` // the index of the run with the longest draft, baselines counted
	MeasuredK  []int             `json:"-"` // rising
}

// Choice is the draft lengths for one group of prompts. A k of 0 is no speculation.
type Choice struct {
	Prompts    int          `json:"prompts"`
	BestK      *int         `json:"best_k,omitempty"`      // unknown if the cost of a step is unknown
	PlausibleK []int        `json:"plausible_k,omitempty"` // every k that is not clearly slower than BestK
	Candidates []Prediction `json:"candidates"`            // from k = 1
}

// Prediction is one draft length. Speedups are over no speculation, and mean what a Change's do.
type Prediction struct {
	K             int      `json:"k"`
	TokensPerStep *float64 `json:"tokens_per_step,omitempty"`
	Tau           *float64 `json:"tau,omitempty"` // only where a run did not count its steps
	StepMS        *float64 `json:"step_ms,omitempty"`
	Speedup       *float64 `json:"speedup,omitempty"`
	DecodeSpeedup *float64 `json:"decode_speedup,omitempty"`
	// BreakEvenStepMS is the step time at which this k ties with the measured one. It is given in place of speedups.
	BreakEvenStepMS *float64 `json:"break_even_step_ms,omitempty"`

	CI           PredictionIntervals `json:"ci"`
	Measured     bool                `json:"measured"`
	Extrapolated bool                `json:"extrapolated"` // above every measured k
}

// PredictionIntervals allow for the choice of prompts, noise between runs and the method's own error.
type PredictionIntervals struct {
	TokensPerStep   *stats.Interval `json:"tokens_per_step,omitempty"`
	Tau             *stats.Interval `json:"tau,omitempty"`
	StepMS          *stats.Interval `json:"step_ms,omitempty"`
	Speedup         *stats.Interval `json:"speedup,omitempty"`
	DecodeSpeedup   *stats.Interval `json:"decode_speedup,omitempty"`
	BreakEvenStepMS *stats.Interval `json:"break_even_step_ms,omitempty"`
}

// At gives the prediction for a draft length, or nil if there is none.
func (c Choice) At(k int) *Prediction {
	if i := slices.IndexFunc(c.Candidates, func(p Prediction) bool { return p.K == k }); i >= 0 {
		return &c.Candidates[i]
	}
	return nil
}

// adviser is a model, and what the runs can support.
type adviser struct {
	speedModel
	stepsCounted bool // or else tau stands in for tokens per step
	decodeTimed  bool // or else a request's whole time is taken for decoding
	costKnown    bool
	warnings     specdecode.Warnings
}

// predict gives every draft length. Without trustTimings it gives no speedups and no best k.
func predict(runs []source, trustTimings bool) (Advice, error) {
	a := newAdviser(runs)
	requests := shareRequests(runs)
	if len(requests) == 0 {
		return Advice{}, errors.New("the runs have no finished request in common, loops and blanks apart")
	}
	requests = a.keepTimed(requests)
	a.costKnown = a.costKnown && trustTimings
	samples, used := a.sample(requests)
	// Replies in which nothing was accepted need no positions, but must not speak for the rest.
	if 2*used <= len(requests) && slices.ContainsFunc(requests, sharedRequest.batched) {
		return Advice{}, errNoTraces
	} else if 2*used <= len(requests) {
		return Advice{}, errNoPositions
	}
	most := 0
	for _, run := range runs {
		most = max(most, len(run.Records))
	}
	if used < most {
		a.warnings.Addf(specdecode.PartlyCompared, "the advice rests on %d of %d requests: "+
			"the rest are missing from a run, looped or were blank in only some, "+
			"overlapped another client's, or lack a count or a timing", used, most)
	}
	a.checkOneDrafter(stats.Total(samples))
	for _, run := range runs {
		if !run.UnderLoad { // where a step's time depends on the other requests
			a.checkSteady(run)
		}
	}

	advice := Advice{Choice: a.choose(samples), Basis: a.basis(),
		BaselineEstimated: a.costKnown && a.measured[0] > 0, Warnings: a.warnings, MeasuredK: a.measured}
	if advice.Basis == FromRunCurve {
		return advice, nil
	}
	advice.Categories = map[string]Choice{}
	for _, part := range stats.GroupBy(samples, func(s stats.Sample) string { return s.Stratum }) {
		advice.Categories[part[0].Stratum] = a.choose(part)
	}
	return advice, nil
}

func newAdviser(runs []source) *adviser {
	a := &adviser{warnings: specdecode.Warnings{}}
	a.stepsCounted = !slices.ContainsFunc(runs, func(run source) bool {
		return run.K > 0 && !specdecode.KnownInAny(specdecode.TokensPerStep, run.Records)
	})
	for _, run := range runs {
		a.runs = append(a.runs, newPredictor(run, !a.stepsCounted))
		a.measured = append(a.measured, run.K)
	}
	slices.Sort(a.measured)
	a.measured = slices.Compact(a.measured)
	a.ks, a.noiseGroups = draftLengths(a.measured), groupByNoise(runs)
	if !a.stepsCounted {
		a.warnings.Addf(specdecode.RoughAdvice, "a run did not count its steps, "+
			"so tau is given and every step is taken to have a draft: that does not hold for n-gram drafting")
	}
	return a
}

// draftLengths is every k up to 8, and a few more up to twice the longest that was measured.
func draftLengths(measured []int) []int {
	ks := append([]int{0, 1, 2, 3, 4, 5, 6, 7, 8}, measured...)
	for _, k := range []int{10, 12, 16, 24, 32, 48, 64} {
		if k <= 2*slices.Max(measured) {
			ks = append(ks, k)
		}
	}
	slices.Sort(ks)
	return slices.Compact(ks)
}

// keepTimed drops the requests whose timings cannot be used, unless that leaves none. Those in batches stay, for
// their steps.
func (a *adviser) keepTimed(requests []sharedRequest) []sharedRequest {
	batched := slices.DeleteFunc(slices.Clone(requests), func(r sharedRequest) bool { return !r.batched() })
	return append(a.keepUndisturbed(slices.DeleteFunc(requests, sharedRequest.batched)), batched...)
}

func (a *adviser) keepUndisturbed(requests []sharedRequest) []sharedRequest {
	undisturbed := slices.DeleteFunc(slices.Clone(requests), sharedRequest.disturbed)
	if len(undisturbed) == 0 {
		a.warnings.Addf(specdecode.ForeignTraffic,
			"every request overlapped another client's, so the cost of a step is unknown: measure an idle server")
		return requests
	}
	a.costKnown = len(a.measured) > 1
	if timed := slices.DeleteFunc(slices.Clone(undisturbed), sharedRequest.lacksDecodeTime); len(timed) > 0 {
		a.decodeTimed = true
		return timed
	}
	if a.costKnown {
		a.warnings.Addf(specdecode.RoughAdvice, "a run has no decode times, so the wait for the first token "+
			"is taken for decoding: with long prompts that overstates what k changes")
	}
	return undisturbed
}

// sample gives each prompt's sums, and how many requests are in them.
func (a *adviser) sample(requests []sharedRequest) (samples []stats.Sample, used int) {
	index := map[specdecode.PromptKey]int{}
	for _, request := range requests {
		sums := a.sums(request)
		if sums == nil {
			continue
		}
		used++
		if at, seen := index[request[0].PromptKey()]; seen {
			floats.Add(samples[at].Sums, sums)
			continue
		}
		index[request[0].PromptKey()] = len(samples)
		samples = append(samples, stats.Sample{Stratum: request[0].Category, Sums: sums})
	}
	return samples, used
}

// sums is nil if one of the replies cannot be predicted.
func (a *adviser) sums(request sharedRequest) []float64 {
	sums := make([]float64, len(a.measured)*a.stride()+len(request)*len(timeSums))
	own := make([]float64, a.stride())
	for i, r := range request {
		tokens, steps := a.runs[i].steps(r, a.ks)
		if steps == nil {
			return nil
		}
		own[sumSteppedTokens] = tokens
		copy(own[sumSteps:], steps)
		if request.batched() {
			floats.Add(a.sumsAt(sums, a.runs[i].K), own)
			continue
		}
		own[sumTimedTokens], own[sumTimedSteps] = tokens, steps[slices.Index(a.ks, a.runs[i].K)]
		own[sumTokens], own[sumSeconds] = specdecode.TokensPerSecond(r)
		own[sumDecodeTokens], own[sumDecodeSeconds] = specdecode.TokensPerSecond(r)
		if a.decodeTimed {
			own[sumDecodeTokens], own[sumDecodeSeconds] = specdecode.DecodeTokensPerSecond(r)
		}
		floats.Add(a.sumsAt(sums, a.runs[i].K), own)
		for j, sum := range timeSums {
			a.timesOf(sums, i)[j] = own[sum]
		}
	}
	return sums
}

func (a *adviser) choose(samples []stats.Sample) Choice {
	const rounding = 1e-9 // so that equal speeds tie, and the shorter draft wins
	c := Choice{Prompts: len(samples)}
	best, highest := 0, 1.0
	speedsKnown := a.costKnown
	for _, k := range a.ks[1:] {
		p := a.predictAt(samples, k)
		c.Candidates = append(c.Candidates, p)
		speedsKnown = speedsKnown && p.Speedup != nil
		if speedsKnown && *p.Speedup > highest*(1+rounding) {
			best, highest = k, *p.Speedup
		}
	}
	if !speedsKnown {
		return c
	}
	c.BestK = &best
	for _, k := range a.ks {
		// The lead has its own interval, since most of the error in two speedups is common to both.
		_, lead := a.figure(samples, func(m speedModel, sums []float64) float64 {
			return m.speed(sums, best) / m.speed(sums, k)
		})
		if lead == nil || lead[0] <= 1+rounding {
			c.PlausibleK = append(c.PlausibleK, k)
		}
	}
	return c
}

func (a *adviser) predictAt(samples []stats.Sample, k int) Prediction {
	p := Prediction{K: k, Measured: a.nearest(k) == k, Extrapolated: a.nearest(k) < k}
	tokens, interval := a.figure(samples, func(m speedModel, sums []float64) float64 {
		return m.tokensPerStep(sums, k)
	})
	if interval != nil {
		interval = interval.Within(min(1, *tokens), max(float64(k+1), *tokens))
	}
	switch {
	case a.stepsCounted:
		p.TokensPerStep, p.CI.TokensPerStep = tokens, interval
	case a.basis() == FromRunCurve:
		p.Tau = tokens // one curve for all prompts says nothing of their spread
	default:
		p.Tau, p.CI.Tau = tokens, interval
	}
	stepsTimed := a.stepsCounted && a.decodeTimed
	if stepsTimed && (a.costKnown || p.Measured) {
		p.StepMS, p.CI.StepMS = a.figure(samples, func(m speedModel, sums []float64) float64 {
			return 1000 * m.stepSeconds(sums, k)
		})
	}
	if stepsTimed && !a.costKnown {
		p.BreakEvenStepMS, p.CI.BreakEvenStepMS = a.figure(samples, func(m speedModel, sums []float64) float64 {
			return 1000 * m.tokensPerStep(sums, k) / m.decodeSpeed(sums, m.nearest(k))
		})
	}
	if a.costKnown {
		p.Speedup, p.CI.Speedup = a.figure(samples, func(m speedModel, sums []float64) float64 {
			return m.speed(sums, k) / m.speed(sums, 0)
		})
	}
	if a.costKnown && a.decodeTimed {
		p.DecodeSpeedup, p.CI.DecodeSpeedup = a.figure(samples, func(m speedModel, sums []float64) float64 {
			return m.decodeSpeed(sums, k) / m.decodeSpeed(sums, 0)
		})
	}
	return p
}

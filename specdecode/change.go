package specdecode

import "math"

// Codes of the warnings that comparing two runs can give.
const (
	SeparateRuns    Code = "separate_runs"    // speed intervals leave out noise between runs
	SettingsUnknown Code = "settings_unknown" // a file does not say what was asked
	SetupDiffers    Code = "setup_differs"    // a difference that is allowed, but colours the figures
	PartlyCompared  Code = "partly_compared"  // some requests or levels have no counterpart
	StepsEstimated  Code = "steps_estimated"  // steps were counted from the stream
)

// RunNoise is the change in speed that two separate runs of one server can show for no reason.
// Pairing prompts does not see it.
const RunNoise = 0.10

// Change is a candidate's figures over a baseline's.
type Change struct {
	Prompts            int      `json:"prompts"`
	Speedup            *float64 `json:"speedup,omitempty"` // of tokens_per_s
	DecodeSpeedup      *float64 `json:"decode_speedup,omitempty"`
	TokensPerStepRatio *float64 `json:"tokens_per_step_ratio,omitempty"`
	StepTimeRatio      *float64 `json:"step_time_ratio,omitempty"`
	TauRatio           *float64 `json:"tau_ratio,omitempty"`
	TTFTRatio          *float64 `json:"ttft_ratio,omitempty"`
	LengthRatio        *float64 `json:"length_ratio,omitempty"` // of tokens a reply

	Causes *Causes         `json:"causes,omitempty"`
	CI     ChangeIntervals `json:"ci"`
}

// ChangeIntervals has a paired interval for each ratio that rests on two prompts or more.
type ChangeIntervals struct {
	Speedup            *Interval `json:"speedup,omitempty"`
	DecodeSpeedup      *Interval `json:"decode_speedup,omitempty"`
	TokensPerStepRatio *Interval `json:"tokens_per_step_ratio,omitempty"`
	StepTimeRatio      *Interval `json:"step_time_ratio,omitempty"`
	TauRatio           *Interval `json:"tau_ratio,omitempty"`
	TTFTRatio          *Interval `json:"ttft_ratio,omitempty"`
	LengthRatio        *Interval `json:"length_ratio,omitempty"`
}

// Causes are factors whose product is the speedup. Each is what changing one more thing from the
// baseline's to the candidate's does, in this order.
type Causes struct {
	Decode      float64 `json:"decode"`      // tokens per step and step time
	FirstToken  float64 `json:"first_token"` // all time outside decoding
	ReplyLength float64 `json:"reply_length"`
}

// Compare gives the change from one run to another, over the requests that they share.
func Compare(baseline, candidate []Record) Change { return Pair(baseline, candidate).Change() }

// Change gives every ratio that both runs support. See Warnings for what it leaves out.
func (p Pairing) Change() Change {
	alike := p.where(pair.alike)
	timed := alike.where(pair.undisturbed)
	c := changeOf(func(f ratio) []pairedPrompt { return alike.having(f).prompts() }, func(f ratio) []pairedPrompt { return timed.having(f).prompts() })
	c.Prompts, c.Causes = len(alike.prompts()), timed.causes()
	return c
}

// changeOf takes the samples for a figure from counted, or from timed if it rests on a clock.
func changeOf(counted, timed func(ratio) []pairedPrompt) Change {
	var c Change
	c.Speedup, c.CI.Speedup = ratioOf(timed, tokensPerSecond)
	c.DecodeSpeedup, c.CI.DecodeSpeedup = ratioOf(timed, decodeTokensPerSecond)
	c.StepTimeRatio, c.CI.StepTimeRatio = ratioOf(timed, stepMS)
	c.TTFTRatio, c.CI.TTFTRatio = ratioOf(timed, firstTokenMS)
	c.TokensPerStepRatio, c.CI.TokensPerStepRatio = ratioOf(counted, tokensPerStep)
	c.TauRatio, c.CI.TauRatio = ratioOf(counted, tau)
	c.LengthRatio, c.CI.LengthRatio = ratioOf(counted, replyLength)
	return c
}

func replyLength(r *Record) (float64, float64) { return float64(r.Tokens), 1 }

// ratioOf jackknifes the logarithm, so that swapping the runs inverts the interval.
func ratioOf(prompts func(ratio) []pairedPrompt, f ratio) (*float64, *Interval) {
	var samples []sample
	for _, prompt := range prompts(f) {
		sums := make([]float64, 4)
		sums[0], sums[1] = f.over(prompt.baseline)
		sums[2], sums[3] = f.over(prompt.candidate)
		samples = append(samples, sample{prompt.category, sums})
	}
	if len(samples) == 0 {
		return nil, nil
	}
	return jackknife(samples, func(s []float64) float64 { return math.Log((s[2] / s[3]) / (s[0] / s[1])) }).exp()
}

// exp turns the estimate of a logarithm into a ratio with its interval.
func (e estimate) exp() (*float64, *Interval) {
	if !finite(e.value) {
		return nil, nil
	}
	value := math.Exp(e.value)
	if i := e.interval(); i != nil && finite(math.Exp(i[1])) {
		return &value, &Interval{math.Exp(i[0]), math.Exp(i[1])}
	}
	return &value, nil
}

func (p Pairing) causes() *Causes {
	if p.having(decodeTokensPerSecond).Requests() == 0 {
		return nil
	}
	type totals struct{ tokens, seconds, decoded, decodeSeconds float64 }
	var b, c totals
	add := func(t *totals, r *Record) {
		decoded, decodeSeconds := decodeTokensPerSecond(r)
		*t = totals{t.tokens + float64(r.Tokens), t.seconds + r.Seconds, t.decoded + decoded, t.decodeSeconds + decodeSeconds}
	}
	for _, one := range p.pairs {
		add(&b, one.baseline)
		add(&c, one.candidate)
	}
	decoding := b.decoded * c.decodeSeconds / c.decoded // the baseline's replies at the candidate's pace
	withDecode, withWait := b.seconds-b.decodeSeconds+decoding, c.seconds-c.decodeSeconds+decoding
	causes := Causes{b.seconds / withDecode, withDecode / withWait, (c.tokens / c.seconds) / (b.tokens / withWait)}
	if !finite(causes.Decode * causes.FirstToken * causes.ReplyLength) {
		return nil
	}
	return &causes
}

// Supported reports whether a ratio can be told from no change. noise is what its interval does
// not see: RunNoise for timings from separate runs, and otherwise 0.
func Supported(ratio *float64, interval *Interval, noise float64) bool {
	const rounding = 1e-9
	return ratio != nil && interval != nil && !interval.Contains(1) && math.Abs(math.Log(*ratio)) > math.Log1p(noise)+rounding
}

// LevelChange is the change at one level of two load tests. Speedup is one stream's.
type LevelChange struct {
	Concurrency int     `json:"concurrency,omitempty"`
	Rate        float64 `json:"rate,omitempty"`
	Change
	ThroughputRatio *float64 `json:"throughput_ratio,omitempty"` // of output_tokens_per_s
	// Spoilt is set if more of the candidate's requests failed, looped or were blank: no gain counts then.
	Spoilt bool `json:"spoilt,omitempty"`
}

// Name is how the level is called in a table or a sentence.
func (c LevelChange) Name() string { return Level{Concurrency: c.Concurrency, Rate: c.Rate}.Name() }

// CompareLevels uses every request of both levels, since requests that overlap cannot be left out
// and a time limit lets the faster server do more. Prompts that the levels share are paired.
func CompareLevels(baseline, candidate Level) LevelChange {
	var prompts []pairedPrompt
	index := map[promptKey]int{}
	for _, records := range gatherPrompts(baseline.Records) {
		index[records[0].promptKey()] = len(prompts)
		prompts = append(prompts, pairedPrompt{category: records[0].Category, baseline: records})
	}
	for _, records := range gatherPrompts(candidate.Records) {
		if i, shared := index[records[0].promptKey()]; shared {
			prompts[i].candidate = records
		} else {
			prompts = append(prompts, pairedPrompt{category: records[0].Category, candidate: records})
		}
	}
	all := func(ratio) []pairedPrompt { return prompts }
	c := LevelChange{Concurrency: baseline.Concurrency, Rate: baseline.Rate, Change: changeOf(all, all),
		ThroughputRatio: RatioOf(candidate.OutputTokensPerS, baseline.OutputTokensPerS),
		Spoilt:          candidate.badShare() > baseline.badShare()+0.05}
	c.Prompts = len(prompts)
	// A level's own figures may come from counters, which no prompt has a share in.
	prefer := func(value **float64, interval **Interval, counted *float64) {
		if counted != nil && (*value == nil || math.Abs(*counted-**value) > 1e-9) {
			*value, *interval = counted, nil
		}
	}
	prefer(&c.Speedup, &c.CI.Speedup, RatioOf(candidate.TokensPerS, baseline.TokensPerS))
	prefer(&c.TauRatio, &c.CI.TauRatio, RatioOf(candidate.Tau, baseline.Tau))
	prefer(&c.TokensPerStepRatio, &c.CI.TokensPerStepRatio, RatioOf(candidate.TokensPerStep, baseline.TokensPerStep))
	prefer(&c.StepTimeRatio, &c.CI.StepTimeRatio, RatioOf(candidate.StepMS, baseline.StepMS))
	return c
}

// badShare is the share of requests that failed, looped or were blank.
func (l Level) badShare() float64 {
	bad := l.Failed
	for i := range l.Records {
		if l.Records[i].Has(LoopingOutput) || l.Records[i].Has(BlankOutput) {
			bad++
		}
	}
	return float64(bad) / float64(max(1, l.Failed+len(l.Records)))
}

// RatioOf divides two figures, either of which may be unknown.
func RatioOf(candidate, baseline *float64) *float64 {
	if candidate == nil || baseline == nil || *candidate <= 0 {
		return nil
	}
	return quotient(*candidate, *baseline)
}

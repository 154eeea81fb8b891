package compare

import (
	"math"

	"speceval/specdecode"
	"speceval/specdecode/stats"
)

// Change is a candidate's figures over a baseline's.
type Change struct {
	Prompts int `json:"prompts"`
	// TimedPrompts is how many of them the timings rest on. It is absent where no request was in a batch.
	TimedPrompts       *int     `json:"timed_prompts,omitempty"`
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
	Speedup            *stats.Interval `json:"speedup,omitempty"`
	DecodeSpeedup      *stats.Interval `json:"decode_speedup,omitempty"`
	TokensPerStepRatio *stats.Interval `json:"tokens_per_step_ratio,omitempty"`
	StepTimeRatio      *stats.Interval `json:"step_time_ratio,omitempty"`
	TauRatio           *stats.Interval `json:"tau_ratio,omitempty"`
	TTFTRatio          *stats.Interval `json:"ttft_ratio,omitempty"`
	LengthRatio        *stats.Interval `json:"length_ratio,omitempty"`
}

// Causes are factors whose product is the speedup. Each is what changing one more thing from the
// baseline's to the candidate's does, in this order.
type Causes struct {
	Decode      float64 `json:"decode"`      // tokens per step and step time
	FirstToken  float64 `json:"first_token"` // all time outside decoding
	ReplyLength float64 `json:"reply_length"`
}

// Claimed leaves out the speedups if a judgement refuses them.
func (c Change) Claimed(j Judgement) Change {
	if j.Refused() {
		c.Speedup, c.CI.Speedup, c.DecodeSpeedup, c.CI.DecodeSpeedup = nil, nil, nil, nil
	}
	return c
}

// Records gives the change from one run's records to another's, over the requests that they share.
func Records(baseline, candidate []specdecode.Record) Change {
	return pairedChange(specdecode.PairRecords(baseline, candidate))
}

// pairedChange gives every ratio that both runs support. The pairing's warnings say what it leaves out.
func pairedChange(p specdecode.Pairing) Change {
	alike := p.Where(specdecode.Pair.Alike)
	timed := alike.Where(specdecode.Pair.Undisturbed)
	c := changeOf(alike.Samples, timed.Samples)
	c.Prompts = len(alike.Prompts())
	c.Causes = causesOf(timed)
	batched := alike.Where(func(one specdecode.Pair) bool { return one.Baseline.Batch > 0 || one.Candidate.Batch > 0 })
	if batched.Requests() == 0 {
		return c
	}
	// The few requests that ran alone must not speak for the rest.
	sparse := func(f specdecode.Ratio) bool { return 2*batched.Having(f).Requests() < batched.Requests() }
	c.TimedPrompts = new(len(timed.Prompts()))
	if sparse(specdecode.Tau) {
		c.TauRatio, c.CI.TauRatio = nil, nil
	}
	if sparse(specdecode.TokensPerStep) {
		c.TokensPerStepRatio, c.CI.TokensPerStepRatio = nil, nil
	}
	return c
}

// sampler gives the prompts that a figure is computed from.
type sampler = func(specdecode.Ratio) []specdecode.PairedPrompt

// changeOf takes the samples for a figure from counted, or from timed if it rests on a clock.
func changeOf(counted, timed sampler) Change {
	var c Change
	c.Speedup, c.CI.Speedup = ratioOf(timed, specdecode.TokensPerSecond)
	c.DecodeSpeedup, c.CI.DecodeSpeedup = ratioOf(timed, specdecode.DecodeTokensPerSecond)
	c.StepTimeRatio, c.CI.StepTimeRatio = ratioOf(timed, specdecode.StepMS)
	c.TTFTRatio, c.CI.TTFTRatio = ratioOf(timed, specdecode.FirstTokenMS)
	c.TokensPerStepRatio, c.CI.TokensPerStepRatio = ratioOf(counted, specdecode.TokensPerStep)
	c.TauRatio, c.CI.TauRatio = ratioOf(counted, specdecode.Tau)
	c.LengthRatio, c.CI.LengthRatio = ratioOf(counted, replyLength)
	return c
}

func replyLength(r *specdecode.Record) (float64, float64) { return float64(r.Tokens), 1 }

// ratioOf jackknifes the logarithm, so that swapping the runs inverts the interval.
func ratioOf(prompts sampler, f specdecode.Ratio) (*float64, *stats.Interval) {
	var samples []stats.Sample
	for _, prompt := range prompts(f) {
		sums := make([]float64, 4)
		sums[0], sums[1] = f.Over(prompt.Baseline)
		sums[2], sums[3] = f.Over(prompt.Candidate)
		samples = append(samples, stats.Sample{Stratum: prompt.Category, Sums: sums})
	}
	if len(samples) == 0 {
		return nil, nil
	}
	logRatio := func(s []float64) float64 { return math.Log((s[2] / s[3]) / (s[0] / s[1])) }
	return stats.Jackknife(samples, logRatio).Exp()
}

func causesOf(p specdecode.Pairing) *Causes {
	if p.Having(specdecode.DecodeTokensPerSecond).Requests() == 0 {
		return nil
	}
	type totals struct{ tokens, seconds, decoded, decodeSeconds float64 }
	var b, c totals
	add := func(t *totals, r *specdecode.Record) {
		decoded, decodeSeconds := specdecode.DecodeTokensPerSecond(r)
		*t = totals{t.tokens + float64(r.Tokens), t.seconds + r.Seconds,
			t.decoded + decoded, t.decodeSeconds + decodeSeconds}
	}
	for _, one := range p.Pairs {
		add(&b, one.Baseline)
		add(&c, one.Candidate)
	}
	// The time that the baseline's replies would take at the candidate's pace, and then with its waits too.
	decoding := b.decoded * c.decodeSeconds / c.decoded
	withDecode := b.seconds - b.decodeSeconds + decoding
	withWait := c.seconds - c.decodeSeconds + decoding
	causes := Causes{b.seconds / withDecode, withDecode / withWait, (c.tokens / c.seconds) / (b.tokens / withWait)}
	if !stats.Finite(causes.Decode * causes.FirstToken * causes.ReplyLength) {
		return nil
	}
	return &causes
}

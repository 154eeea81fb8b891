package specdecode

import "cmp"

// Figures are the measures of a group of requests. Each is a ratio of sums, not a mean of ratios.
type Figures struct {
	TokensPerS              *float64  `json:"tokens_per_s,omitempty"`
	DecodeTokensPerS        *float64  `json:"decode_tokens_per_s,omitempty"`
	TTFTMS                  *float64  `json:"ttft_ms,omitempty"`
	Tau                     *float64  `json:"tau,omitempty"`
	TauMeanOfRequests       *float64  `json:"tau_mean_of_requests,omitempty"` // the one mean of ratios; some papers report it
	AcceptRate              *float64  `json:"accept_rate,omitempty"`
	DraftLength             *float64  `json:"draft_tokens_per_draft,omitempty"` // differs from k with tree or adaptive drafting
	AcceptPerPos            []float64 `json:"accept_per_pos,omitempty"`
	AcceptPerPosConditional []float64 `json:"accept_per_pos_conditional,omitempty"` // ends at the last position that was reached
	TokensPerStep           *float64  `json:"tokens_per_step,omitempty"`
	StepMS                  *float64  `json:"step_ms,omitempty"`
	DraftCoverage           *float64  `json:"draft_coverage,omitempty"`

	mostCoverage *float64 // a bound on DraftCoverage, for a warning where that is unknown
}

// Intervals has an interval for each of Figures that rests on two prompts or more.
type Intervals struct {
	TokensPerS              *Interval  `json:"tokens_per_s,omitempty"`
	DecodeTokensPerS        *Interval  `json:"decode_tokens_per_s,omitempty"`
	TTFTMS                  *Interval  `json:"ttft_ms,omitempty"`
	Tau                     *Interval  `json:"tau,omitempty"`
	TauMeanOfRequests       *Interval  `json:"tau_mean_of_requests,omitempty"`
	AcceptRate              *Interval  `json:"accept_rate,omitempty"`
	AcceptPerPos            []Interval `json:"accept_per_pos,omitempty"`
	AcceptPerPosConditional []Interval `json:"accept_per_pos_conditional,omitempty"`
	TokensPerStep           *Interval  `json:"tokens_per_step,omitempty"`
	StepMS                  *Interval  `json:"step_ms,omitempty"`
	DraftCoverage           *Interval  `json:"draft_coverage,omitempty"`
}

// Summary describes a group of records.
type Summary struct {
	Prompts  int `json:"prompts"` // the sample size: turns and repeats of a prompt are one
	Requests int `json:"requests"`
	Tokens   int `json:"tokens"`
	Figures
	StepsSource Source    `json:"steps_source,omitempty"` // the least certain among the records
	CI          Intervals `json:"ci"`
}

// ratio gives a record's share of a figure's numerator and denominator. A record that cannot
// support the figure gives two zeros.
type ratio func(r *Record) (numerator, denominator float64)

func tokensPerSecond(r *Record) (float64, float64) { return float64(r.Tokens), r.Seconds }

func decodeTokensPerSecond(r *Record) (float64, float64) {
	if r.DecodeTokens == nil || r.DecodeSeconds == nil {
		return 0, 0
	}
	return float64(*r.DecodeTokens), *r.DecodeSeconds
}

func firstTokenMS(r *Record) (float64, float64) {
	if r.TTFTSeconds == nil {
		return 0, 0
	}
	return 1000 * *r.TTFTSeconds, 1
}

func tau(r *Record) (float64, float64) {
	if r.Spec == nil || r.Spec.Drafts == nil {
		return 0, 0
	}
	return float64(*r.Spec.Drafts + r.Spec.Accepted), float64(*r.Spec.Drafts)
}

func tauOfRequest(r *Record) (float64, float64) {
	tokens, drafts := tau(r)
	if drafts == 0 {
		return 0, 0
	}
	return tokens / drafts, 1
}

func acceptRate(r *Record) (float64, float64) {
	if r.Spec == nil {
		return 0, 0
	}
	return float64(r.Spec.Accepted), float64(r.Spec.DraftTokens)
}

func draftLength(r *Record) (float64, float64) {
	if r.Spec == nil || r.Spec.Drafts == nil {
		return 0, 0
	}
	return float64(r.Spec.DraftTokens), float64(*r.Spec.Drafts)
}

// acceptedAt is the share of steps that accepted a position, among those that accepted given drafts.
func acceptedAt(position, given int) ratio {
	return func(r *Record) (float64, float64) {
		if r.Spec == nil || !r.Spec.hasPositions() {
			return 0, 0
		}
		return float64(r.Spec.reached(position + 1)), float64(r.Spec.reached(given))
	}
}

func tokensPerStep(r *Record) (float64, float64) {
	if r.Steps == nil || *r.Steps == 0 {
		return 0, 0
	}
	return float64(r.Tokens - 1), float64(*r.Steps)
}

func stepMS(r *Record) (float64, float64) {
	if r.Steps == nil || *r.Steps == 0 || r.DecodeSeconds == nil || r.StepsUntimed {
		return 0, 0
	}
	return 1000 * *r.DecodeSeconds, float64(*r.Steps)
}

// mostDraftCoverage needs no step count: each token that is not an accepted draft took a step.
func mostDraftCoverage(r *Record) (float64, float64) {
	if r.Spec == nil || r.Spec.Drafts == nil {
		return 0, 0
	}
	decoded := *cmp.Or(r.DecodeTokens, new(r.Tokens-1))
	return float64(*r.Spec.Drafts), float64(max(decoded-r.Spec.Accepted, *r.Spec.Drafts))
}

func draftCoverage(r *Record) (float64, float64) {
	if r.Spec == nil || r.Spec.Drafts == nil || r.Steps == nil {
		return 0, 0
	}
	return float64(*r.Spec.Drafts), float64(*r.Steps)
}

// byPrompt is records gathered into samples.
type byPrompt [][]*Record

func gatherPrompts(records []Record) byPrompt {
	var prompts byPrompt
	index := map[promptKey]int{}
	for i := range records {
		key := records[i].promptKey()
		at, seen := index[key]
		if !seen {
			at = len(prompts)
			index[key] = at
			prompts = append(prompts, nil)
		}
		prompts[at] = append(prompts[at], &records[i])
	}
	return prompts
}

// over adds up a ratio's terms.
func (f ratio) over(records []*Record) (numerator, denominator float64) {
	for _, r := range records {
		n, d := f(r)
		numerator, denominator = numerator+n, denominator+d
	}
	return numerator, denominator
}

func (prompts byPrompt) figure(f ratio) (*float64, *Interval) {
	samples := make([]sample, 0, len(prompts))
	for _, records := range prompts {
		if numerator, denominator := f.over(records); denominator > 0 {
			samples = append(samples, sample{records[0].Category, []float64{numerator, denominator}})
		}
	}
	if len(samples) == 0 {
		return nil, nil
	}
	e := jackknife(samples, func(sums []float64) float64 { return sums[0] / sums[1] })
	return &e.value, e.interval()
}

// curve gives a figure for each position, up to the first that is unknown.
func (prompts byPrompt) curve(positions int, at func(position int) ratio) (values []float64, intervals []Interval) {
	for position := range positions {
		value, interval := prompts.figure(at(position))
		if value == nil {
			break
		}
		values = append(values, *value)
		if interval != nil && len(intervals) == position {
			intervals = append(intervals, *interval)
		}
	}
	return values, intervals
}

// Summarize computes every figure that the records support.
func Summarize(records []Record) Summary {
	prompts := gatherPrompts(records)
	s := Summary{Prompts: len(prompts), Requests: len(records)}
	positions := 0
	for i := range records {
		r := &records[i]
		s.Tokens += r.Tokens
		if r.Spec != nil {
			positions = max(positions, len(r.Spec.AcceptedPerPos))
		}
		if r.StepsSource != "" && s.StepsSource != FromStream {
			s.StepsSource = r.StepsSource
		}
	}
	s.TokensPerS, s.CI.TokensPerS = prompts.figure(tokensPerSecond)
	s.DecodeTokensPerS, s.CI.DecodeTokensPerS = prompts.figure(decodeTokensPerSecond)
	s.TTFTMS, s.CI.TTFTMS = prompts.figure(firstTokenMS)
	s.Tau, s.CI.Tau = prompts.figure(tau)
	s.TauMeanOfRequests, s.CI.TauMeanOfRequests = prompts.figure(tauOfRequest)
	s.AcceptRate, s.CI.AcceptRate = prompts.figure(acceptRate)
	s.DraftLength, _ = prompts.figure(draftLength)
	s.TokensPerStep, s.CI.TokensPerStep = prompts.figure(tokensPerStep)
	s.StepMS, s.CI.StepMS = prompts.figure(stepMS)
	s.DraftCoverage, s.CI.DraftCoverage = prompts.figure(draftCoverage)
	s.mostCoverage, _ = prompts.figure(mostDraftCoverage)
	s.AcceptPerPos, s.CI.AcceptPerPos = prompts.curve(positions, func(i int) ratio { return acceptedAt(i, 0) })
	s.AcceptPerPosConditional, s.CI.AcceptPerPosConditional = prompts.curve(positions, func(i int) ratio { return acceptedAt(i, i) })
	return s
}

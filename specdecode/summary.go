package specdecode

import (
	"cmp"
	"math"
	"slices"

	"speceval/specdecode/stats"
)

// Figures are the measures of a group of requests. Each is a ratio of sums, not a mean of ratios.
type Figures struct {
	TokensPerS       *float64 `json:"tokens_per_s,omitempty"`
	DecodeTokensPerS *float64 `json:"decode_tokens_per_s,omitempty"`
	TTFTMS           *float64 `json:"ttft_ms,omitempty"`
	Tau              *float64 `json:"tau,omitempty"`
	Drafts           int      `json:"drafts,omitempty"` // the verify steps that tau rests on
	// TauMeanOfRequests is the one mean of ratios; some papers report it.
	TauMeanOfRequests *float64 `json:"tau_mean_of_requests,omitempty"`
	AcceptRate        *float64 `json:"accept_rate,omitempty"`
	// DraftLength differs from k with tree or adaptive drafting.
	DraftLength  *float64  `json:"draft_tokens_per_draft,omitempty"`
	AcceptPerPos []float64 `json:"accept_per_pos,omitempty"`
	// AcceptPerPosConditional ends at the last position that was reached.
	AcceptPerPosConditional []float64 `json:"accept_per_pos_conditional,omitempty"`
	TokensPerStep           *float64  `json:"tokens_per_step,omitempty"`
	StepMS                  *float64  `json:"step_ms,omitempty"`
	DraftCoverage           *float64  `json:"draft_coverage,omitempty"`
	// ValidStructuredShare is among the replies that had to fit a schema.
	ValidStructuredShare *float64 `json:"valid_structured_share,omitempty"`

	maxCoverage *float64 // a bound on DraftCoverage, for a warning where that is unknown
}

// Intervals has an interval for each of Figures that rests on two prompts or more.
type Intervals struct {
	TokensPerS              *stats.Interval  `json:"tokens_per_s,omitempty"`
	DecodeTokensPerS        *stats.Interval  `json:"decode_tokens_per_s,omitempty"`
	TTFTMS                  *stats.Interval  `json:"ttft_ms,omitempty"`
	Tau                     *stats.Interval  `json:"tau,omitempty"`
	TauMeanOfRequests       *stats.Interval  `json:"tau_mean_of_requests,omitempty"`
	AcceptRate              *stats.Interval  `json:"accept_rate,omitempty"`
	AcceptPerPos            []stats.Interval `json:"accept_per_pos,omitempty"`
	AcceptPerPosConditional []stats.Interval `json:"accept_per_pos_conditional,omitempty"`
	TokensPerStep           *stats.Interval  `json:"tokens_per_step,omitempty"`
	StepMS                  *stats.Interval  `json:"step_ms,omitempty"`
	DraftCoverage           *stats.Interval  `json:"draft_coverage,omitempty"`
}

// Summary describes a group of records.
type Summary struct {
	Prompts  int `json:"prompts"` // the sample size: turns and repeats of a prompt are one
	Requests int `json:"requests"`
	Tokens   int `json:"tokens"`
	// TimedPrompts is how many of Prompts the timings rest on. It is absent where no request was in a batch.
	TimedPrompts *int `json:"timed_prompts,omitempty"`
	Figures
	StepsSource Source    `json:"steps_source,omitempty"` // the least certain among the records
	CI          Intervals `json:"ci"`
}

// PromptGroups has the records of each prompt.
type PromptGroups [][]*Record

// ByPrompt gathers records into samples. A reply that the drafter remembered is in none.
func ByPrompt(records []Record) PromptGroups {
	pointers := make([]*Record, 0, len(records))
	for i := range records {
		if !records[i].Has(DrafterRemembers) {
			pointers = append(pointers, &records[i])
		}
	}
	return stats.GroupBy(pointers, (*Record).PromptKey)
}

// possible is the least and the most that a figure can be.
type possible [2]float64

var (
	aShare   = possible{0, 1}
	positive = possible{0, math.Inf(1)}
)

func (prompts PromptGroups) figure(f Ratio, bounds possible) (*float64, *stats.Interval) {
	samples := make([]stats.Sample, 0, len(prompts))
	for _, records := range prompts {
		if numerator, denominator := f.Over(records); denominator > 0 {
			sums := []float64{numerator, denominator}
			samples = append(samples, stats.Sample{Stratum: records[0].Category, Sums: sums})
		}
	}
	if len(samples) == 0 {
		return nil, nil
	}
	e := stats.Jackknife(samples, stats.Quotient)
	return &e.Value, e.Interval().Within(min(bounds[0], e.Value), max(bounds[1], e.Value))
}

// counted is figure for what a server counts, which it may have done for a whole batch at once.
func (prompts PromptGroups) counted(pooled pools, f Ratio, bounds possible) (*float64, *stats.Interval) {
	f, spreadKnown := pooled.spread(f)
	value, interval := prompts.figure(f, bounds)
	if !spreadKnown {
		return value, nil
	}
	return value, interval
}

// curve gives a figure for each position, up to the first that is unknown.
func (prompts PromptGroups) curve(
	pooled pools, positions int, at func(int) Ratio,
) (values []float64, intervals []stats.Interval) {
	for position := range positions {
		value, interval := prompts.counted(pooled, at(position), aShare)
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

// Summarize computes every figure that the records support, with the counts of those batches that are wholly
// among them.
func Summarize(records []Record, batches ...Batch) Summary {
	prompts := ByPrompt(records)
	pooled := prompts.pools(batches)
	s := Summary{Prompts: len(prompts), Requests: len(records)}
	for i := range records {
		r := &records[i]
		s.Tokens += r.Tokens
		if r.StepsSource != "" && s.StepsSource != FromStream {
			s.StepsSource = r.StepsSource
		}
	}
	if slices.ContainsFunc(records, func(r Record) bool { return r.Batch > 0 }) {
		batched := func(own []*Record) bool {
			return !slices.ContainsFunc(own, func(r *Record) bool { return r.Batch == 0 })
		}
		s.TimedPrompts = new(len(slices.DeleteFunc(slices.Clone(prompts), batched)))
	}
	positions := prompts.positions(pooled)
	longestDraft := positions
	for _, b := range batches { // even one that is only partly here
		longestDraft = max(longestDraft, len(cmp.Or(b.Spec, &Counts{}).AcceptedPerPos))
	}
	perStep := tokensOfAStep(longestDraft)
	s.TokensPerS, s.CI.TokensPerS = prompts.figure(TokensPerSecond, positive)
	s.DecodeTokensPerS, s.CI.DecodeTokensPerS = prompts.figure(DecodeTokensPerSecond, positive)
	s.TTFTMS, s.CI.TTFTMS = prompts.figure(FirstTokenMS, positive)
	s.Tau, s.CI.Tau = prompts.counted(pooled, Tau, perStep)
	tau, _ := pooled.spread(Tau)
	_, drafts := tau.Over(slices.Concat(prompts...))
	s.Drafts = int(math.Round(drafts))
	if !slices.ContainsFunc(
		records,
		func(r Record) bool { return (r.Batch > 0 || pooled != nil) && !r.countsDrafts() },
	) {
		s.TauMeanOfRequests, s.CI.TauMeanOfRequests = prompts.figure(tauOfRequest, perStep)
	}
	s.AcceptRate, s.CI.AcceptRate = prompts.counted(pooled, acceptRate, aShare)
	s.DraftLength, _ = prompts.counted(pooled, draftLength, positive)
	s.TokensPerStep, s.CI.TokensPerStep = prompts.counted(pooled, TokensPerStep, perStep)
	s.StepMS, s.CI.StepMS = prompts.figure(StepMS, positive)
	s.DraftCoverage, s.CI.DraftCoverage = prompts.counted(pooled, draftCoverage, aShare)
	if slices.ContainsFunc(pooled, func(p pool) bool { return !p.members[0].countsDrafts() }) {
		s.CI.DraftCoverage = nil // no trace shows how it varies
	}
	s.ValidStructuredShare, _ = prompts.figure(validStructure, aShare)
	s.maxCoverage, _ = prompts.counted(pooled, maxDraftCoverage, aShare)
	s.AcceptPerPos, s.CI.AcceptPerPos = prompts.curve(pooled, positions, func(i int) Ratio { return acceptedAt(i, 0) })
	conditional := func(i int) Ratio { return acceptedAt(i, i) }
	s.AcceptPerPosConditional, s.CI.AcceptPerPosConditional = prompts.curve(pooled, positions, conditional)
	s.dropSparse(prompts, pooled)
	return s
}

// dropSparse takes out the figures that too many of the requests are missing from.
func (s *Summary) dropSparse(prompts PromptGroups, pooled pools) {
	if Sparse(pooled.unknown(prompts, (*Record).countsSteps)) {
		s.TokensPerStep, s.CI.TokensPerStep, s.DraftCoverage, s.CI.DraftCoverage = nil, nil, nil, nil
	}
	if Sparse(pooled.unknown(prompts, (*Record).countsDrafts)) {
		s.Tau, s.CI.Tau, s.Drafts, s.DraftLength, s.DraftCoverage, s.CI.DraftCoverage = nil, nil, 0, nil, nil, nil
		s.AcceptPerPos, s.AcceptPerPosConditional, s.CI.AcceptPerPos, s.CI.AcceptPerPosConditional = nil, nil, nil, nil
	}
	if Sparse(pooled.unknown(prompts, func(r *Record) bool { return r.Spec != nil })) {
		s.AcceptRate, s.CI.AcceptRate = nil, nil
	}
}

// SummarizeCategories gives each category's summary by its name.
func SummarizeCategories(records []Record, batches ...Batch) map[string]Summary {
	summaries := map[string]Summary{}
	for _, group := range ByCategory(records) {
		summaries[group[0].Category] = Summarize(group, batches...)
	}
	return summaries
}

// positions is how many draft positions the longest of the records' lists has.
func (prompts PromptGroups) positions(pooled pools) (count int) {
	for _, p := range pooled {
		count = max(count, len(cmp.Or(p.total.Spec, &Counts{}).AcceptedPerPos))
	}
	for _, records := range prompts {
		for _, r := range records {
			if r.Spec != nil {
				count = max(count, len(r.Spec.AcceptedPerPos))
			}
		}
	}
	return count
}

// tokensOfAStep is how many tokens a step can give. positions is 0 if unknown.
func tokensOfAStep(positions int) possible {
	if positions > 0 {
		return possible{1, float64(1 + positions)}
	}
	return possible{1, math.Inf(1)}
}

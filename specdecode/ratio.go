package specdecode

import (
	"cmp"
	"slices"
)

// Ratio gives a record's share of a figure's numerator and denominator. A record that cannot
// support the figure gives two zeros.
type Ratio func(r *Record) (numerator, denominator float64)

// Over adds up a ratio's terms.
func (f Ratio) Over(records []*Record) (numerator, denominator float64) {
	for _, r := range records {
		n, d := f(r)
		numerator, denominator = numerator+n, denominator+d
	}
	return numerator, denominator
}

// Known reports whether a record supports the figure.
func (f Ratio) Known(r *Record) bool {
	_, denominator := f(r)
	return denominator > 0
}

// KnownInAny reports whether one of the records supports the figure.
func KnownInAny(f Ratio, records []Record) bool {
	return slices.ContainsFunc(records, func(r Record) bool { return f.Known(&r) })
}

// TokensPerSecond includes the wait for the first token. A request in a batch has no speed of its own.
func TokensPerSecond(r *Record) (float64, float64) {
	if r.Batch > 0 {
		return 0, 0
	}
	return float64(r.Tokens), r.Seconds
}

// DecodeTokensPerSecond is the speed after the first chunk.
func DecodeTokensPerSecond(r *Record) (float64, float64) {
	if r.DecodeTokens == nil || r.DecodeSeconds == nil {
		return 0, 0
	}
	return float64(*r.DecodeTokens), *r.DecodeSeconds
}

// FirstTokenMS is the mean time to the first token.
func FirstTokenMS(r *Record) (float64, float64) {
	if r.TTFTSeconds == nil {
		return 0, 0
	}
	return 1000 * *r.TTFTSeconds, 1
}

// Tau is the tokens that a step with a draft gives: 1 + accepted/drafts.
func Tau(r *Record) (float64, float64) {
	if !r.countsDrafts() {
		return 0, 0
	}
	return float64(*r.Spec.Drafts + r.Spec.Accepted), float64(*r.Spec.Drafts)
}

func tauOfRequest(r *Record) (float64, float64) {
	tokens, drafts := Tau(r)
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
	if !r.countsDrafts() {
		return 0, 0
	}
	return float64(r.Spec.DraftTokens), float64(*r.Spec.Drafts)
}

// acceptedAt is the share of steps that accepted a position, among those that accepted given drafts.
func acceptedAt(position, given int) Ratio {
	return func(r *Record) (float64, float64) {
		if r.Spec == nil || !r.Spec.HasPositions() {
			return 0, 0
		}
		return float64(r.Spec.Reached(position + 1)), float64(r.Spec.Reached(given))
	}
}

// TokensPerStep counts every decode step, with a draft or without.
func TokensPerStep(r *Record) (float64, float64) {
	if r.Steps == nil || *r.Steps == 0 {
		return 0, 0
	}
	return float64(r.Tokens - 1), float64(*r.Steps)
}

// StepMS is the mean time of a decode step.
func StepMS(r *Record) (float64, float64) {
	if r.Steps == nil || *r.Steps == 0 || r.DecodeSeconds == nil || r.StepsUntimed {
		return 0, 0
	}
	return 1000 * *r.DecodeSeconds, float64(*r.Steps)
}

// maxDraftCoverage is an upper bound on draftCoverage that needs no step count: each token that is not an
// accepted draft took a step.
func maxDraftCoverage(r *Record) (float64, float64) {
	if !r.countsDrafts() {
		return 0, 0
	}
	decoded := *cmp.Or(r.DecodeTokens, new(r.Tokens-1))
	return float64(*r.Spec.Drafts), float64(max(decoded-r.Spec.Accepted, *r.Spec.Drafts))
}

func draftCoverage(r *Record) (float64, float64) {
	if !r.countsDrafts() || r.Steps == nil {
		return 0, 0
	}
	return float64(*r.Spec.Drafts), float64(*r.Steps)
}

func validStructure(r *Record) (float64, float64) {
	switch {
	case r.ValidStructure == nil:
		return 0, 0
	case *r.ValidStructure:
		return 1, 1
	}
	return 0, 1
}

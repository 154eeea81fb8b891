package specdecode

import (
	"cmp"
	"slices"

	"speceval/specdecode/stats"
)

// Split is the tokens per step in one part of the work.
type Split struct {
	Steps         int
	TokensPerStep float64
	CI            *stats.Interval
}

// Band is a Split over a range of token counts: places in the reply, or lengths of prompt.
type Band struct {
	From, To int // both inclusive
	Split
}

// splitOf pools a ratio of tokens to steps. It is unknown if the part has no steps.
func (prompts PromptGroups) splitOf(f Ratio) (split Split, known bool) {
	value, interval := prompts.figure(f, tokensOfAStep(prompts.positions(nil)))
	if value == nil {
		return Split{}, false
	}
	split = Split{TokensPerStep: *value, CI: interval}
	for _, records := range prompts {
		_, steps := f.Over(records)
		split.Steps += int(steps)
	}
	return split, true
}

// stepsWhere counts the decode steps that belong to a part, given how many tokens came before each.
// A reply's last step counts at its uncut length, or else the end of every reply would seem to draft badly.
func stepsWhere(r *Record, belongs func(step, tokensBefore int) bool) (tokens, steps float64) {
	before := 1
	for step, gave := range r.StepTokens {
		if step == len(r.StepTokens)-1 {
			accepted, known := r.lastStepAccepted()
			if !known {
				break
			}
			gave = accepted + 1
		}
		if belongs(step, before) {
			tokens, steps = tokens+float64(gave), steps+1
		}
		before += gave
	}
	return tokens, steps
}

// AlongReply splits steps by the place in the reply at which they began, into at most eight bands.
// It needs step traces. Later bands hold only the replies that were that long.
func AlongReply(records []Record) []Band {
	const maxBands = 8
	longest := 0
	for i := range records {
		if records[i].StepTokens != nil {
			longest = max(longest, records[i].Tokens)
		}
	}
	width := 16
	for width*maxBands < longest {
		width *= 2
	}
	prompts := ByPrompt(records)
	var bands []Band
	for from := 0; from < longest; from += width {
		split, known := prompts.splitOf(func(r *Record) (float64, float64) {
			return stepsWhere(r, func(_, before int) bool { return from <= before && before < from+width })
		})
		if known {
			bands = append(bands, Band{from + 1, min(from+width, longest), split})
		}
	}
	return bands
}

// ByPromptLength splits requests into up to four bands of about equal number, by their prompt's tokens.
func ByPromptLength(records []Record) []Band {
	const maxBands, minRequests = 4, 3
	records = slices.DeleteFunc(slices.Clone(records), func(r Record) bool {
		return r.PromptTokens == 0 || r.Steps == nil
	})
	slices.SortStableFunc(records, func(a, b Record) int { return cmp.Compare(a.PromptTokens, b.PromptTokens) })
	var bands []Band
	for left := min(maxBands, len(records)/minRequests); left > 0 && len(records) > 0; left-- {
		end := max(1, len(records)/left)
		for end < len(records) && records[end].PromptTokens == records[end-1].PromptTokens {
			end++
		}
		if split, known := ByPrompt(records[:end]).splitOf(TokensPerStep); known {
			bands = append(bands, Band{records[0].PromptTokens, records[end-1].PromptTokens, split})
		}
		records = records[end:]
	}
	return bands
}

// ReasoningAndAnswer splits steps by the part of the reply in which they began. It is unknown
// unless both parts have steps whose place in the text is known.
func ReasoningAndAnswer(records []Record) (reasoning, answer Split, known bool) {
	prompts := ByPrompt(records)
	part := func(wantReasoning bool) (Split, bool) {
		return prompts.splitOf(func(r *Record) (float64, float64) {
			if r.StepBytes == nil {
				return 0, 0
			}
			thought, _ := r.Parts()
			at := 0
			return stepsWhere(r, func(step, _ int) bool {
				at += r.StepBytes[step]
				return (at < len(thought)) == wantReasoning
			})
		})
	}
	if reasoning, known = part(true); known {
		answer, known = part(false)
	}
	return reasoning, answer, known
}

// LengthShares gives the share of verify steps that accepted exactly 0, 1, 2... drafts, with
// intervals where there are two prompts or more.
func LengthShares(records []Record, batches ...Batch) ([]float64, []stats.Interval) {
	prompts := ByPrompt(records)
	pooled := prompts.pools(batches)
	return prompts.curve(pooled, prompts.positions(pooled)+1, func(length int) Ratio {
		return func(r *Record) (float64, float64) {
			if r.Spec == nil || !r.Spec.HasPositions() {
				return 0, 0
			}
			return float64(r.Spec.Reached(length) - r.Spec.Reached(length+1)), float64(*r.Spec.Drafts)
		}
	})
}

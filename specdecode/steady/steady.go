// Package steady says whether a run met its server in one state: whether acceptance changed on the way, whether the
// drafter remembered earlier replies, and whether it drafted otherwise in a batch.
package steady

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"speceval/specdecode"
	"speceval/specdecode/stats"
)

const (
	// falseAlarms is each test's share of steady runs. Together they stay under 1%.
	falseAlarms = 0.002
	// smallestChange is the least that is worth a warning, however certain it is.
	smallestChange = 0.05
)

// Change is two parts of a run whose acceptance differs by more than chance.
type Change struct{ Before, After []*specdecode.Record }

// acceptance is tokens per step. Where steps were not counted, each token that is no accepted draft took one.
func acceptance(r *specdecode.Record) (tokens, steps float64) {
	switch {
	case r.Degenerate():
		return 0, 0
	case r.Steps != nil && r.StepsSource != specdecode.FromStream:
		return specdecode.TokensPerStep(r)
	case r.Spec != nil && r.Tokens > 1:
		return float64(r.Tokens - 1), float64(max(r.Tokens-1-r.Spec.Accepted, 1))
	}
	return 0, 0
}

// logAcceptance is not finite if none of the records shows it.
func logAcceptance(records ...*specdecode.Record) float64 {
	tokens, steps := specdecode.Ratio(acceptance).Over(records)
	return math.Log(tokens / steps)
}

func byStart(a, b *specdecode.Record) int { return a.Started.Compare(b.Started) }

// Along looks for a change from one prompt to the next. A file that is sorted by kind of text can show one too:
// see Change.Persists.
func Along(records []specdecode.Record) *Change {
	prompts := specdecode.ByPrompt(records)
	slices.SortStableFunc(prompts, func(a, b []*specdecode.Record) int { return byStart(a[0], b[0]) })
	if len(prompts) == 0 || prompts[0][0].Started.IsZero() {
		return nil
	}
	return findChange(prompts, func(i int, r *specdecode.Record) (string, int) {
		return fmt.Sprint(r.Batch > 0, r.Category), i
	})
}

// AcrossRepeats looks for a change from one repeat of the prompts to the next.
func AcrossRepeats(records []specdecode.Record) *Change {
	var conversations [][]*specdecode.Record
	for _, prompt := range specdecode.ByPrompt(records) {
		conversations = append(
			conversations,
			stats.GroupBy(prompt, func(r *specdecode.Record) int { return r.Repeat })...)
	}
	slices.SortStableFunc(conversations, func(a, b []*specdecode.Record) int { return a[0].Repeat - b[0].Repeat })
	return findChange(conversations, func(_ int, r *specdecode.Record) (string, int) {
		return fmt.Sprint(r.PromptKey()), r.Repeat
	})
}

// findChange takes groups of records in order. place gives a group's stratum and time from its first record.
func findChange(groups [][]*specdecode.Record, place func(int, *specdecode.Record) (string, int)) *Change {
	groups = slices.DeleteFunc(groups, func(g []*specdecode.Record) bool { return !stats.Finite(logAcceptance(g...)) })
	series := make([]stats.Observation, len(groups))
	for i, group := range groups {
		series[i].Stratum, series[i].Time = place(i, group[0])
		series[i].Value = logAcceptance(group...)
	}
	first, step := stats.ChangePoint(series, falseAlarms)
	if !stats.Exceeds(math.Exp(step), smallestChange) {
		return nil
	}
	return &Change{slices.Concat(groups[:first]...), slices.Concat(groups[first:]...)}
}

// Witnesses picks a few first turns from each part, to be asked again. They are those that differ most from the
// other part, so that the answer is plain.
func (c *Change) Witnesses() Change {
	const each = 3
	pick := func(own, other []*specdecode.Record) []*specdecode.Record {
		direction := logAcceptance(other...) - logAcceptance(own...)
		own = slices.DeleteFunc(slices.Clone(own), func(r *specdecode.Record) bool {
			return r.Turn > 0 || r.Repeat > 0 || !stats.Finite(logAcceptance(r))
		})
		slices.SortStableFunc(own, func(a, b *specdecode.Record) int {
			return cmp.Compare(direction*logAcceptance(a), direction*logAcceptance(b))
		})
		return own[:min(each, len(own))]
	}
	return Change{pick(c.Before, c.After), pick(c.After, c.Before)}
}

// Persists reports whether the witnesses still differ when they are asked again side by side. Then the change lies
// in the prompts, and not in the server.
func (c *Change) Persists(witnesses, again Change) bool {
	gap := func(c Change) float64 { return logAcceptance(c.After...) - logAcceptance(c.Before...) }
	return (gap(witnesses)-gap(again))/gap(*c) < 0.5
}

// Words gives the figures before and after.
func (c *Change) Words() string {
	summarize := func(records []*specdecode.Record) specdecode.Summary {
		copies := make([]specdecode.Record, len(records))
		for i, r := range records {
			copies[i] = *r
			copies[i].Flags = nil // or a remembered reply would be left out
		}
		return specdecode.Summarize(copies)
	}
	before, after := summarize(c.Before), summarize(c.After)
	var moves []string
	if before.TauMeanOfRequests != nil && after.TauMeanOfRequests != nil { // each request has its own tau
		moves = append(moves, fmt.Sprintf("tau went from %.2f to %.2f", *before.Tau, *after.Tau))
	}
	moves = append(moves, fmt.Sprintf("tokens per step went from %.2f to %.2f",
		math.Exp(logAcceptance(c.Before...)), math.Exp(logAcceptance(c.After...))))
	return strings.Join(moves, " and ")
}

// Warnings gives all that this package finds in a run. inPrompts is set if a change along it was found to persist.
func Warnings(records []specdecode.Record, batches []specdecode.Batch, inPrompts bool) (warnings specdecode.Warnings) {
	warnings.Add("", MemoryWarnings(records)...)
	const mixed = "so the figures mix two states of the server, and hold for neither"
	if c := AcrossRepeats(records); c != nil {
		warnings.Addf(specdecode.AcceptanceChanged, "from repeat %d on, %s, %s", c.After[0].Repeat+1, c.Words(), mixed)
	} else if c := Along(records); c != nil && !inPrompts {
		warnings.Addf(specdecode.AcceptanceChanged, "after %s, %s, %s",
			specdecode.Plural(len(c.Before), "request"), c.Words(), mixed)
	}
	if alone, batched := BatchEffect(records, batches); alone > 0 {
		warnings.Addf(specdecode.BatchAcceptanceDiffers,
			"a step gave %.2f tokens for the requests that ran alone, and %.2f in batches: "+
				"the server drafts otherwise under load, so run without --concurrency to know it for one stream",
			alone, batched)
	}
	return warnings
}

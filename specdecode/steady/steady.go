// Package steady says whether a run met its server in one state: whether acceptance changed on the way, whether the
// drafter remembered earlier replies, and whether it drafted otherwise in a batch.
package steady

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"speceval/specdecode"
	"speceval/specdecode/stats"
)

// falseAlarms is each test's share of steady runs. Together they stay under 1%.
const falseAlarms = 0.002

// threshold is how rare by chance a change must be, and how large.
type threshold struct{ alpha, size float64 }

var (
	certain = threshold{falseAlarms, 0.05}
	// suspected is worth asking the server again: a few requests at one end of a run can never be certain.
	suspected = threshold{0.04, 0.4}
)

// Change is two parts of a run whose acceptance differs. If it changed back, Before has what came later too.
type Change struct {
	Before, After []*specdecode.Record
	start         int // how many requests came before it
}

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

// along looks for a change from one prompt to the next. A file that is sorted by kind of text can show one too.
func along(records []specdecode.Record, test threshold) *Change {
	prompts := specdecode.ByPrompt(records)
	slices.SortStableFunc(prompts, func(a, b []*specdecode.Record) int { return byStart(a[0], b[0]) })
	if len(prompts) == 0 || prompts[0][0].Started.IsZero() {
		return nil
	}
	return findChange(prompts, test, func(i int, r *specdecode.Record) (string, int) {
		return fmt.Sprint(r.Batch > 0, r.Category), i
	})
}

// acrossRepeats looks for a change from one repeat of the prompts to the next.
func acrossRepeats(records []specdecode.Record, test threshold) *Change {
	var conversations [][]*specdecode.Record
	for _, prompt := range specdecode.ByPrompt(records) {
		conversations = append(
			conversations,
			stats.GroupBy(prompt, func(r *specdecode.Record) int { return r.Repeat })...)
	}
	slices.SortStableFunc(conversations, func(a, b []*specdecode.Record) int { return a[0].Repeat - b[0].Repeat })
	return findChange(conversations, test, func(_ int, r *specdecode.Record) (string, int) {
		return fmt.Sprint(r.PromptKey()), r.Repeat
	})
}

// findChange takes groups of records in order. place gives a group's stratum and time from its first record.
func findChange(
	groups [][]*specdecode.Record,
	test threshold,
	place func(int, *specdecode.Record) (string, int),
) *Change {
	groups = slices.DeleteFunc(groups, func(g []*specdecode.Record) bool { return !stats.Finite(logAcceptance(g...)) })
	series := make([]stats.Observation, len(groups))
	for i, group := range groups {
		series[i].Stratum, series[i].Time = place(i, group[0])
		series[i].Value = logAcceptance(group...)
	}
	found := stats.ChangePoint(series, test.alpha)
	if !stats.Exceeds(math.Exp(found.Step), test.size) {
		return nil
	}
	before := slices.Concat(groups[:found.From]...)
	return &Change{
		Before: append(before, slices.Concat(groups[found.To:]...)...),
		After:  slices.Concat(groups[found.From:found.To]...), start: len(before),
	}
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

const mixed = "so the figures mix two states of the server, and hold for neither"

// ChangeWarnings words a change across repeats or along the records, given what asking again showed.
func ChangeWarnings(records []specdecode.Record, cause Cause) (warnings specdecode.Warnings) {
	c := acrossRepeats(records, certain)
	if c == nil && cause == InServer && Remembers(records) { // a rise that was found not to be memory
		c = acrossRepeats(records, threshold{1, certain.size})
	}
	if c != nil {
		warnings.Addf(specdecode.AcceptanceChanged, "from repeat %d on, %s, %s", c.After[0].Repeat+1, c.Words(), mixed)
		return warnings
	}
	if c = along(records, certain); c == nil && cause == InServer {
		c = along(records, suspected)
	}
	if c == nil || cause == InPrompts {
		return nil
	}
	when := "after " + specdecode.Plural(c.start, "request")
	if c.start < len(c.Before) {
		when += fmt.Sprintf(" and for the next %d", len(c.After))
	}
	warnings.Addf(specdecode.AcceptanceChanged, "%s, %s, %s", when, c.Words(), mixed)
	return warnings
}

// AtFullLoad gives a level's records as those of a run, with each further round of the prompts a repeat. It leaves out
// those that were still running when the last began: a server may draft otherwise as it drains.
func AtFullLoad(level []specdecode.Record) (records []specdecode.Record) {
	var last time.Time
	for i := range level {
		if r := &level[i]; r.Turn == 0 && r.Started.After(last) {
			last = r.Started
		}
	}
	for _, replies := range asked([][]specdecode.Record{level}) {
		for repeat, r := range replies {
			if last.Sub(r.Started).Seconds() >= r.Seconds && stats.Finite(logAcceptance(r)) {
				records = append(records, *r)
				records[len(records)-1].Repeat = repeat
			}
		}
	}
	return records
}

// Warnings gives all that this package finds in a run.
func Warnings(records []specdecode.Record, batches []specdecode.Batch, cause Cause) specdecode.Warnings {
	warnings := append(MemoryWarnings(records), ChangeWarnings(records, cause)...)
	if alone, batched := BatchEffect(records, batches); alone > 0 {
		warnings.Addf(specdecode.BatchAcceptanceDiffers,
			"a step gave %.2f tokens for the requests that ran alone, and %.2f in batches: "+
				"the server drafts otherwise under load, so run without --concurrency to know it for one stream",
			alone, batched)
	}
	return warnings
}

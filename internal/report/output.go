package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"speceval/specdecode"
	"speceval/specdecode/stats"
)

// outputNotes says how a file's output check went. It is empty if there was none.
func outputNotes(o *specdecode.OutputCheck) []string {
	switch {
	case o == nil:
		return nil
	case o.Verdict == specdecode.Corrupt:
		text := "CORRUPT OUTPUT: the replies are not the model's own: " + o.Reason() + ". "
		return []string{strings.TrimSpace(text + o.Deciding().Example.Sentence())}
	case o.Verdict == specdecode.Pass:
		return []string{"Output check passed: " + o.Reason() + "."}
	}
	return []string{"Output unchecked: " + strings.TrimSuffix(o.Reason(), ".") + "."}
}

const corruptConclusion = "The figures are those of corrupt replies, so they do not count in this server's favour. " +
	"`speceval verify` says in which conditions it fails."

// structureNotes gives the share of valid replies, if any had to fit a schema.
func structureNotes(f specdecode.Figures) []string {
	if f.ValidStructuredShare == nil {
		return nil
	}
	return []string{fmt.Sprintf("%.3g%% of the tool calls and structured answers fit their schemas.",
		math.Floor(1000**f.ValidStructuredShare)/10)}
}

// outputMethods names the files by the verdicts of their output checks.
func outputMethods(entries []*Entry) (sentences []string) {
	for _, verdict := range []struct {
		specdecode.Verdict
		words string
	}{
		{specdecode.Corrupt, "The output was corrupt, and so not the model's own, for %s."},
		{specdecode.Pass, "A check of the output against the model's own log probabilities found no fault for %s."},
		{specdecode.Unchecked, "The output was unchecked for %s."},
	} {
		labels := distinct(entries, func(e *Entry) string {
			if e.OutputCheck == nil || e.OutputCheck.Verdict != verdict.Verdict {
				return ""
			}
			return strings.TrimSuffix(e.Label, corruptSuffix)
		})
		if labels != nil {
			sentences = append(sentences, fmt.Sprintf(verdict.words, inList(labels)))
		}
	}
	return sentences
}

// corruptSuffix follows a run's name wherever its figures go.
const corruptSuffix = " (corrupt output)"

// Verification is what `verify` found. It is what `verify --json` prints.
type Verification struct {
	*specdecode.OutputCheck
	Setup specdecode.Setup `json:"-"`
}

// Tables is one table, which lists the checks and ends in the verdict.
func (v Verification) Tables() []Table {
	t := Table{
		Title: describeSetup(v.Setup) + ": " + specdecode.Plural(v.Tokens, "token"),
		Columns: []Column{
			{Title: "temperature"}, {Title: "at once"}, {Title: "check", Words: true}, {Title: "tokens"},
			{Title: "found"}, {Title: "95% interval"}, {Title: "verdict", Words: true},
		},
	}
	for _, c := range v.Checks {
		var tokens Cell
		if c.Tokens > 0 {
			tokens = countCell(c.Tokens)
		}
		asGate := checkRow(c)
		t.Rows = append(t.Rows, []Cell{
			textCell(fmt.Sprint(*c.Temperature)), countCell(c.Concurrency), textCell(c.Name), tokens,
			asGate[3], asGate[4], asGate[6],
		})
		note := "Rescoring was skipped, so a corrupt cache would not show: " + c.Message + "."
		if c.Verdict == specdecode.Skipped && !slices.Contains(t.Notes, note) {
			t.Notes = append(t.Notes, note)
		}
	}
	if slices.ContainsFunc(v.Checks, func(c specdecode.Check) bool { return c.CI != nil }) {
		t.Notes = append(t.Notes,
			"A sampling bias is how far the temperature that tokens were drawn at is from the one asked for.")
	}
	if v.Setup.Speculation != specdecode.SpeculationOn && v.Verdict == specdecode.Pass {
		t.Notes = append(t.Notes, "The server is not known to speculate, so this may say nothing about a drafter.")
	}
	t.Notes = slices.Concat(t.Notes, v.where(), outputNotes(v.OutputCheck))
	return []Table{t.withoutEmptyColumns()}
}

// where sets the conditions that fail against those that do not.
func (v Verification) where() []string {
	if !v.IsCorrupt() {
		return nil
	}
	conditions := map[specdecode.Verdict][]string{}
	for _, checks := range stats.GroupBy(v.Checks, specdecode.Check.Condition) {
		verdict := specdecode.NewOutputCheck(0, checks).Verdict
		conditions[verdict] = append(conditions[verdict], checks[0].Condition())
	}
	text := "It fails " + strings.Join(conditions[specdecode.Corrupt], ", and ") + "."
	if sound := conditions[specdecode.Pass]; sound != nil {
		text += " No fault showed " + strings.Join(sound, ", or ") + "."
	}
	return []string{text}
}

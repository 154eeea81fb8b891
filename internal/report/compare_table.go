package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/mattn/go-runewidth"

	"speceval/specdecode"
	"speceval/specdecode/compare"
)

func (c *Candidate) legend() string {
	const legend = "Each figure is candidate over baseline. ± is a paired 95% interval; ~ marks no clear change. "
	switch {
	case c.Interleaved && c.Levels != nil:
		return legend + "The servers took turns at each level, but the intervals still leave out noise over time."
	case c.Interleaved:
		return legend + "The servers were measured in turn, so the intervals include noise over time."
	}
	return legend + "The runs were separate, so the intervals of timings leave out noise between runs."
}

var causeColumns = []Column{
	{Title: "speedup"}, {Title: "tokens/step"}, {Title: "step time"}, {Title: "first token"}, {Title: "length"},
}

func (c Comparison) title(candidate *Candidate) string {
	return fmt.Sprintf("%s (%s) against %s (%s)",
		candidate.Name, Describe(candidate.file), c.Baseline, Describe(c.baseline))
}

func (c Comparison) changeTable(candidate *Candidate) Table {
	t := Table{
		Title: c.title(candidate),
		Columns: slices.Concat([]Column{{Title: "category", Words: true}, {Title: "prompts"}, {Title: "timed"}},
			causeColumns, []Column{{Title: "tau"}}),
		Notes: slices.Concat([]string{candidate.legend(), outputsSentence(*candidate.Outputs, c.baseline)},
			outputNotes(candidate.file.OutputCheck), []string{candidate.Summary}),
	}
	row := func(name string, change compare.Change) {
		// Tau is a cause only where tokens per step is unknown, and there is no room for both.
		var tau Cell
		if candidate.Overall.TokensPerStepRatio == nil {
			tau = ratioCell(change.TauRatio, change.CI.TauRatio, 0)
		}
		label := []Cell{textCell(name), countCell(change.Prompts),
			timedCell(change.Prompts, change.TimedPrompts, candidate.Overall.TimedPrompts)}
		t.addRow(slices.Concat(label, causeCells(candidate.Candidate, change), []Cell{tau})...)
	}
	for _, name := range candidate.CategoryNames {
		row(categoryLabel(name), candidate.Categories[name])
	}
	row(overallLabel, *candidate.Overall)
	return t.withoutEmptyColumns()
}

func causeCells(candidate *compare.Candidate, c compare.Change) []Cell {
	noise := candidate.Noise()
	return []Cell{
		ratioCell(c.Speedup, c.CI.Speedup, noise), ratioCell(c.TokensPerStepRatio, c.CI.TokensPerStepRatio, 0),
		ratioCell(c.StepTimeRatio, c.CI.StepTimeRatio, noise), ratioCell(c.TTFTRatio, c.CI.TTFTRatio, noise),
		ratioCell(c.LengthRatio, c.CI.LengthRatio, 0),
	}
}

// forkTable shows the forks that most need a look.
func forkTable(candidate *Candidate) Table {
	const most = 8
	forks := slices.Clone(candidate.Outputs.Forks)
	urgency := map[compare.ForkClass]int{compare.Clear: -1, compare.NearTie: 1}
	slices.SortStableFunc(forks, func(a, b compare.Fork) int { return cmp.Compare(urgency[a.Class], urgency[b.Class]) })
	t := Table{
		Title: "Where the replies in " + candidate.Name + " first differ from the baseline's",
		Columns: []Column{{Title: "prompt", Words: true}, {Title: "in", Words: true}, {Title: "at byte"},
			{Title: "baseline", Words: true}, {Title: "candidate", Words: true}, {Title: "gap, nat", Words: true}},
	}
	if len(forks) > most {
		t.Title += fmt.Sprintf(" (%d of %d; compare --json lists all)", most, len(forks))
	}
	for _, fork := range forks[:min(most, len(forks))] {
		name := runewidth.Truncate(fork.Name(), 14, "...")
		if fork.Turn > 0 {
			name += fmt.Sprintf(" turn %d", fork.Turn+1)
		}
		at := countCell(fork.At)
		if fork.Part == compare.InToolCall {
			at = Cell{}
		}
		t.addRow(textCell(name), textCell(partNames[fork.Part]), at,
			quotedCell(fork.BaselineText), quotedCell(fork.CandidateText), textCell(forkGap(fork)))
	}
	return t.withoutEmptyColumns()
}

var partNames = map[compare.Part]string{
	compare.InReasoning: "reasoning", compare.InAnswer: "answer", compare.InToolCall: "tool call",
}

func quotedCell(text string) Cell {
	if text == "" {
		return textCell("(ends)")
	}
	return textCell(runewidth.Truncate(strconv.Quote(text), 19, `..."`))
}

func forkGap(fork compare.Fork) string {
	switch {
	case fork.Class == compare.NearTie:
		return fmt.Sprintf("%.3f near-tie", *fork.Gap)
	case fork.Gap != nil:
		return fmt.Sprintf("%.3f clear", *fork.Gap)
	case fork.Class == compare.Clear:
		return fmt.Sprintf("over %g clear", specdecode.RivalGap)
	}
	return ""
}

func (c Comparison) rankTable() Table {
	t := Table{
		Title: "Ranking against " + c.Baseline,
		Columns: slices.Concat([]Column{{Title: "rank"}, {Title: "candidate", Words: true}},
			causeColumns[:3], []Column{{Title: "identical"}}),
	}
	for _, candidate := range c.ranking.Order {
		var identical Cell
		if o := candidate.Outputs; o.Identical+o.Forked > 0 {
			identical = textCell(fmt.Sprintf("%d of %d", o.Identical, o.Identical+o.Forked))
		}
		t.Rows = append(t.Rows, slices.Concat([]Cell{countCell(candidate.Rank), textCell(candidate.Name)},
			causeCells(candidate, *candidate.Overall)[:3], []Cell{identical}))
	}
	t.Notes = []string{rankSentence(c.ranking)}
	return t.withoutEmptyColumns()
}

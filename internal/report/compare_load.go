package report

import (
	"fmt"
	"slices"

	"speceval/specdecode"
	"speceval/specdecode/compare"
	"speceval/specdecode/stats"
)

// loadSummary names the level at which the gain ends.
func loadSummary(baseline specdecode.Run, c *compare.Candidate) string {
	if c.Run.OutputCheck.IsCorrupt() {
		return corruptSummary
	}
	subject := "The candidate"
	if baseline.Setup.Speculation != specdecode.SpeculationOn && c.Run.Setup.Speculation == specdecode.SpeculationOn {
		subject = "Speculation"
	}
	end := slices.IndexFunc(c.Levels, func(l compare.LevelChange) bool { return l.Name() == c.StopsPayingAt })
	if end >= 0 && c.Levels[end].Refused() {
		text := fmt.Sprintf(
			"No change in speed is claimed at %s, since %s.",
			c.StopsPayingAt,
			objections[c.Levels[end].Objection],
		)
		if end > 0 {
			text = fmt.Sprintf("%s pays up to %s. %s", subject, levelOutcome(c.Levels[end-1]), text)
		}
		return text
	}
	if end < 0 {
		last := c.Levels[len(c.Levels)-1]
		return fmt.Sprintf("%s pays at every level measured, up to %s.", subject, levelOutcome(last))
	}
	stop, again := c.Levels[end], ""
	if i := slices.IndexFunc(c.Levels[end:], compare.LevelChange.Recommended); i >= 0 {
		again = fmt.Sprintf(" It does pay at %s.", levelOutcome(c.Levels[end+i]))
	}
	switch {
	case end > 0:
		return fmt.Sprintf("%s pays up to %s, and stops paying at %s%s.%s",
			subject, levelOutcome(c.Levels[end-1]), levelOutcome(stop), causes(stop.Change), again)
	case again == "":
		return fmt.Sprintf("%s shows a gain at no level measured, not even at %s%s.",
			subject, levelOutcome(stop), causes(stop.Change))
	}
	return fmt.Sprintf("%s shows no gain at %s.%s", subject, levelOutcome(stop), again)
}

func levelOutcome(l compare.LevelChange) string {
	switch {
	case l.Speedup == nil:
		return l.Name() + " (no request finished)"
	case l.Broken:
		return fmt.Sprintf("%s (%.2fx, but more requests failed, looped or were blank)", l.Name(), *l.Speedup)
	case l.Objection != "":
		return fmt.Sprintf("%s (%.2fx, but %s)", l.Name(), *l.Speedup, objections[l.Objection])
	case !l.Clear():
		return fmt.Sprintf("%s (%.2fx, within the noise)", l.Name(), *l.Speedup)
	}
	return fmt.Sprintf("%s (%.2fx)", l.Name(), *l.Speedup)
}

func (c Comparison) loadTable(candidate *Candidate) Table {
	t := Table{
		Title: c.title(candidate),
		Columns: slices.Concat([]Column{{Title: "level", Words: true}, causeColumns[0], {Title: "throughput"}},
			causeColumns[1:4]),
		Notes: []string{
			candidate.legend(), "Speedup is one stream's tokens/s, and throughput the whole server's.",
			candidate.Summary,
		},
	}
	cell := func(ratio *float64, interval *stats.Interval, noise float64) Cell {
		return markedCell(ratio, interval, compare.SignificantAtLevel(ratio, interval, noise))
	}
	for _, l := range candidate.Levels {
		t.addRow(
			textCell(l.Name()),
			markedCell(l.Speedup, l.CI.Speedup, l.Clear()),
			markedCell(
				l.ThroughputRatio,
				nil,
				!l.Refused() && compare.SignificantAtLevel(l.ThroughputRatio, nil, stats.RunNoise),
			),
			cell(l.TokensPerStepRatio, l.CI.TokensPerStepRatio, 0),
			cell(l.StepTimeRatio, l.CI.StepTimeRatio, stats.RunNoise),
			cell(l.TTFTRatio, l.CI.TTFTRatio, stats.RunNoise),
		)
	}
	return t.withoutEmptyColumns()
}

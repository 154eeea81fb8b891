package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"speceval/internal/result"
	"speceval/specdecode"
	"speceval/specdecode/stats"
)

// LoadTables shows each level of a load test in full, then all of them side by side.
func LoadTables(f *result.File) []Table {
	var tables []Table
	for _, level := range f.Levels {
		tables = append(tables, distributionTable(level))
		if categories := levelCategoryTable(level); len(categories.Rows) > 1 {
			tables = append(tables, categories)
		}
	}
	levels := levelsTable(f)
	levels.Notes = append(outputNotes(f.OutputCheck), levels.Notes...)
	return append(tables, levels)
}

func distributionTable(l specdecode.Level) Table {
	t := Table{Title: levelName(l) + ": " + levelTotals(l), Columns: []Column{{Words: true}}}
	t.Notes = structureNotes(l.Figures)
	for _, title := range []string{"mean", "p1", "p5", "p10", "p50", "p90", "p95", "p99"} {
		t.Columns = append(t.Columns, Column{Title: title})
	}
	for _, row := range []struct {
		name string
		d    *stats.Distribution
	}{
		{"latency ms", l.LatencyMS}, {"first token ms", l.FirstTokenMS}, {"per token ms", l.TPOTMS},
		{"step gap ms", l.StepGapMS}, {"wait ms", l.WaitMS},
		{"prompt tokens", l.PromptTokens}, {"output tokens", l.OutputTokens},
	} {
		if d := row.d; d != nil {
			cells := []Cell{textCell(row.name)}
			for _, value := range []float64{d.Mean, d.P1, d.P5, d.P10, d.P50, d.P90, d.P95, d.P99} {
				cells = append(cells, figureCell(&value, nil, 1))
			}
			t.Rows = append(t.Rows, cells)
		}
	}
	return t.withoutEmptyColumns()
}

func levelTotals(l specdecode.Level) string {
	text := fmt.Sprintf("%s completed, %d failed", specdecode.Plural(l.Completed, "request"), l.Failed)
	var causes []string
	for _, cause := range slices.Sorted(maps.Keys(l.Failures)) {
		causes = append(causes, fmt.Sprintf("%s %d", cause, l.Failures[cause]))
	}
	if causes != nil {
		text += " (" + strings.Join(causes, ", ") + ")"
	}
	text += fmt.Sprintf(", %s in %.1f s, %s to %s UTC", specdecode.Plural(l.Tokens, "token"), l.DurationS,
		l.Started.UTC().Format(time.DateTime), l.Ended.UTC().Format(time.TimeOnly))
	if l.Unfinished && l.Completed > 0 {
		text += "; it broke off, so these are the quicker requests"
	}
	if l.Drained > 0 {
		text += fmt.Sprintf("; %d still running at the time limit were let finish", l.Drained)
	}
	if l.Unsent > 0 {
		text += fmt.Sprintf("; %d that had arrived were never sent", l.Unsent)
	}
	return text
}

func levelName(l specdecode.Level) string {
	if l.Unfinished {
		return l.Name() + " (UNFINISHED)"
	}
	return l.Name()
}

// levelCategoryTable has rows only where something proves a category's own acceptance.
func levelCategoryTable(l specdecode.Level) Table {
	t := Table{Columns: []Column{
		{Title: "category", Words: true}, {Title: "requests"}, {Title: "stream tokens/s"}, {Title: "tau"},
		{Title: "accept rate"}, {Title: "tokens/step"}, {Title: "accepted by position", Words: true},
	}}
	for _, name := range slices.Sorted(maps.Keys(l.Categories)) {
		if s := l.Categories[name]; s.AcceptRate != nil || (s.TokensPerStep != nil && *s.TokensPerStep > 1) {
			t.addRow(textCell(categoryLabel(name)), countCell(s.Requests), figureCell(s.TokensPerS, s.CI.TokensPerS, 1),
				tauCell(s.Figures, s.CI), figureCell(s.AcceptRate, s.CI.AcceptRate, 2),
				figureCell(s.TokensPerStep, s.CI.TokensPerStep, 2), positionsCell(s.AcceptPerPos, nil))
		}
	}
	return t.withoutEmptyColumns()
}

func levelsTable(f *result.File) Table {
	t := Table{
		Title: Describe(f),
		Columns: []Column{
			{Title: "level", Words: true}, {Title: "prompts"}, {Title: "requests/s"}, {Title: "server tok/s"},
			{Title: "stream tok/s"}, {Title: "tau"}, {Title: "tokens/step"}, {Title: "by position", Words: true},
		},
	}
	var best *specdecode.Level
	for _, l := range f.Levels {
		t.addRow(
			textCell(levelName(l)),
			countCell(len(specdecode.ByPrompt(l.Records))),
			figureCell(l.RequestsPerS, nil, 2),
			figureCell(l.OutputTokensPerS, nil, 1),
			figureCell(
				l.TokensPerS,
				nil,
				1,
			),
			tauCell(l.Figures, l.CI),
			figureCell(l.TokensPerStep, l.CI.TokensPerStep, 2),
			positionsCell(l.AcceptPerPos, nil),
		)
		if l.OutputTokensPerS != nil && l.TokensPerS != nil &&
			(best == nil || *l.OutputTokensPerS > *best.OutputTokensPerS) {
			best = &l
		}
	}
	if f.OutputCheck.IsCorrupt() {
		t.Notes = []string{corruptConclusion}
	} else if best != nil {
		most := ""
		if len(f.Levels) > 1 {
			most = ", its most"
		}
		t.Notes = []string{fmt.Sprintf(
			"At %s the server gave %.1f tokens/s%s; one stream got %.1f, and a request took %.2f s on average.",
			best.Name(), *best.OutputTokensPerS, most, *best.TokensPerS, best.LatencyMS.Mean/1000)}
	}
	return t.withoutEmptyColumns()
}

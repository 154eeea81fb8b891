package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"speceval/internal/result"
	"speceval/specdecode"
	"speceval/specdecode/advise"
)

// Tables gives the categories first, so that the conclusion comes last.
func (a Advice) Tables() []Table {
	if len(a.Categories) < 2 {
		return []Table{a.lengthTable()}
	}
	return []Table{a.categoryTable(), a.lengthTable()}
}

func (a Advice) lengthTable() Table {
	f := a.files[a.Longest]
	t := Table{
		Title: fmt.Sprintf("%s: each draft length, over %s", Describe(f), specdecode.Plural(a.Prompts, "prompt")),
		Columns: []Column{
			{Title: "k"}, {Title: "tokens/step"}, {Title: "tau"}, {Title: "step ms"}, {Title: "break-even step ms"},
			{Title: "decode speedup"}, {Title: "speedup"},
			{Title: "figures are", Words: true}, {Title: "choice", Words: true},
		},
		Notes: append(a.caveats(), "", a.Summary),
	}
	if a.Setting != "" {
		t.Notes = append(t.Notes, "Server setting: "+a.Setting)
	}
	for _, p := range a.Candidates {
		origin := "predicted"
		if p.Measured {
			origin = "measured"
		} else if p.Extrapolated {
			origin = "extrapolated"
		}
		var choice Cell
		if a.BestK != nil && *a.BestK == p.K {
			choice = Cell{Text: "best", Bold: true}
		} else if slices.Contains(a.PlausibleK, p.K) {
			choice = textCell("could be best")
		}
		t.addRow(countCell(p.K), figureCell(p.TokensPerStep, p.CI.TokensPerStep, 2), figureCell(p.Tau, p.CI.Tau, 2),
			figureCell(p.StepMS, p.CI.StepMS, 1), figureCell(p.BreakEvenStepMS, p.CI.BreakEvenStepMS, 1),
			ratioCell(p.DecodeSpeedup, p.CI.DecodeSpeedup, 0), ratioCell(p.Speedup, p.CI.Speedup, 0),
			textCell(origin), choice)
	}
	return t.withoutEmptyColumns()
}

// categoryTable has each category's best k, or else its tokens per step at the first few.
func (a Advice) categoryTable() Table {
	const mostLengths = 8
	t := Table{
		Title:   "Best draft length by category; 0 is no speculation",
		Columns: []Column{{Title: "category", Words: true}, {Title: "prompts"}},
	}
	if a.BestK != nil {
		t.Columns = append(t.Columns, Column{Title: "best k"}, Column{Title: "tokens/step"}, Column{Title: "speedup"},
			Column{Title: "could be best", Words: true})
		if *a.BestK > 0 {
			t.Columns = append(t.Columns, Column{Title: fmt.Sprintf("speedup at k=%d", *a.BestK)})
		}
	} else {
		t.Title = "Tokens per step by category"
		if a.Candidates[0].Tau != nil {
			t.Title = "Tau by category"
		}
		for _, p := range a.Candidates[:mostLengths] {
			t.Columns = append(t.Columns, Column{Title: fmt.Sprintf("k=%d", p.K)})
		}
	}
	for _, name := range a.files[0].CategoryNames() {
		c, known := a.Categories[name]
		if !known {
			continue
		}
		row := []Cell{textCell(categoryLabel(name)), countCell(c.Prompts)}
		switch {
		case a.BestK == nil:
			for _, p := range c.Candidates[:mostLengths] {
				row = append(row, figureCell(cmp.Or(p.TokensPerStep, p.Tau), nil, 2))
			}
		case c.BestK != nil:
			overall := cmp.Or(c.At(*a.BestK), &advise.Prediction{})
			row = append(append(row, a.choiceCells(c)...), ratioCell(overall.Speedup, overall.CI.Speedup, 0))
		}
		cells := make([]Cell, len(t.Columns)) // a row may have fewer figures than there are columns, or more
		copy(cells, row)
		t.addRow(cells...)
	}
	return t.withoutEmptyColumns()
}

// choiceCells is the best k, its tokens per step and speedup, and the others that could be the best.
func (a Advice) choiceCells(c advise.Choice) []Cell {
	best := cmp.Or(c.At(*c.BestK), &advise.Prediction{})
	return []Cell{countCell(*c.BestK), figureCell(best.TokensPerStep, best.CI.TokensPerStep, 2),
		ratioCell(best.Speedup, best.CI.Speedup, 0), textCell(a.ranges(c.PlausibleK))}
}

// ranges writes rising draft lengths briefly, as "1 to 4, 6". Lengths that were not tried break no range.
func (a Advice) ranges(ks []int) string {
	place := func(k int) int {
		return slices.IndexFunc(a.Candidates, func(p advise.Prediction) bool { return p.K == k })
	}
	var parts []string
	for len(ks) > 0 {
		n := 1
		for n < len(ks) && place(ks[n]) == place(ks[0])+n {
			n++
		}
		if n > 2 {
			parts = append(parts, fmt.Sprintf("%d to %d", ks[0], ks[n-1]))
		} else {
			n = 1
			parts = append(parts, fmt.Sprint(ks[0]))
		}
		ks = ks[n:]
	}
	return strings.Join(parts, ", ")
}

// caveats say what the table's figures mean and rest on.
func (a Advice) caveats() []string {
	var notes []string
	if a.BestK != nil {
		whose := "one request at a time; under load the best k is usually smaller. "
		if a.files[0].Kind == result.KindLoad {
			whose = "one stream among the others. "
		}
		notes = append(notes, "Speedup is end to end, over no speculation, for "+whose+
			"± is a 95% interval that allows for noise between runs; ~ marks no clear change.")
	} else if a.Candidates[0].BreakEvenStepMS != nil {
		notes = append(notes,
			"A k beats the measured one if its step takes less than its break-even time. ± is a 95% interval.")
	}
	if a.BaselineEstimated {
		notes = append(notes,
			"There is no baseline, so speed without speculation comes from extending the step times to k=0. "+
				"That misses any fixed cost of drafting, so speedups may read high: --baseline settles it.")
	}
	if a.Basis != advise.FromTrace {
		notes = append(notes,
			"There is no step trace, so the predictions come from acceptance by position, which is less exact.")
	}
	method := strings.ToLower(a.files[a.Longest].Server.Method)
	inMethod := func(name string) bool { return strings.Contains(method, name) }
	switch {
	case slices.ContainsFunc([]string{"mtp", "nextn", "eagle", "medusa"}, inMethod):
		notes = append(notes,
			"Extrapolated rows are optimistic: this drafter is a head, like MTP or EAGLE, and gets worse with depth.")
	case method != "ngram" && method != "draft_model":
		notes = append(notes, "Extrapolated rows are optimistic for an MTP or EAGLE head, which gets worse with depth.")
	}
	return notes
}

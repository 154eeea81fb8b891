package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"speceval/internal/result"
	"speceval/specdecode"
)

// Tables gives the categories first, so that the conclusion comes last.
func (a Advice) Tables() []Table {
	if len(a.Categories) < 2 {
		return []Table{a.lengthTable()}
	}
	return []Table{a.categoryTable(), a.lengthTable()}
}

func (a Advice) lengthTable() Table {
	f := a.speculating()
	t := Table{
		Title: fmt.Sprintf("%s: each draft length, over %s", Describe(f), specdecode.Plural(a.Prompts, "prompt")),
		Columns: []Column{{Title: "k"}, {Title: "tokens/step"}, {Title: "tau"}, {Title: "step ms"}, {Title: "break-even step ms"},
			{Title: "decode speedup"}, {Title: "speedup"}, {Title: "figures are", Words: true}, {Title: "choice", Words: true}},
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
		t.Rows = append(t.Rows, []Cell{countCell(p.K), figureCell(p.TokensPerStep, p.CI.TokensPerStep, 2), figureCell(p.Tau, p.CI.Tau, 2),
			figureCell(p.StepMS, p.CI.StepMS, 1), figureCell(p.BreakEvenStepMS, p.CI.BreakEvenStepMS, 1),
			ratioCell(p.DecodeSpeedup, p.CI.DecodeSpeedup, 0), ratioCell(p.Speedup, p.CI.Speedup, 0), textCell(origin), choice})
	}
	return t.withoutEmptyColumns()
}

// categoryTable has each category's best k, or else its tokens per step at the first few.
func (a Advice) categoryTable() Table {
	const mostLengths = 8
	t := Table{Title: "Best draft length by category; 0 is no speculation", Columns: []Column{{Title: "category", Words: true}, {Title: "prompts"}}}
	if a.BestK != nil {
		t.Columns = append(t.Columns, Column{Title: "best k"}, Column{Title: "tokens/step"}, Column{Title: "speedup"}, Column{Title: "could be best", Words: true})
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
			best, overall := cmp.Or(c.At(*c.BestK), &specdecode.Prediction{}), cmp.Or(c.At(*a.BestK), &specdecode.Prediction{})
			row = append(row, countCell(*c.BestK), figureCell(best.TokensPerStep, best.CI.TokensPerStep, 2), ratioCell(best.Speedup, best.CI.Speedup, 0),
				textCell(a.spans(c.PlausibleK)), ratioCell(overall.Speedup, overall.CI.Speedup, 0))
		}
		t.Rows = append(t.Rows, append(row, make([]Cell, len(t.Columns))...)[:len(t.Columns)])
	}
	return t.withoutEmptyColumns()
}

// spans writes rising draft lengths briefly, as "1 to 4, 6". Lengths that were not tried break no span.
func (a Advice) spans(ks []int) string {
	place := func(k int) int {
		return slices.IndexFunc(a.Candidates, func(p specdecode.Prediction) bool { return p.K == k })
	}
	var parts []string
	for len(ks) > 0 {
		n := 1
		for n < len(ks) && place(ks[n]) == place(ks[0])+n {
			n++
		}
		if n > 2 {
			parts, ks = append(parts, fmt.Sprintf("%d to %d", ks[0], ks[n-1])), ks[n:]
		} else {
			parts, ks = append(parts, fmt.Sprint(ks[0])), ks[1:]
		}
	}
	return strings.Join(parts, ", ")
}

// caveats say what the table's figures mean and rest on.
func (a Advice) caveats() []string {
	var notes []string
	if a.BestK != nil {
		notes = append(notes, "Speedup is end to end, over no speculation, for one request at a time; under load the best k is usually smaller. "+
			"± is a 95% interval that allows for noise between runs; ~ marks no clear change.")
	} else if a.Candidates[0].BreakEvenStepMS != nil {
		notes = append(notes, "A k beats the measured one if its step takes less than its break-even time. ± is a 95% interval.")
	}
	if a.BaselineEstimated {
		notes = append(notes, "There is no baseline, so speed without speculation comes from extending the step times to k=0. "+
			"That misses any fixed cost of drafting, so speedups may read high: --baseline settles it.")
	}
	if a.Basis != specdecode.FromTrace {
		notes = append(notes, "There is no step trace, so the predictions come from acceptance by position, which is less exact.")
	}
	switch method := strings.ToLower(a.speculating().Server.Method); {
	case slices.ContainsFunc([]string{"mtp", "nextn", "eagle", "medusa"}, func(head string) bool { return strings.Contains(method, head) }):
		notes = append(notes, "Extrapolated rows are optimistic: this drafter is a head, like MTP or EAGLE, and gets worse with depth.")
	case method != "ngram" && method != "draft_model":
		notes = append(notes, "Extrapolated rows are optimistic for an MTP or EAGLE head, which gets worse with depth.")
	}
	return notes
}

func (a Advice) summary() string {
	if a.BestK == nil {
		return a.breakEvenSummary()
	}
	rivals := slices.DeleteFunc(slices.Clone(a.PlausibleK), func(k int) bool { return k == 0 || k == *a.BestK })
	if *a.BestK == 0 {
		closest := fastest(a.Candidates)
		text := fmt.Sprintf("Do not speculate with this drafter: its best is k=%d, at %s.", closest.K, speedWords(closest))
		if len(rivals) > 0 {
			text += fmt.Sprintf(" A gain at k=%s is not ruled out.", a.spans(rivals))
		}
		return text
	}
	best := *a.At(*a.BestK)
	text := fmt.Sprintf("Try k=%d: it should give %s.", best.K, speedWords(best))
	if measured := fastest(slices.DeleteFunc(slices.Clone(a.Candidates), func(p specdecode.Prediction) bool { return !p.Measured })); !best.Measured {
		text += fmt.Sprintf(" The measured k=%d is at %.2fx.", measured.K, *measured.Speedup)
	} else if !a.BaselineEstimated {
		text = fmt.Sprintf("Use k=%d: it gave %s.", best.K, speedWords(best))
	}
	if len(rivals) > 0 {
		text += fmt.Sprintf(" The best could also be k=%s.", a.spans(rivals))
	}
	if slices.Contains(a.PlausibleK, 0) {
		text += " The gain is not certain: " + a.surerBy() + "."
	}
	if best.K == a.Candidates[len(a.Candidates)-1].K {
		text += " Speed still rises there, so measure it and ask again."
	}
	return text
}

func fastest(predictions []specdecode.Prediction) specdecode.Prediction {
	return slices.MaxFunc(predictions, func(p, q specdecode.Prediction) int { return cmp.Compare(*p.Speedup, *q.Speedup) })
}

// surerBy says what would narrow the speedups most.
func (a Advice) surerBy() string {
	switch {
	case a.BaselineEstimated:
		return "add a run without speculation as --baseline"
	case slices.ContainsFunc(a.files[1:], func(f *result.File) bool { return !result.Interleaved(a.files[0], f) }):
		return "`speceval run --baseline-target` measures it without noise between runs"
	}
	return "measure that k, on more prompts"
}

func speedWords(p specdecode.Prediction) string {
	text := fmt.Sprintf("%.2fx the speed without speculation", *p.Speedup)
	if i := p.CI.Speedup; i != nil {
		text += fmt.Sprintf(" (%.2f to %.2f)", i[0], i[1])
	}
	return text
}

func (a Advice) breakEvenSummary() string {
	text := "No best k, since the cost of a step is unknown."
	measured := a.Candidates[slices.IndexFunc(a.Candidates, func(p specdecode.Prediction) bool { return p.Measured })]
	if tokens := cmp.Or(measured.TokensPerStep, measured.Tau); tokens != nil {
		text += fmt.Sprintf(" k=%d breaks even when its step costs %.2f steps without speculation", measured.K, *tokens)
		if measured.StepMS != nil {
			text += fmt.Sprintf(", so it pays if this model alone takes more than %.1f ms a token", *measured.StepMS / *tokens)
		}
		text += "."
	}
	if slices.ContainsFunc(a.runs, func(run specdecode.AdviceRun) bool { return run.K != measured.K }) {
		return text
	}
	return text + " For a best k, add a run without speculation as --baseline, or a run at another k."
}

package report

import (
	"fmt"
	"strings"

	"speceval/internal/result"
	"speceval/specdecode"
	"speceval/specdecode/advise"
)

// LoadAdvice is the draft length to use at each load. It is what `advise --json` prints for load tests.
type LoadAdvice struct {
	Levels   []LevelAdvice       `json:"levels"`
	Summary  string              `json:"summary"`
	Warnings specdecode.Warnings `json:"warnings"`
}

// LevelAdvice is one level's advice, or the reason why there is none.
type LevelAdvice struct {
	specdecode.Load
	*Advice
	Refusal string `json:"refusal,omitempty"`
}

// NewLoadAdvice puts advice into words. files are those that it came from, baselines first.
func NewLoadAdvice(levels []advise.LevelAdvice, files []*result.File) LoadAdvice {
	a := LoadAdvice{Warnings: specdecode.Warnings{}}
	var choices []string
	for _, l := range levels {
		shown := LevelAdvice{Load: l.Load, Refusal: l.Refusal}
		if l.Advice != nil {
			shown.Advice = new(NewAdvice(*l.Advice, files))
			for _, w := range l.Warnings {
				if !strings.Contains(w.Message, ": at ") { // a file's own warning names its level
					w.Message = "at " + l.Name() + ", " + w.Message
				}
				a.Warnings.Add("", w)
			}
		}
		switch {
		case l.Advice == nil || l.BestK == nil:
		case *l.BestK == 0:
			choices = append(choices, "no speculation at "+l.Name())
		default:
			choices = append(choices, fmt.Sprintf("k=%d at %s", *l.BestK, l.Name()))
		}
		a.Levels = append(a.Levels, shown)
	}
	a.Summary = "No level has a best k."
	if choices != nil {
		a.Summary = "The best choice is " + inList(choices) + "."
	}
	return a
}

// Tables gives each level's draft lengths, and ends in the best at each.
func (a LoadAdvice) Tables() []Table {
	var tables []Table
	best := Table{
		Columns: []Column{{Title: "level", Words: true}, {Title: "best k"}, {Title: "tokens/step"}, {Title: "speedup"},
			{Title: "could be best", Words: true}},
	}
	var caveats []string
	for _, l := range a.Levels {
		if l.Advice == nil {
			best.Notes = append(best.Notes, fmt.Sprintf("At %s, %s.", l.Name(), l.Refusal))
			continue
		}
		lengths := l.lengthTable()
		lengths.Title, lengths.Notes = l.Name()+": "+lengths.Title, []string{l.Summary}
		tables, caveats = append(tables, lengths), l.caveats()
		if l.BestK != nil {
			best.addRow(append([]Cell{textCell(l.Name())}, l.choiceCells(l.Choice)...)...)
			best.Title = "Best draft length by load; 0 is no speculation"
		}
	}
	best.Notes = append(append(caveats, best.Notes...), "", a.Summary)
	return append(tables, best.withoutEmptyColumns())
}

package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"speceval/specdecode"
	"speceval/specdecode/compare"
	"speceval/specdecode/stats"
)

// Tables gives the tables that set runs or levels side by side, which a lone run lacks, and each
// file's own. categoriesAcross is how many categories fit the medium's width.
func (s *Study) Tables(categoriesAcross int) (across, details []Table) {
	if len(s.Runs) > 1 {
		across = append([]Table{s.overviewTable()}, s.categoryTables(categoriesAcross)...)
	}
	for _, e := range s.Loads {
		levels := levelsTable(e.File)
		levels.Notes = nil
		across = append(across, levels)
		for _, table := range e.comparison.Tables() {
			inVerdict := func(note string) bool { return note == e.Change.Summary }
			table.Notes = slices.DeleteFunc(table.Notes, inVerdict)
			across = append(across, table)
		}
	}
	for _, e := range slices.Concat(s.Featured(), s.Loads) {
		tables := e.tables()
		if len(s.Runs)+len(s.Loads) > 1 && len(tables) > 0 {
			tables[0].Title = e.Path + ": " + tables[0].Title
		}
		details = append(details, tables...)
	}
	return across, details
}

// Prose lays the study out for a terminal or as Markdown. It ends in the verdict.
func (s *Study) Prose(render func(Table) string) string {
	const categoriesAcross = 3
	across, details := s.Tables(categoriesAcross)
	var blocks []string
	for _, table := range slices.Concat(details, across, []Table{{Notes: s.Verdict()}}) {
		blocks = append(blocks, strings.TrimRight(render(table), "\n")+"\n")
	}
	return strings.Join(blocks, "\n")
}

func (e *Entry) tables() []Table {
	if e.Overall == nil {
		tables := LoadTables(e.File)
		return tables[:len(tables)-1] // the last sets the levels side by side
	}
	main := RunTable(e.File)
	main.Notes = append(structureNotes(e.Overall.Figures), timedNotes(e.File)...) // the rest is part of the verdict
	tables := []Table{main}
	if e.Speculated() {
		tables = append(tables, e.acceptanceTable(), e.splitTable())
	}
	return slices.DeleteFunc(tables, func(t Table) bool { return len(t.Rows) == 0 })
}

// acceptanceTable is the histogram of accepted lengths, beside the two curves that follow from it.
func (e *Entry) acceptanceTable() Table {
	o := e.Overall
	t := Table{
		Title:   "Share of verify steps by the draft tokens that they accepted (" + e.Label + ")",
		Columns: []Column{{Title: "n"}, {Title: "exactly n"}, {Title: "at least n"}, {Title: "n, given n-1"}},
	}
	if len(o.AcceptPerPos) == 0 {
		return t
	}
	shares, intervals := specdecode.LengthShares(e.Records, e.Batches...)
	for n := range len(o.AcceptPerPos) + 1 {
		t.addRow(countCell(n), curveCell(shares, intervals, n), curveCell(o.AcceptPerPos, o.CI.AcceptPerPos, n-1),
			curveCell(o.AcceptPerPosConditional, o.CI.AcceptPerPosConditional, n-1))
	}
	if o.Tau != nil && o.TauMeanOfRequests != nil {
		t.Notes = append(t.Notes, fmt.Sprintf("Tau is %s over all steps, and %s as the mean of requests.",
			figureCell(o.Tau, o.CI.Tau, 2).inWords(),
			figureCell(o.TauMeanOfRequests, o.CI.TauMeanOfRequests, 2).inWords()))
	}
	if o.AcceptRate != nil && o.DraftCoverage != nil {
		t.Notes = append(t.Notes, fmt.Sprintf("%.0f%% of steps had a draft, and %.0f%% of draft tokens were accepted.",
			100**o.DraftCoverage, 100**o.AcceptRate))
	}
	return t.withoutEmptyColumns()
}

func (c Cell) inWords() string { return c.Text + afterFigure(c.Margin) }

func curveCell(values []float64, intervals []stats.Interval, i int) Cell {
	return figureCell(element(values, i), element(intervals, i), 2)
}

// element is nil outside the list.
func element[T any](list []T, i int) *T {
	if i < 0 || i >= len(list) {
		return nil
	}
	return &list[i]
}

func (e *Entry) splitTable() Table {
	t := Table{
		Title:   "Where drafts are accepted (" + e.Label + ")",
		Columns: []Column{{Title: "part", Words: true}, {Title: "steps"}, {Title: "tokens/step"}},
	}
	row := func(name string, split specdecode.Split) {
		t.addRow(textCell(name), countCell(split.Steps), figureCell(&split.TokensPerStep, split.CI, 2))
	}
	if e.reasoning != nil {
		row("reasoning", *e.reasoning)
		row("answer", *e.answer)
	}
	rows := func(format string, bands []specdecode.Band) {
		if len(bands) > 1 {
			for _, band := range bands {
				row(fmt.Sprintf(format, band.From, band.To), band.Split)
			}
		}
	}
	rows("reply tokens %d to %d", specdecode.AlongReply(e.Records))
	rows("prompts of %d to %d tokens", specdecode.ByPromptLength(e.Records))
	return t
}

// speedupCell shows the baseline as 1, so that it is the best where nothing beats it.
func (s *Study) speedupCell(e *Entry, summary specdecode.Summary, change compare.Change) Cell {
	if e.IsBaseline && summary.Requests > 0 && s.compared() {
		return textCell("1.00x")
	}
	if e.Change == nil {
		return Cell{}
	}
	return ratioCell(change.Speedup, change.CI.Speedup, e.Change.Noise())
}

func (s *Study) overviewTable() Table {
	t := Table{
		Title: "All categories together",
		Columns: []Column{
			{Title: "run", Words: true}, {Title: "prompts"}, {Title: "tokens/s"}, {Title: "speedup"}, {Title: "tau"},
			{Title: "tokens/step"}, {Title: "step ms"},
		},
		Notes: []string{s.legend()},
	}
	for _, e := range s.Runs {
		o, change := e.In(overallScope)
		t.addRow(textCell(e.Label), countCell(o.Prompts), figureCell(o.TokensPerS, o.CI.TokensPerS, 1),
			s.speedupCell(e, o, change), tauCell(o.Figures, o.CI),
			figureCell(o.TokensPerStep, o.CI.TokensPerStep, 2), figureCell(o.StepMS, o.CI.StepMS, 1))
	}
	s.boldLargest(t, 2, 3, 4, 5)
	return t.withoutEmptyColumns()
}

func (s *Study) compared() bool {
	return slices.ContainsFunc(s.Runs, func(e *Entry) bool { return e.Change != nil })
}

func (s *Study) legend() string {
	text := "± is half of a 95% interval."
	if s.compared() {
		text += " Speedup is tokens/s over the baseline's; ~ marks no clear change."
	}
	if slices.ContainsFunc(s.Runs, func(e *Entry) bool { return e.Overall.TimedPrompts != nil }) {
		text += " Where a run had batches, its timings are of the prompts that ran alone."
	}
	return text
}

// categoryTables is the table that papers print, cut into parts of about equal width.
func (s *Study) categoryTables(mostAcross int) []Table {
	scopes := Scopes(s.Runs)
	if len(scopes) == 1 {
		return nil
	}
	speed := "tokens/s"
	if s.compared() {
		speed = "speedup"
	}
	parts := (len(scopes) + mostAcross - 1) / mostAcross
	var tables []Table
	for part := range slices.Chunk(scopes, (len(scopes)+parts-1)/parts) {
		t := Table{Title: "Tau and " + speed + " by category", Columns: []Column{{Title: "run", Words: true}}}
		if len(tables) > 0 {
			t.Title += ", continued"
		}
		for _, e := range s.Runs {
			t.addRow(textCell(e.Label))
		}
		for _, scope := range part {
			t.Columns = append(t.Columns,
				Column{Title: "tau", Group: scope.Label}, Column{Title: speed, Group: scope.Label})
			for i, e := range s.Runs {
				summary, change := e.In(scope)
				speedCell := figureCell(summary.TokensPerS, summary.CI.TokensPerS, 1)
				if s.compared() {
					speedCell = s.speedupCell(e, summary, change)
				}
				t.Rows[i] = append(t.Rows[i], tauCell(summary.Figures, summary.CI), speedCell)
			}
			s.boldLargest(t, len(t.Columns)-2, len(t.Columns)-1)
		}
		tables = append(tables, t.withoutEmptyColumns())
	}
	return tables
}

// boldLargest marks the best of the runs that share a baseline, in a table with a row for each run. It goes by the
// figures as printed, so that two which look equal are marked alike. A run with an objection is never the best.
func (s *Study) boldLargest(t Table, columns ...int) {
	for _, column := range columns {
		rows := t.Rows
		for _, group := range s.byBaseline() {
			values, largest := map[int]float64{}, 0.0
			for i, e := range group {
				value, err := strconv.ParseFloat(strings.Trim(rows[i][column].Text, "~x"), 64)
				if err == nil && e.objection() == "" {
					values[i] = value
					largest = max(largest, value)
				}
			}
			for i, value := range values {
				rows[i][column].Bold = len(values) > 1 && value == largest
			}
			rows = rows[len(group):]
		}
	}
}

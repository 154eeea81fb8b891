// Package report turns results into tables, figures and exports.
package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"speceval/specdecode"
	"speceval/specdecode/stats"
)

// Table is the one model behind every tabular format. Its text is plain: each format escapes it.
type Table struct {
	Title   string
	Columns []Column
	Rows    [][]Cell
	Notes   []string // sentences that follow the table
}

// Column is a heading, and whether its cells are words (set left) or numbers (set right).
type Column struct {
	Title string
	Words bool
	Group string // a heading over this column and its neighbours
}

// heading is for formats that have only one line of headings.
func (c Column) heading() string { return strings.TrimSpace(c.Group + " " + c.Title) }

// ColumnGroup is a run of columns under one heading, which may be empty.
type ColumnGroup struct {
	Title   string
	Columns int
}

// Groups is the line of headings above the columns' own, or nil if there is none.
func (t Table) Groups() []ColumnGroup {
	var groups []ColumnGroup
	for i, column := range t.Columns {
		if i == 0 || column.Group != t.Columns[i-1].Group {
			groups = append(groups, ColumnGroup{Title: column.Group})
		}
		groups[len(groups)-1].Columns++
	}
	if len(groups) == 1 && groups[0].Title == "" {
		return nil
	}
	return groups
}

// Cell is a value. An empty one is unknown.
type Cell struct {
	Text   string
	Margin string // the 95% interval: "±0.05", or "[1.00, 3.20]" where it is not symmetric
	Bold   bool
}

// afterFigure is the margin as it follows a figure, or is empty.
func afterFigure(margin string) string {
	if margin == "" {
		return ""
	}
	return " " + margin
}

func (t *Table) addRow(cells ...Cell) { t.Rows = append(t.Rows, cells) }

func textCell(text string) Cell { return Cell{Text: text} }

func countCell(n int) Cell { return Cell{Text: fmt.Sprint(n)} }

// figureCell shows a figure that may be unknown, with an interval that may be too.
func figureCell(value *float64, interval *stats.Interval, decimals int) Cell {
	if value == nil {
		return Cell{}
	}
	cell := Cell{Text: fmt.Sprintf("%.*f", decimals, *value)}
	switch {
	case interval == nil:
	case symmetric(*value, *interval, decimals):
		cell.Margin = fmt.Sprintf("±%.*f", decimals, interval.HalfWidth())
	default:
		cell.Margin = fmt.Sprintf("[%.*f, %.*f]", decimals, interval[0], decimals, interval[1])
	}
	return cell
}

// tauCell says how few drafts a tau rests on, in place of an interval that they could not support.
func tauCell(f specdecode.Figures, ci specdecode.Intervals) Cell {
	cell := figureCell(f.Tau, ci.Tau, 2)
	if f.TauIsThin() {
		cell.Margin = "(" + specdecode.Plural(f.Drafts, "draft") + ")"
	}
	return cell
}

// symmetric reports whether "±" puts the ends where they are, to within rounding, or a small part of both
// the margin and the value.
func symmetric(value float64, i stats.Interval, decimals int) bool {
	return math.Abs(i[0]+i.HalfWidth()-value) <= max(math.Pow10(-decimals)/2, min(i.HalfWidth()/10, value/50))
}

// ratioCell puts the neutral mark on a change that the data cannot support.
func ratioCell(ratio *float64, interval *stats.Interval, noise float64) Cell {
	return markedCell(ratio, interval, stats.Significant(ratio, interval, noise))
}

func markedCell(ratio *float64, interval *stats.Interval, supported bool) Cell {
	cell := figureCell(ratio, interval, 2)
	if ratio == nil {
		return cell
	}
	cell.Text += "x"
	if !supported {
		cell.Text = "~" + cell.Text
	}
	return cell
}

// positionsCell leaves out intervals that would not fit a line, or that 0 or 1 cuts off.
func positionsCell(shares []float64, intervals []stats.Interval) Cell {
	const mostWithIntervals, most = 3, 6
	withIntervals := len(shares) <= mostWithIntervals && len(intervals) == len(shares)
	for i := 0; withIntervals && i < len(shares); i++ {
		withIntervals = symmetric(shares[i], intervals[i], 2)
	}
	var parts []string
	for i, share := range shares {
		switch {
		case withIntervals:
			margin := strings.TrimPrefix(fmt.Sprintf("%.2f", intervals[i].HalfWidth()), "0")
			parts = append(parts, fmt.Sprintf("%.2f±%s", share, margin))
		case len(shares) <= most || i < most-2 || i == len(shares)-1:
			parts = append(parts, fmt.Sprintf("%.2f", share))
		case i == most-2:
			parts = append(parts, "...")
		}
	}
	return textCell(strings.Join(parts, " "))
}

// WidestMargin is the room that a cell without a margin must leave, for a column's figures to line up.
func (t Table) WidestMargin(column int) string {
	widest := ""
	for _, row := range t.Rows {
		if utf8.RuneCountInString(row[column].Margin) > utf8.RuneCountInString(widest) {
			widest = row[column].Margin
		}
	}
	return widest
}

// withoutEmptyColumns drops the columns in which nothing is known.
func (t Table) withoutEmptyColumns() Table {
	kept := Table{Title: t.Title, Notes: t.Notes, Rows: make([][]Cell, len(t.Rows))}
	for i, column := range t.Columns {
		if !slices.ContainsFunc(t.Rows, func(row []Cell) bool { return row[i].Text != "" }) {
			continue
		}
		kept.Columns = append(kept.Columns, column)
		for r, row := range t.Rows {
			kept.Rows[r] = append(kept.Rows[r], row[i])
		}
	}
	return kept
}

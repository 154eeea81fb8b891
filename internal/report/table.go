// Package report turns results into tables, figures and exports.
package report

import (
	"fmt"

	"speceval/specdecode"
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
}

// Cell is a value. An empty one is unknown.
type Cell struct {
	Text   string
	Margin string // half the 95% interval, without its "±"
	Bold   bool
}

func textCell(text string) Cell { return Cell{Text: text} }

func countCell(n int) Cell { return Cell{Text: fmt.Sprint(n)} }

// figureCell shows a figure that may be unknown, with an interval that may be too.
func figureCell(value *float64, interval *specdecode.Interval, decimals int) Cell {
	if value == nil {
		return Cell{}
	}
	cell := Cell{Text: fmt.Sprintf("%.*f", decimals, *value)}
	if interval != nil {
		cell.Margin = fmt.Sprintf("%.*f", decimals, interval.HalfWidth())
	}
	return cell
}

// withoutEmptyColumns drops the columns in which nothing is known.
func (t Table) withoutEmptyColumns() Table {
	kept := Table{Title: t.Title, Notes: t.Notes, Rows: make([][]Cell, len(t.Rows))}
	for i, column := range t.Columns {
		known := false
		for _, row := range t.Rows {
			known = known || row[i].Text != ""
		}
		if !known {
			continue
		}
		kept.Columns = append(kept.Columns, column)
		for r, row := range t.Rows {
			kept.Rows[r] = append(kept.Rows[r], row[i])
		}
	}
	return kept
}

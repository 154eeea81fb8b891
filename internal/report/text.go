package report

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/mattn/go-runewidth"
)

// textWidth is how many columns terminal output aims to fit.
const textWidth = 100

// Printable spells out the characters that could drive a terminal, reorder its text or spoil XML. The
// spelling is JSON's, so JSON keeps its meaning. Line breaks and tabs stay.
func Printable(text string) string {
	harmful := func(r rune) bool {
		return (unicode.IsControl(r) && r != '\n' && r != '\t') || unicode.Is(unicode.Bidi_Control, r) ||
			r == 0xFFFE || r == 0xFFFF
	}
	if !strings.ContainsFunc(text, harmful) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if harmful(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// OneLine is Printable for a name or a cell, where a line break has no place.
func OneLine(text string) string { return Printable(strings.Join(strings.Fields(text), " ")) }

// Wrap breaks a sentence into lines that fit a terminal, and indents all but the first.
func Wrap(text, indent string) string {
	var out strings.Builder
	used := 0
	for i, word := range strings.Fields(Printable(text)) {
		width := runewidth.StringWidth(word)
		switch {
		case i == 0:
		case used+1+width > textWidth:
			out.WriteString("\n" + indent)
			used = len(indent)
		default:
			out.WriteByte(' ')
			used++
		}
		out.WriteString(word)
		used += width
	}
	return out.String()
}

// Text lays the table out for a terminal.
func (t Table) Text() string {
	var out strings.Builder
	if t.Title != "" {
		out.WriteString(Wrap(t.Title, "") + "\n\n")
	}
	columns, width := make([][]string, len(t.Columns)), 0
	for i := range t.Columns {
		columns[i] = t.textColumn(i)
		width += runewidth.StringWidth(columns[i][0])
	}
	gap := "   "
	if width+len(gap)*(len(columns)-1) > textWidth {
		gap = "  "
	}
	for line := 0; line <= len(t.Rows) && len(columns) > 0; line++ {
		cells := make([]string, len(columns))
		for i := range columns {
			cells[i] = columns[i][line]
		}
		out.WriteString(strings.TrimRight(strings.Join(cells, gap), " ") + "\n")
	}
	if len(t.Notes) > 0 && len(columns) > 0 {
		out.WriteByte('\n')
	}
	for _, note := range t.Notes {
		out.WriteString(Wrap(note, "") + "\n")
	}
	return out.String()
}

// textColumn gives a column's heading and cells at one width, with the margins in line.
func (t Table) textColumn(i int) []string {
	marginWidth := runewidth.StringWidth(afterFigure(t.WidestMargin(i)))
	lines := []string{OneLine(t.Columns[i].heading())}
	for _, row := range t.Rows {
		text := OneLine(row[i].Text)
		if text == "" && !t.Columns[i].Words {
			text = "-"
		}
		lines = append(lines, text+runewidth.FillRight(afterFigure(row[i].Margin), marginWidth))
	}
	width := 0
	for _, line := range lines {
		width = max(width, runewidth.StringWidth(line))
	}
	fill := runewidth.FillLeft
	if t.Columns[i].Words {
		fill = runewidth.FillRight
	}
	for j, line := range lines {
		lines[j] = fill(line, width)
	}
	return lines
}

package report

import (
	"regexp"
	"strings"
)

// markdownSyntax is what could start markup, a link, a mention or an emoji on GitHub.
var markdownSyntax = regexp.MustCompile("[\\\\`*_\\[\\]<>|~&#$!]|^[-+=]|:[^ ]|@|www\\.")

// EscapeMarkdown makes text stay text, in a paragraph or a table cell.
func EscapeMarkdown(text string) string {
	return markdownSyntax.ReplaceAllStringFunc(OneLine(text), func(match string) string {
		switch {
		case match == "@":
			return "@&#8203;" // a backslash does not stop a mention
		case match == "www.":
			return `www\.`
		case len(match) > 1:
			return `\:` + EscapeMarkdown(match[1:])
		}
		return `\` + match
	})
}

// Markdown gives the table in GitHub's dialect.
func (t Table) Markdown() string {
	var out strings.Builder
	if t.Title != "" {
		out.WriteString("**" + EscapeMarkdown(t.Title) + "**\n\n")
	}
	if len(t.Columns) > 0 {
		rule := ""
		for _, column := range t.Columns {
			out.WriteString("| " + EscapeMarkdown(column.heading()) + " ")
			if column.Words {
				rule += "|---"
			} else {
				rule += "|--:"
			}
		}
		out.WriteString("|\n" + rule + "|\n")
		for _, row := range t.Rows {
			for _, cell := range row {
				out.WriteString("| " + cell.markdown() + " ")
			}
			out.WriteString("|\n")
		}
		out.WriteByte('\n')
	}
	for _, note := range t.Notes {
		out.WriteString(EscapeMarkdown(note) + "\n\n")
	}
	return out.String()
}

func (c Cell) markdown() string {
	text := EscapeMarkdown(c.Text)
	if c.Bold && text != "" {
		text = "**" + text + "**"
	}
	return text + afterFigure(c.Margin)
}

// Markdown keeps the warnings with the tables, for when they are pasted elsewhere.
func (s *Study) Markdown() string {
	text := s.Prose(Table.Markdown)
	for _, w := range s.Warnings() {
		text += "\n> Warning: " + EscapeMarkdown(w.Message) + "\n"
	}
	return text
}

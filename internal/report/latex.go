package report

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// latexHead makes one file serve two ways: \@nodocument is \relax only inside a document.
const latexHead = `% Made by speceval report. Run pdflatex on this file, or \input it into a paper that loads
% booktabs (and graphicx, to shrink a table that is too wide).
\def\specevalend{}
\expandafter\ifx\csname @nodocument\endcsname\relax\else
  \documentclass{article}
  \usepackage[margin=2cm]{geometry}
  \usepackage{booktabs,graphicx}
  \def\specevalend{\end{document}}
  \begin{document}
\fi
`

// LaTeX gives the study as a paper prints it: booktabs tables, and a paragraph of methods.
func (s *Study) LaTeX() string {
	const categoriesAcross = 5
	var out strings.Builder
	out.WriteString(latexHead)
	out.WriteString("\n\\paragraph{Methods.}\n")
	for _, sentence := range s.Methods() {
		out.WriteString(escapeLaTeX(sentence) + "\n")
	}
	for _, warning := range s.Warnings() {
		out.WriteString("% Warning: " + escapeLaTeX(warning.Message) + "\n")
	}
	if len(s.Runs) > 0 {
		if parts := s.categoryTables(categoriesAcross); parts != nil {
			parts[len(parts)-1].Notes = []string{s.legend()}
			out.WriteString(latexFloat(parts...))
		}
		overview := s.overviewTable()
		overview.Notes = append(overview.Notes, refusals(s.Entries())...)
		out.WriteString(latexFloat(overview))
	}
	for _, e := range s.Loads {
		for _, table := range append([]Table{levelsTable(e.File)}, e.comparison.Tables()...) {
			out.WriteString(latexFloat(table))
		}
	}
	return out.String() + "\n\\specevalend\n"
}

// latexFloat stacks the parts of one table under the first part's title and the last part's notes.
func latexFloat(parts ...Table) string {
	if len(parts[0].Columns) == 0 {
		return ""
	}
	var out strings.Builder
	out.WriteString("\n\\begin{table*}[htp]\n\\centering\\small\\setlength{\\tabcolsep}{4pt}\n" +
		"\\providecommand{\\resizebox}[3]{#3}\n")
	fmt.Fprintf(&out, "\\caption{%s.}\n", escapeLaTeX(parts[0].Title))
	for _, part := range parts {
		out.WriteString("\\smallskip\n\\resizebox{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}{!}{%\n" +
			part.tabular() + "}\\par\n")
	}
	for _, note := range parts[len(parts)-1].Notes {
		fmt.Fprintf(&out, "\\smallskip{\\footnotesize\\raggedright %s\\par}\n", escapeLaTeX(note))
	}
	return out.String() + "\\end{table*}\n"
}

func (t Table) tabular() string {
	var out strings.Builder
	line := func(cells []string) { out.WriteString(strings.Join(cells, " & ") + " \\\\\n") }
	alignment, titles := "", make([]string, len(t.Columns))
	for i, column := range t.Columns {
		titles[i] = escapeLaTeX(column.Title)
		if column.Title == "tau" {
			titles[i] = `$\tau$`
		}
		if column.Words {
			alignment += "l"
		} else {
			alignment += "r"
			titles[i] = `\multicolumn{1}{c}{` + titles[i] + `}`
		}
	}
	out.WriteString("\\begin{tabular}{" + alignment + "}\n\\toprule\n")
	if groups := t.Groups(); groups != nil {
		var cells []string
		rules, first := "", 1
		for _, group := range groups {
			cells = append(cells, fmt.Sprintf(`\multicolumn{%d}{c}{%s}`, group.Columns, escapeLaTeX(group.Title)))
			if group.Title != "" {
				rules += fmt.Sprintf(`\cmidrule(lr){%d-%d}`, first, first+group.Columns-1)
			}
			first += group.Columns
		}
		line(cells)
		out.WriteString(rules + "\n")
	}
	line(titles)
	out.WriteString("\\midrule\n")
	for _, row := range t.Rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = cell.latex(t.Columns[i].Words, t.WidestMargin(i))
		}
		line(cells)
	}
	return out.String() + "\\bottomrule\n\\end{tabular}"
}

func (c Cell) latex(words bool, widestMargin string) string {
	text := cmp.Or(escapeLaTeX(c.Text), "--")
	if number, isRatio := strings.CutSuffix(c.Text, "x"); isRatio && !words {
		text = escapeLaTeX(number) + `$\times$`
	}
	if c.Bold {
		text = `\textbf{` + text + `}`
	}
	margin := `\,{\scriptsize` + escapeLaTeX(cmp.Or(c.Margin, widestMargin)) + `}`
	switch {
	case c.Margin != "":
		return text + margin
	case widestMargin != "":
		return text + `\phantom{` + margin + `}`
	}
	return text
}

// escapeLaTeX makes text stay text. It writes only ASCII, and uses only fonts that every TeX has.
// A character that those lack is spelt as its code point.
func escapeLaTeX(text string) string {
	var out strings.Builder
	previous := ' '
	for _, r := range norm.NFC.String(OneLine(text)) {
		if r == previous && strings.ContainsRune("-',", r) {
			out.WriteString("{}") // a pair would become a dash or a quotation mark
		}
		out.WriteString(latexCharacter(r))
		previous = r
	}
	return out.String()
}

func latexCharacter(r rune) string {
	switch r {
	case '#', '%', '&', '_':
		return `\` + string(r)
	case '[', ']', '*': // at the start of a row they would be arguments of \\
		return "{" + string(r) + "}"
	case '\\', '{', '}', '^', '"', '<', '>', '|', '$':
		return fmt.Sprintf(`\texttt{\char%d}`, r)
	case '~':
		return `$\sim$`
	case '`':
		return "\\`{}"
	}
	if r < 0x7f {
		return string(r)
	}
	if command, ok := latexSymbols[r]; ok {
		return command
	}
	parts := []rune(norm.NFD.String(string(r)))
	if len(parts) == 2 && parts[0] < 0x7f && unicode.IsLetter(parts[0]) && latexAccents[parts[1]] != "" {
		return fmt.Sprintf("%s{%c}", latexAccents[parts[1]], parts[0])
	}
	return fmt.Sprintf("{[}U+%04X{]}", r)
}

var latexSymbols = map[rune]string{
	'±': `$\pm$`, '×': `$\times$`, 'τ': `$\tau$`, 'α': `$\alpha$`, 'β': `$\beta$`, 'γ': `$\gamma$`, 'µ': `$\mu$`,
	'ß': `\ss{}`, 'ø': `\o{}`, 'Ø': `\O{}`, 'æ': `\ae{}`, 'Æ': `\AE{}`, 'œ': `\oe{}`, 'ł': `\l{}`, 'Ł': `\L{}`,
	'–': `\textendash{}`, '—': `\textemdash{}`, '’': `'{}`, '…': `\dots{}`,
}

var latexAccents = map[rune]string{
	'\u0300': "\\`", '\u0301': `\'`, '\u0302': `\^`, '\u0303': `\~`, '\u0304': `\=`, '\u0306': `\u`,
	'\u0307': `\.`, '\u0308': `\"`, '\u030a': `\r`, '\u030b': `\H`, '\u030c': `\v`, '\u0327': `\c`,
}

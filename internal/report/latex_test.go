package report

import (
	"regexp"
	"strings"
	"testing"
)

func TestEscapeLaTeX(t *testing.T) {
	for text, want := range map[string]string{
		"Qwen3-8B k=3":    "Qwen3-8B k=3",
		"a_b & 50% #1":    `a\_b \& 50\% \#1`,
		`\input{x}`:       `\texttt{\char92}input\texttt{\char123}x\texttt{\char125}`,
		"^^5c":            `\texttt{\char94}\texttt{\char94}5c`,
		"[1em]*":          "{[}1em{]}{*}",
		"a--b\n\nc":       "a-{}-b c",
		"café cafe\u0301": `caf\'{e} caf\'{e}`,
		"中 τ":             `{[}U+4E2D{]} $\tau$`,
	} {
		if got := escapeLaTeX(text); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

// FuzzEscapeLaTeX checks that nothing but plain ASCII is left once our own commands are taken out.
func FuzzEscapeLaTeX(f *testing.F) {
	f.Add("\\def\\x{$~`\"<|>}\x00\xff\u202eǖ≠")
	ours := regexp.MustCompile(`\\texttt\{\\char\d+\}|\\[#%&_]|\$\\sim\$|\{[\[\]*]\}|` +
		`\\[` + "`" + `'^~=u."rHvc]\{[A-Za-z]?\}`)
	f.Fuzz(func(t *testing.T, text string) {
		rest := ours.ReplaceAllString(escapeLaTeX(text), "")
		for _, command := range latexSymbols {
			rest = strings.ReplaceAll(rest, command, "")
		}
		rest = strings.ReplaceAll(rest, "{}", "")
		if strings.ContainsFunc(rest, func(r rune) bool {
			return r < ' ' || r > '~' || strings.ContainsRune(`\{}$&#%_^~`, r)
		}) {
			t.Errorf("%q became %q", text, escapeLaTeX(text))
		}
	})
}

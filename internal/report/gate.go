package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"speceval/internal/result"
	"speceval/specdecode"
	"speceval/specdecode/gate"
)

// Gate is a judgement with what it was about. It is what `gate --json` prints.
type Gate struct {
	gate.Judgement
	Baseline        string               `json:"baseline"`
	Candidate       string               `json:"candidate"` // a file, or a server's address
	BaselinePrompts int                  `json:"baseline_prompts"`
	BaselineTokens  int                  `json:"baseline_tokens"`
	Warnings        []specdecode.Warning `json:"warnings"`

	categories  int // in the baseline
	interleaved bool
	judged      result.File
}

// NewGate describes a judgement. candidate is nil if nothing was measured.
func NewGate(j gate.Judgement, baseline, candidate *result.File) Gate {
	g := Gate{Judgement: j, Baseline: baseline.Path, BaselinePrompts: baseline.Overall.Prompts,
		BaselineTokens: baseline.Overall.Tokens, Warnings: []specdecode.Warning{}, categories: len(baseline.Categories)}
	g.judged = result.File{
		Headline: result.Headline{Model: baseline.Model},
		Kind:     result.KindRun, Status: result.Partial, Server: baseline.Server,
	}
	if candidate != nil {
		g.judged = *candidate
		g.Candidate = candidate.Path
		g.interleaved = specdecode.Interleaved(baseline.Run(), candidate.Run())
		g.Warnings = append(g.Warnings, gate.Warnings(baseline.Run(), candidate.Run())...)
	}
	return g
}

// NoGate is the outcome of a gate that reached no judgement.
func NoGate(reason string) Gate {
	return Gate{Judgement: gate.Unjudged(nil, reason), Candidate: "nothing was judged", Baseline: "the baseline"}
}

// Judged is the candidate with its verdict and more labels. If nothing was measured, it only names the model.
func (g Gate) Judged(labels map[string]string) *result.File {
	f := g.judged
	f.Gate = &result.Verdict{Verdict: g.Verdict}
	f.Settings.Labels = map[string]string{}
	maps.Copy(f.Settings.Labels, g.judged.Settings.Labels)
	maps.Copy(f.Settings.Labels, labels)
	return &f
}

// Tables is one table, which lists the checks and ends in the verdict with its reasons.
func (g Gate) Tables() []Table {
	t := Table{
		Title: fmt.Sprintf("%s against %s: %d of %s, %s", g.Candidate, g.Baseline, g.PromptsUsed,
			specdecode.Plural(g.BaselinePrompts, "prompt"), specdecode.Plural(g.TokensUsed, "token")),
		Columns: []Column{
			{Title: "check", Words: true}, {Title: "category", Words: true}, {Title: "prompts"}, {Title: "found"},
			{Title: "95% interval"}, {Title: "limit"}, {Title: "verdict", Words: true},
		},
	}
	var reasons []specdecode.Check
	for _, check := range g.Checks {
		t.Rows = append(t.Rows, checkRow(check))
		if check.Name == gate.StepTimeCheck && check.CI != nil && !g.interleaved {
			t.Notes = append(t.Notes,
				"The interval of step time leaves out noise between runs, which its limit allows for.")
		}
		switch check.Verdict {
		case specdecode.Pass:
		case specdecode.Skipped:
			t.Notes = append(t.Notes, "Skipped "+check.Name+": "+check.Message+".")
		default:
			// Where something regressed, the checks that are still open are only in the table.
			if check.Verdict == g.Verdict {
				reasons = append(reasons, check)
			}
		}
	}
	t.Notes = append(t.Notes, g.conclusion(reasons)...)
	return []Table{t.withoutEmptyColumns()}
}

func checkRow(check specdecode.Check) []Cell {
	figure := func(value *float64) Cell {
		if value == nil || check.IsCount {
			return figureCell(value, nil, 0)
		}
		return textCell(percentChange(*value))
	}
	var prompts, interval Cell
	if check.Prompts > 0 {
		prompts = countCell(check.Prompts)
	}
	if check.CI != nil {
		interval = textCell(percentChange(check.CI[0]) + " to " + percentChange(check.CI[1]))
	}
	verdict := textCell(string(check.Verdict))
	if check.Verdict == specdecode.Regression || check.Verdict == specdecode.Corrupt {
		verdict = Cell{Text: strings.ToUpper(verdict.Text), Bold: true}
	}
	return []Cell{
		textCell(check.Name), textCell(check.Category), prompts,
		figure(check.Estimate), interval, figure(check.Limit), verdict,
	}
}

func percentChange(ratio float64) string {
	text := fmt.Sprintf("%+.1f%%", 100*(ratio-1))
	if text[1:] == "0.0%" {
		return text[1:]
	}
	return text
}

// conclusion ends with the first reason, which is the broadest.
func (g Gate) conclusion(reasons []specdecode.Check) []string {
	if g.Verdict == specdecode.Pass {
		text := "PASS: no check is past its limit"
		if i := slices.IndexFunc(g.Checks, func(c specdecode.Check) bool { return c.Estimate != nil }); i >= 0 {
			text = "PASS: " + g.Checks[i].Message
		}
		if g.PromptsUsed < g.BaselinePrompts {
			percent := 100 * float64(g.TokensUsed) / float64(g.BaselineTokens)
			text += fmt.Sprintf(". That took %.0f%% of the baseline's tokens", percent)
		}
		return []string{text + "."}
	}
	var lines, categories []string
	for _, reason := range reasons[1:] {
		if reason.Name == reasons[0].Name {
			categories = append(categories, fmt.Sprintf("%s (%s)", reason.Category, percentChange(*reason.Estimate)))
		} else {
			lines = append(lines, fmt.Sprintf("%s: %s.", strings.ToUpper(string(g.Verdict)), reason.Message))
		}
	}
	last := strings.ToUpper(string(g.Verdict)) + ": " + strings.TrimSuffix(reasons[0].Message, ".") + "."
	if categories != nil {
		last += " It is also past the limit in " + strings.Join(categories, ", ") + "."
	}
	if g.PromptsNeeded > 0 {
		last += fmt.Sprintf(" About %d prompts would settle it: "+
			"make the baseline with `speceval run --per-cat %d`, or widen --tolerance.",
			g.PromptsNeeded, (g.PromptsNeeded+g.categories-1)/g.categories)
	}
	return append(lines, last)
}

// Markdown is a summary for a pull request or a CI job's page.
func (g Gate) Markdown() string {
	text := "### speceval gate: " + string(g.Verdict) + "\n\n" + g.Tables()[0].Markdown()
	for _, w := range g.Warnings {
		text += "> " + EscapeMarkdown(fmt.Sprintf("Warning (%s): %s", w.Code, w.Message)) + "\n\n"
	}
	return text
}

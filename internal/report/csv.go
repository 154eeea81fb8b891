package report

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"speceval/specdecode"
	"speceval/specdecode/compare"
	"speceval/specdecode/stats"
)

// WriteCSV writes the headings and rows. Words that a spreadsheet would take for a formula get a
// leading apostrophe.
func (t Table) WriteCSV(w io.Writer) error {
	lines := [][]string{make([]string, len(t.Columns))}
	for i, column := range t.Columns {
		lines[0][i] = column.heading()
	}
	for _, row := range t.Rows {
		line := make([]string, len(row))
		for i, cell := range row {
			line[i] = Printable(cell.Text)
			if t.Columns[i].Words && strings.IndexAny(strings.TrimSpace(line[i]), "=+-@＝＋－＠") == 0 {
				line[i] = "'" + line[i]
			}
		}
		lines = append(lines, line)
	}
	return csv.NewWriter(w).WriteAll(lines)
}

// tidyRow is one observation. Every row of a table must be given the same columns.
type tidyRow struct {
	columns []Column
	cells   []Cell
}

func (r *tidyRow) add(column Column, text string) {
	r.columns = append(r.columns, column)
	r.cells = append(r.cells, textCell(text))
}

func (r *tidyRow) words(name, text string) { r.add(Column{Title: name, Words: true}, text) }

func (r *tidyRow) number(name string, value *float64) {
	text := ""
	if value != nil {
		text = strconv.FormatFloat(*value, 'f', -1, 64)
	}
	r.add(Column{Title: name}, text)
}

func (r *tidyRow) count(name string, n *int) {
	var value *float64
	if n != nil {
		value = new(float64(*n))
	}
	r.number(name, value)
}

func (r *tidyRow) figure(name string, value *float64, interval *stats.Interval) {
	var low, high *float64
	if interval != nil {
		low, high = &interval[0], &interval[1]
	}
	r.number(name, value)
	r.number(name+"_low", low)
	r.number(name+"_high", high)
}

// unlessZero is for fields in which 0 means unknown.
func unlessZero[T int | float64](n T) *T {
	if n == 0 {
		return nil
	}
	return &n
}

func (t *Table) addTidy(r tidyRow) {
	t.Columns = r.columns
	t.addRow(r.cells...)
}

// newTidyRow begins with what tells the file, and the level of a load file, from the others.
func newTidyRow(e *Entry, level specdecode.Level) tidyRow {
	var r tidyRow
	r.words("run", e.Label)
	r.words("file", e.Path)
	r.words("status", string(e.Status))
	r.words("model", e.Model)
	r.words("engine", e.Server.Engine)
	r.words("method", e.Server.Method)
	r.count("k", unlessZero(e.Server.K))
	r.count("concurrency", unlessZero(level.Concurrency))
	r.number("rate", unlessZero(level.Rate))
	return r
}

// ByCategory has a row for each category of each run or level, and one for their total.
func (s *Study) ByCategory() Table {
	positions := 0
	for _, e := range s.Entries() {
		positions = max(positions, len(e.AcceptPerPos))
		for _, level := range e.Levels {
			positions = max(positions, len(level.AcceptPerPos))
		}
	}
	var t Table
	add := func(e *Entry, level specdecode.Level, scope Scope, summary specdecode.Summary, change compare.Change) {
		r := newTidyRow(e, level)
		r.words("category", scope.Label)
		r.words("scope", map[bool]string{false: "category", true: "overall"}[scope.overall])
		r.summary(summary, positions)
		r.number("output_tokens_per_s", level.OutputTokensPerS)
		r.figure("speedup", change.Speedup, change.CI.Speedup)
		r.figure("decode_speedup", change.DecodeSpeedup, change.CI.DecodeSpeedup)
		r.number("valid_structured_share", summary.ValidStructuredShare)
		r.outputCheck(e)
		r.count("timed_prompts", cmp.Or(summary.TimedPrompts, &summary.Prompts))
		t.addTidy(r)
	}
	for _, e := range s.Runs {
		for _, name := range e.CategoryNames() {
			summary, change := e.In(Scope{category: name})
			add(e, specdecode.Level{}, Scope{Label: name}, summary, change)
		}
		summary, change := e.In(overallScope)
		add(e, specdecode.Level{}, overallScope, summary, change)
	}
	for _, e := range s.Loads {
		for _, level := range e.Levels {
			for _, name := range slices.Sorted(maps.Keys(level.Categories)) {
				add(e, specdecode.Level{Load: level.Load}, Scope{Label: name}, level.Categories[name], compare.Change{})
			}
			add(e, level, overallScope, levelSummary(level), e.ChangeAt(level))
		}
	}
	return t
}

// levelSummary has the level's own figures, which may come from counters, and their intervals.
func levelSummary(level specdecode.Level) specdecode.Summary {
	s := specdecode.Summarize(level.Records)
	// A level stores its distribution under this key.
	level.TTFTMS = s.TTFTMS
	level.CI.TokensPerS, level.CI.TTFTMS = s.CI.TokensPerS, s.CI.TTFTMS // which an older file lacks
	s.Figures, s.CI = level.Figures, level.CI
	return s
}

func (r *tidyRow) outputCheck(e *Entry) {
	r.words("output_check", string(cmp.Or(e.OutputCheck, &specdecode.OutputCheck{}).Verdict))
}

func (r *tidyRow) summary(s specdecode.Summary, positions int) {
	r.count("prompts", &s.Prompts)
	r.count("requests", &s.Requests)
	r.count("tokens", &s.Tokens)
	r.figure("tokens_per_s", s.TokensPerS, s.CI.TokensPerS)
	r.figure("decode_tokens_per_s", s.DecodeTokensPerS, s.CI.DecodeTokensPerS)
	r.figure("ttft_ms", s.TTFTMS, s.CI.TTFTMS)
	r.figure("tau", s.Tau, s.CI.Tau)
	r.figure("tau_mean_of_requests", s.TauMeanOfRequests, s.CI.TauMeanOfRequests)
	r.figure("accept_rate", s.AcceptRate, s.CI.AcceptRate)
	r.figure("tokens_per_step", s.TokensPerStep, s.CI.TokensPerStep)
	r.figure("step_ms", s.StepMS, s.CI.StepMS)
	r.figure("draft_coverage", s.DraftCoverage, s.CI.DraftCoverage)
	for i := range positions {
		r.figure(fmt.Sprintf("accept_pos_%d", i), element(s.AcceptPerPos, i), element(s.CI.AcceptPerPos, i))
	}
}

// ByRequest has a row for each finished request.
func (s *Study) ByRequest() Table {
	var t Table
	for _, e := range s.Entries() {
		for _, level := range append([]specdecode.Level{{Records: e.Records}}, e.Levels...) {
			for i := range level.Records {
				r := newTidyRow(e, level)
				r.request(level.Records[i : i+1])
				reasoning, answer := level.Records[i].Parts()
				r.words("prompt", e.Asked(&level.Records[i]))
				r.words("reasoning", reasoning)
				r.words("answer", answer)
				r.outputCheck(e)
				r.count("batch", unlessZero(level.Records[i].Batch))
				t.addTidy(r)
			}
		}
	}
	return t
}

func (r *tidyRow) request(one []specdecode.Record) {
	record, s := &one[0], specdecode.Summarize(one)
	r.words("category", record.Category)
	r.words("id", record.Name())
	r.count("turn", &record.Turn)
	r.count("repeat", &record.Repeat)
	r.count("prompt_tokens", unlessZero(record.PromptTokens))
	r.count("tokens", &record.Tokens)
	r.number("seconds", &record.Seconds)
	r.number("tokens_per_s", s.TokensPerS)
	r.number("decode_tokens_per_s", s.DecodeTokensPerS)
	r.number("ttft_ms", s.TTFTMS)
	r.count("steps", record.Steps)
	r.words("steps_source", string(record.StepsSource))
	var drafts, proposed, accepted *int
	if spec := record.Spec; spec != nil {
		drafts, proposed, accepted = spec.Drafts, &spec.DraftTokens, &spec.Accepted
	}
	r.count("drafts", drafts)
	r.count("draft_tokens", proposed)
	r.count("accepted", accepted)
	r.number("tau", s.Tau)
	r.number("accept_rate", s.AcceptRate)
	r.number("tokens_per_step", s.TokensPerStep)
	r.number("step_ms", s.StepMS)
	r.words("finish_reason", record.FinishReason)
	r.words("flags", strings.Trim(fmt.Sprint(record.Flags), "[]"))
}

package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"speceval/internal/result"
	"speceval/specdecode"
)

// RunTable joins speed and acceptance by category, and ends in what they mean.
func RunTable(f *result.File) Table {
	t := Table{
		Title: Describe(f) + ": " + promptsUsed(f),
		Columns: []Column{{Title: "category", Words: true}, {Title: "prompts"}, {Title: "timed"},
			{Title: "tokens/s"}, {Title: "tau"},
			{Title: "tokens/step"}, {Title: "step ms"}, {Title: "accepted by position", Words: true}},
		Notes: slices.Concat(
			outputNotes(f.OutputCheck),
			structureNotes(f.Overall.Figures),
			timedNotes(f),
			[]string{runConclusion(f)},
		),
	}
	// Without tau there is room for the rate, which may be all that the engine gives.
	withRate := f.Overall.Tau == nil
	if withRate {
		t.Columns[4].Title = "accept rate"
	}
	row := func(name string, s specdecode.Summary) {
		acceptance := tauCell(s.Figures, s.CI)
		if withRate {
			acceptance = figureCell(s.AcceptRate, s.CI.AcceptRate, 2)
		}
		t.addRow(textCell(name), countCell(s.Prompts), timedCell(s.Prompts, s.TimedPrompts, f.Overall.TimedPrompts),
			figureCell(s.TokensPerS, s.CI.TokensPerS, 1), acceptance,
			figureCell(s.TokensPerStep, s.CI.TokensPerStep, 2), figureCell(s.StepMS, s.CI.StepMS, 1),
			positionsCell(s.AcceptPerPos, s.CI.AcceptPerPos))
	}
	for _, name := range f.CategoryNames() {
		row(categoryLabel(name), f.Categories[name])
	}
	row(overallLabel, *f.Overall)
	return t.withoutEmptyColumns()
}

// timedCell is empty unless the run had batches, which its overall figure shows.
func timedCell(prompts int, timed, overall *int) Cell {
	if overall == nil {
		return Cell{}
	}
	return countCell(*cmp.Or(timed, &prompts))
}

func timedNotes(f *result.File) []string {
	if f.Overall.TimedPrompts == nil {
		return nil
	}
	peak := f.Run().PeakInFlight()
	text := fmt.Sprintf("Tokens/s and step time are of the %s that ran alone. The rest ran up to %d at once",
		specdecode.Plural(*f.Overall.TimedPrompts, "prompt"), peak)
	if 4*peak < 3*f.Settings.Concurrency {
		text += fmt.Sprintf(", not %d: a batch may hold only one category, so more prompts in each fill more streams",
			f.Settings.Concurrency)
	}
	return []string{text + "."}
}

// overallLabel names the row of all categories together.
const overallLabel = "all"

// categoryLabel tells a user's category called "all" from the total.
func categoryLabel(name string) string {
	if name == overallLabel {
		return `"all"`
	}
	return name
}

// Describe names the model and the server that a file measured.
func Describe(f *result.File) string {
	text := describeSetup(f.Setup())
	switch f.Status {
	case result.Partial:
		text += " (UNFINISHED run)"
	case result.StoppedEarly:
		text += " (stopped early by gate)"
	}
	if f.OutputCheck.IsCorrupt() {
		text += corruptSuffix
	}
	return text
}

func describeSetup(s specdecode.Setup) string {
	text := s.Model
	if s.Engine != "" {
		text += " on " + strings.TrimSpace(s.Engine+" "+s.Version)
	}
	if s.Method != "" {
		text += ", " + s.Method
	}
	switch {
	case s.K > 0:
		text += fmt.Sprintf(", k=%d", s.K)
	case s.Speculation == specdecode.SpeculationOff:
		text += ", no speculation"
	}
	return text
}

func promptsUsed(f *result.File) string {
	text := specdecode.Plural(f.Overall.Prompts, "prompt")
	if total := f.Settings.PromptsInFile; total > 0 {
		source := cmp.Or(f.Settings.PromptFile, "the bundled set")
		text = fmt.Sprintf("%d of the %s in %s", f.Overall.Prompts, specdecode.Plural(total, "prompt"), source)
	}
	if f.Overall.Requests != f.Overall.Prompts {
		text += ", " + specdecode.Plural(f.Overall.Requests, "request")
	}
	text += ", " + specdecode.Plural(f.Overall.Tokens, "token")
	if f.Overall.CI.TokensPerS != nil {
		text += "; ± is a 95% interval"
	}
	return text
}

// runConclusion is the one sentence that the user came for.
func runConclusion(f *result.File) string {
	s := f.Overall
	off := f.Setup().Speculation == specdecode.SpeculationOff
	switch {
	case f.OutputCheck.IsCorrupt():
		return corruptConclusion
	case s.TokensPerS == nil:
		return "No request has finished."
	case off && s.StepMS != nil:
		return fmt.Sprintf("Without speculation a step gives one token in %.1f ms: "+
			"use this file as the baseline in `speceval compare`.", *s.StepMS)
	case f.MayHaveRemembered:
		return "The drafter may have known these replies already, so these figures show nothing: see the warning."
	case f.Run().Warned(specdecode.AcceptanceChanged):
		return "Acceptance changed during the run, so these figures hold for neither part of it: see the warning."
	case f.Run().Warned(specdecode.BatchAcceptanceDiffers):
		return "Acceptance in a batch differs from that of one request alone, and these figures mix the two: " +
			"see the warning."
	case s.NoDraftAccepted():
		return "The drafter is not working on these prompts: no draft token was accepted."
	case s.TokensPerStep != nil && s.StepMS != nil:
		estimated := ""
		if s.StepsSource == specdecode.FromStream {
			estimated = " (counted from the stream, so too high if it merged steps)"
		}
		return fmt.Sprintf("A step gives %.2f tokens%s in %.1f ms, "+
			"so speculation pays if this model alone takes more than %.1f ms a token.",
			*s.TokensPerStep, estimated, *s.StepMS, *s.StepMS / *s.TokensPerStep)
	case s.Tau != nil:
		return fmt.Sprintf("A step with a draft gives %.2f tokens; "+
			"`speceval compare` with a run without speculation says whether that pays.", *s.Tau)
	}
	return fmt.Sprintf("The server gave %.1f tokens/s; "+
		"`speceval compare` with a run without speculation says whether speculation pays.", *s.TokensPerS)
}

// WarningLine is a warning as a terminal shows it.
func WarningLine(w specdecode.Warning) string {
	return Wrap(fmt.Sprintf("warning (%s): %s", w.Code, w.Message), "  ")
}

// RequestLine sums up one request for a log.
func RequestLine(r specdecode.Record) string {
	s := specdecode.Summarize([]specdecode.Record{r})
	line := OneLine(r.Name())
	if !strings.HasPrefix(r.Name(), r.Category) {
		line = OneLine(r.Category) + " " + line
	}
	if r.Turn > 0 {
		line += fmt.Sprintf(" turn %d", r.Turn+1)
	}
	line += ": " + specdecode.Plural(r.Tokens, "token")
	if s.TokensPerS != nil {
		line += fmt.Sprintf(", %.1f tokens/s", *s.TokensPerS)
	}
	if s.Tau != nil {
		line += fmt.Sprintf(", tau %.2f", *s.Tau)
	}
	for _, flag := range r.Flags {
		line += " (" + string(flag) + ")"
	}
	return line
}

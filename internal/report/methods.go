package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"speceval/specdecode"
)

// Methods is the paragraph that a paper needs, made only of what the files record.
func (s *Study) Methods() []string {
	entries := s.Entries()
	sentences := slices.Concat(describeAll(entries, (*Entry).serverPhrase), drafterSentences(entries),
		describeAll(s.Runs, (*Entry).promptPhrase), describeAll(s.Loads, (*Entry).loadPhrase),
		describeAll(entries, (*Entry).requestPhrase))
	sentences = append(sentences,
		"The mean acceptance length τ is 1 plus accepted draft tokens over verify steps; "+
			"tokens per step also counts the steps that had no draft.",
		"Tokens/s is output tokens over the requests' wall time, the wait for the first token included.",
		"Each figure is a ratio of sums, with a 95% jackknife interval over prompts, stratified by category.")
	if s.compared() {
		sentence := "Speedups are paired by prompt, and the servers took turns on each."
		if slices.ContainsFunc(s.Runs, func(e *Entry) bool { return e.Change != nil && !e.Change.Interleaved }) {
			sentence = "Speedups are paired by prompt, but come from separate runs, " +
				"so their intervals leave out noise between runs."
		}
		sentences = append(sentences, sentence)
	}
	sentences = append(sentences, outputMethods(entries)...)
	if versions := distinct(entries, func(e *Entry) string { return e.Provenance.Version }); len(versions) > 0 {
		sentences = append(sentences, "The tool was speceval "+inList(versions)+".")
	}
	return sentences
}

// inList gives "a, b and c".
func inList(items []string) string {
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " and " + items[last]
	}
	return strings.Join(items, "")
}

// describeAll says what holds for the first file, and then names the files that differ.
func describeAll(entries []*Entry, phraseOf func(*Entry) string) []string {
	sentences := distinct(entries, phraseOf)
	for i, phrase := range sentences {
		if i == 0 {
			sentences[i] = strings.ToUpper(phrase[:1]) + phrase[1:] + "."
			continue
		}
		var names []string
		for _, e := range entries {
			if phraseOf(e) == phrase && e.Overall == nil {
				names = append(names, "the load test "+e.Label)
			} else if phraseOf(e) == phrase {
				names = append(names, e.Label)
			}
		}
		sentences[i] = fmt.Sprintf("For %s, %s.", inList(names), phrase)
	}
	return sentences
}

func (e *Entry) serverPhrase() string {
	text := "we measured " + cmp.Or(e.Model, "an unnamed model")
	if e.Server.Engine != "" {
		text += " served by " + strings.TrimSpace(e.Server.Engine+" "+e.Server.Version)
	}
	return text
}

// drafterSentences gives each drafter with all its draft lengths.
func drafterSentences(entries []*Entry) []string {
	drafter := func(e *Entry) string {
		if !e.Speculated() || (e.drafting() == "" && e.Server.DraftModel == "") {
			return ""
		}
		text := "Speculation used"
		switch s := e.Server; {
		case s.DraftModel != "" && s.Method != "":
			text += fmt.Sprintf(" %s (%s) with", s.DraftModel, s.Method)
		case s.DraftModel != "" || s.Method != "":
			text += " " + s.DraftModel + s.Method + " with"
		}
		if e.Server.Tree {
			text += " tree drafts of"
		}
		return text
	}
	sentences := distinct(entries, drafter)
	for i, start := range sentences {
		lengths := distinct(entries, func(e *Entry) string {
			if drafter(e) != start || e.Server.K == 0 {
				return ""
			}
			return fmt.Sprint(e.Server.K)
		})
		sentences[i] = start + " draft length k = " + inList(lengths) + "."
		if lengths == nil {
			sentences[i] = start + " an unknown draft length."
		}
	}
	switch off := slices.IndexFunc(entries, func(e *Entry) bool { return !e.Speculated() }); {
	case off >= 0 && entries[off].IsBaseline:
		sentences = append(sentences, "The baseline ran without speculation.")
	case off >= 0 && len(entries) == 1:
		sentences = append(sentences, "Speculation was off.")
	}
	return sentences
}

func (e *Entry) promptSource() string {
	if e.Settings.PromptsInFile == 0 && e.Settings.PromptFile == "" {
		return ""
	}
	return " from " + cmp.Or(e.Settings.PromptFile, "speceval's bundled set")
}

func (e *Entry) promptPhrase() string {
	text := "we sent " + specdecode.Plural(e.Overall.Prompts, "prompt") + e.promptSource()
	if len(e.Categories) > 1 {
		text += " (" + inList(e.CategoryNames()) + ")"
	}
	if e.Overall.TimedPrompts == nil {
		text += ", one request at a time"
	} else {
		text += fmt.Sprintf(", %d of them one at a time, which give the timings, and the rest up to %d at once",
			*e.Overall.TimedPrompts, e.run.PeakInFlight())
	}
	if e.Settings.Repeats > 1 {
		text += fmt.Sprintf(", each %d times", e.Settings.Repeats)
	}
	if e.Settings.Warmup > 0 {
		text += ", after " + specdecode.Plural(e.Settings.Warmup, "warm-up request")
	}
	return text
}

func (e *Entry) loadPhrase() string {
	var levels []string
	for _, level := range e.Levels {
		levels = append(levels, level.Name())
	}
	source := e.promptSource()
	if e.run.Workload.Synthetic() {
		source = " of a synthetic workload"
	}
	return fmt.Sprintf("load was made with prompts%s at %s", source, cmp.Or(inList(levels), "no finished level"))
}

func (e *Entry) requestPhrase() string {
	if e.FromScript() {
		return "the engine and the sampling settings were not recorded"
	}
	r := e.Settings.Request
	sampling := "decoding was greedy"
	if !r.Greedy() {
		sampling = fmt.Sprintf("replies were sampled at temperature %g", r.Temperature)
	}
	settings := []string{fmt.Sprintf("at most %d tokens a reply", r.MaxTokens)}
	if r.TopP != nil {
		settings = append(settings, fmt.Sprintf("top-p %g", *r.TopP))
	}
	if r.FrequencyPenalty != nil {
		settings = append(settings, fmt.Sprintf("frequency penalty %g", *r.FrequencyPenalty))
	}
	if r.Seed != nil {
		settings = append(settings, fmt.Sprintf("seed %d", *r.Seed))
	}
	if r.ReasoningEffort != "" {
		settings = append(settings, "reasoning effort "+r.ReasoningEffort)
	}
	if r.IgnoresEOS() {
		settings = append(settings, "the end token ignored")
	}
	if len(r.ExtraBody) > 0 {
		settings = append(settings, "our own "+strings.Join(slices.Sorted(maps.Keys(r.ExtraBody)), ", "))
	}
	return sampling + ", with " + inList(settings)
}

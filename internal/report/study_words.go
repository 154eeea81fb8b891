package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"speceval/internal/result"
	"speceval/specdecode/compare"
	"speceval/specdecode/history"
)

// Title names what was measured.
func (s *Study) Title() string {
	models := distinct(s.Entries(), func(e *Entry) string { return cmp.Or(e.Model, "an unnamed model") })
	if len(models) > 2 {
		return fmt.Sprintf("Speculative decoding with %d models", len(models))
	}
	return "Speculative decoding with " + strings.Join(models, " and ")
}

func distinct(entries []*Entry, of func(*Entry) string) []string {
	var values []string
	for _, e := range entries {
		if value := of(e); value != "" && !slices.Contains(values, value) {
			values = append(values, value)
		}
	}
	return values
}

// Verdict is what the files show, with the main finding first.
func (s *Study) Verdict() []string {
	sentences := s.outputSentences(s.Entries(), true)
	for _, runs := range s.Trends {
		sentences = append(sentences, trendSentence(runs))
	}
	featured := s.Featured()
	if len(s.Trends) == 0 {
		for _, group := range s.byBaseline() {
			sentences = append(sentences, rankSentences(group)...)
		}
	}
	for _, e := range slices.Concat(featured, s.Loads) {
		if sentence := e.finding(); !e.IsBaseline && sentence != "" {
			if len(s.Runs)+len(s.Loads) > 1 || e.Status != result.Complete {
				sentence = e.Label + ": " + sentence
			}
			sentences = append(sentences, sentence)
		}
	}
	sentences = slices.Concat(sentences, s.outputSentences(slices.Concat(featured, s.Loads), false),
		refusals(s.Entries()))
	if len(featured) > 1 && !slices.ContainsFunc(featured, func(e *Entry) bool { return e.IsBaseline }) {
		sentences = append(sentences,
			"There are no speedups, since no one run of the same model is the baseline: name it with --baseline.")
	}
	if len(featured) < len(s.Runs) {
		sentences = append(sentences, fmt.Sprintf(
			"%d of the %d runs are shown in detail; the tables that set runs side by side have them all.",
			len(featured), len(s.Runs)))
	}
	return sentences
}

// rankSentences is a sentence if there are several candidates.
func rankSentences(group []*Entry) []string {
	var candidates []*compare.Candidate
	for _, e := range group {
		if e.Change != nil {
			candidate := *e.Change.Candidate
			candidate.Name = e.Label
			candidates = append(candidates, &candidate)
		}
	}
	if ranking := compare.Rank(candidates); ranking != nil {
		return []string{rankSentence(ranking)}
	}
	return nil
}

// outputSentences has one for each entry whose output was corrupt, or else for each of the others that has a check.
func (s *Study) outputSentences(entries []*Entry, corrupt bool) (sentences []string) {
	for _, e := range entries {
		for _, note := range outputNotes(e.OutputCheck) {
			if len(s.Runs)+len(s.Loads) > 1 {
				note = strings.TrimSuffix(e.Label, corruptSuffix) + ": " + note
			}
			if e.OutputCheck.IsCorrupt() == corrupt {
				sentences = append(sentences, note)
			}
		}
	}
	return sentences
}

func (e *Entry) finding() string {
	switch {
	case e.Change != nil:
		return e.Change.Summary
	case e.Overall != nil:
		return runConclusion(e.File)
	}
	return cmp.Or(strings.Join(levelsTable(e.File).Notes, " "), "No request has finished.")
}

// refusals says why files could not be compared with their baseline.
func refusals(entries []*Entry) []string {
	var sentences []string
	for _, e := range entries {
		if e.Refusal != nil {
			sentences = append(sentences, fmt.Sprintf("%s has no speedup: %v.", e.Label, e.Refusal))
		}
	}
	return sentences
}

// OutputsSentence says how the replies compare with the baseline's, and is empty without one.
func (e *Entry) OutputsSentence() string {
	if e.Change == nil || e.Change.Outputs == nil {
		return ""
	}
	return outputsSentence(*e.Change.Outputs, e.baseline)
}

func trendSentence(runs []*Entry) string {
	first, last := runs[0], runs[len(runs)-1]
	var moves []string
	move := func(format string, from, to *float64) {
		if from != nil && to != nil {
			moves = append(moves, fmt.Sprintf(format, *from, *to))
		}
	}
	if first.Speculated() {
		move("tokens per step went from %.2f to %.2f", first.Overall.TokensPerStep, last.Overall.TokensPerStep)
	}
	move("tokens/s went from %.1f to %.1f", first.Overall.TokensPerS, last.Overall.TokensPerS)
	return fmt.Sprintf("%s: over %d runs from %s to %s, %s.",
		TrendName(runs), len(runs), history.Day(first.run), history.Day(last.run), strings.Join(moves, " and "))
}

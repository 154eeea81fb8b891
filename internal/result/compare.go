package result

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"speceval/specdecode"
)

// CheckComparable refuses two files that did not ask the same, and warns of differences that are
// allowed. A file that is not complete may lack prompts.
func CheckComparable(baseline, candidate *File) ([]specdecode.Warning, error) {
	baseName, name := cmp.Or(baseline.Path, "the baseline"), cmp.Or(candidate.Path, "the candidate")
	problem := settingsDifference(baseline, candidate)
	if problem == "" {
		problem = promptsDifference(baseline, candidate)
	}
	if problem != "" {
		return nil, fmt.Errorf("%s and %s cannot be compared: %s", baseName, name, problem)
	}

	var warnings []specdecode.Warning
	warn := func(code specdecode.Code, format string, args ...any) {
		warnings = append(warnings, specdecode.Warning{Code: code, Message: fmt.Sprintf(format, args...)})
	}
	if baseline.Model != candidate.Model {
		warn(specdecode.SetupDiffers, "%s measured the model %s, and %s measured %s", baseName, baseline.Model, name, candidate.Model)
	}
	if baseline.FromScript() || candidate.FromScript() {
		warn(specdecode.SettingsUnknown, "the Python script's files hold neither settings nor prompts: %s and %s are paired by category and id, "+
			"and you must know that they asked the same", baseName, name)
	} else if baseline.Settings.Request.Logprobs != candidate.Settings.Request.Logprobs {
		warn(specdecode.SetupDiffers, "only one of %s and %s asked for logprobs, which take time: that is part of any change in speed", baseName, name)
	}
	if baseline.stepsEstimated() || candidate.stepsEstimated() {
		warn(specdecode.StepsEstimated, "steps were counted from the stream, so tokens per step and step time are too high wherever it merged steps")
	}
	return warnings, nil
}

// Interleaved reports whether two files were measured prompt by prompt in turn, so that noise
// between runs is inside their paired intervals.
func Interleaved(a, b *File) bool {
	return a.Settings.Pairing != "" && a.Settings.Pairing == b.Settings.Pairing
}

func (f *File) stepsEstimated() bool {
	return f.Overall != nil && f.Overall.StepsSource == specdecode.FromStream
}

func settingsDifference(a, b *File) string {
	if a.Kind != b.Kind {
		return fmt.Sprintf("the first was made by `%s` and the second by `%s`", a.Kind, b.Kind)
	}
	var differences []string
	if !a.FromScript() && !b.FromScript() {
		differences = describeDifferences(a.workload(), b.workload(), "%s is %s in the first and %s in the second")
	} else if a.Synthetic() != b.Synthetic() {
		differences = []string{"only one of them forces replies past their end (ignore_eos)"}
	}
	if differences == nil {
		return ""
	}
	return strings.Join(differences, "; ") + ". Measure both with the same settings"
}

// describeDifferences formats the name and both values of each setting that differs.
func describeDifferences(first, second map[string]string, format string) (differences []string) {
	both := maps.Clone(first)
	maps.Copy(both, second)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		if first[name] != second[name] {
			differences = append(differences, fmt.Sprintf(format, name, cmp.Or(first[name], "not set"), cmp.Or(second[name], "not set")))
		}
	}
	return differences
}

// workload is the settings that two files must share, as canonical JSON by dotted key.
func (f *File) workload() map[string]string {
	request, schedule := f.Settings.Request, Schedule{}
	request.Logprobs = false
	if f.Settings.Schedule != nil {
		schedule = *f.Settings.Schedule
		schedule.MaxRequests, schedule.MaxSeconds = 0, 0
	}
	text, _ := json.Marshal(struct {
		specdecode.Request
		Schedule
	}{request, schedule}) // both were read from JSON or flags
	var tree map[string]any
	_ = json.Unmarshal(text, &tree)
	flat := map[string]string{}
	flatten(flat, "", tree)
	return flat
}

func flatten(flat map[string]string, prefix string, tree map[string]any) {
	for key, value := range tree {
		if branch, ok := value.(map[string]any); ok {
			flatten(flat, prefix+key+".", branch)
			continue
		}
		text, _ := json.Marshal(value)
		flat[prefix+key] = string(text)
	}
}

func promptsDifference(a, b *File) string {
	// Made-up prompts are fitted to each server's tokenizer, and a redacted load file lists none.
	madeUp := a.Settings.Schedule != nil && a.Settings.Schedule.SyntheticPromptTokens > 0
	if a.Kind == KindLoad && (madeUp || a.Prompts == nil || b.Prompts == nil) {
		return ""
	}
	p := specdecode.Pair(a.asked(), b.asked())
	var differences []string
	// A load file lists all its prompts, however far it got.
	if len(p.OnlyBaseline) > 0 && (b.Status == Complete || b.Kind == KindLoad) {
		differences = append(differences, fmt.Sprintf("%s only in the first (%s)", specdecode.Plural(len(p.OnlyBaseline), "prompt"), specdecode.ListSome(p.OnlyBaseline)))
	}
	if len(p.OnlyCandidate) > 0 && (a.Status == Complete || a.Kind == KindLoad) {
		differences = append(differences, fmt.Sprintf("%s only in the second (%s)", specdecode.Plural(len(p.OnlyCandidate), "prompt"), specdecode.ListSome(p.OnlyCandidate)))
	}
	if differences == nil {
		return ""
	}
	return "their prompts differ, with " + strings.Join(differences, " and ") +
		". Prompts pair by content: use the same --prompts, --categories, --per-cat, --offset and --system"
}

// asked has a record for everything that the file asked.
func (f *File) asked() []specdecode.Record {
	if f.Kind != KindLoad {
		return f.Records
	}
	records := make([]specdecode.Record, len(f.Prompts))
	for i, p := range f.Prompts {
		records[i] = specdecode.Record{ID: p.ID, Category: p.Category, PromptHash: p.Hash()}
	}
	return records
}

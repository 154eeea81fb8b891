package result

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"speceval/prompts"
)

// Unlike names the settings in which a new run differs from this unfinished one, or is empty.
func (f *File) Unlike(now *File) string {
	if differences := describeDifferences(f.resumeFields(), now.resumeFields(), "%s was %s and is now %s"); differences != nil {
		return strings.Join(differences, "; ")
	}
	if !slices.EqualFunc(f.Prompts, now.Prompts, func(a, b prompts.Prompt) bool {
		return a.Category == b.Category && a.Name() == b.Name() && a.Hash() == b.Hash()
	}) {
		return "the prompts are not the same (see --prompts, --categories, --per-cat, --offset and --system)"
	}
	return ""
}

func (f *File) resumeFields() map[string]string {
	fields := map[string]string{
		"the command": string(f.Kind), "--repeats": fmt.Sprint(f.Settings.Repeats), "--warmup": fmt.Sprint(f.Settings.Warmup),
		"--baseline-target": map[bool]string{true: "given"}[f.Settings.Pairing != ""],
	}
	for name, value := range f.Settings.Template {
		text, _ := json.Marshal(value) // for one spacing
		fields[name] = string(text)
	}
	return fields
}

package result

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"speceval/prompts"
)

// Unlike names the first setting in which a new run differs from this unfinished one, or is empty.
func (f *File) Unlike(now *File) string {
	was, is := f.resumeFields(), now.resumeFields()
	all := maps.Clone(was)
	maps.Copy(all, is)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if was[name] != is[name] {
			return fmt.Sprintf("%s was %s and is now %s", name, orUnset(was[name]), orUnset(is[name]))
		}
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

func orUnset(value string) string {
	if value == "" {
		return "unset"
	}
	return value
}

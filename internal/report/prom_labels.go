package report

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"speceval/internal/result"
)

// PromLabels are a series' labels. None is empty, which to Prometheus is the same as absent.
type PromLabels map[string]string

// reservedLabels are ours or Prometheus's, so a user's label of the same name gets a prefix.
var reservedLabels = []string{
	"job", "le", "quantile",
	"command", "model", "model_root", "draft_model", "file", "verdict", "engine", "version", "method", "code",
	"category", "bound", "position", "concurrency", "rate", "repeat", "percentile",
}

var notInLabelName = regexp.MustCompile(`[^a-z0-9_]`)

// PromIdentity is the labels that stay the same from night to night, and differ between two things
// that are measured side by side.
func PromIdentity(f *result.File) PromLabels {
	command := string(f.Kind)
	if f.Gate != nil {
		command = "gate"
	}
	labels := PromLabels{}.with("command", command).with("model", f.Model).with("draft_model", f.Server.DraftModel)
	if f.Server.ModelRoot != f.Model {
		labels = labels.with("model_root", f.Server.ModelRoot)
	}
	for _, key := range slices.Sorted(maps.Keys(f.Settings.Labels)) {
		name := notInLabelName.ReplaceAllString(strings.ToLower(key), "_")
		if name < "a" || slices.Contains(reservedLabels, name) { // below "a" are digits and "_"
			name = "label_" + name
		}
		for labels[name] != "" {
			name += "_"
		}
		labels = labels.with(name, f.Settings.Labels[key])
	}
	return labels
}

// with gives a copy that has one more label.
func (l PromLabels) with(name, value string) PromLabels {
	if value == "" {
		return l
	}
	labels := maps.Clone(l)
	labels[name] = Printable(strings.ToValidUTF8(value, "\uFFFD"))
	return labels
}

func (l PromLabels) key() string { return fmt.Sprintf("%q", map[string]string(l)) }

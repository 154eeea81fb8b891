package report

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"speceval/internal/result"
)

// drafting is how the server speculated, as far as it said.
func (e *Entry) drafting() string {
	switch {
	case !e.Speculated():
		return "no speculation"
	case e.Server.K > 0:
		return strings.TrimSpace(fmt.Sprintf("%s k=%d", e.Server.Method, e.Server.K))
	}
	return e.Server.Method
}

// assignLabels takes a run's own "name" label, or else the first way of naming that tells all files apart.
func assignLabels(entries []*Entry) {
	oneModel := !slices.ContainsFunc(entries, func(e *Entry) bool { return e.Model != entries[0].Model })
	stem := func(e *Entry) string {
		return strings.TrimSuffix(strings.TrimSuffix(filepath.Base(e.Path), result.JournalSuffix), ".json")
	}
	names := map[string]int{}
	for _, e := range entries {
		names[e.Settings.Labels["name"]]++
	}
	suffixes := map[result.Status]string{result.Partial: " (unfinished)", result.StoppedEarly: " (stopped early)"}
	for _, naming := range []func(e *Entry) string{
		func(e *Entry) string {
			if oneModel {
				return cmp.Or(e.drafting(), stem(e))
			}
			return path.Base(e.Model) + ", " + cmp.Or(e.drafting(), stem(e))
		},
		stem,
		func(e *Entry) string { return filepath.Join(filepath.Base(filepath.Dir(e.Path)), stem(e)) },
		func(e *Entry) string { return fmt.Sprintf("%s (%d)", stem(e), slices.Index(entries, e)+1) },
	} {
		taken := map[string]bool{}
		for _, e := range entries {
			e.Label = e.Settings.Labels["name"]
			if e.Label == "" || names[e.Label] > 1 {
				e.Label = naming(e)
			}
			e.Label = OneLine(e.Label) + suffixes[e.Status]
			if e.OutputCheck.IsCorrupt() {
				e.Label += corruptSuffix
			}
			taken[e.Label] = true
		}
		if len(taken) == len(entries) {
			return
		}
	}
}

// TrendName is what the runs of a trend have in common.
func TrendName(runs []*Entry) string { return OneLine(cmp.Or(runs[0].drafting(), runs[0].Model)) }

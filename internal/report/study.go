package report

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"speceval/internal/result"
	"speceval/specdecode"
)

// Study is the files of one report, each named and set against its baseline.
type Study struct {
	Runs, Loads []*Entry // in the order given, but with each baseline followed by the files set against it
}

// Entry is one file of a study.
type Entry struct {
	*result.File
	Label      string // short, and different for each file of its kind
	IsBaseline bool
	Change     *Candidate // against the baseline; nil if there is none, or with a Refusal
	Refusal    error      // why it cannot be compared with the baseline

	baseline          *result.File
	comparison        Comparison
	promptAt          map[[2]string]int // by category and id
	reasoning, answer *specdecode.Split // these need the text, which may be redacted later
}

// NewStudy sets runs against a run, and load files against a load file. baseline is nil, or one of files.
func NewStudy(files []*result.File, baseline *result.File) *Study {
	return &Study{entriesOf(result.KindRun, files, baseline), entriesOf(result.KindLoad, files, baseline)}
}

func entriesOf(kind result.Kind, files []*result.File, given *result.File) []*Entry {
	files = slices.DeleteFunc(slices.Clone(files), func(f *result.File) bool { return f.Kind != kind })
	var entries []*Entry
	for _, f := range files {
		entries = append(entries, newEntry(f, baselineFor(f, files, given)))
	}
	place := make(map[*Entry]int, len(entries))
	for _, e := range entries {
		first := slices.IndexFunc(entries, func(other *Entry) bool { return other.baseline == e.baseline })
		e.IsBaseline = e.File == e.baseline && slices.ContainsFunc(entries, func(other *Entry) bool { return other != e && other.baseline == e.File })
		if place[e] = 2*first + 1; e.IsBaseline {
			place[e]--
		}
	}
	slices.SortStableFunc(entries, func(a, b *Entry) int { return place[a] - place[b] })
	assignLabels(entries)
	return entries
}

// baselineFor is the given file, or else the only one without speculation that may be of the same
// model. One model can be served under two names, so names decide only between several.
func baselineFor(f *result.File, files []*result.File, given *result.File) *result.File {
	if slices.Contains(files, given) {
		return given
	}
	plain := slices.DeleteFunc(slices.Clone(files), func(other *result.File) bool {
		ours, theirs := f.Server.ModelRoot, other.Server.ModelRoot
		return !unspeculated(other) || (f.Model != other.Model && ours != theirs && ours != "" && theirs != "")
	})
	if len(plain) > 1 {
		plain = slices.DeleteFunc(plain, func(other *result.File) bool { return other.Model != f.Model })
	}
	if len(plain) != 1 {
		return nil
	}
	return plain[0]
}

func newEntry(f, baseline *result.File) *Entry {
	e := &Entry{File: f, baseline: baseline, promptAt: map[[2]string]int{}}
	for i, p := range f.Prompts {
		e.promptAt[[2]string{p.Category, p.Name()}] = i
	}
	if reasoning, answer, known := specdecode.ReasoningAndAnswer(f.Records); known {
		e.reasoning, e.answer = &reasoning, &answer
	}
	if baseline != nil && baseline != f {
		if e.comparison, e.Refusal = Compare(baseline, f); e.Refusal == nil {
			e.Change = &e.comparison.Candidates[0]
		}
	}
	return e
}

// families splits the runs by their baseline. Only within a family is one run better than another.
func (s *Study) families() [][]*Entry {
	var families [][]*Entry
	for i, e := range s.Runs {
		if i == 0 || e.baseline != s.Runs[i-1].baseline {
			families = append(families, nil)
		}
		families[len(families)-1] = append(families[len(families)-1], e)
	}
	return families
}

// unspeculated reports whether a file is known to have been measured without speculation.
func unspeculated(f *result.File) bool {
	if f.FromScript() {
		return f.Tau == nil
	}
	return f.Server.KnownOff()
}

// Speculated reports whether the file may have drafts to describe.
func (e *Entry) Speculated() bool { return !unspeculated(e.File) }

// setup is how the server speculated, as far as it said.
func (e *Entry) setup() string {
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
	for _, naming := range []func(e *Entry) string{
		func(e *Entry) string {
			if oneModel {
				return cmp.Or(e.setup(), stem(e))
			}
			return path.Base(e.Model) + ", " + cmp.Or(e.setup(), stem(e))
		},
		stem,
		func(e *Entry) string { return filepath.Join(filepath.Base(filepath.Dir(e.Path)), stem(e)) },
		func(e *Entry) string { return fmt.Sprintf("%s (%d)", stem(e), slices.Index(entries, e)+1) },
	} {
		names, taken := map[string]int{}, map[string]bool{}
		for _, e := range entries {
			names[e.Settings.Labels["name"]]++
		}
		for _, e := range entries {
			if e.Label = e.Settings.Labels["name"]; e.Label == "" || names[e.Label] > 1 {
				e.Label = naming(e)
			}
			e.Label = OneLine(e.Label) + map[result.Status]string{result.Partial: " (unfinished)", result.StoppedEarly: " (stopped early)"}[e.Status]
			taken[e.Label] = true
		}
		if len(taken) == len(entries) {
			return
		}
	}
}

// Entries is the runs, then the load files.
func (s *Study) Entries() []*Entry { return slices.Concat(s.Runs, s.Loads) }

// Redact leaves out prompts and replies. Figures that needed them have been computed, and stay.
func (s *Study) Redact() {
	for _, e := range s.Entries() {
		e.Redact()
	}
}

// Drafter is the same for runs that differ at most in k.
func (e *Entry) Drafter() [3]string {
	return [3]string{e.Model, e.Server.Method, e.Server.DraftModel}
}

// Trends lists each set-up that was measured with the same prompts on three days or more, oldest run first.
func (s *Study) Trends() [][]*Entry {
	const fewestDays = 3
	dated := slices.DeleteFunc(slices.Clone(s.Runs), func(e *Entry) bool { return e.Provenance.Started.IsZero() || e.Status != result.Complete })
	slices.SortStableFunc(dated, func(a, b *Entry) int { return a.Provenance.Started.Compare(b.Provenance.Started) })
	var trends [][]*Entry
	for _, e := range dated {
		i := slices.IndexFunc(trends, func(nights []*Entry) bool { return sameExperiment(nights[0], e) })
		if i < 0 {
			i, trends = len(trends), append(trends, nil)
		}
		trends[i] = append(trends[i], e)
	}
	return slices.DeleteFunc(trends, func(nights []*Entry) bool {
		return len(slices.CompactFunc(slices.Clone(nights), func(a, b *Entry) bool { return a.day() == b.day() })) < fewestDays
	})
}

func sameExperiment(a, b *Entry) bool {
	if a.Drafter() != b.Drafter() || a.setup() != b.setup() {
		return false
	}
	_, err := result.CheckComparable(a.File, b.File)
	return err == nil
}

func (e *Entry) day() string { return e.Provenance.Started.UTC().Format(time.DateOnly) }

// TrendName is what the runs of a trend have in common.
func TrendName(nights []*Entry) string { return OneLine(cmp.Or(nights[0].setup(), nights[0].Model)) }

// MostFeatured is how many runs, besides baselines, can be told apart in one figure.
const MostFeatured = 6

// Featured is the runs that are shown in detail: of a trend only the latest, and no more than MostFeatured.
func (s *Study) Featured() []*Entry {
	var earlier, featured []*Entry
	for _, nights := range s.Trends() {
		earlier = append(earlier, nights[:len(nights)-1]...)
	}
	room := MostFeatured
	for _, e := range s.Runs {
		if e.IsBaseline {
			featured = append(featured, e)
		} else if room > 0 && !slices.Contains(earlier, e) {
			featured, room = append(featured, e), room-1
		}
	}
	return featured
}

// categoryNames lists the categories of all the runs, in the order of their first appearance.
func categoryNames(runs []*Entry) []string {
	var names []string
	seen := map[string]bool{}
	for _, e := range runs {
		for _, name := range e.CategoryNames() {
			if !seen[name] {
				names, seen[name] = append(names, name), true
			}
		}
	}
	return names
}

// Scope is one category, or all of them together.
type Scope struct {
	Label    string
	category string
	overall  bool
}

// Scopes is the runs' categories, unless there is only one, and then their total.
func Scopes(runs []*Entry) []Scope {
	var scopes []Scope
	if names := categoryNames(runs); len(names) > 1 {
		for _, name := range names {
			scopes = append(scopes, Scope{Label: OneLine(cmp.Or(categoryLabel(name), `""`)), category: name})
		}
	}
	return append(scopes, Scope{Label: overallLabel, overall: true})
}

// In gives a run's figures, and its change from the baseline. What is unknown is absent from them.
func (e *Entry) In(scope Scope) (summary specdecode.Summary, change specdecode.Change) {
	if summary = e.Categories[scope.category]; scope.overall {
		summary = *e.Overall
	}
	if e.Change != nil {
		if change = e.Change.Categories[scope.category]; scope.overall {
			change = *e.Change.Overall
		}
	}
	return summary, change
}

// ChangeAt gives the change from the baseline at one level of a load file.
func (e *Entry) ChangeAt(level specdecode.Level) specdecode.Change {
	if e.Change != nil {
		for _, l := range e.Change.Levels {
			if l.Concurrency == level.Concurrency && l.Rate == level.Rate {
				return l.Change
			}
		}
	}
	return specdecode.Change{}
}

// Asked is the text that a record answers, or empty if the file does not hold it.
func (e *Entry) Asked(r *specdecode.Record) string {
	i, known := e.promptAt[[2]string{r.Category, r.Name()}]
	switch {
	case !known || e.Redacted:
		return ""
	case r.Turn == 0:
		return e.Prompts[i].Transcript()
	}
	return *cmp.Or(element(e.Prompts[i].FollowUps, r.Turn-1), new(""))
}

// Warnings is what a reader must know of every file and comparison.
func (s *Study) Warnings() []specdecode.Warning {
	var all Comparison
	entries := s.Entries()
	for _, e := range entries {
		about := e.Path
		if len(entries) == 1 {
			about = ""
		}
		all.warn(about, slices.DeleteFunc(slices.Clone(e.Warnings), func(w specdecode.Warning) bool {
			return w.Code == specdecode.NoSpeculation && len(entries) > 1 // its row says so
		}))
		all.warn("", e.comparison.Warnings)
	}
	return all.Warnings
}

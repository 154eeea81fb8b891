package report

import (
	"cmp"
	"slices"

	"speceval/internal/result"
	"speceval/specdecode"
	"speceval/specdecode/compare"
	"speceval/specdecode/history"
	"speceval/specdecode/stats"
)

// Study is the files of one report, each named and set against its baseline.
type Study struct {
	Runs, Loads []*Entry   // in the order given, but with each baseline followed by the files set against it
	Trends      [][]*Entry // the series among Runs, each from its oldest run
}

// Entry is one file of a study.
type Entry struct {
	*result.File
	Label      string // short, and different for each file of its kind
	IsBaseline bool
	Change     *Candidate // against the baseline; nil if there is none, or with a Refusal
	Refusal    error      // why it cannot be compared with the baseline

	run               specdecode.Run
	baseline          *result.File
	comparison        Comparison
	promptAt          map[[2]string]int // by category and id
	reasoning, answer *specdecode.Split // these need the text, which may be redacted later
}

// NewStudy sets runs against a run, and load files against a load file. baseline is nil, or one of files.
func NewStudy(files []*result.File, baseline *result.File) *Study {
	s := &Study{Runs: entriesOf(result.KindRun, files, baseline), Loads: entriesOf(result.KindLoad, files, baseline)}
	for _, trend := range history.Trends(runsOf(s.Runs)) {
		var runs []*Entry
		for _, i := range trend {
			runs = append(runs, s.Runs[i])
		}
		s.Trends = append(s.Trends, runs)
	}
	return s
}

func entriesOf(kind result.Kind, files []*result.File, given *result.File) []*Entry {
	var entries []*Entry
	for _, f := range files {
		if f.Kind == kind {
			entries = append(entries, newEntry(f))
		}
	}
	runs := runsOf(entries)
	for _, e := range entries {
		i := slices.IndexFunc(entries, func(other *Entry) bool { return other.File == given })
		if i < 0 {
			i = compare.FindBaseline(e.run, runs)
		}
		if i >= 0 {
			e.setAgainst(entries[i])
		}
	}
	var ordered []*Entry
	for _, group := range stats.GroupBy(entries, func(e *Entry) *result.File { return e.baseline }) {
		if i := slices.IndexFunc(group, func(e *Entry) bool { return e.File == e.baseline }); i >= 0 {
			group[i].IsBaseline = len(group) > 1
			group = slices.Concat(group[i:i+1], group[:i], group[i+1:])
		}
		ordered = append(ordered, group...)
	}
	assignLabels(ordered)
	return ordered
}

func runsOf(entries []*Entry) (runs []specdecode.Run) {
	for _, e := range entries {
		runs = append(runs, e.run)
	}
	return runs
}

func newEntry(f *result.File) *Entry {
	e := &Entry{File: f, run: f.Run(), promptAt: map[[2]string]int{}}
	for i, p := range f.Prompts {
		e.promptAt[[2]string{p.Category, p.Name()}] = i
	}
	if reasoning, answer, known := specdecode.ReasoningAndAnswer(f.Records); known {
		e.reasoning, e.answer = &reasoning, &answer
	}
	return e
}

func (e *Entry) setAgainst(baseline *Entry) {
	e.baseline = baseline.File
	if e == baseline {
		return
	}
	var c compare.Comparison
	if c, e.Refusal = compare.Runs(baseline.run, e.run); e.Refusal == nil {
		e.comparison = NewComparison(c, []*result.File{baseline.File, e.File})
		e.Change = &e.comparison.Candidates[0]
	}
}

// byBaseline groups the runs. Only within a group is one run better than another.
func (s *Study) byBaseline() [][]*Entry {
	return stats.GroupBy(s.Runs, func(e *Entry) *result.File { return e.baseline })
}

// SameDrafter reports whether two runs differ at most in k.
func (e *Entry) SameDrafter(other *Entry) bool {
	return e.run.Setup.Difference(other.run.Setup, specdecode.OfModel|specdecode.OfDrafter|specdecode.Strictly) == nil
}

// Speculated reports whether the file may have drafts to describe.
func (e *Entry) Speculated() bool { return e.run.Setup.Speculation != specdecode.SpeculationOff }

// Entries is the runs, then the load files.
func (s *Study) Entries() []*Entry { return slices.Concat(s.Runs, s.Loads) }

// Files is the entries' files.
func (s *Study) Files() (files []*result.File) {
	for _, e := range s.Entries() {
		files = append(files, e.File)
	}
	return files
}

// Redact leaves out prompts and replies. Figures that needed them have been computed, and stay.
func (s *Study) Redact() {
	for _, e := range s.Entries() {
		e.Redact()
	}
}

// MostFeatured is how many runs, besides baselines, can be told apart in one figure.
const MostFeatured = 6

// Featured is the runs that are shown in detail: of a trend only the latest, and no more than MostFeatured.
func (s *Study) Featured() []*Entry {
	var earlier, featured []*Entry
	for _, runs := range s.Trends {
		earlier = append(earlier, runs[:len(runs)-1]...)
	}
	room := MostFeatured
	for _, e := range s.Runs {
		if e.IsBaseline {
			featured = append(featured, e)
		} else if room > 0 && !slices.Contains(earlier, e) {
			featured = append(featured, e)
			room--
		}
	}
	return featured
}

// Scope is one category, or all of them together.
type Scope struct {
	Label    string
	category string
	overall  bool
}

var overallScope = Scope{Label: overallLabel, overall: true}

// Scopes is the runs' categories, unless there is only one, and then their total.
func Scopes(runs []*Entry) []Scope {
	var all []string
	for _, e := range runs {
		all = append(all, e.CategoryNames()...)
	}
	var scopes []Scope
	if groups := stats.GroupBy(all, func(name string) string { return name }); len(groups) > 1 {
		for _, group := range groups {
			scopes = append(scopes, Scope{Label: OneLine(cmp.Or(categoryLabel(group[0]), `""`)), category: group[0]})
		}
	}
	return append(scopes, overallScope)
}

// In gives a run's figures, and its change from the baseline. What is unknown is absent from them.
func (e *Entry) In(scope Scope) (specdecode.Summary, compare.Change) {
	summary, change := e.Categories[scope.category], compare.Change{}
	if scope.overall {
		summary = *e.Overall
	}
	if e.Change != nil && scope.overall {
		change = e.Change.Overall.Claimed(e.Change.Judgement)
	} else if e.Change != nil {
		change = e.Change.Categories[scope.category].Claimed(e.Change.Judgement)
	}
	return summary, change
}

// ChangeAt gives the change from the baseline at one level of a load file.
func (e *Entry) ChangeAt(level specdecode.Level) compare.Change {
	if e.Change != nil {
		for _, l := range e.Change.Levels {
			if l.Load == level.Load {
				return l.Claimed(l.Judgement)
			}
		}
	}
	return compare.Change{}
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
	var all specdecode.Warnings
	entries := s.Entries()
	for _, e := range entries {
		about := e.Path
		if len(entries) == 1 {
			about = ""
		}
		all.Add(about, slices.DeleteFunc(slices.Clone(e.Warnings), func(w specdecode.Warning) bool {
			return w.Code == specdecode.NoSpeculation && len(entries) > 1 // its row says so
		})...)
		all.Add("", e.comparison.Warnings...)
	}
	return all
}

// objection is the comparison's, or for a run that has none, the one that it earns alone.
func (e *Entry) objection() compare.Objection {
	if e.Change != nil {
		return e.Change.Objection
	}
	return compare.ObjectAlone(e.run)
}

// Package experiment turns a Spec into result files: it connects, warms up, measures, keeps a journal, and
// resumes. Every command that measures goes through Run.
package experiment

import (
	"fmt"
	"slices"
	"strings"

	"speceval/internal/bench"
	"speceval/internal/result"
	"speceval/prompts"
	"speceval/specdecode"
	"speceval/specdecode/gate"
)

// Spec is everything about one measurement.
type Spec struct {
	Settings result.Settings
	Prompts  []prompts.Prompt // by category
	// Targets is the server, after its baseline if the two are to be measured in turn.
	Targets []Target

	Load *Load // nil for a run
	// Replay supplies the earlier turns' answers, so that later turns are asked what that run asked.
	Replay []specdecode.Record
	// Gate, if set, judges the run as it goes, and ends it once the answer is clear.
	Gate *gate.Gate

	// SkipOutputCheck leaves a speculating server's output unchecked, as having no warm-ups does.
	SkipOutputCheck bool

	Resume bool     // finish what the targets' journals hold
	Inputs []string // files that must not be written over
	// NeedsEffort refuses an engine that cannot be sent the reasoning effort, which is otherwise left out.
	NeedsEffort bool
	Provenance  result.Provenance
}

// Target is a server, and where its result goes.
type Target struct {
	bench.Address
	Name string // tells two servers apart in messages
	Out  string // empty to keep no file
}

// Load is a load test.
type Load struct {
	Levels      []bench.Schedule
	KeepReplies bool
	// System and Suffix are added to made-up prompts, which are fitted with them.
	System, Suffix string
}

// DefaultPerCategory is how many prompts a run takes from each category, unless it is told otherwise.
const DefaultPerCategory = 6

// DefaultTimed is how many prompts of each category are sent alone in a run with batches.
const DefaultTimed = 2

// DefaultSettings is how a server is asked, unless the user says otherwise.
func DefaultSettings() result.Settings {
	request := specdecode.Request{MaxTokens: 1024, ReasoningEffort: "low", Stream: true}
	return result.Settings{Warmup: 2, Request: request}
}

// Like asks what a stored run was asked. It refuses a file whose prompts are not those that its records answered.
func Like(f *result.File) (Spec, error) {
	if len(f.Prompts) == 0 {
		return Spec{}, fmt.Errorf("%s holds no prompts to replay: measure the server with `speceval run`, "+
			"and give gate that file too", f.Path)
	}
	if p := specdecode.PairRecords(f.Plan().Prompts, f.Records); len(p.OnlyBaseline)+len(p.OnlyCandidate) > 0 {
		edited := slices.Compact(slices.Concat(p.OnlyCandidate, p.OnlyBaseline))
		return Spec{}, fmt.Errorf("%s cannot be replayed: its prompts were changed or cut after it was measured (%s)",
			f.Path, specdecode.ListSome(edited))
	}
	if f.KeyOrderLost() {
		return Spec{}, fmt.Errorf("%s cannot be replayed: it was saved again with its keys in another order, which "+
			"changes the text that its tools or schemas give the model. Use the file as speceval wrote it", f.Path)
	}
	settings := f.Settings
	settings.Pairing, settings.Labels = "", nil
	return Spec{Settings: settings, Prompts: f.Prompts, Replay: f.Records}, nil
}

// Result is what was measured.
type Result struct {
	// Files has one for each target, finished or not, once all have answered. Until then it is empty.
	Files     []*result.File
	Judgement *gate.Judgement // with a Gate; it is invalid after a Failure
}

// Candidate is the last target's file, or nil if there is none.
func (r Result) Candidate() *result.File {
	if len(r.Files) == 0 {
		return nil
	}
	return r.Files[len(r.Files)-1]
}

// Event is one step of a measurement's progress. Only one of its groups of fields is set.
type Event struct {
	Note string

	// Stage begins, with some of its requests done already. A Total of -1 is unknown.
	Stage       string
	Done, Total int

	Request *specdecode.Record // of a run, finished
	Level   *specdecode.Level
	Target  string // of either

	Ticks int // so much more of the stage is done, or less if it is negative
}

// Failure is a measurement that broke off. Any other error from Run is a fault in the Spec.
type Failure struct {
	Err error
	// Kept says which journal has how much finished work, and is empty if none does.
	Kept string
}

func (f *Failure) Error() string { return strings.TrimSuffix(f.Err.Error()+"\n  "+f.Kept, "\n  ") }
func (f *Failure) Unwrap() error { return f.Err }

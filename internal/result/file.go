// Package result is the result file, and the journal that stands in for it until a run is complete.
package result

import (
	"encoding/json"
	"time"

	"speceval/prompts"
	"speceval/specdecode"
	"speceval/specdecode/steady"
)

// SchemaVersion is the version of the format that this build writes.
const SchemaVersion = 1

// Kind says which command made a file.
type Kind string

const (
	KindRun  Kind = "run"
	KindLoad Kind = "load"
)

// Status says whether a file holds everything that its settings ask for.
type Status string

const (
	Complete     Status = "complete"
	Partial      Status = "partial"       // read from a journal
	StoppedEarly Status = "stopped_early" // a gate reached its verdict
)

// Headline is the RESULT line. Its keys are those of the Python script that speceval replaces.
type Headline struct {
	Model        string    `json:"model"`
	Code         *float64  `json:"code,omitempty"` // tokens_per_s, like the next four
	Math         *float64  `json:"math,omitempty"`
	Chat         *float64  `json:"chat,omitempty"`
	Tool         *float64  `json:"tool,omitempty"`
	All          *float64  `json:"all,omitempty"`
	Tau          *float64  `json:"tau,omitempty"`
	AcceptPerPos []float64 `json:"accept_per_pos,omitempty"`
}

// File is a result. Records and Levels are the truth; Summarize computes the rest from them.
type File struct {
	Headline
	SchemaVersion int    `json:"schema_version"` // 0 in the Python script's files
	Kind          Kind   `json:"kind"`
	Status        Status `json:"status"`
	Redacted      bool   `json:"redacted,omitempty"` // prompts and replies were left out

	Overall    *specdecode.Summary           `json:"overall,omitempty"`
	Categories map[string]specdecode.Summary `json:"categories,omitempty"`
	Warnings   []specdecode.Warning          `json:"warnings"`
	Gate       *Verdict                      `json:"gate,omitempty"`
	// OutputCheck is absent for a server that does not speculate.
	OutputCheck *specdecode.OutputCheck `json:"output_check,omitempty"`

	// ChangeCause is what asking again showed, where acceptance seemed to change along the run.
	ChangeCause steady.Cause `json:"change_cause,omitempty"`
	// MayHaveRemembered is set if the drafter remembers replies, and the server had answered others before these.
	MayHaveRemembered bool `json:"may_have_remembered,omitempty"`

	Settings   Settings   `json:"settings"`
	Server     Server     `json:"server"`
	Provenance Provenance `json:"provenance"`

	Records   []specdecode.Record  `json:"per_request,omitempty"` // by category
	Batches   []specdecode.Batch   `json:"batches,omitempty"`
	Discarded []specdecode.Attempt `json:"discarded,omitempty"`
	Levels    []specdecode.Level   `json:"levels,omitempty"`
	Prompts   []prompts.Prompt     `json:"prompts,omitempty"` // as sent, by category

	Path string `json:"-"` // where it was read from, or will be written

	reordered bool // its keys were read in another order than they are written in
}

// Verdict is what the gate that made a file concluded.
type Verdict struct {
	Verdict specdecode.Verdict `json:"verdict"`
}

// Settings is how the prompts were chosen and asked.
type Settings struct {
	Request specdecode.Request `json:"request"`
	// Template is the body that this engine was sent, less the prompt and the cache salt.
	Template map[string]json.RawMessage `json:"template,omitempty"`

	PromptFile    string `json:"prompt_file,omitempty"` // its base name; absent for the bundled set
	PromptsInFile int    `json:"prompts_in_file,omitempty"`
	Warmup        int    `json:"warmup"`
	Repeats       int    `json:"repeats,omitempty"`
	// Concurrency is that of a run's batches, which hold all but the first Timed prompts of each category.
	Concurrency int `json:"concurrency,omitempty"`
	Timed       int `json:"timed,omitempty"`

	// Pairing is the same in the two files of one run that measured two servers in turn.
	Pairing  string            `json:"pairing,omitempty"`
	Schedule *Schedule         `json:"schedule,omitempty"`
	Labels   map[string]string `json:"labels,omitempty"`
}

// Schedule is how a load test sent its requests.
type Schedule struct {
	specdecode.Arrivals
	MaxRequests int     `json:"max_requests,omitempty"`
	MaxSeconds  float64 `json:"max_seconds,omitempty"`
}

// Server is what could be learnt of the server.
type Server struct {
	URL string `json:"url,omitempty"` // without credentials or query
	specdecode.Server
	// Limits says which figures this server cannot supply, and why.
	Limits []specdecode.Warning `json:"limits,omitempty"`
}

// Provenance is when, and by which build, a result was made.
type Provenance struct {
	Version  string    `json:"speceval_version,omitempty"`
	Revision string    `json:"speceval_revision,omitempty"`
	Go       string    `json:"go,omitempty"`
	Platform string    `json:"platform,omitempty"`
	Started  time.Time `json:"started,omitzero"`
	Ended    time.Time `json:"ended,omitzero"`
	Resumed  int       `json:"resumed,omitempty"` // how many times
}

// FromScript reports whether the file is the Python script's, which holds only the headline and
// each request's id, category, tokens, time and text.
func (f *File) FromScript() bool { return f.SchemaVersion == 0 }

// RanToEnd reports whether a result's figures belong in a time series. Those of a run that broke
// off are of other prompts than last night's, and would read as a change in the server.
func (f *File) RanToEnd() bool {
	ended := f.Status == Complete || f.Status == StoppedEarly
	return ended && (f.Gate == nil || f.Gate.Verdict != specdecode.Invalid)
}

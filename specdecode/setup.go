package specdecode

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Server is what a server has revealed of itself. The rest is empty.
type Server struct {
	Engine      string  `json:"engine,omitempty"`
	Version     string  `json:"version,omitempty"`
	ModelRoot   string  `json:"model_root,omitempty"`
	MaxModelLen int     `json:"max_model_len,omitempty"`
	Fingerprint string  `json:"fingerprint,omitempty"`
	Speculating *bool   `json:"speculating,omitempty"` // read it through Setup
	K           int     `json:"k,omitempty"`           // the draft length
	Method      string  `json:"method,omitempty"`
	DraftModel  string  `json:"draft_model,omitempty"`
	Tree        bool    `json:"tree,omitempty"`    // a draft is a tree, not a chain
	Lossy       string  `json:"lossy,omitempty"`   // the setting that fakes or loosens acceptance
	Started     float64 `json:"started,omitempty"` // when its process began, in Unix seconds
	// Probes show the drafter by what it does, since few servers say which one they have.
	Probes []Probe `json:"probes,omitempty"`
}

// Probe is how the drafter did on one warm-up.
type Probe struct {
	ReplyHash   string `json:"reply_hash"`
	DraftTokens int    `json:"draft_tokens"`
	Accepted    int    `json:"accepted"`
}

// NewProbe sums up a record that has counts.
func NewProbe(r Record) Probe {
	return Probe{fmt.Sprintf("%.8x", sha256.Sum256([]byte(r.Text))), r.Spec.DraftTokens, r.Spec.Accepted}
}

// Speculation says whether a server speculates. It is empty when that cannot be told.
type Speculation string

const (
	SpeculationOn  Speculation = "on"
	SpeculationOff Speculation = "off"
)

// Setup is what was measured: a model, and the server that ran it.
type Setup struct {
	Model string
	Server
	Speculation Speculation
	Name        string // the user's, if any
}

// NewSetup joins what a server says of itself with what it was seen to do.
func NewSetup(model string, server Server, records []Record, levels []Level) Setup {
	return Setup{Model: model, Server: server, Speculation: speculates(server.Speculating, records, levels)}
}

// speculates believes drafts first, then the server's word, and then steps that gave several tokens.
func speculates(declared *bool, records []Record, levels []Level) Speculation {
	drafted := slices.ContainsFunc(records, Record.Drafted) || slices.ContainsFunc(levels, func(l Level) bool {
		return l.Tau != nil || slices.ContainsFunc(l.Records, Record.Drafted)
	})
	switch {
	case drafted, declared != nil && *declared:
		return SpeculationOn
	case declared != nil:
		return SpeculationOff
	}
	const maxWithoutDrafts = 1.05 // tokens per step; a stream that merges a few chunks shows more than 1
	var tokens, steps float64
	for i := range records {
		n, d := TokensPerStep(&records[i])
		tokens, steps = tokens+n, steps+d
	}
	if tokens > maxWithoutDrafts*steps {
		return SpeculationOn
	}
	return ""
}

// Aspects is a set of ways in which two set-ups can differ.
type Aspects uint

const (
	OfEngine Aspects = 1 << iota
	OfVersion
	// OfModel takes two models for one if they share a name or a path: either can change alone.
	OfModel
	OfModelID // both the name and the path
	OfSpeculation
	OfDraftLength
	OfDrafter // the method and the draft model
	// OfConfiguration is what shows only in the fingerprint, or in how the warm-ups were drafted.
	OfConfiguration
	// Strictly makes it a difference that only one of the set-ups reveals an aspect.
	Strictly
	// OfName is the user's names for two drafters. It is apart from the rest, since a name may stand for a night.
	OfName

	OfAnything = Strictly - 1
	// OfAllButK is what runs must share to lie on one curve over the draft length.
	OfAllButK = OfEngine | OfModel | OfDrafter | OfName
)

// Difference is something that two measurements do not share.
type Difference struct{ Name, First, Second string }

// Change words the difference for one thing at two times.
func (d Difference) Change() string {
	return fmt.Sprintf("%s was %s and is now %s", d.Name, d.First, d.Second)
}

// Contrast words the difference for two files.
func (d Difference) Contrast() string {
	return fmt.Sprintf("%s is %s in the first and %s in the second", d.Name, d.First, d.Second)
}

// Difference gives the first of the aspects that both set-ups reveal and that differs, or nil if there is none.
func (s Setup) Difference(other Setup, aspects Aspects) *Difference {
	model := Difference{"model", s.Model, other.Model}
	if s.ModelRoot != "" && s.ModelRoot == other.ModelRoot {
		model.Second = model.First
	}
	for _, d := range []struct {
		aspect Aspects
		Difference
	}{
		{OfEngine, Difference{"engine", s.Engine, other.Engine}},
		{OfVersion, Difference{"version", s.Version, other.Version}},
		{OfModel, model},
		{OfModelID, Difference{"model", s.Model, other.Model}},
		{OfModelID, Difference{"model", s.ModelRoot, other.ModelRoot}},
		{OfSpeculation, Difference{"speculation", string(s.Speculation), string(other.Speculation)}},
		{OfDraftLength, Difference{"k", s.draftLengthText(), other.draftLengthText()}},
		{OfDrafter, Difference{"method", s.Method, other.Method}},
		{OfDrafter, Difference{"draft model", s.DraftModel, other.DraftModel}},
		{OfName, s.nameDifference(other)},
		{OfConfiguration, Difference{"configuration's fingerprint", s.Fingerprint, other.Fingerprint}},
		{OfConfiguration, s.probeDifference(other.Server)},
	} {
		revealed := aspects&Strictly != 0 || (d.First != "" && d.Second != "")
		if aspects&d.aspect != 0 && revealed && d.First != d.Second {
			return &d.Difference
		}
	}
	return nil
}

// draftLengthText is empty for an unknown k.
func (s Server) draftLengthText() string { return strings.TrimPrefix(strconv.Itoa(s.K), "0") }

var lengthInName = regexp.MustCompile(`(?i)(?:^|[\W_]+)k[\W_]*(\d+)\)?`)

// nameDifference takes "eagle k=3" and "eagle k=6" for one drafter.
func (s Setup) nameDifference(other Setup) Difference {
	drafter := func(s Setup) string {
		found := lengthInName.FindAllStringSubmatchIndex(s.Name, -1)
		for _, at := range slices.Backward(found) {
			if s.Name[at[2]:at[3]] == s.draftLengthText() {
				return s.Name[:at[0]] + s.Name[at[1]:]
			}
		}
		return s.Name
	}
	if s.Speculation != SpeculationOn || other.Speculation != SpeculationOn || drafter(s) == drafter(other) {
		return Difference{}
	}
	return Difference{"name", s.Name, other.Name}
}

// probeDifference compares the warm-ups whose replies are identical, which one drafter drafts alike.
func (s Server) probeDifference(other Server) Difference {
	// One process has one drafter, though it may have learnt from the earlier warm-ups.
	if s.Started != 0 && s.Started == other.Started {
		return Difference{}
	}
	for i, ours := range s.Probes[:min(len(s.Probes), len(other.Probes))] {
		if theirs := other.Probes[i]; ours.ReplyHash == theirs.ReplyHash && ours != theirs {
			return Difference{"drafter is another: for the same warm-up reply, acceptance",
				fmt.Sprintf("%d of %d draft tokens", ours.Accepted, ours.DraftTokens),
				fmt.Sprintf("%d of %d", theirs.Accepted, theirs.DraftTokens)}
		}
	}
	return Difference{}
}

// A password may hold slashes, while an @ in a path names a revision.
var urlCredentials = regexp.MustCompile(`(://)(?:[^/]*:.*@|[^/]*@)?([^?#]*).*`)

// WithoutCredentials cuts the user, password and query from a model's name that is a URL. They are the server's own,
// so no mask knows them.
func WithoutCredentials(name string) string { return urlCredentials.ReplaceAllString(name, "$1$2") }

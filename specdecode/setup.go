package specdecode

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// Request is what the model is asked, apart from the prompt, whatever the engine's dialect.
type Request struct {
	MaxTokens        int                        `json:"max_tokens"`
	Temperature      float64                    `json:"temperature"`
	TopP             *float64                   `json:"top_p,omitempty"`
	FrequencyPenalty *float64                   `json:"frequency_penalty,omitempty"`
	Seed             *int64                     `json:"seed,omitempty"`
	ReasoningEffort  string                     `json:"reasoning_effort,omitempty"`
	IgnoreEOS        bool                       `json:"ignore_eos"`
	ExtraBody        map[string]json.RawMessage `json:"extra_body,omitempty"`
	Stream           bool                       `json:"stream"`
	Logprobs         bool                       `json:"logprobs,omitempty"`
}

// Greedy reports whether the model always takes its likeliest token.
func (r Request) Greedy() bool { return r.Temperature == 0 }

// IgnoresEOS reports whether replies are forced on past their natural end.
func (r Request) IgnoresEOS() bool {
	minTokens := string(r.ExtraBody["min_tokens"])
	return r.IgnoreEOS || (minTokens != "" && minTokens != "0")
}

// Server is the set-up that was measured. What the server does not reveal is empty.
type Server struct {
	Engine      string  `json:"engine,omitempty"`
	Version     string  `json:"version,omitempty"`
	ModelRoot   string  `json:"model_root,omitempty"`
	MaxModelLen int     `json:"max_model_len,omitempty"`
	Fingerprint string  `json:"fingerprint,omitempty"`
	Speculating *bool   `json:"speculating,omitempty"`
	K           int     `json:"k,omitempty"` // the draft length
	Method      string  `json:"method,omitempty"`
	DraftModel  string  `json:"draft_model,omitempty"`
	Tree        bool    `json:"tree,omitempty"`    // a draft is a tree, not a chain
	Lossy       string  `json:"lossy,omitempty"`   // the setting that fakes or loosens acceptance
	Started     float64 `json:"started,omitempty"` // when its process began, in Unix seconds
	// Probes show the drafter by what it does, since few servers say which one they have.
	Probes []Probe `json:"probes,omitempty"`
}

// KnownOn reports whether the server is known to speculate.
func (s Server) KnownOn() bool { return s.Speculating != nil && *s.Speculating }

// KnownOff reports whether the server is known not to speculate.
func (s Server) KnownOff() bool { return s.Speculating != nil && !*s.Speculating }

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

// drafterChange compares the probes whose replies are identical, which one drafter drafts alike.
func drafterChange(before, now []Probe) string {
	for i, was := range before[:min(len(before), len(now))] {
		if is := now[i]; was.ReplyHash == is.ReplyHash && was != is {
			return fmt.Sprintf("its drafter is another: for the same warm-up reply, %d of %d draft tokens were accepted and now %d of %d",
				was.Accepted, was.DraftTokens, is.Accepted, is.DraftTokens)
		}
	}
	return ""
}

// Change names the first thing that both set-ups reveal and that differs, or is empty.
func (s Server) Change(now Server) string {
	speculation := func(s Server) string {
		switch {
		case s.KnownOn():
			return "on"
		case s.KnownOff():
			return "off"
		}
		return ""
	}
	k := func(s Server) string { return strings.TrimPrefix(strconv.Itoa(s.K), "0") }
	for _, field := range [][3]string{
		{"engine", s.Engine, now.Engine}, {"version", s.Version, now.Version}, {"model", s.ModelRoot, now.ModelRoot},
		{"speculation", speculation(s), speculation(now)}, {"k", k(s), k(now)}, {"method", s.Method, now.Method},
		{"draft model", s.DraftModel, now.DraftModel}, {"configuration's fingerprint", s.Fingerprint, now.Fingerprint},
	} {
		if name, was, is := field[0], field[1], field[2]; was != "" && is != "" && was != is {
			return fmt.Sprintf("its %s was %s and is now %s", name, was, is)
		}
	}
	if s.Started != 0 && s.Started == now.Started {
		return "" // the same process, whose drafter may have learnt from the earlier warm-ups
	}
	return drafterChange(s.Probes, now.Probes)
}

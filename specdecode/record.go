// Package specdecode is the arithmetic of speculative decoding: records of requests, the figures that
// follow from them, and what makes two measurements alike. It and the analyses below it do no I/O and
// read no clock.
//
// A figure that is unknown is a nil pointer or an empty slice, never zero.
package specdecode

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"speceval/specdecode/stats"
)

// Source says where a count came from.
type Source string

const (
	FromCounters Source = "counters" // the difference of two scrapes
	FromResponse Source = "response" // the server's statistics for this one request
	FromStream   Source = "stream"   // counted chunks; too few if the server merged some
)

// Record is one finished request. Every figure is computed from records.
type Record struct {
	ID       json.RawMessage `json:"id"` // a string or a number, as in the prompt file
	Category string          `json:"cat"`
	Tokens   int             `json:"n"`    // usage.completion_tokens
	Seconds  float64         `json:"s"`    // from sending the request to the end of the reply
	Text     string          `json:"text"` // reasoning, a NUL, then the answer; empty if left out

	Turn       int      `json:"turn,omitempty"`        // from 0
	Repeat     int      `json:"repeat,omitempty"`      // from 0
	Batch      int      `json:"batch,omitempty"`       // from 1; 0 if it ran alone, or in a load test
	PromptHash string   `json:"prompt_hash,omitempty"` // of the whole prompt, so the same for each turn
	History    []string `json:"history,omitempty"`     // the answers that were sent as earlier turns

	ToolCalls    []ToolCall `json:"tool_calls,omitempty"`
	FinishReason string     `json:"finish_reason,omitempty"`
	PromptTokens int        `json:"prompt_tokens,omitempty"`
	Flags        []Code     `json:"flags,omitempty"`
	// ValidStructure is whether the tool calls or the answer fit their schema. It is nil for a reply without one.
	ValidStructure *bool `json:"valid_structure,omitempty"`
	// Reasoned keeps the answer of Thought where Text was left out.
	Reasoned *bool `json:"reasoned,omitempty"`

	Started       time.Time `json:"started,omitzero"`
	WaitSeconds   *float64  `json:"wait_s,omitempty"` // under load: how long after its arrival it was sent
	TTFTSeconds   *float64  `json:"ttft_s,omitempty"`
	DecodeSeconds *float64  `json:"decode_s,omitempty"`      // from the first chunk with tokens to the last
	DecodeTokens  *int      `json:"decode_tokens,omitempty"` // tokens after the first chunk

	Steps       *int   `json:"steps,omitempty"` // decode steps; the first token is not one
	StepsSource Source `json:"steps_source,omitempty"`
	// StepsUntimed is set when some steps were merged into the first chunk, and so are not in DecodeSeconds.
	StepsUntimed bool    `json:"steps_untimed,omitempty"`
	Spec         *Counts `json:"spec,omitempty"`

	// StepTokens is how many tokens each decode step gave. The last of a step is the target's own
	// and the rest are accepted drafts, except that the end of the reply may cut the last step short.
	StepTokens []int `json:"step_tokens,omitempty"`
	// StepBytes is how many bytes of Output the first token, and then each decode step, gave.
	StepBytes []int `json:"step_bytes,omitempty"`
	// TokenBytes is how many bytes of Output each token gave. A character that is split over
	// tokens belongs to the last of them.
	TokenBytes []int `json:"token_bytes,omitempty"`
	// Rivals lists the tokens that the model rated within RivalGap of the one it chose.
	// It is nil without logprobs, and empty when no choice was close.
	Rivals []Rival `json:"rivals,omitzero"`
}

// ToolCall is a function call in a reply.
type ToolCall struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// RivalGap is the largest Rival.Gap that is stored, in nats.
const RivalGap = 1.0

// Rival is a token that the model nearly chose.
type Rival struct {
	At     int     `json:"at"`     // byte offset in Output of the chosen token
	Chosen string  `json:"chosen"` // an end token is as the server names it, such as "<|im_end|>" or ""
	Token  string  `json:"token"`
	Gap    float64 `json:"gap"` // how much lower its log probability was, in nats
}

// Attempt is a request that was thrown away. It is in no figure.
type Attempt struct {
	ID       json.RawMessage `json:"id"`
	Category string          `json:"cat"`
	Turn     int             `json:"turn,omitempty"`
	Repeat   int             `json:"repeat,omitempty"`
	Started  time.Time       `json:"started"`
	Code     Code            `json:"code"`
	Reason   string          `json:"reason"`
}

// JoinText makes a Record's Text.
func JoinText(reasoning, answer string) string { return reasoning + "\x00" + answer }

// Parts splits Text into reasoning and answer.
func (r Record) Parts() (reasoning, answer string) {
	if reasoning, answer, ok := strings.Cut(r.Text, "\x00"); ok {
		return reasoning, answer
	}
	return "", r.Text
}

// Thought reports whether the model reasoned before it answered. It is nil if that is unknown.
func (r Record) Thought() *bool {
	if r.Text == "" {
		return r.Reasoned
	}
	reasoning, answer := r.Parts()
	// A server without a reasoning parser leaves the reasoning in the answer.
	if inline, _, closed := strings.Cut(answer, "</think>"); closed || strings.HasPrefix(answer, "<think>") {
		reasoning += strings.Replace(inline, "<think>", "", 1)
	}
	return new(strings.TrimSpace(reasoning) != "")
}

// Output is the reasoning followed directly by the answer. Byte offsets refer to it.
func (r Record) Output() string {
	reasoning, answer := r.Parts()
	return reasoning + answer
}

// Name is the id as text.
func (r Record) Name() string {
	if len(r.ID) >= 2 && r.ID[0] == '"' && !bytes.ContainsRune(r.ID, '\\') { // sorting and pairing ask often
		return string(r.ID[1 : len(r.ID)-1])
	}
	var name string
	if !bytes.HasPrefix(r.ID, []byte(`"`)) || json.Unmarshal(r.ID, &name) != nil {
		return string(r.ID)
	}
	return name
}

// Drafted reports whether any draft token was proposed.
func (r Record) Drafted() bool { return r.Spec != nil && r.Spec.DraftTokens > 0 }

func (r *Record) countsDrafts() bool { return r.Spec != nil && r.Spec.Drafts != nil }

// Timed reports whether the request had the server as its schedule meant it to, so that its timings compare.
func (r Record) Timed() bool { return r.Batch == 0 && !r.Has(ForeignTraffic) }

// DropTimings leaves only Seconds, which every record has.
func (r *Record) DropTimings() {
	r.WaitSeconds, r.TTFTSeconds, r.DecodeSeconds, r.DecodeTokens, r.StepsUntimed = nil, nil, nil, nil, false
	r.Flags = slices.DeleteFunc(r.Flags, func(c Code) bool { return c == BufferedStream })
}

// Degenerate reports whether the reply is a loop or a blank, whose acceptance says nothing about a drafter.
func (r Record) Degenerate() bool { return r.Has(LoopingOutput) || r.Has(BlankOutput) }

// Has reports whether the record carries a flag.
func (r Record) Has(code Code) bool { return slices.Contains(r.Flags, code) }

// PromptKey is the same for all turns and repeats of one prompt, which are one sample.
type PromptKey struct{ category, prompt string }

// PromptKey goes by content, or by id in a file that has no hashes.
func (r Record) PromptKey() PromptKey {
	if r.PromptHash == "" {
		return PromptKey{r.Category, string(r.ID)}
	}
	return PromptKey{r.Category, r.PromptHash}
}

// ByCategory groups records, with categories in the order of their first record.
func ByCategory(records []Record) [][]Record {
	return stats.GroupBy(records, func(r Record) string { return r.Category })
}

// Check reports a record whose parts contradict each other, as after careless editing.
func (r Record) Check() error {
	if r.Tokens < 0 || r.Seconds <= 0 || (r.Steps != nil && *r.Steps < 0) {
		return errors.New(`"n" and "steps" cannot be negative, and "s" must be positive`)
	}
	for _, seconds := range []*float64{r.TTFTSeconds, r.DecodeSeconds, r.WaitSeconds} {
		if seconds != nil && *seconds < 0 {
			return errors.New(`"ttft_s", "decode_s" and "wait_s" cannot be negative`)
		}
	}
	stepsAgree := r.Steps != nil && *r.Steps == len(r.StepTokens) &&
		addsUp(r.StepTokens, r.Tokens-1) && !slices.Contains(r.StepTokens, 0)
	if r.StepTokens != nil && !stepsAgree {
		return errors.New(`"step_tokens" does not agree with "steps" and "n"`)
	}
	size := len(r.Output())
	if r.StepBytes != nil && (len(r.StepBytes) != len(r.StepTokens)+1 || !addsUp(r.StepBytes, size)) {
		return errors.New(`"step_bytes" does not agree with "step_tokens" and "text"`)
	}
	if r.TokenBytes != nil && (len(r.TokenBytes) != r.Tokens || !addsUp(r.TokenBytes, size)) {
		return errors.New(`"token_bytes" does not agree with "n" and "text"`)
	}
	if slices.ContainsFunc(r.Rivals, func(rival Rival) bool { return rival.At < 0 || rival.At > size }) {
		return errors.New(`one of "rivals" is outside "text"`)
	}
	if r.Spec != nil {
		return r.Spec.Check()
	}
	return nil
}

func addsUp(parts []int, total int) bool {
	for _, part := range parts {
		if part < 0 || part > total {
			return false
		}
		total -= part
	}
	return total == 0
}

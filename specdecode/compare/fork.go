package compare

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"speceval/specdecode"
)

// NearTieGap is the largest gap between two tokens that rounding commonly explains, in nats.
const NearTieGap = 0.25

// Part is a part of a reply.
type Part string

const (
	InReasoning Part = "reasoning"
	InAnswer    Part = "answer"
	InToolCall  Part = "tool_call"
)

// ForkClass says how the baseline's model rated the token that the candidate chose.
// It is empty without the baseline's logprobs, for sampled runs, and inside tool calls.
type ForkClass string

const (
	NearTie ForkClass = "near_tie" // within NearTieGap of its own choice
	Clear   ForkClass = "clear"
)

// Fork is where two replies to the same request first differ.
type Fork struct {
	ID       json.RawMessage `json:"id"` // like the next three, the baseline's
	Category string          `json:"cat"`
	Turn     int             `json:"turn,omitempty"`
	Repeat   int             `json:"repeat,omitempty"`

	BaselineIndex  int `json:"baseline_index"` // in the run's records
	CandidateIndex int `json:"candidate_index"`

	Part  Part      `json:"part"`
	At    int       `json:"at"` // byte offset in both Outputs, at the start of a character; their end for a tool call
	Class ForkClass `json:"class,omitempty"`
	Gap   *float64  `json:"gap,omitempty"` // in nats; a clear fork without one is beyond RivalGap

	// The start of what each reply says from there on. It is empty where that part of the reply ends.
	BaselineText  string `json:"baseline_text"`
	CandidateText string `json:"candidate_text"`
}

// Name is the id as text.
func (f Fork) Name() string { return specdecode.Record{ID: f.ID}.Name() }

// Outputs counts replies by how they compare.
type Outputs struct {
	Identical int `json:"identical"`
	Forked    int `json:"forked"`
	NearTies  int `json:"near_ties,omitempty"` // like Clear, a part of Forked
	Clear     int `json:"clear,omitempty"`
	// NotCompared is replies whose text was left out, or that followed different earlier turns.
	NotCompared int    `json:"not_compared,omitempty"`
	Forks       []Fork `json:"forks,omitempty"`
}

// outputsOf compares the replies. Forks are classed only if decoding was greedy.
func outputsOf(p specdecode.Pairing, greedy bool) Outputs {
	var o Outputs
	for _, one := range p.Pairs {
		switch {
		case !one.SameQuestion():
			o.NotCompared++
		case p.Identical(one):
			o.Identical++
		default:
			fork := FindFork(one, greedy)
			o.Forked++
			o.Forks = append(o.Forks, fork)
			switch fork.Class {
			case NearTie:
				o.NearTies++
			case Clear:
				o.Clear++
			}
		}
	}
	return o
}

// FindFork says where two different replies part. It classes the fork only if decoding was greedy.
func FindFork(p specdecode.Pair, greedy bool) Fork {
	b := p.Baseline
	f := Fork{ID: b.ID, Category: b.Category, Turn: b.Turn, Repeat: b.Repeat,
		BaselineIndex: p.BaselineIndex, CandidateIndex: p.CandidateIndex}
	baseReasoning, baseAnswer := b.Parts()
	reasoning, answer := p.Candidate.Parts()
	var before, ours, theirs string // the Output before the part that differs, and that part in each reply
	switch {
	case baseReasoning != reasoning:
		f.Part = InReasoning
		ours, theirs = baseReasoning, reasoning
	case baseAnswer != answer:
		f.Part, before = InAnswer, reasoning
		ours, theirs = baseAnswer, answer
	default:
		f.Part, before = InToolCall, b.Output()
		ours, theirs = spellCalls(b.ToolCalls), spellCalls(p.Candidate.ToolCalls)
	}
	shared := sharedPrefix(ours, theirs)
	f.At = len(before)
	f.BaselineText, f.CandidateText = excerpt(ours[shared:]), excerpt(theirs[shared:])
	if f.Part == InToolCall {
		return f
	}
	f.At += shared
	if greedy && b.Rivals != nil {
		f.Class, f.Gap = classOf(p, f, before+theirs)
	}
	return f
}

// classOf looks for the candidate's choice among the baseline's rivals. text is the candidate's
// Output to the end of the part that forked.
func classOf(p specdecode.Pair, f Fork, text string) (ForkClass, *float64) {
	const fullList = 4 // servers list only the few likeliest tokens
	var gap *float64
	nearTies, unreadable := 0, false
	for _, rival := range p.Baseline.Rivals {
		// Two tokens can share their first bytes, so the choice may lie before the first difference.
		if rival.At > f.At || rival.At+max(len(rival.Token), len(rival.Chosen)) < f.At {
			continue
		}
		rest := text[rival.At:]
		taken := rival.Token != "" && strings.HasPrefix(rest, rival.Token) || rest == "" && endsPart(rival.Token)
		if taken && (gap == nil || rival.Gap < *gap) {
			gap = new(rival.Gap)
		}
		if rival.At == f.At && rival.Gap <= NearTieGap {
			nearTies++
			unreadable = unreadable || partOfCharacter(rival.Token, rest)
		}
	}
	// A reply that the token limit or a tool call cut short made no choice that logprobs show.
	cut := func(r *specdecode.Record, rest string) bool {
		return rest == "" && f.At == len(r.Output()) && (r.FinishReason == "length" || len(r.ToolCalls) > 0)
	}
	cutShort := cut(p.Baseline, f.BaselineText) || cut(p.Candidate, f.CandidateText)
	const rounding = 1e-4 // log probabilities are single precision
	switch {
	case gap != nil && *gap <= NearTieGap+rounding:
		return NearTie, gap
	case gap == nil && (unreadable || nearTies >= fullList || cutShort):
		return "", nil
	}
	return Clear, gap
}

// endsPart reports whether a token can end reasoning or a reply without showing in its text.
func endsPart(token string) bool {
	token = strings.TrimSpace(token)
	return token == "" || strings.HasPrefix(token, "<") && strings.HasSuffix(token, ">") ||
		strings.HasPrefix(token, "[") && strings.HasSuffix(token, "]")
}

// partOfCharacter reports whether a token may be the first bytes of text, which JSON cannot spell.
func partOfCharacter(token, text string) bool {
	first, _ := utf8.DecodeRuneInString(strings.TrimLeft(text, " "))
	return first >= utf8.RuneSelf && first != utf8.RuneError &&
		(strings.TrimSpace(token) == "" || strings.ContainsRune(token, utf8.RuneError))
}

// sharedPrefix is the length in bytes of the whole characters that two texts begin with.
func sharedPrefix(a, b string) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	for n > 0 && n < len(a) && !utf8.RuneStart(a[n]) {
		n--
	}
	return n
}

func excerpt(text string) string {
	const characters = 40
	return fmt.Sprintf("%.*s", characters, text)
}

func spellCalls(calls []specdecode.ToolCall) string {
	var text strings.Builder
	for _, call := range calls {
		text.WriteString(call.Name + "(" + call.Arguments + ")")
	}
	return text.String()
}

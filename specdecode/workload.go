package specdecode

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Workload is what a server was asked.
type Workload struct {
	Load     bool
	Request  *Request // nil where the file does not say
	Arrivals Arrivals
	// Prompts has a record for each prompt, of which only the id, the category and the hash are read.
	Prompts []Record
	// Unfinished is set if Prompts may lack some that were meant to be asked.
	Unfinished bool
	// Procedure is the settings that change no reply, but must stay the same within one run.
	Procedure map[string]json.RawMessage
}

// Arrivals is what the levels of a load test share, apart from their limits.
type Arrivals struct {
	Arrival   string `json:"arrival,omitempty"`
	BatchSize int    `json:"batch_size,omitempty"`
	// SyntheticPromptTokens is the length of made-up prompts, if they were used.
	SyntheticPromptTokens int `json:"synthetic_prompt_tokens,omitempty"`
}

// Synthetic reports whether the workload is unlike real use.
func (w Workload) Synthetic() bool {
	return (w.Request != nil && w.Request.IgnoresEOS()) || w.Arrivals.SyntheticPromptTokens > 0
}

// Greedy reports whether the model always took its likeliest token, as the Python script had it do.
func (w Workload) Greedy() bool { return w.Request == nil || w.Request.Greedy() }

// Logprobs reports whether they are known to have been asked for.
func (w Workload) Logprobs() bool { return w.Request != nil && w.Request.Logprobs }

// Likeness is how alike two workloads must be.
type Likeness int

const (
	Comparable Likeness = iota // the same prompts and requests, under any names and in any order
	Identical                  // so that one can continue the other
)

// Difference says how two workloads fall short of a likeness. It is empty if the same things were asked.
func (w Workload) Difference(other Workload, want Likeness) string {
	describe, advice := Difference.Contrast, ". Measure both with the same settings"
	if want == Identical {
		describe, advice = Difference.Change, ""
	}
	var differences []string
	switch {
	case w.Load != other.Load:
		command := map[bool]string{false: "run", true: "load"}
		return fmt.Sprintf("the first was made by `%s` and the second by `%s`", command[w.Load], command[other.Load])
	case w.Request != nil && other.Request != nil:
		ours, theirs := w.settings(want), other.settings(want)
		both := maps.Clone(ours)
		maps.Copy(both, theirs)
		for _, name := range slices.Sorted(maps.Keys(both)) {
			d := Difference{name, cmp.Or(ours[name], "not set"), cmp.Or(theirs[name], "not set")}
			if d.First != d.Second {
				differences = append(differences, describe(d))
			}
		}
	case w.Synthetic() != other.Synthetic():
		differences = []string{"only one of them forces replies past their end (ignore_eos)"}
	}
	if differences != nil {
		return strings.Join(differences, "; ") + advice
	}
	return w.promptDifference(other, want)
}

// settings gives canonical JSON by dotted key.
func (w Workload) settings(want Likeness) map[string]string {
	flat := map[string]string{}
	request := *w.Request
	if want == Identical {
		flatten(flat, "", w.Procedure)
	} else {
		request.Logprobs = false
	}
	flatten(flat, "", request)
	flatten(flat, "", w.Arrivals)
	if request.Seed != nil {
		flat["seed"] = fmt.Sprint(*request.Seed) // it can have more digits than flatten keeps
	}
	return flat
}

// flatten takes any JSON, since a request's extra fields are the user's own.
// All of it was read from JSON, so none can fail.
func flatten(flat map[string]string, key string, value any) {
	text, _ := json.Marshal(value)
	var object map[string]any
	if json.Unmarshal(text, &object) != nil || object == nil {
		flat[key] = string(text)
	}
	for name, member := range object {
		flatten(flat, strings.TrimPrefix(key+"."+name, "."), member)
	}
}

func (w Workload) promptDifference(other Workload, want Likeness) string {
	const selectionFlags = "--prompts, --categories, --per-cat, --offset and --system"
	same := func(a, b Record) bool { return a.PromptKey() == b.PromptKey() && a.Name() == b.Name() }
	shared := min(len(w.Prompts), len(other.Prompts))
	switch {
	case want == Identical && !slices.EqualFunc(w.Prompts, other.Prompts, same):
		return "the prompts are not the same (see " + selectionFlags + ")"
	// Made-up prompts are fitted to each server's tokenizer, and a redacted load test lists none.
	case w.Load && (w.Arrivals.SyntheticPromptTokens > 0 || w.Prompts == nil || other.Prompts == nil):
		return ""
	case w.Load && slices.EqualFunc(w.Prompts[:shared], other.Prompts[:shared], same): // heavier levels get further
		return ""
	}
	var differences []string
	add := func(names []string, excused bool, where string) {
		if len(names) > 0 && !excused {
			differences = append(differences,
				fmt.Sprintf("%s only in the %s (%s)", Plural(len(names), "prompt"), where, ListSome(names)))
		}
	}
	p := PairRecords(w.Prompts, other.Prompts)
	add(p.OnlyBaseline, other.Unfinished, "first")
	add(p.OnlyCandidate, w.Unfinished, "second")
	if differences == nil {
		return ""
	}
	return "their prompts differ, with " + strings.Join(differences, " and ") +
		". Prompts pair by content: use the same " + selectionFlags
}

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

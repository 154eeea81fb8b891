package specdecode

import "encoding/json"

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

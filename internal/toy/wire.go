package toy

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// refusal is vLLM's error object.
type refusal struct {
	Message string  `json:"message"`
	Type    string  `json:"type"`
	Param   *string `json:"param"`
	Code    int     `json:"code"`
}

// badRequest blames the field param, or the whole request if that is empty.
func badRequest(param, format string, args ...any) *refusal {
	refused := &refusal{Message: fmt.Sprintf(format, args...), Type: "BadRequestError", Code: http.StatusBadRequest}
	if param != "" {
		refused.Param = &param
	}
	return refused
}

type modelList struct {
	Object string      `json:"object"`
	Data   []modelCard `json:"data"`
}

type modelCard struct {
	ID          string  `json:"id"`
	Object      string  `json:"object"`
	Created     int64   `json:"created"`
	OwnedBy     string  `json:"owned_by"`
	Root        string  `json:"root"`
	Parent      *string `json:"parent"`
	MaxModelLen int     `json:"max_model_len"`
}

// addressed is the part that all requests share.
type addressed struct {
	Model string `json:"model"`
}

func (a addressed) model() string { return a.Model }

type tokenizeRequest struct {
	addressed
	Prompt           *string   `json:"prompt"`
	Messages         []message `json:"messages"`
	AddSpecialTokens *bool     `json:"add_special_tokens"`
}

type tokenizeResponse struct {
	Count       int     `json:"count"`
	MaxModelLen int     `json:"max_model_len"`
	Tokens      []token `json:"tokens"`
}

type detokenizeRequest struct {
	addressed
	Tokens []token `json:"tokens"`
}

type chatRequest struct {
	addressed
	Messages            []message      `json:"messages"`
	MaxTokens           *int           `json:"max_tokens"`
	MaxCompletionTokens *int           `json:"max_completion_tokens"`
	Temperature         *float64       `json:"temperature"`
	Seed                *int64         `json:"seed"`
	TopK                *int           `json:"top_k"`
	RepetitionPenalty   *float64       `json:"repetition_penalty"`
	N                   *int           `json:"n"`
	IgnoreEOS           bool           `json:"ignore_eos"`
	Logprobs            bool           `json:"logprobs"`
	TopLogprobs         int            `json:"top_logprobs"`
	ReturnTokenIDs      bool           `json:"return_token_ids"`
	Stream              bool           `json:"stream"`
	StreamOptions       *streamOptions `json:"stream_options"`
}

type streamOptions struct {
	IncludeUsage         bool `json:"include_usage"`
	ContinuousUsageStats bool `json:"continuous_usage_stats"`
}

type message struct {
	Role    string  `json:"role,omitempty"`
	Content content `json:"content"`
}

// content is a message's text. It arrives as a string or as parts, of which only text is read.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(c)) == nil {
		return nil
	}
	var parts []struct {
		Text *string `json:"text"`
	}
	if json.Unmarshal(data, &parts) != nil {
		return errors.New("content must be a string or a list of parts")
	}
	var texts []string
	for _, part := range parts {
		if part.Text != nil {
			texts = append(texts, *part.Text)
		}
	}
	*c = content(strings.Join(texts, "\n"))
	return nil
}

// completion is a whole response or one chunk of a stream.
type completion struct {
	ID                string           `json:"id"`
	Object            string           `json:"object"`
	Created           int64            `json:"created"`
	Model             string           `json:"model"`
	Choices           []choice         `json:"choices"`
	Usage             *usage           `json:"usage,omitempty"`
	SystemFingerprint string           `json:"system_fingerprint,omitempty"`
	PromptTokenIDs    []token          `json:"prompt_token_ids,omitempty"`
	Metrics           *responseMetrics `json:"metrics,omitempty"`
}

type choice struct {
	Index        int       `json:"index"`
	Message      *message  `json:"message,omitempty"`
	Delta        *message  `json:"delta,omitempty"`
	Logprobs     *logprobs `json:"logprobs"`
	FinishReason *string   `json:"finish_reason"`
	TokenIDs     []token   `json:"token_ids,omitempty"`
}

type logprobs struct {
	Content []chosenLogprob `json:"content"`
}

type chosenLogprob struct {
	tokenLogprob
	TopLogprobs []tokenLogprob `json:"top_logprobs"`
}

type tokenLogprob struct {
	Token   string  `json:"token"`
	Logprob float64 `json:"logprob"`
	Bytes   []int   `json:"bytes"`
}

type usage struct {
	PromptTokens     int `json:"prompt_tokens"`
	TotalTokens      int `json:"total_tokens"`
	CompletionTokens int `json:"completion_tokens"`
}

type responseMetrics struct {
	SpeculativeDecoding specStats `json:"speculative_decoding"`
}

type specStats struct {
	MeanAcceptanceLength float64 `json:"mean_acceptance_length"`
	DraftAcceptanceRate  float64 `json:"draft_acceptance_rate"`
	AcceptanceHistogram  []int   `json:"acceptance_histogram"`
	Steps                int     `json:"num_spec_steps"`
	Accepted             int     `json:"num_accepted_draft_tokens"`
	Drafted              int     `json:"num_draft_tokens"`
	K                    int     `json:"num_spec_tokens"`
	PerStepAccepted      []int   `json:"per_step_accepted,omitempty"`
	PerStepDrafted       []int   `json:"per_step_drafted,omitempty"`
}

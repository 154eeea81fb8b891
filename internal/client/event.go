package client

import (
	"cmp"

	json "github.com/goccy/go-json"

	"speceval/specdecode"
)

// event is a stream's chunk or a whole reply, with every engine's additions.
type event struct {
	Choices     []choice        `json:"choices"`
	Usage       *usage          `json:"usage"`
	Error       json.RawMessage `json:"error"`
	Fingerprint string          `json:"system_fingerprint"`

	Metrics struct {
		Stats *stepStats `json:"speculative_decoding"`
	} `json:"metrics"` // vLLM
	SGLang struct {
		Stats *stepStats `json:"spec_tokens_details"`
	} `json:"sglext"`
	Timings *struct {
		DraftTokens int     `json:"draft_n"`
		Accepted    int     `json:"draft_n_accepted"`
		DecodeMS    float64 `json:"predicted_ms"`
	} `json:"timings"` // llama.cpp
}

type usage struct {
	Prompt     int  `json:"prompt_tokens"`
	Completion *int `json:"completion_tokens"`
	Details    struct {
		Reasoning int `json:"reasoning_tokens"`
	} `json:"completion_tokens_details"`
}

type choice struct {
	Delta        message  `json:"delta"`
	Message      *message `json:"message"`
	FinishReason string   `json:"finish_reason"`
	TokenIDs     []int    `json:"token_ids"`
	Logprobs     *struct {
		Content []ratedToken `json:"content"`
	} `json:"logprobs"`
	Stats *stepStats `json:"speculative_decoding"` // TensorRT-LLM
}

type message struct {
	Content          string `json:"content"`
	Reasoning        string `json:"reasoning"`
	ReasoningContent string `json:"reasoning_content"`
	ToolCalls        []struct {
		Index    *int                `json:"index"`
		Function specdecode.ToolCall `json:"function"`
	} `json:"tool_calls"`
}

type ratedToken struct {
	Token   string       `json:"token"`
	Logprob float64      `json:"logprob"`
	Top     []ratedToken `json:"top_logprobs"`
}

// stepStats is one request's acceptance, under each engine's names.
type stepStats struct {
	Steps       *int  `json:"num_spec_steps"`
	DraftTokens *int  `json:"num_draft_tokens"`
	Accepted    *int  `json:"num_accepted_draft_tokens"`
	Histogram   []int `json:"acceptance_histogram"`
	K           int   `json:"num_spec_tokens"`

	TRTDraftTokens *int `json:"total_draft_tokens"`
	TRTAccepted    *int `json:"total_accepted_draft_tokens"`

	SGLangSteps       *int  `json:"spec_verify_ct"`
	SGLangDraftTokens *int  `json:"spec_num_proposed_drafts"`
	SGLangAccepted    *int  `json:"spec_num_correct_drafts"`
	SGLangHistogram   []int `json:"spec_correct_drafts_histogram"`
}

// counts is nil if a name is missing: these shapes are experimental, and a renamed count is not 0.
func (s *stepStats) counts() *specdecode.Counts {
	steps := cmp.Or(s.Steps, s.SGLangSteps)
	proposed := cmp.Or(s.DraftTokens, s.TRTDraftTokens, s.SGLangDraftTokens)
	accepted := cmp.Or(s.Accepted, s.TRTAccepted, s.SGLangAccepted)
	if steps == nil || proposed == nil || accepted == nil {
		return nil
	}
	return &specdecode.Counts{
		Drafts: steps, DraftTokens: *proposed, Accepted: *accepted, Source: specdecode.FromResponse,
		AcceptedPerPos: specdecode.PositionsFromHistogram(append(s.Histogram, s.SGLangHistogram...)),
	}
}

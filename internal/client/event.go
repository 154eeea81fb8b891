package client

import (
	json "github.com/goccy/go-json"

	"speceval/specdecode"
	"speceval/specdecode/verify"
)

// event is a stream's chunk or a whole reply.
type event struct {
	Choices     []choice        `json:"choices"`
	Usage       *usage          `json:"usage"`
	Error       json.RawMessage `json:"error"`
	Fingerprint string          `json:"system_fingerprint"`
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
		Content []verify.Token `json:"content"`
	} `json:"logprobs"`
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

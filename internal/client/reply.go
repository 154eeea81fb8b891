package client

import (
	"cmp"
	"strings"
	"time"

	"speceval/internal/engine"
	"speceval/specdecode"
	"speceval/specdecode/verify"
)

// Chunk is the arrival of some tokens.
type Chunk struct {
	At    time.Duration // since the request was sent
	Total int32         // tokens so far, or 0 if the server does not say
	Bytes int32         // of reasoning and answer
}

// Reply is one finished request, as it arrived.
type Reply struct {
	Engine  *engine.Engine
	Started time.Time
	Elapsed time.Duration
	Chunks  []Chunk // empty without a stream

	Tokens       *int // from usage
	PromptTokens int
	FinishReason string
	ToolCalls    []specdecode.ToolCall
	Fingerprint  string
	Rated        []verify.Token // with logprobs

	engine.Stats
	// Unbuffered is set by a caller who has seen this server's streams arrive step by step.
	Unbuffered bool

	streamed, traced  bool
	reasoning, answer strings.Builder
	reasonedLate      bool // then Output is not in the order of arrival
	maxTokens         int
	outputBytes       int // with the arguments of tool calls
	reasoningTokens   int
	idCount           int
	ids               []int
	pieces            []string // the text of each of ids
	firstEvent        []byte   // of a traced reply
	finishedAt        time.Duration
}

// add takes in one event.
func (r *Reply) add(e *event, at time.Duration) {
	total := 0
	if e.Usage != nil && e.Usage.Completion != nil {
		total = *e.Usage.Completion
		r.Tokens, r.PromptTokens = e.Usage.Completion, e.Usage.Prompt
		r.reasoningTokens = e.Usage.Details.Reasoning
	}
	r.Fingerprint = cmp.Or(r.Fingerprint, e.Fingerprint)
	if len(e.Choices) > 0 {
		r.addChoice(&e.Choices[0], total, at)
	}
}

func (r *Reply) addChoice(c *choice, total int, at time.Duration) {
	m := cmp.Or(c.Message, &c.Delta)
	reasoning := cmp.Or(m.Reasoning, m.ReasoningContent) // some servers send both
	r.reasonedLate = r.reasonedLate || (reasoning != "" && r.answer.Len() > 0)
	r.reasoning.WriteString(reasoning)
	r.answer.WriteString(m.Content)
	r.outputBytes += len(reasoning) + len(m.Content)
	for _, call := range m.ToolCalls {
		r.outputBytes += len(call.Function.Name) + len(call.Function.Arguments)
		r.addToolCall(call.Index, call.Function)
	}
	if c.FinishReason != "" && r.FinishReason == "" {
		r.FinishReason, r.finishedAt = c.FinishReason, at
	}
	if c.Logprobs != nil {
		r.Rated = append(r.Rated, c.Logprobs.Content...)
	}
	if len(c.TokenIDs) > 0 {
		r.idCount += len(c.TokenIDs)
		total = cmp.Or(total, r.idCount)
		if r.traced {
			r.ids = append(r.ids, c.TokenIDs...)
		}
	}
	if !r.streamed {
		return
	}

	chunk := Chunk{at, int32(total), int32(len(reasoning) + len(m.Content))}
	var last Chunk
	if len(r.Chunks) > 0 {
		last = r.Chunks[len(r.Chunks)-1]
	}
	switch {
	case chunk.Total > 0 && chunk.Total == last.Total: // one step in several chunks
		r.Chunks[len(r.Chunks)-1].Bytes += chunk.Bytes
	case chunk.Bytes > 0, len(m.ToolCalls) > 0, len(c.TokenIDs) > 0, last.Total > 0 && chunk.Total > last.Total:
		r.Chunks = append(r.Chunks, chunk)
	}
}

func (r *Reply) addToolCall(index *int, part specdecode.ToolCall) {
	at := len(r.ToolCalls) - 1
	if index != nil && r.streamed {
		at = *index
	} else if part.Name != "" {
		at++
	}
	if at < 0 || at >= len(r.ToolCalls) {
		r.ToolCalls = append(r.ToolCalls, part)
		return
	}
	r.ToolCalls[at].Name = cmp.Or(r.ToolCalls[at].Name, part.Name)
	r.ToolCalls[at].Arguments += part.Arguments
}

func (r *Reply) counted() int {
	if r.Tokens == nil {
		return r.idCount
	}
	return max(*r.Tokens, r.idCount)
}

// received changes whenever the reply gets further.
func (r *Reply) received() int { return r.outputBytes + r.counted() + len(r.FinishReason) }

// endless leaves much room, since some servers do not count reasoning towards the limit.
func (r *Reply) endless(events int) bool {
	const spareTokens, bytesPerToken = 1 << 16, 64
	return max(events, r.counted()) > 4*r.maxTokens+spareTokens ||
		r.outputBytes > MaxEventBytes+bytesPerToken*r.maxTokens
}

// settleTokens distrusts a usage that the reply itself disproves.
func (r *Reply) settleTokens() {
	hasOutput := r.reasoning.Len()+r.answer.Len()+len(r.ToolCalls) > 0
	if r.Tokens != nil && (*r.Tokens < 0 || (*r.Tokens == 0 && hasOutput)) {
		r.Tokens = nil
	}
}

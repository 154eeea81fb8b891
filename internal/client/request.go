package client

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"speceval/internal/engine"
	"speceval/prompts"
	"speceval/specdecode"
)

// topLogprobs is how many rivals are asked for. More than four are seldom close.
const topLogprobs = 5

// Template is a request in one engine's dialect, less the prompt.
type Template struct {
	// Request is what is really asked: a setting that the engine cannot take is cleared.
	Request specdecode.Request
	Fields  map[string]json.RawMessage
	Traced  bool

	opening []byte // Fields as an object without its closing brace
}

// Template translates a request. A traced one also asks for, and keeps, what each step gave.
func (c *Client) Template(r specdecode.Request, traced bool) (*Template, error) {
	e := c.Engine
	fields := map[string]json.RawMessage{
		"model": encode(c.Model), "max_tokens": encode(r.MaxTokens), "stream": encode(r.Stream),
		"temperature": encode(r.Temperature), "top_p": encode(r.TopP),
		"frequency_penalty": encode(r.FrequencyPenalty), "seed": encode(r.Seed),
	}
	maps.DeleteFunc(fields, func(_ string, value json.RawMessage) bool { return !isSet(value) })
	maps.Copy(fields, e.Always)
	for name, value := range r.ExtraBody {
		fields[name] = encode(value) // for one spacing
	}
	if r.Stream {
		options := map[string]bool{"include_usage": true}
		if e.Takes.ContinuousUsage && (traced || !e.Takes.TokenIDs) {
			options["continuous_usage_stats"] = true
		}
		fields["stream_options"] = encode(options)
		if e.Takes.TokenIDs {
			fields["return_token_ids"] = encode(true)
		}
	}
	if r.Logprobs {
		fields["logprobs"], fields["top_logprobs"] = encode(true), encode(topLogprobs)
	}
	r.IgnoreEOS = r.IgnoreEOS && (e.Takes.IgnoreEOS || e == engine.Generic)
	if r.IgnoreEOS || e.Takes.IgnoreEOS {
		fields["ignore_eos"] = encode(r.IgnoreEOS)
	}
	if !e.Takes.TemplateKwargs {
		r.ReasoningEffort = ""
	}
	if r.ReasoningEffort != "" {
		kwargs := map[string]json.RawMessage{"reasoning_effort": encode(r.ReasoningEffort)}
		if given := fields["chat_template_kwargs"]; isSet(given) && json.Unmarshal(given, &kwargs) != nil {
			return nil, newError(BadSetting, "chat_template_kwargs in --extra-body must be a JSON object")
		}
		fields["chat_template_kwargs"] = encode(kwargs)
		// The top-level field also switches thinking on, so only the model that reads nothing else gets it.
		isGPTOSS := strings.Contains(strings.ToLower(c.Model+" "+c.modelRoot), "gpt-oss")
		if isGPTOSS && fields["reasoning_effort"] == nil {
			fields["reasoning_effort"] = kwargs["reasoning_effort"]
		}
	}
	return &Template{r, fields, traced, bytes.TrimSuffix(encode(fields), []byte("}"))}, nil
}

// Question is one request's share of a conversation.
type Question struct {
	Prompt  prompts.Prompt
	History []string // the answers to the turns before this one
	Salt    string   // requests with different salts share no prefix cache, where the engine allows
	Seed    *int64   // for a template that has none
}

func (c *Client) body(t *Template, q Question) []byte {
	messages := slices.Clone(q.Prompt.Messages)
	for turn, answer := range q.History {
		messages = append(messages,
			prompts.NewMessage("assistant", answer), prompts.NewMessage("user", q.Prompt.FollowUps[turn]))
	}
	parts := [][]byte{t.opening, []byte(`,"messages":[`)}
	for _, message := range messages {
		parts = append(parts, message, []byte(","))
	}
	parts[len(parts)-1] = []byte("]")
	if q.Prompt.Tools != nil {
		parts = append(parts, []byte(`,"tools":`), q.Prompt.Tools)
	}
	if q.Prompt.ToolChoice != nil {
		parts = append(parts, []byte(`,"tool_choice":`), q.Prompt.ToolChoice)
	}
	if q.Seed != nil {
		parts = append(parts, []byte(`,"seed":`), encode(q.Seed))
	}
	if c.Engine.Takes.CacheSalt {
		parts = append(parts, []byte(`,"cache_salt":`), encode(q.Salt))
	}
	return slices.Concat(append(parts, []byte("}"))...)
}

// encode is for values that cannot fail to encode.
func encode[T any](value T) json.RawMessage {
	data, _ := json.Marshal(value)
	return data
}

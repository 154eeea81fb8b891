// Package prompts reads, selects and synthesises the prompts that speceval sends.
package prompts

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"speceval/specdecode"
)

// Prompt is one conversation to measure. Its methods never change the receiver's slices.
type Prompt struct {
	ID         json.RawMessage `json:"id"`                   // a JSON string or number, as the file gave it
	Category   string          `json:"cat"`                  // "default" if the file gave none
	Messages   []Message       `json:"messages"`             // the first request
	FollowUps  []string        `json:"follow_ups,omitempty"` // later user turns, each sent after the model's own reply
	Tools      json.RawMessage `json:"tools,omitempty"`
	ToolChoice json.RawMessage `json:"tool_choice,omitempty"`
}

// ownPrompt makes a one-message prompt that comes from no file.
func ownPrompt(category, id, text string) Prompt {
	return Prompt{ID: encode(id), Category: category, Messages: []Message{NewMessage(roleUser, text)}}
}

// Name is the id as text, the same as in the prompt's records.
func (p Prompt) Name() string { return specdecode.Record{ID: p.ID}.Name() }

// Hash identifies what is sent, in 16 hex digits. The id, the category, and the spacing,
// escaping and key order of the JSON do not affect it. Result files store it, so it must never change.
func (p Prompt) Hash() string {
	messages := make([]any, len(p.Messages))
	for i, m := range p.Messages {
		messages[i] = canonical(m)
	}
	followUps := append([]string{}, p.FollowUps...)
	sum := sha256.Sum256(encode([]any{messages, followUps, canonical(p.Tools), canonical(p.ToolChoice)}))
	return hex.EncodeToString(sum[:8])
}

// canonical decodes raw into values that encode with sorted keys and one style of escapes.
func canonical(raw json.RawMessage) any {
	if len(raw) == 0 {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil {
		return string(raw)
	}
	return value
}

// Transcript is the first request as readable text. A lone user message is just its text;
// otherwise each message is led by its role. The caller escapes it for its own medium.
func (p Prompt) Transcript() string {
	blocks := make([]string, len(p.Messages))
	for i, m := range p.Messages {
		fields := openMessage(m)
		if len(p.Messages) == 1 && fields.role() == roleUser {
			return fields.text()
		}
		blocks[i] = fmt.Sprintf("%s: %s", fields.role(), fields.text())
	}
	return strings.Join(blocks, "\n\n")
}

// WithSystem puts text first as the system message. The prompt's own system text, where
// tool prompts keep their schemas, follows it in the same message: many chat templates allow only one.
func (p Prompt) WithSystem(text string) Prompt {
	if text == "" {
		return p
	}
	if len(p.Messages) > 0 && isSystem(openMessage(p.Messages[0]).role()) {
		return p.WithPrefix(text + "\n\n")
	}
	p.Messages = append([]Message{NewMessage(roleSystem, text)}, p.Messages...)
	return p
}

// WithPrefix puts text at the very start of the first message, which defeats a prefix cache.
// No separator is added.
func (p Prompt) WithPrefix(text string) Prompt {
	return p.withText(0, text, atStart)
}

// WithSuffix appends text to the last user message of the first request. No separator is added.
func (p Prompt) WithSuffix(text string) Prompt {
	for i, m := range slices.Backward(p.Messages) {
		if openMessage(m).role() == roleUser {
			return p.withText(i, text, atEnd)
		}
	}
	return p
}

func (p Prompt) withText(index int, text string, where edge) Prompt {
	if text == "" || index >= len(p.Messages) {
		return p
	}
	fields := openMessage(p.Messages[index])
	fields["content"] = extendContent(fields["content"], text, where)
	p.Messages = slices.Clone(p.Messages)
	p.Messages[index] = encode(fields)
	return p
}

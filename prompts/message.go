package prompts

import (
	"encoding/json"
	"slices"
	"strings"
)

// Message is one chat message as compact JSON. It is passed to the server intact.
type Message = json.RawMessage

const (
	roleSystem    = "system"
	roleUser      = "user"
	roleAssistant = "assistant"
)

// NewMessage makes a message of plain text.
func NewMessage(role, content string) Message {
	return encode(struct {
		Role    string `json:"role"`
		Content string `json:"content"`
	}{role, content})
}

func isSystem(role string) bool { return role == roleSystem || role == "developer" }

// encode is for strings and for JSON that has been parsed already, which cannot fail to encode.
func encode(value any) json.RawMessage {
	raw, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return raw
}

func asString(raw json.RawMessage) (text string, ok bool) {
	ok = len(raw) > 0 && raw[0] == '"' && json.Unmarshal(raw, &text) == nil
	return text, ok
}

// messageFields is a message, or one content part, taken apart by key.
type messageFields map[string]json.RawMessage

// openMessage gives no fields for anything but a JSON object.
func openMessage(m Message) messageFields {
	var fields messageFields
	if json.Unmarshal(m, &fields) != nil || fields == nil {
		return messageFields{}
	}
	return fields
}

func (f messageFields) role() string {
	role, _ := asString(f["role"])
	return role
}

// text renders the content and any tool calls. A part that is not text shows as its type.
func (f messageFields) text() string {
	var lines []string
	if text, ok := asString(f["content"]); ok && text != "" {
		lines = append(lines, text)
	}
	for _, raw := range contentParts(f["content"]) {
		part := openMessage(raw)
		text, ok := asString(part["text"])
		if !ok {
			kind, _ := asString(part["type"])
			text = "[" + kind + "]"
		}
		lines = append(lines, text)
	}
	if calls := f["tool_calls"]; len(contentParts(calls)) > 0 {
		lines = append(lines, "[tool_calls] "+string(encode(calls)))
	}
	return strings.Join(lines, "\n")
}

// contentParts is empty for anything but a JSON array.
func contentParts(content json.RawMessage) []json.RawMessage {
	var parts []json.RawMessage
	if json.Unmarshal(content, &parts) != nil {
		return nil
	}
	return parts
}

type edge bool

const (
	atStart edge = true
	atEnd   edge = false
)

// extendContent adds text at one edge of a message's content, be that a string or a list of parts.
func extendContent(content json.RawMessage, text string, where edge) json.RawMessage {
	parts := contentParts(content)
	if len(parts) == 0 {
		own, _ := asString(content)
		if where == atStart {
			return encode(text + own)
		}
		return encode(own + text)
	}
	outermost, beyond := len(parts)-1, len(parts)
	if where == atStart {
		outermost, beyond = 0, 0
	}
	// Servers put a newline between text parts, so extend the part that is there.
	part := openMessage(parts[outermost])
	if _, ok := asString(part["text"]); ok {
		part["text"] = extendContent(part["text"], text, where)
		parts[outermost] = encode(part)
		return encode(parts)
	}
	return encode(slices.Insert(parts, beyond, encode(map[string]string{"type": "text", "text": text})))
}

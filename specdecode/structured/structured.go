// Package structured says whether a reply has the form that was asked for: tool calls that fit their tools'
// schemas, and an answer that fits the response format.
package structured

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"speceval/specdecode"
)

// Validator judges the replies to one kind of request. It is not safe for concurrent use.
type Validator struct {
	maxTokens int
	wantsJSON bool
	answer    *schema            // nil if any JSON will do
	tools     map[string]toolbox // by the JSON of a prompt's tools
}

// toolbox has each tool's parameters by its name. A nil schema takes any object.
type toolbox map[string]*schema

// New finds the response format among the request's extra fields, under OpenAI's name or vLLM's.
func New(request specdecode.Request) *Validator {
	v := &Validator{maxTokens: request.MaxTokens, tools: map[string]toolbox{}}
	format := gjson.ParseBytes(request.ExtraBody["response_format"])
	switch vllm := gjson.GetBytes(request.ExtraBody["structured_outputs"], "json"); {
	case format.Get("type").Str == "json_object":
		v.wantsJSON, v.answer = true, compile(cmp.Or(format.Get("schema").Raw, `{"type":"object"}`))
	case format.Get("type").Str == "json_schema":
		v.wantsJSON, v.answer = true, compile(format.Get("json_schema.schema").Raw)
	case vllm.Exists():
		v.wantsJSON, v.answer = true, compile(vllm.String())
	}
	return v
}

// Mark sets a record's ValidStructure, and flags it if that is false. It leaves a reply that was free to be
// prose, and one that the token limit cut short, which is no fault of the server's.
func (v *Validator) Mark(r *specdecode.Record, tools, toolChoice json.RawMessage) {
	choice := gjson.ParseBytes(toolChoice)
	mustCall := tools != nil && (choice.Str == "required" || choice.Get("function.name").Exists())
	_, answer := r.Parts()
	found := invalid
	switch {
	case r.FinishReason == "length" || r.Tokens >= v.maxTokens:
		return
	case tools != nil && len(r.ToolCalls) > 0:
		found = v.toolbox(tools).judge(r.ToolCalls, choice.Get("function.name").Str)
	case mustCall && r.Turn == 0:
	case v.wantsJSON:
		found = v.answer.judge(answer)
	default:
		return
	}
	if found != unjudged {
		r.ValidStructure = new(found == valid)
	}
	if found == invalid {
		r.Flags = append(r.Flags, specdecode.InvalidStructuredOutput)
	}
}

func (v *Validator) toolbox(tools json.RawMessage) toolbox {
	if box, known := v.tools[string(tools)]; known {
		return box
	}
	const mostKept = 256 // a data set can have other tools in every row
	if len(v.tools) == mostKept {
		clear(v.tools)
	}
	box := toolbox{}
	for _, function := range gjson.GetBytes(tools, "#.function").Array() {
		box[function.Get("name").Str] = compile(function.Get("parameters").Raw)
	}
	v.tools[string(tools)] = box
	return box
}

// judge finds whether every call is to one of the tools, with arguments that fit. only may name the one tool.
func (box toolbox) judge(calls []specdecode.ToolCall, only string) validity {
	found := valid
	for _, call := range calls {
		parameters, known := box[call.Name]
		arguments := cmp.Or(strings.TrimSpace(call.Arguments), "{}")
		if !known || cmp.Or(only, call.Name) != call.Name || arguments[0] != '{' {
			return invalid
		}
		found = min(found, parameters.judge(arguments))
	}
	return found
}

package result

import (
	"slices"

	"github.com/tidwall/gjson"

	"speceval/prompts"
)

// writtenOrder is keys that every version has written in this order, which is sorted neither by name nor by length.
var writtenOrder = []string{"model", "schema_version", "kind", "status", "settings", "server", "provenance"}

// unorderedFields are request fields whose own keys are only looked up.
var unorderedFields = []string{"chat_template_kwargs", "stream_options", "logit_bias"}

func inWrittenOrder(keys []string) bool {
	var places []int
	for _, key := range keys {
		if place := slices.Index(writtenOrder, key); place >= 0 {
			places = append(places, place)
		}
	}
	return slices.IsSorted(places)
}

// KeyOrderLost reports whether the file was saved again with its keys in another order, as by jq -S, and holds JSON
// that a server prints or generates in the order given. Its requests can then no longer be sent as they were.
func (f *File) KeyOrderLost() bool {
	if !f.reordered {
		return false
	}
	for name, raw := range f.Settings.Request.ExtraBody {
		value := gjson.ParseBytes(raw)
		if slices.Contains(unorderedFields, name) {
			value = value.Get("@values")
		}
		if hasKeyOrder(value) {
			return true
		}
	}
	return slices.ContainsFunc(f.Prompts, func(p prompts.Prompt) bool {
		return hasKeyOrder(gjson.ParseBytes(p.Tools)) || slices.ContainsFunc(p.Messages, messageHasKeyOrder)
	})
}

// messageHasKeyOrder passes over the protocol's own objects: a chat template takes those apart by name.
func messageHasKeyOrder(m prompts.Message) bool {
	for key, value := range gjson.ParseBytes(m).Map() {
		if key == "tool_calls" {
			value = value.Get("#.function.arguments")
		}
		if key != "content" && hasKeyOrder(value) {
			return true
		}
	}
	return false
}

// hasKeyOrder reports whether an object with several keys is anywhere in value.
func hasKeyOrder(value gjson.Result) bool {
	if value.Type != gjson.JSON {
		return false
	}
	inner := value.Get("@values").Array()
	return value.IsObject() && len(inner) > 1 || slices.ContainsFunc(inner, hasKeyOrder)
}

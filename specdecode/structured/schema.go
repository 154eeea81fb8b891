package structured

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/tidwall/gjson"
)

// schema is a JSON Schema that is ready for use. A nil one takes anything.
type schema struct {
	*jsonschema.Resolved
	widest int
}

// compile gives nil for a schema that is absent or cannot be used, such as one that refers to another document.
// Nothing is ever fetched.
func compile(text string) *schema {
	var tree any // the user's own JSON
	if json.Unmarshal([]byte(text), &tree) != nil {
		return nil
	}
	standardise(tree)
	standard, _ := json.Marshal(tree) // it was JSON
	var parsed jsonschema.Schema
	if json.Unmarshal(standard, &parsed) != nil || refersToItself(gjson.ParseBytes(standard)) {
		return nil
	}
	resolved, err := parsed.Resolve(nil)
	if err != nil {
		return nil
	}
	return &schema{resolved, widestChoice(gjson.ParseBytes(standard))}
}

var jsonTypes = []string{"object", "array", "string", "number", "integer", "boolean", "null"}

// standardise keeps one odd keyword from making every call invalid, or the whole schema unusable. Tool schemas
// are often OpenAPI's, an older draft's or Python's.
func standardise(node any) {
	if list, ok := node.([]any); ok {
		for _, item := range list {
			standardise(item)
		}
	}
	schema, _ := node.(map[string]any)
	if tuple, ok := schema["items"].([]any); ok {
		schema["prefixItems"], schema["items"] = tuple, schema["additionalItems"]
	}
	for key, value := range schema {
		switch named, _ := value.(map[string]any); {
		case key == "enum" || key == "const":
		case unusable(key, value):
			delete(schema, key)
		case slices.Contains([]string{"properties", "patternProperties", "$defs", "definitions"}, key):
			standardise(slices.Collect(maps.Values(named)))
		default:
			standardise(value)
		}
	}
	if kind, ok := schema["type"].(string); ok && schema["nullable"] == true {
		schema["type"] = []string{kind, "null"}
	}
}

// unusable reports whether a keyword is best left out: it says nothing of what is valid, or cannot be applied.
func unusable(key string, value any) bool {
	switch key {
	case "$schema", "$id", "default", "examples", "title", "description", "additionalItems":
		return true
	case "type":
		kinds, isList := value.([]any)
		if !isList {
			kinds = []any{value}
		}
		return slices.ContainsFunc(kinds, func(kind any) bool { return !slices.Contains(jsonTypes, fmt.Sprint(kind)) })
	case "pattern":
		_, err := regexp.Compile(fmt.Sprint(value))
		return err != nil
	case "multipleOf": // a decimal fraction has no exact multiples in binary
		factor, _ := value.(float64)
		return factor < 1 || factor != math.Trunc(factor)
	case "required", "exclusiveMinimum", "exclusiveMaximum":
		_, isFlag := value.(bool)
		return isFlag || value == nil
	}
	return value == nil
}

// widestChoice is the most alternatives that one of a schema's keywords has, if its references unfold without end or
// nearly so, and otherwise 1. Validation can then try each alternative again at every depth of a value.
func widestChoice(root gjson.Result) int {
	const mostReferences = 1e4
	widest := 1
	if unfolded(root, root, map[string]float64{}) <= mostReferences {
		return widest
	}
	for _, key := range []string{"anyOf", "oneOf", "allOf"} {
		for _, choice := range root.Get("@dig:" + key).Array() {
			widest = max(widest, len(choice.Array()))
		}
	}
	return widest
}

// unfolded counts the references in a schema, and in all that they lead to. It is infinite for a recursive schema.
func unfolded(root, schema gjson.Result, known map[string]float64) (references float64) {
	for _, ref := range schema.Get("@dig:$ref").Array() {
		if ref.Type != gjson.String { // a property that is called $ref
			continue
		}
		if _, seen := known[ref.Str]; !seen {
			known[ref.Str] = math.Inf(1)
			known[ref.Str] = unfolded(root, follow(root, ref.Str), known)
		}
		references += 1 + known[ref.Str]
	}
	return references
}

func follow(root gjson.Result, pointer string) gjson.Result {
	for _, name := range strings.Split(pointer, "/")[1:] {
		root = root.Get(gjson.Escape(name))
	}
	return root
}

func depth(value any) (deepest int) {
	children, _ := value.([]any)
	if object, ok := value.(map[string]any); ok {
		children = slices.Collect(maps.Values(object))
	}
	for _, child := range children {
		deepest = max(deepest, 1+depth(child))
	}
	return deepest
}

// validity is in order, so that several values together have the least of theirs.
type validity int

const (
	invalid validity = iota
	unjudged
	valid
)

// judge leaves a text unjudged where the answer could take minutes.
func (s *schema) judge(text string) validity {
	const mostTries = 1e5
	var value any
	switch {
	case json.Unmarshal([]byte(text), &value) != nil:
		return invalid
	case s == nil:
		return valid
	case math.Pow(float64(s.widest), float64(depth(value))) > mostTries:
		return unjudged
	case s.Validate(value) != nil:
		return invalid
	}
	return valid
}

// sameValueKeywords lead to schemas that are held against the same value, and not a part of it.
var sameValueKeywords = []string{
	"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas.@values", "dependencies.@values",
}

var plainPointer = regexp.MustCompile(`^#(/[^/%~]+)*$`)

// refersToItself reports whether following references can come back to a schema without going into the value,
// which would never end. It also refuses references that are not plain pointers, which it cannot follow.
func refersToItself(root gjson.Result) bool {
	const mostSteps = 10000
	steps := 0
	var loops func(schema gjson.Result) bool
	loops = func(schema gjson.Result) bool {
		steps++
		if steps > mostSteps || schema.Get(`$dynamicRef`).Exists() {
			return true
		}
		if ref := schema.Get(`$ref`); ref.Type == gjson.String {
			target := follow(root, ref.Str)
			if !plainPointer.MatchString(ref.Str) || !target.IsObject() || loops(target) {
				return true
			}
		}
		for _, key := range sameValueKeywords {
			if slices.ContainsFunc(schema.Get(key).Array(), loops) {
				return true
			}
		}
		return false
	}
	var anywhere func(node gjson.Result) bool
	anywhere = func(node gjson.Result) (found bool) {
		steps = 0
		if node.IsObject() && loops(node) {
			return true
		}
		if node.Type == gjson.JSON {
			node.ForEach(func(_, child gjson.Result) bool {
				found = anywhere(child)
				return !found
			})
		}
		return found
	}
	return anywhere(root)
}

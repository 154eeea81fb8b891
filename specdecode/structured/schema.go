package structured

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/tidwall/gjson"
)

// compile gives nil for a schema that is absent or cannot be used, such as one that refers to another document.
// Nothing is ever fetched.
func compile(text string) *jsonschema.Resolved {
	var tree any // the user's own JSON
	if json.Unmarshal([]byte(text), &tree) != nil {
		return nil
	}
	standardise(tree)
	standard, _ := json.Marshal(tree) // it was JSON
	var schema jsonschema.Schema
	if json.Unmarshal(standard, &schema) != nil || refersToItself(gjson.ParseBytes(standard)) {
		return nil
	}
	resolved, _ := schema.Resolve(nil)
	return resolved
}

var jsonTypes = []string{"object", "array", "string", "number", "integer", "boolean", "null"}

// standardise drops or rewrites what tool schemas often have and JSON Schema lacks, which would make every call
// invalid: types such as "dict", OpenAPI's nullable, and `"required": true` on a property.
func standardise(node any) {
	if list, ok := node.([]any); ok {
		for _, item := range list {
			standardise(item)
		}
	}
	schema, _ := node.(map[string]any)
	if kind, ok := schema["type"].(string); ok && !slices.Contains(jsonTypes, kind) {
		delete(schema, "type")
	} else if ok && schema["nullable"] == true {
		schema["type"] = []string{kind, "null"}
	}
	if _, isFlag := schema["required"].(bool); isFlag {
		delete(schema, "required")
	}
	for key, value := range schema {
		switch named, _ := value.(map[string]any); key {
		case "$schema", "$id":
			delete(schema, key)
		case "properties", "patternProperties", "$defs", "definitions":
			standardise(slices.Collect(maps.Values(named)))
		case "enum", "const", "default", "examples":
		default:
			standardise(value)
		}
	}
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
			target := root
			for _, name := range strings.Split(ref.Str, "/")[1:] {
				target = target.Get(gjson.Escape(name))
			}
			if !plainPointer.MatchString(ref.Str) || !target.Exists() || loops(target) {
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

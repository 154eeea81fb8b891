package prompts

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// The keys that a row may use, in order of preference.
var (
	promptKeys   = []string{"messages", "conversations", "conversation", "turns", "prompt", "question"}
	idKeys       = []string{"id", "question_id", "task_id", "custom_id", "prompt_id"}
	categoryKeys = []string{"cat", "category"}
	systemKeys   = []string{"system", "system_prompt"}
)

const promptKeysInWords = `"messages", "conversations", "turns", "prompt" or "question"`

// row is a JSON object, a table row or a line of text, as named values. Every format becomes rows.
type row []field

type field struct {
	name  string // as the file spells it
	key   string // the name after foldKey
	value gjson.Result
}

// foldKey makes "Question ID" the same key as "question_id".
func foldKey(name string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), " ", "_")
}

func textField(name, text string) field {
	return field{name, foldKey(name), gjson.Result{Type: gjson.String, Str: text}}
}

func textRow(text string) row { return row{textField("prompt", text)} }

func objectRow(object gjson.Result) row {
	r := make(row, 0, 4)
	object.ForEach(func(name, value gjson.Result) bool {
		r = append(r, field{name.Str, foldKey(name.Str), value})
		return true
	})
	return r
}

func (r row) has(key string) bool {
	return slices.ContainsFunc(r, func(f field) bool { return f.key == key })
}

func (r row) hasPrompt() bool { return slices.ContainsFunc(promptKeys, r.has) }

// get finds a value. Null and blank text count as absent, which is how exports write a missing value.
func (r row) get(key string) (gjson.Result, error) {
	var found *field
	for i := range r {
		if r[i].key != key {
			continue
		}
		if found != nil {
			return gjson.Result{}, fmt.Errorf("%s and %s are the same key: keep one",
				quote(found.name), quote(r[i].name))
		}
		found = &r[i]
	}
	if found == nil || found.value.Type == gjson.Null || found.value.Type == gjson.String && isBlank(found.value.Str) {
		return gjson.Result{}, nil
	}
	return found.value, nil
}

// list finds an array, or text that holds one as JSON, as a table's cell must.
func (r row) list(key string) (gjson.Result, error) {
	value, err := r.get(key)
	if err != nil || !value.Exists() {
		return value, err
	}
	if list := embeddedJSON(value); list.IsArray() {
		return list, nil
	}
	return value, fmt.Errorf("%q must be a JSON array, not %s", key, quote(value.String()))
}

func embeddedJSON(value gjson.Result) gjson.Result {
	if value.Type == gjson.String && json.Valid([]byte(value.Str)) {
		return gjson.Parse(value.Str)
	}
	return value
}

// text finds the one string that a row gives under any of keys. A number counts as its digits.
func (r row) text(keys []string) (string, error) {
	var text, from string
	for _, key := range keys {
		value, err := r.scalar(key)
		if err != nil {
			return "", err
		}
		given := cmp.Or(value.Str, value.Raw)
		if given == "" {
			continue
		}
		if text != "" && given != text {
			return "", fmt.Errorf("%q and %q disagree: keep one", from, key)
		}
		text, from = given, key
	}
	return text, nil
}

func (r row) scalar(key string) (gjson.Result, error) {
	value, err := r.get(key)
	if value.Exists() && value.Type != gjson.String && value.Type != gjson.Number {
		return value, fmt.Errorf("%q must be a string or a number, not %s", key, quote(value.Raw))
	}
	return value, err
}

// id is nil if the row has none.
func (r row) id() (json.RawMessage, error) {
	for _, key := range idKeys {
		switch value, err := r.scalar(key); {
		case err != nil:
			return nil, err
		case value.Type == gjson.Number:
			return json.RawMessage(value.Raw), nil
		case value.Type == gjson.String:
			return encode(strings.TrimSpace(value.Str)), nil
		}
	}
	return nil, nil
}

func (r row) prompt() (Prompt, error) {
	body, err := r.get("body")
	if err != nil {
		return Prompt{}, err
	}
	if body.IsObject() { // an OpenAI batch request
		r = slices.Concat(r, objectRow(body))
	}
	p, err := r.conversation()
	if err != nil {
		return p, err
	}
	if p.ID, err = r.id(); err != nil {
		return p, err
	}
	category, err := r.text(categoryKeys)
	if err != nil {
		return p, err
	}
	// A substring would keep the whole file in memory.
	p.Category = strings.Clone(cmp.Or(strings.TrimSpace(category), "default"))
	if p.Tools, p.ToolChoice, err = r.tools(); err != nil {
		return p, err
	}
	system, err := r.text(systemKeys)
	return p.WithSystem(system), err
}

func (r row) tools() (tools, choice json.RawMessage, err error) {
	list, err := r.list("tools")
	if err != nil {
		return nil, nil, err
	}
	if list.Get("0").Exists() {
		tools = compact(list.Raw)
	}
	value, err := r.get("tool_choice")
	switch object := embeddedJSON(value); {
	case object.IsObject():
		choice = compact(object.Raw)
	case value.Type == gjson.String:
		choice = encode(value.Str)
	case value.Exists():
		err = fmt.Errorf(`"tool_choice" must be a string or an object, not %s`, quote(value.Raw))
	}
	return tools, choice, err
}

// compact gives the form that encoding/json writes, so a stored prompt reads back byte for byte.
// Key order is kept: a chat template prints a tool's schema in the order it was given.
func compact(valid string) json.RawMessage { return encode(json.RawMessage(valid)) }

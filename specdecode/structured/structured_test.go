package structured

import (
	"encoding/json"
	"strings"
	"testing"

	"speceval/specdecode"
)

func verdict(r specdecode.Record) string {
	if r.ValidStructure == nil {
		return "free"
	}
	if *r.ValidStructure == r.Has(specdecode.InvalidStructuredOutput) {
		return "flagged wrongly"
	}
	return map[bool]string{true: "valid", false: "invalid"}[*r.ValidStructure]
}

func toolWith(schema string) []byte {
	return []byte(`[{"type":"function","function":{"name":"g"}},{"function":{"name":"f","parameters":` + schema + `}}]`)
}

func TestToolCalls(t *testing.T) {
	const city = `{"type":"object","properties":{"city":{"type":"string"}},"required":["city"]}`
	for _, c := range []struct{ schema, choice, name, arguments, want string }{
		{city, "", "f", `{"city":"Oslo"}`, "valid"},
		{city, "", "f", `{}`, "invalid"},
		{city, "", "f", `{"city":3}`, "invalid"},
		{city, "", "f", `{"city":"Os`, "invalid"},
		{city, "", "h", `{"city":"Oslo"}`, "invalid"},
		{city, "", "g", ``, "valid"},
		{city, "", "g", `[1]`, "invalid"},
		{city, `{"function":{"name":"f"}}`, "g", `{}`, "invalid"},
		{city, "", "", "", "free"},
		{city, `"required"`, "", "", "invalid"},
		{`{"type":"dict","properties":{"type":{"type":"float","required":true}}}`, "", "f", `{"type":1.5}`, "valid"},
		{`{"type":"dict","required":["a"]}`, "", "f", `{}`, "invalid"},
		{`{"properties":{"a":{"type":"string","nullable":true}}}`, "", "f", `{"a":null}`, "valid"},
		{`{"$schema":"http://json-schema.org/draft-04/schema#","required":["a"]}`, "", "f", `{"a":1}`, "valid"},
		{`{"properties":{"a":{"$ref":"#/$defs/n"}},"$defs":{"n":{"type":"integer"}}}`, "", "f", `{"a":"x"}`, "invalid"},
		{`{"type":"object","properties":{"a":{"$ref":"#"}}}`, "", "f", `{"a":{"a":1}}`, "invalid"},
		{`{"properties":{"a":{"multipleOf":0.01,"type":["float","null"]}}}`, "", "f", `{"a":19.99}`, "valid"},
		{`{"required":["a"],"pattern":"(?=x)","exclusiveMinimum":true,"examples":"x"}`, "", "f", `{}`, "invalid"},
		{`{"properties":{"a":{"items":[{"type":"string"}]}}}`, "", "f", `{"a":[1]}`, "invalid"},
		{`{"properties":{"a":{"$ref":"#/properties/a/not","not":null}}}`, "", "f", `{"a":1}`, "valid"},
		{`{"anyOf":[` + strings.Repeat(`{"properties":{"a":{"$ref":"#"}}},`, 3) + `{}]}`, "", "f",
			strings.Repeat(`{"a":`, 40) + "1" + strings.Repeat("}", 40), "free"},
		{`{"required":["b"],"properties":{"a":{"anyOf":[` + strings.Repeat(`{"$ref":"#/$defs/o"},`, 18) +
			`{}]}},"$defs":{"o":{"type":"object"}}}`, "", "f", `{"a":{"a":{"a":{"a":1}}}}`, "invalid"},
		{`{"allOf":[{"$ref":"#"}]}`, "", "f", `{}`, "valid"},
		{`{"$ref":"elsewhere.json"}`, "", "f", `{}`, "valid"},
	} {
		r := specdecode.Record{Tokens: 9}
		if c.name != "" {
			r.ToolCalls = []specdecode.ToolCall{{Name: c.name, Arguments: c.arguments}}
		}
		New(specdecode.Request{MaxTokens: 99}).Mark(&r, toolWith(c.schema), []byte(c.choice))
		if got := verdict(r); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestAnswers(t *testing.T) {
	const schema = `{"type":"json_schema","json_schema":{"name":"n","schema":{"required":["a"]}}}`
	for _, c := range []struct {
		field, format, text string
		tokens              int
		want                string
	}{
		{"response_format", schema, "thinking\x00 {\"a\": 1}\n", 9, "valid"},
		{"response_format", schema, "\x00{}", 9, "invalid"},
		{"response_format", schema, "\x00{\"a\": ", 99, "free"},
		{"response_format", `{"type":"json_object"}`, "\x00Sure! {}", 9, "invalid"},
		{"response_format", `{"type":"text"}`, "\x00Sure!", 9, "free"},
		{"structured_outputs", `{"json":"{\"required\":[\"a\"]}"}`, "\x00{}", 9, "invalid"},
	} {
		r := specdecode.Record{Text: c.text, Tokens: c.tokens}
		extra := map[string]json.RawMessage{c.field: []byte(c.format)}
		New(specdecode.Request{MaxTokens: 99, ExtraBody: extra}).Mark(&r, nil, nil)
		if got := verdict(r); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

// Any schema must give an answer: a loop of references would overflow the stack.
func FuzzSchema(f *testing.F) {
	f.Add(`{"anyOf":[{"$ref":"#/$defs/a"}],"$defs":{"a":{"not":{"$ref":"#/anyOf/0"}}}}`, `{"a":[1]}`)
	f.Add(`{"dependentSchemas":{"a":{"$ref":"#"}},"properties":{"a":{"items":{"$ref":"#"}}}}`, `{"a":[{}]}`)
	f.Add(`{"$defs":{"a b":{"$ref":"#/$defs/a%20b"},"a%20b":{}},"$ref":"#/$defs/a%20b"}`, `{}`)
	f.Add(`{"$anchor":"x","if":{"$ref":"#x"}}`, `{}`)
	f.Fuzz(func(t *testing.T, schema, arguments string) {
		r := specdecode.Record{ToolCalls: []specdecode.ToolCall{{Name: "f", Arguments: arguments}}}
		New(specdecode.Request{MaxTokens: 99}).Mark(&r, toolWith(schema), nil)
		if got := verdict(r); got == "flagged wrongly" {
			t.Errorf("got %s", got)
		}
	})
}

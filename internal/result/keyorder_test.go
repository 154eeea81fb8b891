package result

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"speceval/prompts"
)

func sortKeys(t *testing.T, text []byte) []byte {
	var value map[string]any
	check(t, json.Unmarshal(text, &value))
	return must(json.Marshal(value))
}

func TestKeyOrderLost(t *testing.T) {
	const schema = `{"properties":{"b":{},"a":{}}}`
	call := func(arguments string) string {
		return `{"messages":[{"role":"assistant","tool_calls":[{"id":"1","function":{"name":"f","arguments":` +
			arguments + `}}]}]}`
	}
	for _, c := range []struct {
		prompt, extra string
		matters       bool
	}{
		{prompt: `{"messages":[{"role":"user","content":[{"type":"text","text":"a"}]}]}`},
		{prompt: `{"tools":[{"type":"function","function":{"name":"f"}}]}`, matters: true},
		{prompt: call(`"{\"b\":1,\"a\":2}"`)},
		{prompt: call(`{"b":1,"a":2}`), matters: true},
		{extra: `{"top_k":1,"stop":["b","a"],"response_format":{"type":"json_object"},"logit_bias":{"2":1,"1":1}}`},
		{extra: `{"chat_template_kwargs":{"thinking":true,"enable_thinking":true}}`},
		{extra: `{"chat_template_kwargs":{"documents":[{"title":"a","text":"b"}]}}`, matters: true},
		{extra: `{"structured_outputs":{"json":` + schema + `}}`, matters: true},
	} {
		f := fileOf(nil)
		f.Prompts = make([]prompts.Prompt, 1)
		if c.prompt != "" {
			check(t, json.Unmarshal([]byte(c.prompt), &f.Prompts[0]))
		} else {
			check(t, json.Unmarshal([]byte(c.extra), &f.Settings.Request.ExtraBody))
		}
		written := encoded(t, f)
		var indented bytes.Buffer
		check(t, json.Indent(&indented, written, "", "\t"))
		lost := func(text []byte) bool { return must(Decode(text)).KeyOrderLost() }
		if lost(written) || lost(indented.Bytes()) || lost(sortKeys(t, written)) != c.matters {
			t.Errorf("%s%s: as written %v, indented %v, sorted %v", c.prompt, c.extra,
				lost(written), lost(indented.Bytes()), lost(sortKeys(t, written)))
		}
	}
}

func TestStoredResultsShowSortedKeys(t *testing.T) {
	for _, path := range must(filepath.Glob("../../testdata/results/v1/*.json")) {
		text := must(os.ReadFile(path))
		if must(Decode(text)).reordered || !must(Decode(sortKeys(t, text))).reordered {
			t.Errorf("%s is not told from its sorted copy", path)
		}
	}
}

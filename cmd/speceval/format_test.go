package main

import (
	"encoding/json"
	"flag"
	"net/http"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"speceval/internal/result"
	"speceval/internal/toy"
)

var updateSchema = flag.Bool("update-schema", false, "write docs/result.schema.json from the Go types")

func TestOutputFitsTheSchema(t *testing.T) {
	schema, err := jsonschema.For[result.File](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[json.RawMessage](): {}, // the user's own JSON
	}})
	if err != nil {
		t.Fatal(err)
	}
	schema.Schema, schema.Title = "https://json-schema.org/draft/2020-12/schema", "speceval result file"
	generated, _ := json.MarshalIndent(schema, "", " ")
	path := filepath.Join(projectRoot, "docs/result.schema.json")
	if *updateSchema {
		putFile(t, path, string(generated)+"\n")
	}
	if contentOf(t, path) != string(generated)+"\n" {
		t.Fatal("the schema is out of date: go test ./cmd/speceval -run Schema -update-schema")
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}

	t.Chdir(t.TempDir())
	s := serveToyWith(t, drafting)
	s.onChat = func(n int, _ http.ResponseWriter, _ *http.Request) bool {
		if n == 3 {
			s.intrude()
		}
		return false
	}
	s.run(t, "--per-cat", "2", "--logprobs", "--label", "a=b")
	runCLI(t, serveToyWith(t, toy.Config{}).runArgs("--out", "plain.json", "--metrics-url", "none")...).expect(t, 0)
	s.load(t, "--concurrency 2 --max-tokens 8")
	runCLI(t, "report", "--redact", "--out", "public.json", "r.json").expect(t, 0)
	stored, _ := filepath.Glob(filepath.Join(projectRoot, "testdata/results/v1/*.json"))
	for _, name := range append(stored, "r.json", "plain.json", "l.json", "public.json") {
		var value map[string]any
		if err := json.Unmarshal([]byte(contentOf(t, name)), &value); err != nil {
			t.Fatal(err)
		}
		if err := resolved.Validate(value); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if value["tau"] = "high"; resolved.Validate(value) == nil {
			t.Errorf("%s: the schema accepts anything", name)
		}
	}
}

// The files in testdata/results are never edited. Those in script/ are a run cut down to the Python script's keys.
func TestStoredResultsOpenWhole(t *testing.T) {
	stored, _ := filepath.Glob(filepath.Join(projectRoot, "testdata/results/*/*"))
	if len(stored) < 5 {
		t.Fatalf("found only %v", stored)
	}
	for _, path := range stored {
		var rewritten strings.Builder
		if err := opened(t, path).Encode(&rewritten); err != nil {
			t.Fatal(err)
		}
		runCLI(t, "report", path).expect(t, 0, "SmolLM2")
		if strings.HasSuffix(path, result.JournalSuffix) {
			if got, want := len(opened(t, path).Records), strings.Count(contentOf(t, path), `{"record"`); got != want {
				t.Errorf("%s: %d of its %d records were read", path, got, want)
			}
			continue
		}
		var was, is any
		_, _ = json.Unmarshal([]byte(contentOf(t, path)), &was), json.Unmarshal([]byte(rewritten.String()), &is)
		if lost := firstLoss(was, is, false); lost != "" {
			t.Errorf("%s: %s", path, lost)
		}
	}
}

// firstLoss names a value of was that is missing or different in is. Warnings may be reworded, and the ends of
// intervals, which are computed on opening, may move.
func firstLoss(was, is any, inInterval bool) string {
	switch was := was.(type) {
	case map[string]any:
		object, _ := is.(map[string]any)
		for key, value := range was {
			if lost := firstLoss(value, object[key], inInterval || key == "ci"); lost != "" && key != "message" {
				return "." + key + lost
			}
		}
		return ""
	case []any:
		list, _ := is.([]any)
		if len(list) < len(was) {
			return " is shorter"
		}
		for i, value := range was {
			if lost := firstLoss(value, list[i], inInterval); lost != "" {
				return "[]" + lost
			}
		}
		return ""
	case float64:
		if number, ok := is.(float64); ok && (inInterval || max(number-was, was-number) <= 1e-9*max(was, -was, 1)) {
			return ""
		}
	}
	if was != is {
		return " was " + asJSON(was) + " and is " + asJSON(is)
	}
	return ""
}

func TestUnreadableResults(t *testing.T) {
	t.Chdir(t.TempDir())
	for content, want := range map[string]string{
		`{"kind":"run","per_request":{},"schema_version":2}`: "upgrade speceval",
		`{"journal":{"schema_version":2}}` + "\n":            "upgrade speceval",
		`{"model":"m"}`: "not a result file",
		`[1]`:           "not a result file",
		`{"schema_version":1,"kind":"run","per_r`:                     "not a result file",
		`{"per_request":[{"id":1,"cat":"a","n":3,"s":0}]}`:            "per_request[0] is damaged",
		`{"journal":{"schema_version":1,"kind":"run"}}` + "\n{\n{}\n": "line 2 of the journal is damaged",
	} {
		runCLI(t, "report", putFile(t, "r.json", content)).expect(t, exitUsage, "r.json", want)
	}
}

package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"speceval/specdecode"
)

// servePlain has only chat, and lists a model under an owner unless that is empty. Every reply is 7 tokens.
func servePlain(t *testing.T, owner string) *testServer {
	routes := http.NewServeMux()
	routes.HandleFunc("/v1/chat/completions", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"one two three"}}]}`+"\n\n",
			`data: {"choices":[{"delta":{},"finish_reason":"stop"}]}`+"\n\n",
			`data: {"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":7}}`+"\n\n")
	})
	if owner != "" {
		routes.HandleFunc("/v1/models", func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"data":[{"id":"m","owned_by":%q}]}`, owner)
		})
	}
	return serve(t, routes)
}

func TestOnlyChatUnderAPrefix(t *testing.T) {
	t.Chdir(t.TempDir())
	s := serve(t, http.StripPrefix("/team/llm", servePlain(t, "")))
	runCLI(t, s.runArgs("--target", s.URL+"/team/llm")...).expect(t, exitUsage, "--model")
	for _, path := range []string{"/team/llm", "/team/llm/", "/team/llm/v1", "/team/llm/v1/"} {
		f := s.run(t, "--target", s.URL+path, "--model", "m")
		if f.Overall.Tokens != 28 || warned(f, specdecode.NoMetrics) == "" {
			t.Errorf("%s: got %s", path, asJSON(f.Overall))
		}
	}
	runCLI(t, s.runArgs("--target", s.URL+"/team/llm", "--model", "m", "--reasoning-effort", "high")...).
		expect(t, exitUsage, "--extra-body")
}

func TestDegenerateRepliesAreFlagged(t *testing.T) {
	t.Chdir(t.TempDir())
	s := servePlain(t, "acme")
	s.onChat = func(n int, w http.ResponseWriter, _ *http.Request) bool {
		text, odd := map[int]string{3: "", 4: strings.Repeat("again and ", 40)}[n]
		if odd {
			fmt.Fprintf(w, `data: {"choices":[{"delta":{"content":%q},"finish_reason":"stop"}],`+
				`"usage":{"completion_tokens":%d}}`+"\n\n", text, 1+len(text)/5)
		}
		return odd
	}
	runCLI(t, s.runArgs("--ignore-eos")...).expect(t, 0,
		"(blank_output): 1 of 4 requests (code-40)", "(looping_output): 1 of 4 requests (math-40)",
		"buffered_stream", "synthetic_workload")
}

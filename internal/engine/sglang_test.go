package engine_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"speceval/internal/access"
	"speceval/internal/bench"
	"speceval/internal/experiment"
	"speceval/prompts"
	"speceval/specdecode"
)

func TestSGLang(t *testing.T) {
	c := contract{
		routes: ownedBy("sglang", "/server_info", `{"speculative_algorithm":"EAGLE"}`), metricsPath: "/metrics",
		metrics: `sglang:num_running_reqs 1
sglang:num_requests_total 0 +1
sglang:generation_tokens_total 0 +7
sglang:spec_verify_calls_total 0 +3`,
		engine: "sglang", fields: "cache_salt chat_template_kwargs ignore_eos return_spec_tokens_details",
		steps: "3", warning: "return_spec_tokens_details",
	}
	t.Run("without statistics", c.check)

	c.routes = ownedBy("sglang", "/server_info", `{"version":"1.0.1","speculative_algorithm":"EAGLE",
		"speculative_num_draft_tokens":3,"speculative_accept_threshold_acc":0.9}`)
	c.ending = []string{finishChunk, `{"choices":[],"sglext":{"spec_tokens_details":{"spec_verify_ct":3,` +
		`"spec_num_correct_drafts":3,"spec_num_proposed_drafts":6,"spec_correct_drafts_histogram":[1,1,1]}}}`,
		usageChunk}
	c.spec, c.warning = fromResponse, "speculative_accept_threshold is below 1"
	t.Run("with them", c.check)
}

// The replies are greedy, and each has 20 tokens that the prefill rates as prefill says.
func TestSGLangOutputIsRescored(t *testing.T) {
	list := func(item string) string { return "[" + strings.Repeat(item+",", 19) + item + "]" }
	for prefill, want := range map[string]specdecode.Verdict{"-0.1": specdecode.Pass, "-20": specdecode.Unchecked} {
		routes := http.NewServeMux()
		routes.HandleFunc("/v1/models", func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, ownedBy("sglang")["/v1/models"])
		})
		routes.HandleFunc("/server_info", func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, `{"speculative_algorithm":null}`)
		})
		routes.HandleFunc("/v1/chat/completions", func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if gjson.GetBytes(body, "[stream,return_token_ids,top_k]").Raw != "[false,true,-1]" {
				http.Error(w, "return_token_ids is not supported with streaming", http.StatusBadRequest)
				return
			}
			token := `{"token":"a","logprob":-0.1,` +
				`"top_logprobs":[{"token":"a","logprob":-0.1},{"token":"b","logprob":-3}]}`
			fmt.Fprintf(w, `{"choices":[{"message":{"content":"a"},"finish_reason":"stop","logprobs":{"content":%s},`+
				`"prompt_token_ids":[1,2],"response_token_ids":%s}],"usage":{"completion_tokens":20}}`, list(token),
				list("7"))
		})
		routes.HandleFunc("/generate", func(w http.ResponseWriter, r *http.Request) {
			if body, _ := io.ReadAll(r.Body); gjson.GetBytes(body, "[input_ids.#,logprob_start_len]").Raw != "[22,1]" {
				t.Errorf("it was sent %s", body)
			}
			fmt.Fprintf(w, `{"meta_info":{"input_token_logprobs":[[null,2,"p"],%s,"input_top_logprobs":[null,%s}}`,
				list(`[` + prefill + `,7,"a"]`)[1:], list(`[[-0.1,8,"b"]]`)[1:])
		})
		server := httptest.NewServer(routes)
		defer server.Close()
		credentials, _ := access.New(access.Options{})
		address, _ := bench.NewAddress(server.URL, credentials)
		got, err := experiment.Verify(t.Context(), experiment.Verification{
			Target: address, Request: experiment.DefaultSettings().Request, Prompts: prompts.ForOutputCheck(),
			Temperatures: []float64{0}, Concurrency: 1, Tokens: 256,
		}, func(experiment.Event) {})
		if err != nil || got.Verdict != want || got.Checks[1].Tokens != 20 {
			t.Errorf("with the logprob %s: got %+v, %v", prefill, got.OutputCheck, err)
		}
	}
}

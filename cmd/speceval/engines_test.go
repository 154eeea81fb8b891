package main

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"speceval/specdecode"
)

// contract is an engine as its source describes it. Every reply is 7 tokens in 3 steps, which
// accepted 2, 0 and 1 of 2 drafts each.
type contract struct {
	routes      map[string]string
	metricsPath string
	// metrics has "name base +step" lines: a counter is its base plus a step for each request.
	metrics string
	ending  []string // the events after the text
}

func (c contract) serve(t *testing.T) *testServer {
	var requests atomic.Int64
	return serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/v1/chat/completions":
			requests.Add(1)
			for _, event := range append([]string{`{"choices":[{"delta":{"content":"one two three"}}]}`}, c.ending...) {
				fmt.Fprintf(w, "data: %s\n\n", event)
			}
		case r.URL.Path == c.metricsPath:
			for line := range strings.Lines(c.metrics) {
				var name string
				var base, step int64
				_, _ = fmt.Sscanf(line, "%s %d +%d", &name, &base, &step)
				if value := base + step*requests.Load(); value > 0 || step == 0 {
					fmt.Fprintf(w, "%s %.6g\n", name, float64(value))
				}
			}
		case c.routes[r.URL.Path] != "":
			_, _ = io.WriteString(w, c.routes[r.URL.Path])
		default:
			http.NotFound(w, r)
		}
	}))
}

func ownedBy(owner string, more ...string) map[string]string {
	routes := map[string]string{"/v1/models": `{"data":[{"id":"m","owned_by":"` + owner + `"}]}`}
	for pair := range slices.Chunk(more, 2) {
		routes[pair[0]] = pair[1]
	}
	return routes
}

const (
	finishChunk = `{"choices":[{"delta":{},"finish_reason":"stop"}]}`
	usageChunk  = `{"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":7}}`
	vllmPage    = `vllm:spec_decode_num_drafts_total 1 +3
vllm:spec_decode_num_draft_tokens_total 2 +6
vllm:spec_decode_num_accepted_tokens_total 2 +3
vllm:spec_decode_num_accepted_tokens_per_pos_total{position="0"} 1 +2
vllm:spec_decode_num_accepted_tokens_per_pos_total{position="1"} 1 +1
vllm:request_success_total 1 +1
vllm:generation_tokens_total 4 +7
vllm:inter_token_latency_seconds_count 1 +3`
	fullCounts = `{"drafts":3,"draft_tokens":6,"accepted":3,"accepted_per_pos":[2,1],"source":"%s"}`
)

var plainEnding = []string{finishChunk, usageChunk}

func TestEngines(t *testing.T) {
	counters, response := fmt.Sprintf(fullCounts, "counters"), fmt.Sprintf(fullCounts, "response")
	llamaEnding := []string{finishChunk, `{"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":7},"timings":{"draft_n":6,"draft_n_accepted":3}}`}
	llamaPage := func(base int) string {
		return fmt.Sprintf(`llamacpp:spec_decode_num_drafts_total %d +3
llamacpp:spec_decode_num_draft_tokens_total %[1]d +6
llamacpp:spec_decode_num_accepted_tokens_total %[1]d +3
llamacpp:spec_decode_num_accepted_tokens_per_pos_total{position="0"} %[1]d +2
llamacpp:spec_decode_num_accepted_tokens_per_pos_total{position="1"} 0 +1
llamacpp:tokens_predicted_total %[1]d +7
llamacpp:n_decode_total %[1]d +4`, base)
	}
	const (
		vllmFields   = "cache_salt chat_template_kwargs ignore_eos return_token_ids"
		sglangFields = "cache_salt chat_template_kwargs ignore_eos return_spec_tokens_details"
		llamaFields  = "cache_prompt chat_template_kwargs ignore_eos"
		trtFields    = "cache_salt chat_template_kwargs ignore_eos"
		trtPage      = "trtllm_num_requests_running 1\ntrtllm_request_success_total 0 +1\ntrtllm_generation_tokens_total 0 +7\n"
		sglangPage   = "sglang:num_running_reqs 1\nsglang:num_requests_total 0 +1\nsglang:generation_tokens_total 0 +7\nsglang:spec_verify_calls_total 0 +3"
	)
	for name, c := range map[string]struct {
		contract
		engine, model, fields, spec, steps, advice string
	}{
		"vLLM's Rust front end": {contract{ownedBy("vllm-frontend-rs"), "/metrics", vllmPage, plainEnding}, "vllm", "m", vllmFields, counters, "3", ""},
		"vLLM with aliases and adapters": {contract{map[string]string{"/v1/models": `{"data":[{"id":"a","root":"openai/gpt-oss-20b","owned_by":"vllm"},` +
			`{"id":"b","root":"openai/gpt-oss-20b"},{"id":"lora","root":"x","parent":"a"}]}`}, "/metrics", vllmPage, plainEnding},
			"vllm", "a", "cache_salt chat_template_kwargs ignore_eos reasoning_effort return_token_ids", counters, "3", ""},
		"vLLM behind a list without owners": {contract{ownedBy(""), "/metrics", vllmPage, plainEnding}, "vllm", "m", vllmFields, counters, "3", ""},
		"a page that is empty until the first request": {contract{ownedBy("vllm"), "/metrics", regexp.MustCompile(`\d \+`).ReplaceAllString(vllmPage, "0 +"), plainEnding},
			"vllm", "m", vllmFields, counters, "3", ""},
		"a page with only the drafter's counters": {contract{ownedBy("vllm"), "/metrics", strings.Split(vllmPage, "vllm:request_success")[0], plainEnding},
			"vllm", "m", vllmFields, counters, "null", "other clients cannot be noticed"},
		"SGLang": {contract{ownedBy("sglang", "/server_info", `{"version":"1.0.1","speculative_algorithm":"EAGLE","speculative_num_draft_tokens":3}`), "/metrics", sglangPage,
			[]string{finishChunk, `{"choices":[],"sglext":{"spec_tokens_details":{"spec_verify_ct":3,"spec_num_correct_drafts":3,"spec_num_proposed_drafts":6,` +
				`"spec_correct_drafts_histogram":[1,1,1],"spec_accept_length":2.33}}}`, usageChunk}}, "sglang", "m", sglangFields, response, "3", ""},
		"an older SGLang": {contract{ownedBy("sglang", "/server_info", `{"speculative_algorithm":"EAGLE"}`), "/metrics", sglangPage, plainEnding},
			"sglang", "m", sglangFields, "null", "3", "return_spec_tokens_details"},
		"llama.cpp":                {contract{ownedBy("llamacpp"), "/metrics", llamaPage(50), llamaEnding}, "llamacpp", "m", llamaFields, counters, "3", ""},
		"llama.cpp past a million": {contract{ownedBy("llamacpp"), "/metrics", llamaPage(1234561), llamaEnding}, "llamacpp", "m", llamaFields, `{"draft_tokens":6,"accepted":3,"source":"response"}`, "null", "rounds totals"},
		"TensorRT-LLM by its counters": {contract{ownedBy("", "/metrics", "[]"), "/prometheus/metrics", trtPage + `trtllm_spec_decode_drafted_tokens_total{token_position="0"} 0 +3
trtllm_spec_decode_drafted_tokens_total{token_position="1"} 0 +3
trtllm_spec_decode_accepted_tokens_total{token_position="0"} 0 +2
trtllm_spec_decode_accepted_tokens_total{token_position="1"} 0 +1`, plainEnding}, "tensorrt-llm", "m", trtFields, counters, "null", "decode steps"},
		"TensorRT-LLM by its responses": {contract{ownedBy("tensorrt_llm", "/metrics", "[]"), "", "", []string{`{"choices":[{"delta":{},"finish_reason":"stop","speculative_decoding":` +
			`{"num_spec_steps":3,"total_accepted_draft_tokens":3,"total_draft_tokens":6,"acceptance_histogram":[1,1,1]}}]}`, usageChunk}},
			"tensorrt-llm", "m", trtFields, response, "null", "return_perf_metrics"},
		"mistral.rs": {contract{map[string]string{"/v1/models": `{"data":[{"id":"default","owned_by":"local"},{"id":"m","owned_by":"local"}]}`}, "/metrics", `mistralrs_sequences_running 0
mistralrs_sequences_completed_total 0 +1
mistralrs_speculative_drafts_total 0 +3
mistralrs_speculative_draft_tokens_proposed_total 0 +6
mistralrs_speculative_draft_tokens_accepted_total 0 +3
mistralrs_speculative_draft_tokens_accepted_per_pos_total{position="0"} 0 +2
mistralrs_speculative_draft_tokens_accepted_per_pos_total{position="1"} 0 +1`, plainEnding}, "mistral.rs", "m", "ignore_eos", counters, "null", "prefix cache"},
		"Dynamo's front end": {contract{ownedBy("x"), "/metrics", "dynamo_frontend_requests_total 1", plainEnding}, "dynamo", "m", "cache_salt ignore_eos", "null", "null", "DYN_SYSTEM_PORT"},
		"Dynamo's workers": {contract{ownedBy("x", "/metrics", "dynamo_frontend_requests_total 1\n"), "/worker", vllmPage, plainEnding},
			"dynamo", "m", "cache_salt ignore_eos", counters, "3", ""},
		"candle-vllm": {contract{ownedBy("candle-vllm"), "", "", plainEnding}, "candle-vllm", "m", "ignore_eos", "null", "null", "does not speculate"},
		"mlx-lm":      {contract{map[string]string{"/v1/models": `{"data":[{"id":"cached"},{"id":"other"}]}`}, "", "", plainEnding}, "mlx-lm", "default_model", "", "null", "null", "reports nothing"},
		"any other":   {contract{ownedBy("acme"), "", "", plainEnding}, "openai-compatible", "m", "", "null", "null", "--metrics-url"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			s := c.serve(t)
			var flags []string
			if c.metricsPath == "/worker" {
				flags = []string{"--metrics-url", s.URL + "/worker"}
			}
			f := s.run(t, flags...)
			fields := slices.DeleteFunc(slices.Sorted(maps.Keys(s.sent()[2].fields)), func(field string) bool {
				return slices.Contains([]string{"model", "messages", "max_tokens", "temperature", "stream", "stream_options"}, field)
			})
			r := f.Records[3]
			got := []string{f.Server.Engine, f.Model, strings.Join(fields, " "), asJSON(r.Spec), asJSON(r.Steps)}
			if want := []string{c.engine, c.model, c.fields, c.spec, c.steps}; !slices.Equal(got, want) || r.Tokens != 7 || len(f.Discarded) > 0 {
				t.Errorf("got  %q\nwant %q", got, want)
			}
			if !strings.Contains(fmt.Sprint(f.Warnings), c.advice) {
				t.Errorf("no %q in %v", c.advice, f.Warnings)
			}
			if c.engine == "tensorrt-llm" && slices.Contains(s.lookups, "/metrics") {
				t.Error("/metrics was read, which empties it")
			}
		})
	}
}

func TestOnlyChatUnderAPrefix(t *testing.T) {
	t.Chdir(t.TempDir())
	s := serve(t, http.StripPrefix("/team/llm", contract{ending: plainEnding}.serve(t)))
	runCLI(t, s.runArgs("--target", s.URL+"/team/llm")...).expect(t, exitUsage, "--model")
	for _, path := range []string{"/team/llm", "/team/llm/", "/team/llm/v1", "/team/llm/v1/"} {
		if f := s.run(t, "--target", s.URL+path, "--model", "m"); f.Overall.Tokens != 28 || warned(f, specdecode.NoMetrics) == "" {
			t.Errorf("%s: got %s", path, asJSON(f.Overall))
		}
	}
	runCLI(t, s.runArgs("--target", s.URL+"/team/llm", "--model", "m", "--reasoning-effort", "high")...).expect(t, exitUsage, "--extra-body")
}

func TestDegenerateRepliesAreFlagged(t *testing.T) {
	t.Chdir(t.TempDir())
	s := contract{routes: ownedBy("acme"), ending: plainEnding}.serve(t)
	s.onChat = func(n int, w http.ResponseWriter, _ *http.Request) bool {
		text, odd := map[int]string{3: "", 4: strings.Repeat("again and ", 40)}[n]
		if odd {
			fmt.Fprintf(w, `data: {"choices":[{"delta":{"content":%q},"finish_reason":"stop"}],"usage":{"completion_tokens":%d}}`+"\n\n", text, 1+len(text)/5)
		}
		return odd
	}
	runCLI(t, s.runArgs("--ignore-eos")...).expect(t, 0,
		"(blank_output): 1 of 4 requests (code-40)", "(looping_output): 1 of 4 requests (math-40)", "buffered_stream", "synthetic_workload")
}

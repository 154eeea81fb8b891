package engine_test

import (
	"regexp"
	"strings"
	"testing"
)

const vllmPage = `vllm:spec_decode_num_drafts_total 1 +3
vllm:spec_decode_num_draft_tokens_total 2 +6
vllm:spec_decode_num_accepted_tokens_total 2 +3
vllm:spec_decode_num_accepted_tokens_per_pos_total{position="0"} 1 +2
vllm:spec_decode_num_accepted_tokens_per_pos_total{position="1"} 1 +1
vllm:request_success_total 1 +1
vllm:generation_tokens_total 4 +7
vllm:inter_token_latency_seconds_count 1 +3`

func TestVLLM(t *testing.T) {
	for name, edit := range map[string]func(*contract){
		"the Rust front end":    func(c *contract) { c.routes = ownedBy("vllm-frontend-rs") },
		"a list without owners": func(c *contract) { c.routes = ownedBy("") },
		"aliases and adapters": func(c *contract) {
			c.routes["/v1/models"] = `{"data":[{"id":"a","root":"openai/gpt-oss-20b","owned_by":"vllm"},
				{"id":"b","root":"openai/gpt-oss-20b"},{"id":"lora","root":"x","parent":"a"}]}`
			c.model, c.fields = "a", "cache_salt chat_template_kwargs ignore_eos reasoning_effort return_token_ids"
		},
		"a page that is empty until the first request": func(c *contract) {
			c.metrics = regexp.MustCompile(`\d \+`).ReplaceAllString(vllmPage, "0 +")
		},
		"a page with only the drafter's counters": func(c *contract) {
			c.metrics, _, _ = strings.Cut(vllmPage, "vllm:request_success")
			c.steps, c.warning = "", "other clients cannot be noticed"
		},
	} {
		c := contract{
			routes: ownedBy("vllm"), metricsPath: "/metrics", metrics: vllmPage, engine: "vllm",
			fields: "cache_salt chat_template_kwargs ignore_eos return_token_ids", spec: fromCounters, steps: "3",
		}
		edit(&c)
		t.Run(name, c.check)
	}
}

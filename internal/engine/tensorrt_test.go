package engine_test

import "testing"

func TestTensorRT(t *testing.T) {
	const fields = "cache_salt chat_template_kwargs ignore_eos"
	t.Run("by its counters", contract{
		routes: ownedBy(""), unread: "/metrics", metricsPath: "/prometheus/metrics",
		metrics: `trtllm_num_requests_running 1
trtllm_request_success_total 0 +1
trtllm_generation_tokens_total 0 +7
trtllm_spec_decode_drafted_tokens_total{token_position="0"} 0 +3
trtllm_spec_decode_drafted_tokens_total{token_position="1"} 0 +3
trtllm_spec_decode_accepted_tokens_total{token_position="0"} 0 +2
trtllm_spec_decode_accepted_tokens_total{token_position="1"} 0 +1`,
		engine: "tensorrt-llm", fields: fields, spec: fromCounters, warning: "decode steps",
	}.check)
	t.Run("by its responses", contract{
		routes: ownedBy("tensorrt_llm"), unread: "/metrics",
		ending: []string{`{"choices":[{"delta":{},"finish_reason":"stop","speculative_decoding":{"num_spec_steps":3,` +
			`"total_accepted_draft_tokens":3,"total_draft_tokens":6,"acceptance_histogram":[1,1,1]}}]}`, usageChunk},
		engine: "tensorrt-llm", fields: fields, spec: fromResponse, warning: "return_perf_metrics",
	}.check)
}

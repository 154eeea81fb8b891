package engine_test

import "testing"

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

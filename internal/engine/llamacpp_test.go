package engine_test

import (
	"fmt"
	"testing"
)

func TestLlamaCpp(t *testing.T) {
	const page = `llamacpp:spec_decode_num_drafts_total %d +3
llamacpp:spec_decode_num_draft_tokens_total %[1]d +6
llamacpp:spec_decode_num_accepted_tokens_total %[1]d +3
llamacpp:spec_decode_num_accepted_tokens_per_pos_total{position="0"} %[1]d +2
llamacpp:spec_decode_num_accepted_tokens_per_pos_total{position="1"} 0 +1
llamacpp:tokens_predicted_total %[1]d +7
llamacpp:n_decode_total %[1]d +4`
	c := contract{
		routes: ownedBy("llamacpp"), metricsPath: "/metrics", metrics: fmt.Sprintf(page, 50),
		ending: []string{finishChunk, `{"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":7},` +
			`"timings":{"draft_n":6,"draft_n_accepted":3}}`},
		engine: "llamacpp", fields: "cache_prompt chat_template_kwargs ignore_eos", spec: fromCounters, steps: "3",
	}
	t.Run("exact counters", c.check)

	c.metrics = fmt.Sprintf(page, 1234561)
	c.spec, c.steps, c.warning = `{"draft_tokens":6,"accepted":3,"source":"response"}`, "", "rounds totals"
	t.Run("past a million", c.check)
}

package engine_test

import "testing"

func TestMistralRS(t *testing.T) {
	contract{
		routes: map[string]string{
			"/v1/models": `{"data":[{"id":"default","owned_by":"local"},{"id":"m","owned_by":"local"}]}`,
		},
		metricsPath: "/metrics",
		metrics: `mistralrs_sequences_running 0
mistralrs_sequences_completed_total 0 +1
mistralrs_speculative_drafts_total 0 +3
mistralrs_speculative_draft_tokens_proposed_total 0 +6
mistralrs_speculative_draft_tokens_accepted_total 0 +3
mistralrs_speculative_draft_tokens_accepted_per_pos_total{position="0"} 0 +2
mistralrs_speculative_draft_tokens_accepted_per_pos_total{position="1"} 0 +1`,
		engine: "mistral.rs", fields: "ignore_eos", spec: fromCounters, warning: "prefix cache",
	}.check(t)
}

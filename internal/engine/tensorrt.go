package engine

import (
	"fmt"

	"github.com/tidwall/gjson"

	"speceval/scrape"
	"speceval/specdecode"
)

func init() {
	register(&Engine{
		Name: "tensorrt-llm", OwnedBy: []string{"tensorrt_llm"},
		Describe: func(get func(string) gjson.Result, s *specdecode.Server) {
			s.Version = get("version").Get("version").Str
		},
		Takes: Fields{TemplateKwargs: true, IgnoreEOS: true, CacheSalt: true, ContinuousUsage: true},
		ReadStats: statsKeys{
			object: "choices.0.speculative_decoding", drafts: "num_spec_steps", draftTokens: "total_draft_tokens",
			accepted: "total_accepted_draft_tokens", histogram: "acceptance_histogram", k: "num_spec_tokens",
		}.read,
		MetricsPath: "prometheus/metrics", // its /metrics is a JSON buffer that a reader empties
		Metrics: &scrape.Dialect{
			Prefix: "trtllm_", PositionLabel: "token_position", Lazy: true, LateDrafts: true,
			Series: map[scrape.Quantity]scrape.Series{
				scrape.Drafts: {Name: "trtllm_spec_decode_drafted_tokens_total",
					Label: "token_position", Value: "0"},
				scrape.DraftTokens:    {Name: "trtllm_spec_decode_drafted_tokens_total"},
				scrape.Accepted:       {Name: "trtllm_spec_decode_accepted_tokens_total"},
				scrape.AcceptedPerPos: {Name: "trtllm_spec_decode_accepted_tokens_total"},
				scrape.Requests:       {Name: "trtllm_request_success_total"},
				scrape.Tokens:         {Name: "trtllm_generation_tokens_total"},
			},
		},
		MetricsHint: "set return_perf_metrics: true in the server's options",
		StatsHint:   "set per_request_spec_decode_stats: true in the server's options",
		DraftSetting: func(k int, _ string) string {
			return fmt.Sprintf("max_draft_len: %d in speculative_config", k)
		},
		NoDraftSetting: "no speculative_config",
	})
}

package engine

import (
	"encoding/json"
	"fmt"

	"github.com/tidwall/gjson"

	"speceval/scrape"
	"speceval/specdecode"
)

func init() {
	register(&Engine{
		Name: "llamacpp", OwnedBy: []string{"llamacpp"}, Describe: describeLlamaCpp,
		Takes:  Fields{TemplateKwargs: true, IgnoreEOS: true},
		Always: map[string]json.RawMessage{"cache_prompt": []byte("false")}, CacheOff: true,
		Chunk: Token, ReadStats: readLlamaCppTimings,
		PlainSampling: map[string]json.RawMessage{
			"samplers": jsonText([]string{"temperature"}), "dynatemp_range": jsonText(0), "mirostat": jsonText(0),
		},
		MetricsPath: "metrics",
		Metrics: &scrape.Dialect{
			Prefix: "llamacpp:", PositionLabel: "position", Lazy: true, ExactGauges: true,
			RoundedFrom: 1e6, SmallestBatch: 512,
			Series: map[scrape.Quantity]scrape.Series{
				scrape.Drafts:         {Name: "llamacpp:spec_decode_num_drafts_total"},
				scrape.DraftTokens:    {Name: "llamacpp:spec_decode_num_draft_tokens_total"},
				scrape.Accepted:       {Name: "llamacpp:spec_decode_num_accepted_tokens_total"},
				scrape.AcceptedPerPos: {Name: "llamacpp:spec_decode_num_accepted_tokens_per_pos_total"},
				scrape.Tokens:         {Name: "llamacpp:tokens_predicted_total"},
				scrape.ForwardPasses:  {Name: "llamacpp:n_decode_total"},
				scrape.Running:        {Name: "llamacpp:requests_processing"},
				scrape.Waiting:        {Name: "llamacpp:requests_deferred"},
			},
		},
		MetricsHint:    "start llama-server with --metrics",
		StatsHint:      "use a llama-server that exports llamacpp:spec_decode_num_drafts_total, with --metrics",
		DraftSetting:   func(k int, _ string) string { return fmt.Sprintf("--spec-draft-n-max %d", k) },
		NoDraftSetting: "no --model-draft and no --spec-type",
	})
}

func describeLlamaCpp(get func(string) gjson.Result, server *specdecode.Server) {
	server.Version = get("props").Get("build_info").Str
	if speculative := get("slots").Get("0.speculative"); speculative.IsBool() {
		server.Speculating = new(speculative.Bool())
	}
}

// readLlamaCppTimings gives counts without verify steps, which the response does not have.
func readLlamaCppTimings(event []byte) Stats {
	timings := gjson.GetBytes(event, "timings")
	stats := Stats{DecodeSeconds: max(timings.Get("predicted_ms").Num, 0) / 1000}
	if proposed := int(timings.Get("draft_n").Int()); proposed > 0 {
		accepted := int(timings.Get("draft_n_accepted").Int())
		stats.Spec = &specdecode.Counts{DraftTokens: proposed, Accepted: accepted, Source: specdecode.FromResponse}
	}
	return stats
}

package engine

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"speceval/scrape"
	"speceval/specdecode"
)

func init() {
	register(&Engine{
		Name: "sglang", OwnedBy: []string{"sglang"}, Describe: describeSGLang,
		Takes:    Fields{TemplateKwargs: true, IgnoreEOS: true, CacheSalt: true, ContinuousUsage: true},
		Always:   map[string]json.RawMessage{"return_spec_tokens_details": []byte("true")},
		Tokenize: true, EveryStepDrafts: true,
		ReadStats: statsKeys{
			object: "sglext.spec_tokens_details", drafts: "spec_verify_ct", draftTokens: "spec_num_proposed_drafts",
			accepted: "spec_num_correct_drafts", histogram: "spec_correct_drafts_histogram",
		}.read,
		MetricsPath: "metrics",
		// With speculation every decode step is a verify step. Nothing counts accepted tokens.
		Metrics: &scrape.Dialect{
			Prefix: "sglang:", Lazy: true,
			Series: map[scrape.Quantity]scrape.Series{
				scrape.Steps:    {Name: "sglang:spec_verify_calls_total"},
				scrape.Requests: {Name: "sglang:num_requests_total"},
				scrape.Tokens:   {Name: "sglang:generation_tokens_total"},
				scrape.LiveTokens: {Name: "sglang:realtime_tokens_total", Label: "mode", Value: "decode",
					RankLabel: "dp_rank"},
			},
		},
		MetricsHint:  "start SGLang with --enable-metrics",
		StatsHint:    "use an SGLang that takes return_spec_tokens_details",
		DraftSetting: sglangSetting, NoDraftSetting: "no --speculative-algorithm",
	})
}

func describeSGLang(get func(string) gjson.Result, server *specdecode.Server) {
	info := get("server_info")
	server.Version = info.Get("version").Str
	algorithm := info.Get("speculative_algorithm") // null without speculation
	if algorithm.Exists() {
		server.Speculating = new(algorithm.Type != gjson.Null)
	}
	if algorithm.Type == gjson.Null {
		return
	}
	server.Method = strings.ToLower(algorithm.String())
	server.DraftModel = info.Get("speculative_draft_model_path").Str
	server.K = max(int(info.Get("speculative_num_draft_tokens").Int())-1, 0) // it counts the target's own token
	if info.Get("speculative_eagle_topk").Int() > 1 {
		server.Tree, server.K = true, int(info.Get("speculative_num_steps").Int())
	}
	for _, key := range []string{"speculative_accept_threshold_single", "speculative_accept_threshold_acc"} {
		if threshold := info.Get(key); threshold.Type == gjson.Number && threshold.Num < 1 {
			server.Lossy = "a speculative_accept_threshold is below 1"
		}
	}
}

func sglangSetting(k int, method string) string {
	tokens := fmt.Sprintf("--speculative-num-draft-tokens %d", k+1)
	if method == "ngram" {
		return tokens
	}
	return fmt.Sprintf("--speculative-num-steps %d --speculative-eagle-topk 1 %s", k, tokens)
}

package engine

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"speceval/scrape"
	"speceval/specdecode"
	"speceval/specdecode/verify"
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
		PlainSampling: map[string]json.RawMessage{
			"top_k": jsonText(-1), "min_p": jsonText(0), "repetition_penalty": jsonText(1),
		},
		Tempered: true, FreshSeeds: true,
		Rescoring: &Rescoring{
			PromptIDs: "choices.0.prompt_token_ids", ReplyIDs: "choices.0.response_token_ids",
			Route: "generate", Read: readInputLogprobs,
			Request: func(_ string, prompt, reply []int) string {
				// The token at logprob_start_len gets no rating, so that is the prompt's last.
				return fmt.Sprintf(`{"input_ids":%s,"sampling_params":{"max_new_tokens":1,"temperature":0},`+
					`"return_logprob":true,"logprob_start_len":%d,"top_logprobs_num":1,"return_text_in_logprobs":true}`,
					jsonText(slices.Concat(prompt, reply)), len(prompt)-1)
			},
		},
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

// readInputLogprobs reads two lists of [logprob, id, text]: the given tokens, and the likeliest at each position.
func readInputLogprobs(answer gjson.Result, reply []int) (ratings []verify.Token) {
	likeliest := lastOf(answer.Get("meta_info.input_top_logprobs"), len(reply))
	for at, given := range lastOf(answer.Get("meta_info.input_token_logprobs"), len(reply)) {
		if likeliest == nil || given.Get("0").Type != gjson.Number || given.Get("1").Int() != int64(reply[at]) {
			return nil
		}
		best := verify.Token{Text: likeliest[at].Get("0.2").Str, Logprob: likeliest[at].Get("0.0").Num}
		ratings = append(ratings, verify.Token{Logprob: given.Get("0").Num, Top: []verify.Token{best}})
	}
	return ratings
}

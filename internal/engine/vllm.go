package engine

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"speceval/scrape"
	"speceval/specdecode"
	"speceval/specdecode/verify"
)

func init() {
	register(&Engine{
		Name: "vllm", OwnedBy: []string{"vllm", "vllm-frontend-rs"}, Describe: describeVLLM,
		Takes:    Fields{TemplateKwargs: true, IgnoreEOS: true, CacheSalt: true, ContinuousUsage: true, TokenIDs: true},
		Tokenize: true, Chunk: Step,
		ReadStats: statsKeys{
			object: "metrics.speculative_decoding", drafts: "num_spec_steps", draftTokens: "num_draft_tokens",
			accepted: "num_accepted_draft_tokens", histogram: "acceptance_histogram", k: "num_spec_tokens",
		}.read,
		PlainSampling: map[string]json.RawMessage{
			"top_k": jsonText(-1), "min_p": jsonText(0), "repetition_penalty": jsonText(1),
		},
		FreshSeeds: true,
		Rescoring: &Rescoring{
			PromptIDs: "prompt_token_ids", Route: "v1/completions", Read: readPromptLogprobs,
			Request: func(model string, prompt, reply []int) string {
				return fmt.Sprintf(`{"model":%s,"prompt":%s,"max_tokens":1,"temperature":0,"prompt_logprobs":1}`,
					jsonText(model), jsonText(slices.Concat(prompt, reply)))
			},
		},
		MetricsPath: "metrics",
		Metrics: &scrape.Dialect{
			Prefix: "vllm:", PositionLabel: "position", ExactGauges: true,
			Series: map[scrape.Quantity]scrape.Series{
				scrape.Drafts:         {Name: "vllm:spec_decode_num_drafts_total"},
				scrape.DraftTokens:    {Name: "vllm:spec_decode_num_draft_tokens_total"},
				scrape.Accepted:       {Name: "vllm:spec_decode_num_accepted_tokens_total"},
				scrape.AcceptedPerPos: {Name: "vllm:spec_decode_num_accepted_tokens_per_pos_total"},
				scrape.Requests:       {Name: "vllm:request_success_total"},
				scrape.Tokens:         {Name: "vllm:generation_tokens_total"},
				scrape.FirstTokens:    {Name: "vllm:time_to_first_token_seconds_count"},
				scrape.Steps:          {Name: "vllm:inter_token_latency_seconds_count"},
				scrape.DecodeSeconds:  {Name: "vllm:inter_token_latency_seconds_sum"},
				scrape.Running:        {Name: "vllm:num_requests_running"},
				scrape.Waiting:        {Name: "vllm:num_requests_waiting"},
			},
			ObsoleteMarks: []string{"vllm:spec_decode_num_emitted_tokens_total", "vllm:spec_decode_efficiency"},
			Obsolete: "these are vLLM V0's counters, which have no step count and count tokens after a rejection " +
				"as accepted; upgrade vLLM",
		},
		MetricsHint: "start vLLM without --disable-log-stats",
		StatsHint:   "start vLLM with --per-request-spec-decode-metrics summary",
		DraftSetting: func(k int, _ string) string {
			return fmt.Sprintf(`"num_speculative_tokens": %d in --speculative-config`, k)
		},
		NoDraftSetting: "no --speculative-config",
	})
}

func describeVLLM(get func(string) gjson.Result, server *specdecode.Server) {
	server.Version = get("version").Get("version").Str
	config := get("server_info?config_format=json").Get("vllm_config.speculative_config")
	method := config.Get("method").Str
	if method == "" {
		return
	}
	server.Speculating, server.Method = new(true), method
	server.K = int(config.Get("num_speculative_tokens").Int())
	if model := config.Get("model").Str; model != method {
		server.DraftModel = model
	}
	if rejection := config.Get("rejection_sample_method").Str; rejection == "synthetic" || rejection == "fly" {
		server.Lossy = "rejection_sample_method is " + rejection
	}
}

// readPromptLogprobs reads an object for each position, which has the given token and the likeliest by their ids.
func readPromptLogprobs(answer gjson.Result, reply []int) (ratings []verify.Token) {
	for at, position := range lastOf(answer.Get("choices.0.prompt_logprobs"), len(reply)) {
		given := position.Get(strconv.Itoa(reply[at]) + ".logprob")
		if given.Type != gjson.Number {
			return nil
		}
		rating := verify.Token{Logprob: given.Num}
		for _, rival := range position.Get("@values").Array() {
			text, logprob := rival.Get("decoded_token").Str, rival.Get("logprob").Num
			rating.Top = append(rating.Top, verify.Token{Text: text, Logprob: logprob})
		}
		ratings = append(ratings, rating)
	}
	return ratings
}

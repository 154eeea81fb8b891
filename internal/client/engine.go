// Package client talks to an LLM server: which engine it is, how to ask it, and one timed reply.
package client

import (
	"encoding/json"
	"slices"
)

// Engine is one kind of server's contract. An engine is sent only the fields that it accepts.
type Engine struct {
	Name    string
	ownedBy []string // in /v1/models

	MetricsPath string // empty if it has none
	MetricsHint string // how to turn metrics on
	StatsHint   string // how to get acceptance into each response

	infoPaths []string // routes that describe the set-up
	fields    map[string]json.RawMessage

	templateKwargs  bool
	ignoreEOS       bool
	cacheSalt       bool
	cacheOff        bool // one of fields turns the prefix cache off
	continuousUsage bool
	tokenIDs        bool
	tokenize        bool // /tokenize takes messages
	anyModel        bool // it may serve models that it does not list

	ChunkIsStep     bool // unless the server lags
	ChunkIsToken    bool
	EveryStepDrafts bool
	NeverSpeculates bool
}

// IsolatesCache reports whether a request can be kept from the prefix cache without changing its prompt.
func (e *Engine) IsolatesCache() bool { return e.cacheSalt || e.cacheOff }

var (
	// Generic is any server that speaks OpenAI's chat protocol. It gets ignore_eos only when the user asks.
	Generic = &Engine{Name: "openai-compatible", anyModel: true, MetricsHint: "if its workers have metrics, give them as --metrics-url"}
	// Dynamo's front end has no engine counters of its own.
	Dynamo = &Engine{
		Name: "dynamo", ownedBy: []string{"nvidia"}, ignoreEOS: true, cacheSalt: true,
		MetricsHint: "start the workers with DYN_SYSTEM_PORT, and give each as a --metrics-url",
	}
	mlx = &Engine{Name: "mlx-lm", anyModel: true, ChunkIsToken: true, MetricsHint: "it reports nothing about speculation"}

	engines = []*Engine{
		{
			Name: "vllm", ownedBy: []string{"vllm", "vllm-frontend-rs"},
			MetricsPath: "metrics", MetricsHint: "start vLLM without --disable-log-stats",
			StatsHint:      "start vLLM with --per-request-spec-decode-metrics summary",
			infoPaths:      []string{"version", "server_info?config_format=json"},
			templateKwargs: true, ignoreEOS: true, cacheSalt: true, continuousUsage: true, tokenIDs: true, tokenize: true,
			ChunkIsStep: true,
		},
		{
			Name: "sglang", ownedBy: []string{"sglang"},
			MetricsPath: "metrics", MetricsHint: "start SGLang with --enable-metrics",
			StatsHint:      "use an SGLang that takes return_spec_tokens_details",
			infoPaths:      []string{"server_info"},
			fields:         map[string]json.RawMessage{"return_spec_tokens_details": json.RawMessage("true")},
			templateKwargs: true, ignoreEOS: true, cacheSalt: true, continuousUsage: true, tokenize: true,
			EveryStepDrafts: true,
		},
		{
			Name: "llamacpp", ownedBy: []string{"llamacpp"},
			MetricsPath: "metrics", MetricsHint: "start llama-server with --metrics",
			StatsHint:      "use a llama-server that exports llamacpp:spec_decode_num_drafts_total, with --metrics",
			infoPaths:      []string{"props", "slots"},
			fields:         map[string]json.RawMessage{"cache_prompt": json.RawMessage("false")},
			templateKwargs: true, ignoreEOS: true, cacheOff: true,
			ChunkIsToken: true,
		},
		{
			// Its /metrics is a JSON buffer that a reader empties.
			Name: "tensorrt-llm", ownedBy: []string{"tensorrt_llm"},
			MetricsPath: "prometheus/metrics", MetricsHint: "set return_perf_metrics: true in the server's options",
			StatsHint:      "set per_request_spec_decode_stats: true in the server's options",
			infoPaths:      []string{"version"},
			templateKwargs: true, ignoreEOS: true, cacheSalt: true, continuousUsage: true,
		},
		{
			Name: "mistral.rs", ownedBy: []string{"local"},
			MetricsPath: "metrics", MetricsHint: "use a mistral.rs that serves /metrics",
			infoPaths: []string{"v1/system/info"},
			ignoreEOS: true, ChunkIsToken: true,
		},
		{Name: "candle-vllm", ownedBy: []string{"candle-vllm"}, ignoreEOS: true, ChunkIsToken: true, NeverSpeculates: true, MetricsHint: "it has none"},
		Dynamo, mlx,
	}
)

// EngineNamed gives the engine of that name, or Generic.
func EngineNamed(name string) *Engine {
	return findEngine(func(e *Engine) bool { return e.Name == name })
}

func findEngine(match func(*Engine) bool) *Engine {
	if i := slices.IndexFunc(engines, match); i >= 0 {
		return engines[i]
	}
	return Generic
}

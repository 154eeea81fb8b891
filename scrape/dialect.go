// Package scrape reads a server's Prometheus metrics, and turns two readings into the work between them.
package scrape

// Quantity is something that an engine may count.
type Quantity int

const (
	Drafts         Quantity = iota // verify steps
	DraftTokens                    // draft tokens proposed
	Accepted                       // draft tokens kept
	AcceptedPerPos                 // the same, with a position label
	Requests                       // finished requests
	Tokens                         // generated tokens
	FirstTokens                    // requests that have had their first token
	Steps                          // decode steps, with or without a draft, for each request
	DecodeSeconds                  // time in those steps
	ForwardPasses                  // steps and prompt batches, shared by running requests
	LiveTokens                     // decoded tokens, where Tokens moves only as a request ends
	Running                        // a gauge of requests
	Waiting                        // a gauge of requests
	quantities
)

// IsGauge reports whether the quantity may fall.
func (q Quantity) IsGauge() bool { return q == Running || q == Waiting }

// Series selects a quantity's samples, which are then summed.
type Series struct {
	Name         string // as exposed, with any _total, _count or _sum
	Label, Value string // if set, only samples with this label value
	RankLabel    string // if set, samples that agree on this label repeat one worker's count
}

// Dialect is one engine's metrics.
type Dialect struct {
	Engine        string
	Prefix        string
	PositionLabel string
	Series        map[Quantity]Series

	// Lazy engines expose a counter only once it has counted, so absence says nothing about speculation.
	Lazy bool
	// ExactGauges say truly whether a request is in flight. Other engines' gauges can be stale.
	ExactGauges bool
	// LateDrafts may be counted after the request is, so a reading must be seen twice.
	LateDrafts bool
	// RoundedFrom is the value from which the engine prints too few digits, or 0.
	RoundedFrom float64
}

// Dialects is the one table of metric names.
var Dialects = []*Dialect{
	{
		Engine: "vllm", Prefix: "vllm:", PositionLabel: "position", ExactGauges: true,
		Series: map[Quantity]Series{
			Drafts:         {Name: "vllm:spec_decode_num_drafts_total"},
			DraftTokens:    {Name: "vllm:spec_decode_num_draft_tokens_total"},
			Accepted:       {Name: "vllm:spec_decode_num_accepted_tokens_total"},
			AcceptedPerPos: {Name: "vllm:spec_decode_num_accepted_tokens_per_pos_total"},
			Requests:       {Name: "vllm:request_success_total"},
			Tokens:         {Name: "vllm:generation_tokens_total"},
			FirstTokens:    {Name: "vllm:time_to_first_token_seconds_count"},
			Steps:          {Name: "vllm:inter_token_latency_seconds_count"},
			DecodeSeconds:  {Name: "vllm:inter_token_latency_seconds_sum"},
			Running:        {Name: "vllm:num_requests_running"},
			Waiting:        {Name: "vllm:num_requests_waiting"},
		},
	},
	{
		// With speculation every decode step is a verify step. Nothing counts accepted tokens.
		Engine: "sglang", Prefix: "sglang:", Lazy: true,
		Series: map[Quantity]Series{
			Steps:      {Name: "sglang:spec_verify_calls_total"},
			Requests:   {Name: "sglang:num_requests_total"},
			Tokens:     {Name: "sglang:generation_tokens_total"},
			LiveTokens: {Name: "sglang:realtime_tokens_total", Label: "mode", Value: "decode", RankLabel: "dp_rank"},
		},
	},
	{
		Engine: "llamacpp", Prefix: "llamacpp:", PositionLabel: "position", Lazy: true, ExactGauges: true, RoundedFrom: 1e6,
		Series: map[Quantity]Series{
			Drafts:         {Name: "llamacpp:spec_decode_num_drafts_total"},
			DraftTokens:    {Name: "llamacpp:spec_decode_num_draft_tokens_total"},
			Accepted:       {Name: "llamacpp:spec_decode_num_accepted_tokens_total"},
			AcceptedPerPos: {Name: "llamacpp:spec_decode_num_accepted_tokens_per_pos_total"},
			Tokens:         {Name: "llamacpp:tokens_predicted_total"},
			ForwardPasses:  {Name: "llamacpp:n_decode_total"},
			Running:        {Name: "llamacpp:requests_processing"},
			Waiting:        {Name: "llamacpp:requests_deferred"},
		},
	},
	{
		Engine: "tensorrt-llm", Prefix: "trtllm_", PositionLabel: "token_position", Lazy: true, LateDrafts: true,
		Series: map[Quantity]Series{
			Drafts:         {Name: "trtllm_spec_decode_drafted_tokens_total", Label: "token_position", Value: "0"},
			DraftTokens:    {Name: "trtllm_spec_decode_drafted_tokens_total"},
			Accepted:       {Name: "trtllm_spec_decode_accepted_tokens_total"},
			AcceptedPerPos: {Name: "trtllm_spec_decode_accepted_tokens_total"},
			Requests:       {Name: "trtllm_request_success_total"},
			Tokens:         {Name: "trtllm_generation_tokens_total"},
		},
	},
	{
		Engine: "mistral.rs", Prefix: "mistralrs_", PositionLabel: "position", Lazy: true, ExactGauges: true, LateDrafts: true,
		Series: map[Quantity]Series{
			Drafts:         {Name: "mistralrs_speculative_drafts_total"},
			DraftTokens:    {Name: "mistralrs_speculative_draft_tokens_proposed_total"},
			Accepted:       {Name: "mistralrs_speculative_draft_tokens_accepted_total"},
			AcceptedPerPos: {Name: "mistralrs_speculative_draft_tokens_accepted_per_pos_total"},
			Requests:       {Name: "mistralrs_sequences_completed_total"},
			Running:        {Name: "mistralrs_sequences_running"},
			Waiting:        {Name: "mistralrs_sequences_waiting"},
		},
	},
}

// vllmV0Marks are exposed only by vLLM's old engine, whose counters have today's names and another meaning.
var vllmV0Marks = []string{"vllm:spec_decode_num_emitted_tokens_total", "vllm:spec_decode_efficiency"}

const (
	dynamoFrontEndPrefix = "dynamo_frontend_"
	// A Dynamo prefill worker counts each request, and its first token, a second time.
	dynamoRoleLabel, dynamoPrefillRole = "dynamo_component", "prefill"
)

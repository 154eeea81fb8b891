package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
)

// situation is what a scripted server knows as it answers.
type situation struct {
	prompt   string // the last message
	number   int    // of the request, from 1
	seen     bool   // the prompt has been answered before
	logprobs bool
}

// scripted is a vLLM with k=3 whose acceptance a test dictates.
type scripted struct {
	// gives says how many tokens a step gives. 0 is one token, from a step without a draft.
	gives func(s situation, step int) int
	// merges says whether every two steps share a chunk. It may be nil.
	merges     func(situation) bool
	statistics bool // each response has its own

	mu                                        sync.Mutex
	asked                                     map[string]bool
	requests, tokens, steps, drafts, accepted int
	atPosition                                [3]int
}

func serveScripted(t *testing.T, gives func(situation, int) int) (*testServer, *scripted) {
	engine := &scripted{gives: gives, asked: map[string]bool{}}
	return serve(t, engine), engine
}

func (e *scripted) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch r.URL.Path {
	case "/v1/models":
		fmt.Fprint(w, `{"data":[{"id":"m","root":"m","owned_by":"vllm"}]}`)
	case "/metrics":
		fmt.Fprintf(w, "process_start_time_seconds 1000.5\nvllm:request_success_total %d\n"+
			"vllm:generation_tokens_total %d\nvllm:inter_token_latency_seconds_count %d\n"+
			"vllm:spec_decode_num_drafts_total %d\nvllm:spec_decode_num_draft_tokens_total %d\n"+
			"vllm:spec_decode_num_accepted_tokens_total %d\n",
			e.requests, e.tokens, e.steps, e.drafts, 3*e.drafts, e.accepted)
		for position, count := range e.atPosition {
			fmt.Fprintf(w, "vllm:spec_decode_num_accepted_tokens_per_pos_total{position=\"%d\"} %d\n", position, count)
		}
	case "/v1/chat/completions":
		e.chat(w, r)
	default:
		http.NotFound(w, r)
	}
}

func (e *scripted) chat(w http.ResponseWriter, r *http.Request) {
	var request struct {
		chatRequest
		MaxTokens int `json:"max_tokens"`
		Logprobs  bool
	}
	_ = json.NewDecoder(r.Body).Decode(&request) // speceval's own
	prompt := request.Messages[len(request.Messages)-1].Content
	e.requests++
	s := situation{prompt, e.requests, e.asked[prompt], request.Logprobs}
	e.asked[prompt] = true
	sent := 0
	send := func(total int) {
		var text strings.Builder
		for ; sent < total; sent++ {
			fmt.Fprintf(&text, " word%d", sent)
		}
		fmt.Fprintf(w, `data: {"choices":[{"delta":{"content":%q}}],"usage":{"completion_tokens":%d}}`+"\n\n",
			&text, total)
	}
	send(1)
	histogram, drafts, accepted := make([]int, 4), e.drafts, e.accepted
	for total, step := 1, 0; total < request.MaxTokens; step++ {
		gave := e.gives(s, step)
		e.steps, e.drafts = e.steps+1, e.drafts+min(gave, 1)
		histogram[max(gave-1, 0)] += min(gave, 1)
		for position := range gave - 1 {
			e.accepted++
			e.atPosition[position]++
		}
		total = min(total+max(gave, 1), request.MaxTokens)
		if e.merges == nil || !e.merges(s) || step%2 == 1 || total == request.MaxTokens {
			send(total)
		}
	}
	e.tokens += sent
	own := ""
	if e.statistics {
		own = fmt.Sprintf(`,"metrics":{"speculative_decoding":{"num_spec_steps":%d,"num_draft_tokens":%d,`+
			`"num_accepted_draft_tokens":%d,"acceptance_histogram":%s}}`,
			e.drafts-drafts, 3*(e.drafts-drafts), e.accepted-accepted, asJSON(histogram))
	}
	fmt.Fprintf(w, `data: {"choices":[{"delta":{},"finish_reason":"length"}]%s}`+"\n\ndata: [DONE]\n\n", own)
}

// likeNGram drafts as an n-gram drafter does: for some steps only, and better on some prompts.
func likeNGram(s situation, step int) int {
	seed := len(s.prompt)
	if (step*7+seed)%5 <= seed%3 {
		return 0
	}
	return 1 + (step*step+seed)%4
}

// remembering gives 1.5 tokens a step, and 4 for a prompt that it has seen.
func remembering(s situation, step int) int {
	if s.seen {
		return 4
	}
	return 1 + step%2
}

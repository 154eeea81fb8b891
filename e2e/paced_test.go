//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	pacedFirstToken = 20 * time.Millisecond
	pacedStep       = 10 * time.Millisecond
)

// pacedServer streams chunks of vLLM's shape on a fixed schedule, as cheaply as it can.
type pacedServer struct {
	*httptest.Server
	tokensPerStep int
	precise       bool // spin up to each deadline, which only one stream can afford

	mu    sync.Mutex
	truth []pacedReply
}

// pacedReply is what the server really did.
type pacedReply struct {
	firstToken, decode time.Duration
	steps              int
}

func startPaced(t testing.TB, tokensPerStep int, precise bool) *pacedServer {
	s := &pacedServer{tokensPerStep: tokensPerStep, precise: precise}
	mux := http.NewServeMux()
	mux.HandleFunc("/v1/chat/completions", s.chat)
	mux.HandleFunc("/v1/models", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"data":[{"id":"paced","root":"paced","owned_by":"vllm"}]}`)
	})
	s.Server = httptest.NewServer(mux)
	t.Cleanup(s.Close)
	return s
}

func (s *pacedServer) sleepUntil(deadline time.Time) {
	if !s.precise {
		time.Sleep(time.Until(deadline))
		return
	}
	time.Sleep(time.Until(deadline) - 2*time.Millisecond)
	for time.Now().Before(deadline) {
	}
}

func (s *pacedServer) chat(w http.ResponseWriter, r *http.Request) {
	start := time.Now()
	var request struct {
		MaxTokens           int  `json:"max_tokens"`
		MaxCompletionTokens int  `json:"max_completion_tokens"`
		TokenIDs            bool `json:"return_token_ids"`
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	const opening = `data: {"id":"chatcmpl-917d3f6fb1b869d5","object":"chat.completion.chunk",` +
		`"created":1798897814,"model":"paced","choices":`
	chunk := func(tokens int, finish string) []byte {
		ids := ""
		if request.TokenIDs {
			ids = `,"token_ids":[` + strings.Repeat("5905,", tokens-1) + "827]"
		}
		const choices = `[{"index":0,"delta":{"content":"%s"},"logprobs":null,"finish_reason":%s%s}]}`
		return fmt.Appendf(nil, opening+choices+"\n\n", strings.Repeat(" word", tokens), finish, ids)
	}
	send := func(step int, data []byte) time.Duration {
		s.sleepUntil(start.Add(pacedFirstToken + time.Duration(step)*pacedStep))
		at := time.Since(start)
		_, _ = w.Write(data)
		w.(http.Flusher).Flush()
		return at
	}
	w.Header().Set("Content-Type", "text/event-stream")
	total, full := max(request.MaxTokens, request.MaxCompletionTokens, 2), chunk(s.tokensPerStep, "null")
	reply := pacedReply{firstToken: send(0, chunk(1, "null")), steps: 1}
	left := total - 1
	for ; left > s.tokensPerStep && r.Context().Err() == nil; left -= s.tokensPerStep {
		send(reply.steps, full)
		reply.steps++
	}
	reply.decode = send(reply.steps, chunk(min(left, s.tokensPerStep), `"length"`)) - reply.firstToken
	const usage = `[],"usage":{"prompt_tokens":9,"total_tokens":%d,"completion_tokens":%d}}`
	fmt.Fprintf(w, opening+usage+"\n\ndata: [DONE]\n\n", total+9, total)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.truth = append(s.truth, reply)
}

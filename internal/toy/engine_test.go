package toy

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestCountersEqualResponseStatistics(t *testing.T) {
	e := New(Config{K: 3, ResponseStats: true})
	want := map[string]int{"num_requests_running": 0, "num_requests_waiting": 0}
	cutReplies := 0
	for i, prompt := range variants("Write a Python function") {
		reply := ask(t, e, prompt, fields{"max_tokens": 1 + 15*i})
		stats := reply.Metrics.SpeculativeDecoding
		want["request_success_total "+*reply.Choices[0].FinishReason]++
		want["prompt_tokens_total"] += reply.Usage.PromptTokens
		want["generation_tokens_total"] += reply.Usage.CompletionTokens
		want["inter_token_latency_seconds_count"] += stats.Steps
		want["spec_decode_num_drafts_total"] += stats.Steps
		want["spec_decode_num_draft_tokens_total"] += stats.Drafted
		want["spec_decode_num_accepted_tokens_total"] += stats.Accepted
		for accepted, steps := range stats.AcceptanceHistogram {
			for position := range accepted {
				want[fmt.Sprint("spec_decode_num_accepted_tokens_per_pos_total ", position)] += steps
			}
		}
		wantMetrics(t, e, want)
		if 1+stats.Steps+stats.Accepted > reply.Usage.CompletionTokens {
			cutReplies++
		}
	}
	if cutReplies == 0 {
		t.Error("accepted tokens past the end of a reply are never counted")
	}
}

func TestBaselineReportsNoSpeculation(t *testing.T) {
	e := New(Config{ResponseStats: true})
	reply := ask(t, e, "Hello", fields{"max_tokens": 10})
	wantMetrics(t, e, map[string]int{"inter_token_latency_seconds_count": 9})
	if reply.Metrics != nil || strings.Contains(get(t, e, "/metrics").Body.String(), "spec_decode") {
		t.Error("an engine with K = 0 reports speculation")
	}
}

func TestStreamHasOneChunkAStep(t *testing.T) {
	e := New(Config{K: 3, ResponseStats: true})
	chunks := askStreamed(t, e, "Hello", fields{
		"return_token_ids": true, "stream_options": fields{"include_usage": true, "continuous_usage_stats": true},
	})
	opening, deltas, summary := chunks[0], chunks[1:len(chunks)-1], chunks[len(chunks)-1]
	if opening.Choices[0].Delta.Role != "assistant" || opening.Usage.CompletionTokens != 0 ||
		len(opening.PromptTokenIDs) != opening.Usage.PromptTokens {
		t.Errorf("opening chunk: %+v", opening)
	}
	accepted := append([]int{0}, summary.Metrics.SpeculativeDecoding.PerStepAccepted...)
	if len(deltas) != len(accepted) || len(summary.Choices) != 0 || summary.SystemFingerprint == "" {
		t.Fatalf("%d deltas for %d steps, then %+v", len(deltas), len(accepted), summary)
	}
	text, tokens := "", 0
	for i, chunk := range deltas {
		c, last := chunk.Choices[0], i == len(deltas)-1
		text, tokens = text+string(c.Delta.Content), tokens+len(c.TokenIDs)
		if chunk.Usage.CompletionTokens != tokens || (c.FinishReason != nil) != last ||
			!last && len(c.TokenIDs) != accepted[i]+1 {
			t.Errorf("chunk %d: %+v with %+v", i, c, chunk.Usage)
		}
	}
	if whole := ask(t, e, "Hello", nil); text != whole.text() || *summary.Usage != *whole.Usage {
		t.Errorf("streamed %q, whole %q", text, whole.text())
	}
	for _, chunk := range askStreamed(t, e, "Hello", nil) {
		if chunk.Usage != nil || chunk.PromptTokenIDs != nil || chunk.Choices[0].TokenIDs != nil {
			t.Fatalf("a plain stream has extras: %+v", chunk)
		}
	}
}

// watchedWriter shows each write to a function.
type watchedWriter struct {
	http.ResponseWriter
	watch func(data string)
}

func (w watchedWriter) Write(data []byte) (int, error) {
	w.watch(string(data))
	return len(data), nil
}

func TestMetricsMoveBeforeEachChunk(t *testing.T) {
	e := New(Config{K: 3})
	steps := 0
	e.ServeHTTP(watchedWriter{httptest.NewRecorder(), func(event string) {
		if !strings.Contains(event, "token_ids") || strings.Contains(event, `"role"`) {
			return
		}
		finished := strings.Count(event, `"finish_reason":"stop"`)
		wantMetrics(t, e, map[string]int{
			"spec_decode_num_drafts_total": steps, "request_success_total stop": finished,
			"num_requests_running": 1 - finished,
		})
		steps++
	}}, postRequest(t, chatPath, asking("Hello", fields{"stream": true, "return_token_ids": true})))
	if steps < 2 {
		t.Errorf("saw %d steps", steps)
	}
}

func TestPacing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const ms = time.Millisecond
		e := New(Config{K: 2, FirstToken: 50 * ms, Step: 10 * ms, DraftToken: ms, Crowding: 0.5, ResponseStats: true})
		start := time.Now()
		steps := time.Duration(ask(t, e, "Hello", nil).Metrics.SpeculativeDecoding.Steps)
		if got, want := time.Since(start), 50*ms+steps*12*ms; got != want {
			t.Errorf("alone: %v, want %v", got, want)
		}

		start = time.Now()
		var clients sync.WaitGroup
		for range 3 {
			request := postRequest(t, chatPath, asking("Hello", nil))
			clients.Go(func() { serve(e, request) })
		}
		clients.Wait()
		// Two others with three positions each add 30 ms.
		if got, want := time.Since(start), 50*ms+steps*42*ms; got != want {
			t.Errorf("crowded: %v, want %v", got, want)
		}
	})
}

func TestDisconnectStopsTheWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := New(Config{Step: time.Second})
		ctx, cancel := context.WithTimeout(t.Context(), 2500*time.Millisecond)
		defer cancel()
		serve(e, postRequest(t, chatPath, asking("Hello", fields{"stream": true})).WithContext(ctx))
		wantMetrics(t, e, map[string]int{
			"generation_tokens_total": 3, "num_requests_running": 0, "request_success_total stop": 0,
		})
	})
}

func TestTokenLimits(t *testing.T) {
	e := New(Config{K: 3})
	long := strings.Repeat(" the", maxModelLen-30)
	for _, c := range []struct {
		prompt string
		extra  fields
		want   int
	}{
		{"Hello", fields{"max_tokens": 1}, 1},
		{"Hello", fields{"max_tokens": 5, "max_completion_tokens": 9}, 9},
		{"Hello", fields{"max_tokens": 500, "ignore_eos": true}, 500},
		{long, fields{"max_tokens": 500},
			maxModelLen - call[tokenizeResponse](t, e, "/tokenize", asking(long, nil)).Count},
	} {
		reply := ask(t, e, c.prompt, c.extra)
		got, finish := reply.Usage.CompletionTokens, *reply.Choices[0].FinishReason
		if got != c.want || finish != finishLength {
			t.Errorf("%v: %d tokens and %q, want %d and length", c.extra, got, finish, c.want)
		}
	}
}

func TestContentPartsEqualPlainText(t *testing.T) {
	e := New(Config{})
	parts := fields{"messages": []fields{{"role": "user", "content": []fields{{"type": "text", "text": "Hello"}}}}}
	if got, want := ask(t, e, "", parts).text(), ask(t, e, "Hello", nil).text(); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRefusals(t *testing.T) {
	e := New(Config{})
	for _, c := range []struct {
		path string
		body fields
		code int
		says string
	}{
		{chatPath, asking("Hi", fields{"model": "nope"}), 404, "The model `nope` does not exist. Valid aliases: toy."},
		{chatPath, asking("Hi", fields{"max_tokens": 9000}), 400,
			"max_tokens=9000 cannot be greater than max_model_len=8192"},
		{chatPath, asking("Hi", fields{"max_tokens": 0}), 400, "at least 1"},
		{chatPath, asking("Hi", fields{"temperature": -1}), 400, "negative"},
		{chatPath, asking("Hi", fields{"n": 2}), 400, "n must be 1"},
		{chatPath, asking("Hi", fields{"logprobs": true, "top_logprobs": 21}), 400, "from 0 to 20"},
		{chatPath, asking("Hi", fields{"top_logprobs": 2}), 400, "needs logprobs"},
		{chatPath, asking("Hi", fields{"stream_options": fields{}}), 400, "needs stream"},
		{chatPath, asking(strings.Repeat(" the", maxModelLen), nil), 400, "maximum context length"},
		{chatPath, asking(strings.Repeat("a", maxRequestBytes), nil), 413, "larger than"},
		{chatPath, fields{}, 400, "At least one message"},
		{chatPath, fields{"messages": []fields{{"content": 3}}}, 400, "list of parts"},
		{"/tokenize", fields{}, 400, "prompt or messages"},
		{"/detokenize", fields{"tokens": []token{-1}}, 400, "out of vocabulary"},
		{"/detokenize", fields{"tokens": []token{packedFlag | 63}}, 400, "out of vocabulary"},
	} {
		w := serve(e, postRequest(t, c.path, c.body))
		got := parse[map[string]refusal](t, w.Body.String())["error"]
		if w.Code != c.code || got.Code != c.code || !strings.Contains(got.Message, c.says) {
			t.Errorf("got %d %+v, want %d and %q", w.Code, got, c.code, c.says)
		}
	}
}

func TestDiscovery(t *testing.T) {
	e := New(Config{Model: "tiny"})
	for path, want := range map[string]string{
		"/health":    "",
		"/version":   `{"version":"(imitated)"}`,
		"/v1/models": `"owned_by":"vllm","root":"tiny","parent":null,"max_model_len":8192`,
		"/metrics":   "\nprocess_start_time_seconds ",
	} {
		if w := get(t, e, path); w.Code != http.StatusOK || !strings.Contains(w.Body.String(), want) {
			t.Errorf("%s: %d %s, want %q", path, w.Code, w.Body, want)
		}
	}
}

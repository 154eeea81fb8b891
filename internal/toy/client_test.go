package toy

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
)

// fields is a request body.
type fields = map[string]any

// asking is a greedy chat request, with extra fields laid over it.
func asking(prompt string, extra fields) fields {
	body := fields{"model": "toy", "temperature": 0, "messages": []fields{{"role": "user", "content": prompt}}}
	maps.Copy(body, extra)
	return body
}

func postRequest(t *testing.T, path string, body fields) *http.Request {
	t.Helper()
	data, err := json.Marshal(body)
	if err != nil {
		t.Fatal(err)
	}
	return httptest.NewRequestWithContext(t.Context(), http.MethodPost, path, bytes.NewReader(data))
}

func serve(e *Engine, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	e.ServeHTTP(w, r)
	return w
}

func get(t *testing.T, e *Engine, path string) *httptest.ResponseRecorder {
	return serve(e, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil))
}

func parse[T any](t *testing.T, data string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(data), &value); err != nil {
		t.Fatalf("%v in %s", err, data)
	}
	return value
}

func call[T any](t *testing.T, e *Engine, path string, body fields) T {
	t.Helper()
	w := serve(e, postRequest(t, path, body))
	if w.Code != http.StatusOK {
		t.Fatalf("%s: %d %s", path, w.Code, w.Body)
	}
	return parse[T](t, w.Body.String())
}

const chatPath = "/v1/chat/completions"

func ask(t *testing.T, e *Engine, prompt string, extra fields) completion {
	t.Helper()
	return call[completion](t, e, chatPath, asking(prompt, extra))
}

func (c completion) text() string { return string(c.Choices[0].Message.Content) }

func askStreamed(t *testing.T, e *Engine, prompt string, extra fields) (chunks []completion) {
	t.Helper()
	body := asking(prompt, extra)
	body["stream"] = true
	events, done := strings.CutSuffix(serve(e, postRequest(t, chatPath, body)).Body.String(), "\n\ndata: [DONE]\n\n")
	if !done {
		t.Fatalf("no [DONE] after %s", events)
	}
	for event := range strings.SplitSeq(events, "\n\n") {
		chunks = append(chunks, parse[completion](t, strings.TrimPrefix(event, "data: ")))
	}
	return chunks
}

// wantMetrics checks series, named without the prefix and with any label value of their own after a space.
func wantMetrics(t *testing.T, e *Engine, want map[string]int) {
	t.Helper()
	page := get(t, e, "/metrics").Body.String()
	for series, value := range want {
		name, label, _ := strings.Cut(series, " ")
		labels := `engine="0",model_name="toy"`
		if _, err := strconv.Atoi(label); err == nil {
			labels += fmt.Sprintf(",position=%q", label)
		} else if label != "" {
			labels = fmt.Sprintf(`engine="0",finished_reason=%q,model_name="toy"`, label)
		}
		if line := fmt.Sprintf("\nvllm:%s{%s} %d\n", name, labels, value); !strings.Contains(page, line) {
			t.Fatalf("want%sin\n%s", line, page)
		}
	}
}

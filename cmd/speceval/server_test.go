package main

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"speceval/internal/bench"
	"speceval/internal/result"
	"speceval/internal/toy"
	"speceval/specdecode"
	"speceval/specdecode/verify"
)

func init() {
	bench.DefaultPatience = bench.Patience{
		Silence: time.Minute, Lag: time.Second, Gauge: 20 * time.Millisecond,
		Quiet: 100 * time.Millisecond, Recover: 200 * time.Millisecond,
	}
}

// chatRequest is what the tests read of a request.
type chatRequest struct {
	Messages []struct{ Role, Content string }
	Salt     string `json:"cache_salt"`
	fields   map[string]json.RawMessage
}

// testServer is the toy engine, or another handler, with a log of its requests and hooks for faults.
type testServer struct {
	*httptest.Server
	engine atomic.Pointer[http.Handler]
	// onChat and onOther may answer in the engine's place. Chats are numbered from 1, warm-ups included.
	onChat  func(n int, w http.ResponseWriter, r *http.Request) (answered bool)
	onOther func(w http.ResponseWriter, r *http.Request) (answered bool)
	// The requests of an output check are kept apart from the other chats.
	onCheck func(w http.ResponseWriter, r *http.Request) (answered bool)
	checks  atomic.Int64

	mu      sync.Mutex
	chats   []chatRequest
	lookups []string
}

func serve(t *testing.T, engine http.Handler) *testServer {
	s := &testServer{}
	s.restart(engine)
	s.Server = httptest.NewServer(s)
	t.Cleanup(s.Close)
	return s
}

func serveToyWith(t *testing.T, config toy.Config) *testServer { return serve(t, toy.New(config)) }

func (s *testServer) restart(engine http.Handler) { s.engine.Store(&engine) }

func (s *testServer) pass(w http.ResponseWriter, r *http.Request) { (*s.engine.Load()).ServeHTTP(w, r) }

func (s *testServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !strings.HasSuffix(r.URL.Path, "/chat/completions") {
		s.mu.Lock()
		s.lookups = append(s.lookups, r.URL.Path)
		s.mu.Unlock()
		if s.onOther == nil || !s.onOther(w, r) {
			s.pass(w, r)
		}
		return
	}
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	var chat chatRequest
	_, _ = json.Unmarshal(body, &chat), json.Unmarshal(body, &chat.fields) // content parts do not fit, and are not read
	if string(chat.fields["top_logprobs"]) == strconv.Itoa(verify.Rivals) {
		s.checks.Add(1)
		if s.onCheck == nil || !s.onCheck(w, r) {
			s.pass(w, r)
		}
		return
	}
	s.mu.Lock()
	s.chats = append(s.chats, chat)
	n := len(s.chats)
	s.mu.Unlock()
	if s.onChat == nil || !s.onChat(n, w, r) {
		s.pass(w, r)
	}
}

func (s *testServer) sent() []chatRequest {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.chats)
}

// intrude is another client's whole request.
func (s *testServer) intrude() {
	s.pass(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/v1/chat/completions",
		strings.NewReader(`{"model":"toy","messages":[{"role":"user","content":"def f(x):"}],"max_tokens":40}`)))
}

// recorded is the engine's answer to a request.
func (s *testServer) recorded(r *http.Request) string {
	recorder := httptest.NewRecorder()
	s.pass(recorder, r)
	return recorder.Body.String()
}

// runArgs is a short run of four prompts into r.json, after two warm-ups.
func (s *testServer) runArgs(more ...string) []string {
	args := []string{"run", "--target", s.URL, "--per-cat", "1", "--max-tokens", "40", "--out", "r.json"}
	return append(args, more...)
}

// run expects the run to succeed, and gives its file.
func (s *testServer) run(t *testing.T, more ...string) *result.File {
	t.Helper()
	runCLI(t, s.runArgs(more...)...).expect(t, 0)
	return opened(t, "r.json")
}

func opened(t *testing.T, path string) *result.File {
	t.Helper()
	f, err := result.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func warned(f *result.File, code specdecode.Code) string {
	for _, w := range f.Warnings {
		if w.Code == code {
			return w.Message
		}
	}
	return ""
}

// projectRoot is found before any test changes folder.
var projectRoot, _ = filepath.Abs("../..")

func contentOf(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func putFile(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func asJSON[T any](value T) string {
	text, _ := json.Marshal(value)
	return string(text)
}

// acceptance is every request's counts, less their source.
func acceptance(f *result.File) string {
	var all []specdecode.Counts
	for _, r := range f.Records {
		counts := *r.Spec
		counts.Source = ""
		all = append(all, counts)
	}
	return asJSON(all)
}

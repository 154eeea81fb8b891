//go:build e2e

package e2e

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"speceval/internal/result"
	"speceval/specdecode"
)

// measured runs a command that writes a result, and opens it.
func measured(t testing.TB, args ...string) *result.File {
	t.Helper()
	out := filepath.Join(t.TempDir(), "result.json")
	stdout := speceval(t, append(args, "--out", out)...)
	f, err := result.Open(out)
	if err != nil {
		t.Fatal(err)
	}
	if _, isTest := t.(*testing.T); isTest {
		t.Log("\n" + stdout)
	}
	return f
}

// vllmsOwn is vLLM's account of one request.
type vllmsOwn struct {
	Steps     int   `json:"num_spec_steps"`
	Proposed  int   `json:"num_draft_tokens"`
	Accepted  int   `json:"num_accepted_draft_tokens"`
	Histogram []int `json:"acceptance_histogram"`
	PerStep   []int `json:"per_step_accepted"`

	messages string // of its request, as JSON
}

type messagesKey struct{}

// hideStatistics is a proxy that keeps each reply's statistics for itself, so that speceval has only the counters.
func hideStatistics(t testing.TB, server string) (address string, taken func() []vllmsOwn) {
	var mu sync.Mutex
	var all []vllmsOwn
	target, _ := url.Parse(server)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ModifyResponse = func(response *http.Response) error {
		if !strings.HasSuffix(response.Request.URL.Path, "/chat/completions") || response.StatusCode != http.StatusOK {
			return nil
		}
		body := response.Body
		reader, writer := io.Pipe()
		response.Body = reader
		go func() {
			defer body.Close()
			defer writer.Close()
			for lines := bufio.NewScanner(body); lines.Scan(); {
				line, statistics, found := bytes.Cut(lines.Bytes(), []byte(`,"metrics":{"speculative_decoding":`))
				end := "\n"
				if found {
					own := vllmsOwn{messages: response.Request.Context().Value(messagesKey{}).(string)}
					if err := json.NewDecoder(bytes.NewReader(statistics)).Decode(&own); err != nil {
						t.Error(err)
					}
					mu.Lock()
					all, end = append(all, own), "}\n"
					mu.Unlock()
				}
				_, _ = io.WriteString(writer, string(line)+end)
			}
		}()
		return nil
	}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(
			w,
			r.WithContext(context.WithValue(r.Context(), messagesKey{}, gjson.GetBytes(body, "messages").Raw)),
		)
	}))
	t.Cleanup(front.Close)
	return front.URL, func() (taken []vllmsOwn) {
		mu.Lock()
		defer mu.Unlock()
		taken, all = all, nil
		return taken
	}
}

// SPECEVAL_E2E_PROMPTS names a prompt file to check beside the bundled set.
func TestVLLM(t *testing.T) {
	for _, drafter := range []string{"ngram", "draft"} {
		t.Run(drafter, func(t *testing.T) {
			server := startVLLM(t, drafter, "3", "--per-request-spec-decode-metrics", "detailed")
			proxy, taken := hideStatistics(t, server)
			sets := [][]string{{"--per-cat", "2"}}
			if file := os.Getenv("SPECEVAL_E2E_PROMPTS"); file != "" {
				sets = append(sets, []string{"--per-cat", "1", "--prompts", file})
			}
			for _, set := range sets {
				f := measured(t, append([]string{"run", "--target", proxy, "--no-output-check", "--max-tokens", "48"},
					set...)...)
				checkCounters(t, f, taken()[f.Settings.Warmup:])
			}

			checkBatches(t, measured(t, "run", "--target", proxy, "--no-output-check", "--max-tokens", "48",
				"--per-cat", "6", "--concurrency", "32", "--timed", "1"), taken())

			f := measured(t, "run", "--target", server, "--max-tokens", "48", "--per-cat", "1", "--logprobs")
			r := f.Records[0]
			if r.Spec.Source != specdecode.FromResponse || r.Rivals == nil || len(r.TokenBytes) != r.Tokens {
				t.Errorf("got %+v", r)
			}
			speceval(t, "gate", "--baseline", f.Path, "--target", server, "--speed-tolerance", "off",
				"--markdown", filepath.Join(t.TempDir(), "gate.md"))

			expectQuickCheck(t, server, "0", specdecode.Pass)
			expectQuickCheck(t, server, "0.7", specdecode.Corrupt)

			level := measured(t, "load", "--target", server, "--concurrency", "4", "--max-requests", "4",
				"--synthetic", "prompt_tokens=128,output_tokens=16").Levels[0]
			if level.Completed != 4 || level.Work == nil || level.Tokens != 64 ||
				level.PromptTokens.P1 < 127 || level.PromptTokens.P99 > 129 {
				t.Errorf("got %+v with prompts of %+v", level, level.PromptTokens)
			}
		})
	}
}

func checkCounters(t *testing.T, f *result.File, own []vllmsOwn) {
	if len(own) != len(f.Records) || f.Server.K != 3 || f.Tau == nil {
		t.Fatalf("%d records for %d replies, k %d, tau %v", len(f.Records), len(own), f.Server.K, f.Tau)
	}
	slices.SortFunc(f.Records, func(a, b specdecode.Record) int { return a.Started.Compare(b.Started) })
	for i, r := range f.Records {
		got, want := r.Spec, own[i]
		if got.Source != specdecode.FromCounters || *got.Drafts != want.Steps || got.DraftTokens != want.Proposed ||
			got.Accepted != want.Accepted || !slices.Equal(got.Histogram(), want.Histogram) {
			t.Errorf("%s: the counters gave %d steps and %+v, and vLLM %+v", r.Name(), *got.Drafts, got, want)
		}
	}
	t.Logf("checked the counters of %d requests against vLLM's own figures", len(own))
}

func TestLlamaCpp(t *testing.T) {
	for _, mode := range []string{"draft", "none"} {
		t.Run(mode, func(t *testing.T) {
			server := startServer(t, "servers/llamacpp.sh", mode)
			f := measured(t, "run", "--target", server, "--max-tokens", "48", "--per-cat", "2")
			s, drafts := f.Overall, mode == "draft"
			if f.Server.Engine != "llamacpp" || *f.Server.Speculating != drafts ||
				(s.AcceptRate != nil) != drafts || (*s.TokensPerStep > 1) != drafts || len(f.Discarded) > 0 {
				t.Errorf("got %+v and %+v, and threw away %v", f.Server, s, f.Discarded)
			}
			level := measured(t, "load", "--target", server, "--concurrency", "8", "--max-requests", "64",
				"--prompt", "Say hello!", "--max-tokens", "256", "--no-stream",
				"--top-p", "0.1", "--frequency-penalty", "1").Levels[0]
			if level.Completed != 64 || level.Work == nil {
				t.Errorf("%d completed; %v", level.Completed, level.Warnings)
			}
		})
	}
}

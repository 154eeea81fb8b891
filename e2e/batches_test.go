//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"speceval/internal/result"
	"speceval/internal/toy"
	"speceval/specdecode"
)

// checkBatches holds a run that had only the counters against vLLM's own figures for each request. It gives the
// number of requests that had a trace, and the summary that those figures would have given.
func checkBatches(t testing.TB, f *result.File, own []vllmsOwn) (traced int, truth specdecode.Summary) {
	records := slices.Clone(f.Records)
	for i, r := range records {
		messages, _ := json.Marshal(f.Prompts[i].Messages)
		at := slices.IndexFunc(own, func(o vllmsOwn) bool { return o.messages == string(messages) })
		if at < 0 || (r.Batch > 0 && r.Spec != nil) {
			t.Fatalf("%s: vLLM's figures are at %d, and ours are %+v", r.Name(), at, r.Spec)
		}
		o := own[at]
		records[i].Spec = &specdecode.Counts{Drafts: &o.Steps, DraftTokens: o.Proposed, Accepted: o.Accepted,
			AcceptedPerPos: specdecode.PositionsFromHistogram(o.Histogram)}
		if r.StepTokens != nil {
			traced++
			checkTrace(t, r, o)
		}
	}
	counts := func(s specdecode.Summary) string {
		return fmt.Sprintf("%d %.9f %.9f %.9f", s.Drafts, *s.Tau, *s.AcceptRate, s.AcceptPerPos)
	}
	for name, want := range specdecode.SummarizeCategories(records) {
		got := f.Categories[name]
		if counts(got) != counts(want) {
			t.Errorf("%s: got %s, and vLLM %s", name, counts(got), counts(want))
		}
		t.Logf("%s: tau %.4f in %v, and by vLLM's figures in %v", name, *got.Tau, got.CI.Tau, want.CI.Tau)
	}
	return traced, specdecode.Summarize(records)
}

// checkTrace allows for steps without a draft, which vLLM does not list, and for a last step that was cut short.
func checkTrace(t testing.TB, r specdecode.Record, own vllmsOwn) {
	left, trace := own.PerStep, r.StepTokens
	for i, tokens := range trace {
		switch last := i == len(trace)-1; {
		case len(left) > 0 && (tokens == left[0]+1 || (last && tokens <= left[0])):
			left = left[1:]
		case tokens != 1:
			left = []int{-1}
		}
	}
	if len(left) > 0 {
		t.Errorf("%s: the trace is %v, and vLLM accepted %v", r.Name(), trace, own.PerStep)
	}
}

func timeRun(b *testing.B, args ...string) (*result.File, float64) {
	start := time.Now()
	f := measured(b, append([]string{"run", "--no-output-check"}, args...)...)
	return f, time.Since(start).Seconds()
}

// BenchmarkBatchesOnVLLM sends 128 prompts in batches and then one at a time, and checks the batches' counts.
func BenchmarkBatchesOnVLLM(b *testing.B) {
	for _, drafter := range []string{"ngram", "draft"} {
		b.Run(drafter, func(b *testing.B) {
			proxy, taken := hideStatistics(
				b,
				startVLLM(b, drafter, "3", "--per-request-spec-decode-metrics", "detailed"),
			)
			args := []string{"--target", proxy, "--per-cat", "32", "--max-tokens", "128"}
			for b.Loop() {
				f, batched := timeRun(b, append(args, "--concurrency", "32", "--timed", "1")...)
				traced, truth := checkBatches(b, f, taken())
				serial, alone := timeRun(b, args...)
				b.ReportMetric(batched, "batched-s")
				b.ReportMetric(alone, "serial-s")
				b.ReportMetric(float64(traced), "traced")
				b.Logf(
					"tau %.4f in %v, by vLLM's figures in %v, and alone %.4f; tokens per step %.4f and %.4f; %v",
					*f.Tau,
					f.Overall.CI.Tau,
					truth.CI.Tau,
					*serial.Tau,
					*f.Overall.TokensPerStep,
					*serial.Overall.TokensPerStep,
					append(f.Warnings, serial.Warnings...),
				)
			}
		})
	}
}

// mixedLengths gives each prompt a reply of its own length: log-normal about 200 tokens, up to 1,024.
func mixedLengths(engine http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		hash := fnv.New64()
		hash.Write([]byte(gjson.GetBytes(body, "messages").Raw))
		tokens := min(200*math.Exp(0.7*rand.New(rand.NewPCG(hash.Sum64(), 0)).NormFloat64()), 1024)
		body = bytes.Replace(body, []byte(`"max_tokens":1024`), fmt.Appendf(nil, `"max_tokens":%.0f`, tokens), 1)
		r.Body = io.NopCloser(bytes.NewReader(body))
		engine.ServeHTTP(w, r)
	})
}

// BenchmarkBatchesOnTheToy sends 880 prompts to a server whose step grows by 1% for each further stream. The serial
// time is what their steps would take with no gap at all between requests.
func BenchmarkBatchesOnTheToy(b *testing.B) {
	const firstToken, step = 20 * time.Millisecond, 10 * time.Millisecond
	for _, c := range []struct {
		categories int
		statistics bool
	}{{1, false}, {4, false}, {11, false}, {11, true}} {
		b.Run(fmt.Sprintf("%+v", c), func(b *testing.B) {
			server := httptest.NewServer(mixedLengths(toy.New(toy.Config{
				K: 3, FirstToken: firstToken, Step: step, Crowding: 0.01 / 4, ResponseStats: c.statistics,
			})))
			defer server.Close()
			var rows strings.Builder
			for i := range 880 {
				fmt.Fprintf(&rows, `{"category":"c%d","prompt":"Write about the number %d."}`+"\n", i%c.categories, i)
			}
			file := filepath.Join(b.TempDir(), "p.jsonl")
			writeFile(b, file, rows.String())
			for b.Loop() {
				f, batched := timeRun(b, "--target", server.URL, "--prompts", file, "--per-cat", "all", "--ignore-eos",
					"--concurrency", "64")
				var serial time.Duration
				for _, r := range f.Records {
					serial += firstToken + time.Duration(*r.Steps)*step
				}
				b.ReportMetric(batched, "batched-s")
				b.ReportMetric(serial.Seconds(), "serial-s")
				b.ReportMetric(float64(len(f.Batches)), "batches")
			}
		})
	}
}

// BenchmarkIdle gives the time between the end of one reply and the next request, less what the server spends
// on scrapes. Its metrics page has a real vLLM's size.
func BenchmarkIdle(b *testing.B) {
	page, err := os.ReadFile("../testdata/captures/vllm-ngram/after.prom")
	if err != nil {
		b.Fatal(err)
	}
	padding := []byte(strings.NewReplacer("vllm:", "other:", "process_", "other_").Replace(string(page)))
	engine := toy.New(toy.Config{K: 3, Step: 500 * time.Microsecond})
	var mu sync.Mutex
	var idle []float64
	var ended time.Time
	var scraping time.Duration
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		began := time.Now()
		engine.ServeHTTP(w, r)
		mu.Lock()
		defer mu.Unlock()
		switch r.URL.Path {
		case "/metrics":
			_, _ = w.Write(padding)
			scraping += time.Since(began)
		case "/v1/chat/completions":
			idle = append(idle, 1000*(began.Sub(ended)-scraping).Seconds())
			ended, scraping = time.Now(), 0
		}
	}))
	defer server.Close()
	for b.Loop() {
		timeRun(b, "--target", server.URL, "--per-cat", "25", "--max-tokens", "256")
	}
	slices.Sort(idle)
	b.ReportMetric(idle[len(idle)/2], "median-ms")
	b.ReportMetric(idle[len(idle)*9/10], "p90-ms")
}

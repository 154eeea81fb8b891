package scrape_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"reflect"
	"strings"
	"testing"

	"speceval/internal/engine"
	"speceval/scrape"

	"pgregory.net/rapid"

	"speceval/specdecode"
)

// rank is one data-parallel rank's part of a vLLM page.
func rank(engine, drafts, proposed int, perPos ...int) string {
	accepted, page := 0, ""
	for position, count := range perPos {
		accepted += count
		page += fmt.Sprintf("vllm:spec_decode_num_accepted_tokens_per_pos_total{engine=\"%d\",position=\"%d\"} %d\n",
			engine, position, count)
	}
	return page + fmt.Sprintf(`vllm:spec_decode_num_drafts_total{engine="%d"} %d
vllm:spec_decode_num_draft_tokens_total{engine="%[1]d"} %[3]d
vllm:spec_decode_num_accepted_tokens_total{engine="%[1]d"} %[4]d
`, engine, drafts, proposed, accepted)
}

func parsed(t rapid.TB, pages ...string) (snapshots []scrape.Snapshot) {
	for _, page := range pages {
		s, err := engine.Dialects().Parse(strings.NewReader(page), nil)
		if err != nil {
			t.Fatal(err)
		}
		snapshots = append(snapshots, s)
	}
	return snapshots
}

func counts(drafts, proposed, accepted int, perPos ...int) *specdecode.Counts {
	return &specdecode.Counts{Drafts: &drafts, DraftTokens: proposed, Accepted: accepted,
		AcceptedPerPos: perPos, Source: specdecode.FromCounters}
}

func TestDiff(t *testing.T) {
	const idle = "vllm:generation_tokens_total 0\n"
	for name, c := range map[string]struct {
		before, after string
		want          *specdecode.Counts
	}{
		"exponents and _created lines": {
			rank(0, 1000, 3000, 1000, 500),
			`vllm:spec_decode_num_drafts_total{engine="0"} 1.1e+03
vllm:spec_decode_num_drafts_created{engine="0"} 1.79e+09
vllm:spec_decode_num_draft_tokens_total{engine="0"} 3.3e3
vllm:spec_decode_num_accepted_tokens_total{engine="0"} 1650.0
vllm:spec_decode_num_accepted_tokens_per_pos_total{engine="0",position="0"} 1.09e3
vllm:spec_decode_num_accepted_tokens_per_pos_total{engine="0",position="1"} 560.0
`, counts(100, 300, 150, 90, 60)},
		"position 10 comes after 9": {idle, idle + rank(0, 11, 121, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1),
			counts(11, 121, 66, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1)},
		"ranks are summed": {rank(0, 7, 14, 1, 1),
			rank(0, 7, 14, 1, 1) + rank(1, 100, 200, 100, 100) + rank(2, 300, 600, 200, 100),
			counts(400, 800, 500, 300, 200)},
		"no speculation": {idle, idle, nil},
		"a lazy engine's missing series is 0": {"mistralrs_sequences_running 0\n",
			"mistralrs_speculative_drafts_total 4\nmistralrs_speculative_draft_tokens_proposed_total 8\n",
			counts(4, 8, 0)},
		"TensorRT-LLM's two families are not added": {"trtllm_num_requests_running 0\n",
			`trtllm_spec_decode_drafted_tokens_total{token_position="0"} 10
trtllm_spec_decode_drafted_tokens_total{token_position="1"} 9
trtllm_spec_decode_accepted_tokens_total{token_position="0"} 7
trtllm_spec_decode_accepted_tokens_total{token_position="1"} 3
trtllm_spec_decode_num_draft_tokens_total 19
trtllm_spec_decode_num_accepted_tokens_total 10
`, counts(10, 19, 10, 7, 3)},
		"rounded totals give nothing": {
			"llamacpp:spec_decode_num_drafts_total 400000\nllamacpp:spec_decode_num_draft_tokens_total 1.2e+06\n",
			"llamacpp:spec_decode_num_drafts_total 400011\n" +
				"llamacpp:spec_decode_num_draft_tokens_total 1.20003e+06\n", nil},
	} {
		t.Run(name, func(t *testing.T) {
			delta, err := scrape.Diff(parsed(t, c.before), parsed(t, c.after))
			if got := delta.Spec(); err != nil || !reflect.DeepEqual(got, c.want) {
				t.Errorf("got %+v, %v; want %+v", got, err, c.want)
			}
		})
	}
}

func TestDiffNoticesRestarts(t *testing.T) {
	for name, pages := range map[string][2]string{
		"a reset from near 0":         {rank(0, 1, 3, 1), rank(0, 0, 0, 0)},
		"one rank's reset, in a rise": {rank(0, 5, 5, 5) + rank(1, 5, 5, 5), rank(0, 1, 1, 1) + rank(1, 90, 90, 90)},
		"a series that is gone":       {rank(0, 5, 5, 5) + rank(1, 5, 5, 5), rank(1, 90, 90, 90)},
		"counters past their old value": {rank(0, 1, 3, 1) + "process_start_time_seconds 100\n",
			rank(0, 9, 27, 9) + "process_start_time_seconds 200\n"},
		"only _created tells": {rank(0, 1, 3, 1) + "vllm:generation_tokens_created 100\n",
			rank(0, 9, 27, 9) + "vllm:generation_tokens_created 200\n"},
	} {
		if _, err := scrape.Diff(parsed(t, pages[0]), parsed(t, pages[1])); !errors.Is(err, scrape.ErrRestarted) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestWorkersAreCountedOnce(t *testing.T) {
	for page, want := range map[string]struct {
		q     scrape.Quantity
		value float64
	}{
		`sglang:realtime_tokens_total{mode="decode",dp_rank="0",tp_rank="0"} 10
sglang:realtime_tokens_total{mode="decode",dp_rank="0",tp_rank="1"} 10
sglang:realtime_tokens_total{mode="decode",dp_rank="1",tp_rank="2"} 5
sglang:realtime_tokens_total{mode="prefill_compute",dp_rank="1",tp_rank="2"} 900
`: {scrape.LiveTokens, 15},
		`vllm:request_success_total{dynamo_component="prefill"} 3
vllm:request_success_total{dynamo_component="backend"} 3
`: {scrape.Requests, 3},
	} {
		if got, _ := parsed(t, page)[0].Value(want.q); got != want.value {
			t.Errorf("got %v, want %v from\n%s", got, want.value, page)
		}
	}
}

func TestOpenMetrics(t *testing.T) {
	const page = `# TYPE vllm:spec_decode_num_drafts counter
vllm:spec_decode_num_drafts_total{engine="0"} 7
# TYPE vllm:inter_token_latency_seconds histogram
vllm:inter_token_latency_seconds_sum{engine="0"} 0.5
vllm:inter_token_latency_seconds_count{engine="0"} 9
vllm:inter_token_latency_seconds_bucket{engine="0",le="+Inf"} 9
# TYPE vllm:generation_tokens counter
vllm:generation_tokens_total{engine="0"} 20
# TYPE process_start_time_seconds gauge
process_start_time_seconds 1700000000.5
# EOF
`
	s, err := engine.Dialects().Parse(strings.NewReader(page),
		http.Header{"Content-Type": {"application/openmetrics-text; version=1.0.0; charset=utf-8"}})
	value := func(q scrape.Quantity) float64 { v, _ := s.Value(q); return v }
	got := [4]float64{value(scrape.Drafts), value(scrape.Steps), value(scrape.Tokens), s.Started}
	if err != nil || got != [4]float64{7, 9, 20, 1700000000.5} {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestUnusablePages(t *testing.T) {
	for page, want := range map[string]string{
		"<html><body>Sign in</body></html>\n": "not in Prometheus's format",
		`[{"iter": 1}]`:                       "not in Prometheus's format",
		"go_goroutines 8\n":                   "no known engine",
		"":                                    "no known engine",
		"dynamo_frontend_requests_total 1\n":  "DYN_SYSTEM_PORT",
		rank(0, 1, 1, 1) + "vllm:spec_decode_efficiency NaN\n": "V0",
		// cut short
		rank(0, 1, 1, 1) + "vllm:generation_tokens_total 12":                       "not in Prometheus's format",
		"vllm:generation_tokens_total NaN\n":                                       "is NaN",
		"vllm:generation_tokens_total 1\nvllm:generation_tokens_total 1\n":         "twice",
		"vllm:spec_decode_num_accepted_tokens_per_pos_total{position=\"1e9\"} 1\n": "position",
	} {
		_, err := engine.Dialects().Parse(strings.NewReader(page), nil)
		if !errors.Is(err, scrape.ErrUnusable) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", page, err, want)
		}
	}
}

func TestEndlessPageIsRefused(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = io.WriteString(w, "# "+strings.Repeat("x", 1<<16)+"\n")
		}
	}))
	defer server.Close()
	address, _ := url.Parse(server.URL)
	endpoint := &scrape.Endpoint{Dialects: engine.Dialects(), URL: address, Client: server.Client()}
	if _, err := endpoint.Read(t.Context()); err == nil || !strings.Contains(err.Error(), "larger than 32 MiB") {
		t.Errorf("got %v", err)
	}
}

// However steps are spread over ranks and replicas, and whatever came before, the difference is those steps.
func TestDiffRecoversTheSteps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		k := rapid.IntRange(1, 12).Draw(t, "k")
		histogram := rapid.SliceOfN(rapid.IntRange(0, 1<<30), k+1, k+1)
		page := func(engine int, h []int) string {
			drafts := 0
			for _, steps := range h {
				drafts += steps
			}
			return rank(engine, drafts, drafts*k, specdecode.PositionsFromHistogram(h)...)
		}
		want := make([]int, k+1)
		var before, after []string
		for range rapid.IntRange(1, 3).Draw(t, "replicas") {
			var earlier, later string
			for engine := range rapid.IntRange(1, 3).Draw(t, "ranks") {
				h := histogram.Draw(t, "earlier")
				earlier += page(engine, h)
				for j, steps := range histogram.Draw(t, "ours") {
					h[j], want[j] = h[j]+steps, want[j]+steps
				}
				later += page(engine, h)
			}
			before, after = append(before, earlier), append(after, later)
		}
		delta, err := scrape.Diff(parsed(t, before...), parsed(t, after...))
		if err != nil || !reflect.DeepEqual(delta.Spec().Histogram(), want) || delta.Spec().Check() != nil {
			t.Fatalf("got %+v, %v; want the histogram %v", delta.Spec(), err, want)
		}
	})
}

func FuzzParse(f *testing.F) {
	capture, err := os.ReadFile("../testdata/captures/llamacpp-draft-model/after.prom")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(capture), rank(0, 3, 9, 2, 1))
	f.Add(rank(0, 0, 0, 0, 0, 0), rank(0, 3, 9, 2))
	f.Fuzz(func(t *testing.T, first, second string) {
		before, err1 := engine.Dialects().Parse(strings.NewReader(first), nil)
		after, err2 := engine.Dialects().Parse(strings.NewReader(second), nil)
		if err1 != nil || err2 != nil {
			return
		}
		delta, err := scrape.Diff([]scrape.Snapshot{before}, []scrape.Snapshot{after})
		for q := range scrape.Waiting + 1 {
			if count := delta.Count(q); err == nil && count != nil && *count < 0 {
				t.Errorf("quantity %d moved by %d", q, *count)
			}
		}
	})
}

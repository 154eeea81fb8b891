package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"speceval/internal/watch"
	"speceval/scrape"
)

// scriptedReplica answers each scrape with the next {start time, drafts, accepted}. A start of 0 is an outage.
func scriptedReplica(t *testing.T, pages ...[3]int) string {
	var scrapes atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		page := pages[min(int(scrapes.Add(1)), len(pages))-1]
		if page[0] == 0 || r.URL.Path != "/metrics" {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintf(w, `process_start_time_seconds %d
vllm:spec_decode_num_drafts_total %[2]d
vllm:spec_decode_num_draft_tokens_total %[2]d
vllm:inter_token_latency_seconds_count %[2]d
vllm:spec_decode_num_accepted_tokens_total %[3]d
vllm:spec_decode_num_accepted_tokens_per_pos_total{position="0"} %[3]d
vllm:generation_tokens_total %d
vllm:request_success_total 0
`, page[0], page[1], page[2], page[1]+page[2])
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func watchReplicas(t *testing.T, count int, urls ...string) []watch.Reading {
	t.Helper()
	args := []string{"watch", "--json", "--interval", "100ms", "--count", fmt.Sprint(count)}
	for _, url := range urls {
		args = append(args, "--metrics-url", url)
	}
	var readings []watch.Reading
	for line := range strings.Lines(runCLI(t, args...).expect(t, 0).stdout) {
		var r watch.Reading
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			t.Fatal(err)
		}
		readings = append(readings, r)
	}
	if len(readings) != count {
		t.Fatalf("%d readings, want %d", len(readings), count)
	}
	return readings
}

func TestWatchSpoilsOnlyTheReplicaInTrouble(t *testing.T) {
	steady := scriptedReplica(t, [][3]int{{1, 0, 0}, {1, 10, 5}, {1, 20, 10}, {1, 30, 15}, {1, 40, 20}, {1, 50, 25}}...)
	shaky := scriptedReplica(t, [][3]int{{1, 0, 0}, {1, 30, 27}, {2, 90, 90}, {}, {2, 90, 90}, {2, 120, 117}}...)
	readings := watchReplicas(t, 6, steady, shaky)
	for i, want := range []string{"1.8 ", "1.5 server_restarted", "1.5 no_metrics", "1.5 no_metrics", "1.8 ", "idle "} {
		r, got := readings[i], "idle "
		if len(r.Replicas) != 2 || r.Replicas[0].Problem != nil || "http://"+r.Replicas[1].Name != shaky ||
			r.Idle != (r.Tau == nil) {
			t.Fatalf("interval %d: %+v", i, r)
		}
		if r.Tau != nil {
			got = fmt.Sprint(*r.Tau, " ")
		}
		if problem := r.Replicas[1].Problem; problem != nil {
			got += string(problem.Code)
		}
		if got != want {
			t.Errorf("interval %d: %q, want %q", i, got, want)
		}
	}
}

func TestWatchCountsAnAddressOnce(t *testing.T) {
	url := scriptedReplica(t, [3]int{1}, [3]int{1}, [3]int{1, 10, 5})
	if r := watchReplicas(t, 1, url, url+"/metrics")[0]; len(r.Replicas) != 1 || *r.Tokens != 15 {
		t.Errorf("%+v", r)
	}
}

func TestWatchRefusesReplicasBehindOneAddress(t *testing.T) {
	balancer := scriptedReplica(t, [][3]int{{1, 0, 0}, {2, 0, 0}, {1, 5, 5}, {2, 5, 5}, {2, 9, 9}}...)
	runCLI(t, "watch", "--metrics-url", balancer, "--interval", "100ms", "--count", "4").
		expect(t, exitFailed, "each replica's own address")
}

func TestWatchLogsALaggard(t *testing.T) {
	good, poor := scriptedReplica(t, [3]int{1}, [3]int{1, 200, 180}), scriptedReplica(t, [3]int{1}, [3]int{1, 200, 20})
	runCLI(t, "watch", "--metrics-url", good, "--metrics-url", poor, "--interval", "100ms", "--count", "1").expect(t, 0,
		"tau=1.50 tokens_per_step=1.50 accept_per_pos=0.50",
		`accept_per_pos=0.10 trouble="lags: 1.10 tokens a step against a median of 1.90"`)
}

func TestWatchThroughPrometheus(t *testing.T) {
	t.Setenv("SPECEVAL_API_KEY", "model-key")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" || r.FormValue("time") != "1767225600" ||
			!strings.Contains(r.FormValue("query"), `zone=~"eu.*"}[1h]`) {
			t.Errorf("asked %v with %v", r.Form, r.Header)
		}
		var samples []string
		for model, accepted := range map[string]int{"a": 50, "b\x1b": 250} {
			name, _ := json.Marshal(model)
			for quantity, value := range map[scrape.Quantity]int{
				scrape.Drafts: 100, scrape.DraftTokens: 300, scrape.Accepted: accepted, scrape.Tokens: 7200,
			} {
				samples = append(samples, fmt.Sprintf(
					`{"metric":{"instance":%s,"model_name":%[1]s,"speceval_part":"vllm/%d"},"value":[0,"%d"]}`,
					name, quantity, value))
			}
		}
		fmt.Fprintf(w,
			`{"status":"success","warnings":["a store is down"],"data":{"resultType":"vector","result":[%s]}}`,
			strings.Join(samples, ","))
	}))
	defer server.Close()
	o := runCLI(t, "watch", "--prometheus", server.URL, "--at", "2026-01-01T00:00:00Z",
		"--window", "1h", "--match", "zone=~eu.*").expect(t, 0, "a store is down")
	want := `time=2026-01-01T00:00:00Z replicas=2 tokens_per_s=4.0 tau=2.50
time=2026-01-01T00:00:00Z group="a" tokens_per_s=2.0 tau=1.50
time=2026-01-01T00:00:00Z group="b\x1b" tokens_per_s=2.0 tau=3.50
`
	if o.stdout != want {
		t.Errorf("got\n%swant\n%s", o.stdout, want)
	}
}

func TestWatchRefusals(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery != "" {
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprintf(w, `{"status":"error","errorType":"bad_data","error":%q}`, r.URL.RawQuery)
			return
		}
		fmt.Fprint(w, `{"status":"success","data":{"resultType":"vector","result":[]}}`)
	}))
	defer server.Close()
	for _, test := range []struct {
		args   string
		code   int
		phrase string
	}{
		{"", exitUsage, "either --metrics-url"},
		{"--metrics-url URL --prometheus URL", exitUsage, "either --metrics-url"},
		{"--metrics-url URL --by job", exitUsage, "--by needs --prometheus"},
		{"--metrics-url URL --interval 0s", exitUsage, "at least 100ms"},
		{"--metrics-url URL --count 0", exitUsage, "at least 1"},
		{"--prometheus URL --by a)", exitUsage, `cannot group by "a)"`},
		{"--prometheus URL --match a=~(", exitUsage, "missing closing )"},
		{"--prometheus URL --window 5", exitUsage, "such as 90s"},
		{"--prometheus URL --at 2999-01-01T00:00:00Z", exitUsage, "not a past time"},
		{"--prometheus URL", exitFailed, "widen --window"},
		{"--prometheus URL?key=secret", exitFailed, "key=***"},
		{"--metrics-url URL?key=secret", exitFailed, "HTTP 400"},
	} {
		o := runCLI(t, strings.Fields("watch "+strings.ReplaceAll(test.args, "URL", server.URL))...).
			expect(t, test.code, test.phrase)
		if strings.Contains(o.stderr, "secret") {
			t.Errorf("%s: %s", test.args, o.stderr)
		}
	}
}

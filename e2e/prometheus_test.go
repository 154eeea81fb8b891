//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"speceval/internal/result"
	"speceval/internal/toy"
	"speceval/internal/watch"
)

var quickToy = toy.Config{Model: "org/toy", K: 3, Step: time.Millisecond}

func promtool(t *testing.T, stdin string, args ...string) {
	t.Helper()
	command := exec.Command("promtool", args...)
	command.Stdin = strings.NewReader(stdin)
	if out, err := command.CombinedOutput(); err != nil {
		t.Errorf("promtool %v: %v\n%s", args, err, out)
	}
}

// shortRun measures a server, and gives the result's path.
func shortRun(t *testing.T, target string, args ...string) string {
	t.Helper()
	out := filepath.Join(t.TempDir(), "run.json")
	speceval(t, append([]string{"run", "--target", target, "--per-cat", "2", "--max-tokens", "64",
		"--warmup", "0", "--out", out}, args...)...)
	return out
}

// watchSince reads the window from start until now.
func (p prometheusServer) watchSince(t *testing.T, start time.Time, args ...string) (r watch.Reading) {
	t.Helper()
	now := time.Now()
	window := fmt.Sprintf("%dms", now.Sub(start).Milliseconds())
	out := speceval(t, append([]string{"watch", "--prometheus", p.url, "--json",
		"--at", now.Format(time.RFC3339Nano), "--window", window}, args...)...)
	if err := json.Unmarshal([]byte(out), &r); err != nil {
		t.Fatal(err)
	}
	return r
}

func TestPrometheusRules(t *testing.T) {
	promtool(t, "", "check", "rules", "../deploy/prometheus/rules.yml")
	promtool(t, "", "test", "rules", "../deploy/prometheus/rules_test.yml")
}

func TestPrometheusTextfile(t *testing.T) {
	target, dir := serveToy(t, quickToy).URL, t.TempDir()
	run := shortRun(t, target, "--label", "gpuType=a \"b\"")
	gate, load := filepath.Join(dir, "gate.json"), filepath.Join(dir, "load.json")
	speceval(t, "gate", "--baseline", run, "--target", target, "--speed-tolerance", "off", "--out", gate)
	speceval(t, "load", "--target", target, "--concurrency", "1,2", "--max-requests", "4", "--max-tokens", "32",
		"--out", load)
	text := speceval(t, "report", "--format", "prom", run, gate, load, shortRun(t, target), shortRun(t, target))
	promtool(t, text, "check", "metrics")
	for _, name := range []string{
		"speceval_tau{", "speceval_gate_verdict{", "speceval_load_tau{",
		"speceval_last_complete_run_timestamp_seconds{",
	} {
		if !strings.Contains(text, name) {
			t.Errorf("no %s in:\n%s", name, text)
		}
	}
}

func TestPrometheusPush(t *testing.T) {
	gateway := startDaemon(t, "prometheus-pushgateway", "--persistence.file=")
	server := serveToy(t, quickToy)
	p := startPrometheus(t, gateway, server.URL)
	expect := func(count int, expression string) {
		t.Helper()
		if got := p.query(t, expression); len(got) != count {
			t.Errorf("%s gives %v, want %d series", expression, got, count)
		}
	}
	pushAs := func(checkpoint string) []string {
		return []string{"--pushgateway", gateway, "--label", "checkpoint=" + checkpoint}
	}
	baseline := shortRun(t, server.URL, pushAs("step 1+2")...)
	shortRun(t, server.URL, pushAs("/ckpt/2")...)
	gate := append([]string{"gate", "--baseline", baseline, "--speed-tolerance", "off"}, pushAs("step 1+2")...)
	speceval(t, append(gate, "--target", server.URL)...)
	p.awaitScrape(t)
	expect(3, `speceval_tau{job="speceval", model="org/toy"}`)
	expect(2, `speceval_tau{checkpoint="step 1+2"}`)
	expect(1, `speceval_gate_verdict{verdict="pass"} == 1`)

	t.Run("dashboard", func(t *testing.T) { checkDashboard(t, p) })

	// The next night the server fails its requests, and another checkpoint has lost its drafter.
	lastComplete := p.query(t, `speceval_last_complete_run_timestamp_seconds{command="gate"}`)[0].Value
	broken := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/completions") {
			http.Error(w, "out of memory", http.StatusInternalServerError)
			return
		}
		server.Config.Handler.ServeHTTP(w, r)
	}))
	defer broken.Close()
	expectExit(t, 3, exec.Command(binary, append(gate, "--target", broken.URL)...))
	plain := quickToy
	plain.K = 0
	shortRun(t, serveToy(t, plain).URL, pushAs("/ckpt/2")...)
	p.awaitScrape(t)
	expect(1, `speceval_gate_verdict{verdict="invalid"} == 1`)
	expect(0, `speceval_gate_verdict{verdict="pass"} == 1`)
	expect(1, fmt.Sprintf(`speceval_last_complete_run_timestamp_seconds{command="gate"} == %s`, lastComplete))
	expect(0, `speceval_tau{checkpoint="/ckpt/2"}`)

	if _, err := result.Open(shortRun(t, server.URL, "--pushgateway", gateway+"/nowhere")); err != nil {
		t.Errorf("after a failed push: %v", err)
	}
}

// checkDashboard needs each query to give data, and all of it finite.
func checkDashboard(t *testing.T, p prometheusServer) {
	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	data, err := os.ReadFile("../deploy/grafana/dashboard.json")
	if err == nil {
		err = json.Unmarshal(data, &dashboard)
	}
	if err != nil {
		t.Fatal(err)
	}
	var queries []string
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			arguments := strings.TrimSuffix(strings.TrimPrefix(variable.Query, "label_values("), ")")
			series, label, _ := strings.Cut(arguments, ", ")
			queries = append(queries, fmt.Sprintf(`%s{%s!=""}`, series, label))
		}
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			variables := strings.NewReplacer("$model", "org/toy", "$__rate_interval", "5m")
			queries = append(queries, variables.Replace(target.Expr))
		}
	}
	if len(queries) != 1+strings.Count(string(data), `"expr"`) {
		t.Errorf("found only %d of the queries", len(queries))
	}
	for _, query := range queries {
		answer := p.query(t, query)
		if len(answer) == 0 {
			t.Errorf("no data from %s", query)
		}
		for _, sample := range answer {
			if value := float64(sample.Value); math.IsNaN(value) || math.IsInf(value, 0) {
				t.Errorf("%s gives %v", query, sample)
			}
		}
	}
}

func TestPrometheusWatchAgreesWithRun(t *testing.T) {
	t.Run("toy", func(t *testing.T) { checkAgreement(t, serveToy(t, quickToy).URL) })
	t.Run("vllm", func(t *testing.T) { checkAgreement(t, startVLLM(t, "ngram", "3")) })
}

func checkAgreement(t *testing.T, target string) {
	p := startPrometheus(t, target)
	start := time.Now()
	p.awaitScrape(t)
	f, err := result.Open(shortRun(t, target))
	if err != nil {
		t.Fatal(err)
	}
	p.awaitScrape(t)
	got, want := p.watchSince(t, start), f.Overall
	if got.Tau == nil || got.TokensPerStep == nil || len(got.AcceptPerPos) != len(want.AcceptPerPos) {
		t.Fatalf("%+v", got)
	}
	near := func(name string, got, want, tolerance float64) {
		t.Logf("%s: watch %.4f, run %.4f", name, got, want)
		if math.Abs(got/want-1) > tolerance {
			t.Errorf("%s differs by more than %.0f%%", name, 100*tolerance)
		}
	}
	// Extrapolation stretches each count to the window's ends, by up to a scrape on each side. In a ratio it cancels.
	extrapolated := 2 * scrapeInterval.Seconds()
	near("tokens", float64(*got.Tokens), float64(want.Tokens), extrapolated/max(got.Seconds-extrapolated, 1))
	near("tau", *got.Tau, *want.Tau, 0.02)
	near("tokens per step", *got.TokensPerStep, *want.TokensPerStep, 0.02)
	for position, share := range want.AcceptPerPos {
		near(fmt.Sprint("1 + position ", position), 1+got.AcceptPerPos[position], 1+share, 0.02)
	}
}

func TestPrometheusFleet(t *testing.T) {
	const replicas, weak, lost = 200, 0, 2
	servers, urls := make([]*httptest.Server, replicas), make([]string, replicas)
	for i := range servers {
		config := toy.Config{Model: []string{"even", "odd"}[i%2], K: 3, DraftOrder: 4}
		if i == weak {
			config.DraftOrder = 1
		}
		servers[i] = serveToy(t, config)
		urls[i] = servers[i].URL
	}
	p := startPrometheus(t, urls...)
	start := time.Now()
	p.awaitScrape(t)
	for _, server := range servers {
		askToy(t, server, 600)
	}
	p.awaitScrape(t)
	servers[lost].Close()
	waitUntil(t, "a replica is down", func() bool {
		return len(p.query(t, fmt.Sprintf(`up{instance=%q} == 0`, servers[lost].Listener.Addr()))) == 1
	})

	began := time.Now()
	r := p.watchSince(t, start)
	t.Logf("watch took %s for %d replicas", time.Since(began), len(r.Replicas))
	if len(r.Replicas) != replicas || len(r.Groups) != 2 ||
		r.Groups[0].Name != "even" || r.Groups[0].Replicas != replicas/2 {
		t.Fatalf("%d replicas in the groups %+v", len(r.Replicas), r.Groups)
	}
	for _, replica := range r.Replicas {
		i := slices.Index(urls, "http://"+replica.Name)
		// The toy takes no time here, so its step times are the scheduler's noise.
		if strings.Contains(replica.Lag, "tokens a step") != (i == weak) || (i == lost && replica.Problem == nil) {
			t.Errorf("replica %d: %q", i, replica.Trouble())
		}
	}
	if r := p.watchSince(t, start, "--match", "model_name=odd", "--by", "job,instance"); len(r.Groups) != replicas/2 {
		t.Errorf("%d groups of one model's replicas", len(r.Groups))
	}
}

func TestPrometheusOtherEngines(t *testing.T) {
	const llama = `llamacpp:spec_decode_num_drafts_total 100
llamacpp:spec_decode_num_accepted_tokens_total 150
llamacpp:tokens_predicted_total 250
`
	// Each scrape adds a page's values once more.
	engines := []struct{ page, want string }{
		{llama + "llamacpp:spec_decode_num_draft_tokens_total 300", "tau 2.5"},
		{llama + "llamacpp:spec_decode_num_draft_tokens_total 3000000", "too few digits"},
		{`sglang:spec_verify_calls_total 100
sglang:num_requests_total 10
sglang:generation_tokens_total 310`, "3.0 a step"},
		{`trtllm_spec_decode_drafted_tokens_total{token_position="0"} 100
trtllm_spec_decode_drafted_tokens_total{token_position="1"} 100
trtllm_spec_decode_accepted_tokens_total{token_position="0"} 80
trtllm_spec_decode_accepted_tokens_total{token_position="1"} 40`, "tau 2.2 [0.8 0.4]"},
		{`vllm:generation_tokens_total{dynamo_component="backend"} 210
vllm:request_success_total{dynamo_component="backend"} 10
vllm:request_success_total{dynamo_component="prefill"} 100
vllm:inter_token_latency_seconds_count 100`, "2.0 a step"},
		{"vllm:generation_tokens_total 100\nvllm:spec_decode_efficiency 1", "upgrade vLLM"},
	}
	var urls []string
	for _, engine := range engines {
		var scrapes atomic.Int64
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			times := scrapes.Add(1)
			for line := range strings.SplitSeq(engine.page, "\n") {
				series, value, _ := strings.Cut(line, " ")
				each, _ := strconv.ParseInt(value, 10, 64)
				fmt.Fprintln(w, series, times*each)
			}
		}))
		t.Cleanup(server.Close)
		urls = append(urls, server.URL)
	}
	start := time.Now()
	p := startPrometheus(t, urls...)
	p.awaitScrape(t)
	replicas := p.watchSince(t, start).Replicas
	if len(replicas) != len(engines) {
		t.Fatalf("%+v", replicas)
	}
	for _, r := range replicas {
		got := r.Trouble()
		if r.Tau != nil {
			got += fmt.Sprintf("tau %.1f %.1f", *r.Tau, r.AcceptPerPos)
		}
		if r.TokensPerStep != nil {
			got += fmt.Sprintf("%.1f a step", *r.TokensPerStep)
		}
		if want := engines[slices.Index(urls, "http://"+r.Name)].want; !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

package main

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"speceval/internal/result"
	"speceval/internal/toy"
	"speceval/specdecode"
)

var drafting = toy.Config{K: 3}

func cleanAcceptance(t *testing.T) string { return acceptance(serveToyWith(t, drafting).run(t)) }

func TestPassingFaultsChangeNoFigure(t *testing.T) {
	t.Chdir(t.TempDir())
	want := cleanAcceptance(t)
	type fault func(s *testServer, w http.ResponseWriter, r *http.Request) bool
	for name, c := range map[string]struct {
		fault    fault
		code     specdecode.Code
		requests int
	}{
		"another client": {func(s *testServer, _ http.ResponseWriter, _ *http.Request) bool {
			s.intrude()
			return false
		}, specdecode.ForeignTraffic, 7},
		"an HTTP error": {func(_ *testServer, w http.ResponseWriter, _ *http.Request) bool {
			http.Error(w, "busy", http.StatusServiceUnavailable)
			return true
		}, specdecode.Retried, 7},
		"a stream that is cut": {func(s *testServer, w http.ResponseWriter, r *http.Request) bool {
			stream := s.recorded(r)
			_, _ = io.WriteString(w, stream[:len(stream)/2])
			return true
		}, specdecode.Retried, 7},
		"a restart, and counters past their old values": {func(
			s *testServer, _ http.ResponseWriter, _ *http.Request,
		) bool {
			s.restart(toy.New(drafting))
			for range 20 {
				s.intrude()
			}
			return false
		}, specdecode.ServerRestarted, 9},
		"a crash in mid-reply": {func(s *testServer, _ http.ResponseWriter, _ *http.Request) bool {
			s.restart(toy.New(drafting))
			panic(http.ErrAbortHandler)
		}, specdecode.ServerRestarted, 9},
	} {
		t.Run(name, func(t *testing.T) {
			s := serveToyWith(t, drafting)
			s.onChat = func(n int, w http.ResponseWriter, r *http.Request) bool { return n == 4 && c.fault(s, w, r) }
			f, sent := s.run(t), s.sent()
			if acceptance(f) != want || len(f.Discarded) != 1 || f.Discarded[0].Code != c.code ||
				warned(f, c.code) == "" {
				t.Errorf("got %s and %+v, want %s", acceptance(f), f.Discarded, want)
			}
			repeat := sent[len(sent)-3]
			if len(sent) != c.requests || asJSON(repeat.Messages) != asJSON(sent[3].Messages) ||
				repeat.Salt == sent[3].Salt {
				t.Errorf("%d requests, want %d with the spoilt one repeated under a new salt", len(sent), c.requests)
			}
		})
	}
}

func TestConstantForeignTraffic(t *testing.T) {
	t.Chdir(t.TempDir())
	want := serveToyWith(t, drafting).run(t)
	busy := func(config toy.Config) *testServer {
		s := serveToyWith(t, config)
		s.onChat = func(int, http.ResponseWriter, *http.Request) bool { s.intrude(); return false }
		return s
	}
	s := busy(drafting)
	got := runCLI(t, s.runArgs()...).
		expect(t, exitFailed, "foreign_traffic", "another client is using it", "--per-request-spec-decode-metrics")
	if len(s.sent()) != 2+3 || got.stdout != "" {
		t.Errorf("%d requests, and %s", len(s.sent()), got.stdout)
	}

	f := busy(toy.Config{K: 3, ResponseStats: true}).run(t)
	if acceptance(f) != acceptance(want) || *f.Overall.TokensPerStep != *want.Overall.TokensPerStep ||
		len(f.Discarded) > 0 || !f.Records[0].Has(specdecode.ForeignTraffic) {
		t.Errorf("with statistics in the response: %s", asJSON(f.Records))
	}
}

func TestLateCounters(t *testing.T) {
	t.Chdir(t.TempDir())
	want := cleanAcceptance(t)
	specLines := regexp.MustCompile(`(?m)^.*vllm:spec_decode.*\n`)
	stepLines := regexp.MustCompile(`(?m)^.*vllm:inter_token.*\n`)
	lateDrafts := func(old, now string) string {
		return specLines.ReplaceAllString(now, "") + strings.Join(specLines.FindAllString(old, -1), "")
	}
	for name, stale := range map[string]func(old, now string) string{
		"all":                                func(old, _ string) string { return old },
		"the drafter's, and no step counter": lateDrafts,
		"only the drafter's":                 lateDrafts,
	} {
		s := serveToyWith(t, drafting)
		var old string
		var staleScrapes atomic.Int64
		s.onChat = func(int, http.ResponseWriter, *http.Request) bool {
			old = s.recorded(httptest.NewRequest(http.MethodGet, "/metrics", nil))
			staleScrapes.Store(3)
			return false
		}
		s.onOther = func(w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path != "/metrics" {
				return false
			}
			page := s.recorded(r)
			if staleScrapes.Add(-1) >= 0 {
				page = stale(old, page)
			}
			if strings.HasSuffix(name, "no step counter") {
				page = stepLines.ReplaceAllString(page, "")
			}
			_, _ = io.WriteString(w, page)
			return true
		}
		if f := s.run(t); acceptance(f) != want || len(f.Discarded) > 0 {
			t.Errorf("%s: got %s and %v, want %s", name, acceptance(f), f.Discarded, want)
		}
	}
}

func TestReplicas(t *testing.T) {
	t.Chdir(t.TempDir())
	want := cleanAcceptance(t)
	replicas := []*testServer{serveToyWith(t, drafting), serveToyWith(t, drafting)}
	var turn atomic.Int64
	balancer := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		replicas[turn.Add(1)%2].pass(w, r)
	}))
	runCLI(t, balancer.runArgs()...).expect(t, exitFailed, "each replica's own address")

	first := replicas[0].URL + "/metrics"
	f := balancer.run(t, "--metrics-url", first, "--metrics-url", replicas[1].URL, "--metrics-url", first,
		"--metrics-url", strings.Replace(first, "127.0.0.1", "localhost", 1))
	if acceptance(f) != want {
		t.Errorf("got %s, want %s", acceptance(f), want)
	}
	runCLI(t, replicas[1].runArgs("--metrics-url", first)...).
		expect(t, exitFailed, "counters showed 0 of our", "give each one's own")
}

func TestServerThatComesBackDifferent(t *testing.T) {
	// vLLM's fingerprint does not cover every setting of the drafter.
	for sign, hidden := range map[string]string{"fingerprint": "nothing", "drafter is another": "system_fingerprint"} {
		t.Chdir(t.TempDir())
		s := serveToyWith(t, drafting)
		s.onChat = func(n int, w http.ResponseWriter, r *http.Request) bool {
			if n == 4 {
				s.restart(toy.New(toy.Config{K: 3, DraftOrder: 2}))
			}
			_, _ = io.WriteString(w, strings.ReplaceAll(s.recorded(r), `"`+hidden+`"`, `"hidden"`))
			return true
		}
		runCLI(t, s.runArgs()...).expect(t, exitFailed, "came back different", sign)
		runCLI(t, s.runArgs("--resume")...).expect(t, exitUsage, "cannot resume", sign)
		if sign == "fingerprint" {
			putFile(t, "r.json.partial", strings.ReplaceAll(contentOf(t, "r.json.partial"), `"warmup":2`, `"warmup":0`))
			runCLI(t, s.runArgs("--resume", "--warmup", "0")...).expect(t, exitUsage, "cannot resume", sign)
		}
	}
}

func TestWithoutUsableMetrics(t *testing.T) {
	t.Chdir(t.TempDir())
	for page, cause := range map[string]string{
		"<html>Sign in</html>\n": "not in Prometheus's format",
		"vllm:spec_decode_num_accepted_tokens_total 9\nvllm:spec_decode_num_emitted_tokens_total 12\n": "V0",
	} {
		s := serveToyWith(t, drafting)
		s.onOther = func(w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path == "/metrics" {
				_, _ = io.WriteString(w, page)
			}
			return r.URL.Path == "/metrics"
		}
		for _, flags := range [][]string{nil, {"--metrics-url", "none"}} {
			f := s.run(t, flags...)
			if o := f.Overall; o.Tau != nil || o.AcceptRate != nil || o.StepsSource != specdecode.FromStream ||
				*o.TokensPerStep < 1.5 {
				t.Errorf("%v: got %s", flags, asJSON(o))
			}
			message := warned(f, specdecode.NoMetrics)
			if message == "" || strings.Contains(message, cause) != (flags == nil) {
				t.Errorf("%v: got %v", flags, f.Warnings)
			}
		}
		runCLI(t, s.runArgs("--metrics-url", s.URL+"/metrics")...).expect(t, exitFailed, "no_metrics", cause)
	}
}

func TestReplyWithoutUsage(t *testing.T) {
	t.Chdir(t.TempDir())
	want := serveToyWith(t, drafting).run(t, "--max-tokens", "512")
	s := serveToyWith(t, drafting)
	s.onChat = func(_ int, w http.ResponseWriter, r *http.Request) bool {
		_, _ = io.WriteString(w, strings.ReplaceAll(s.recorded(r), `"usage"`, `"dropped"`))
		return true
	}
	if got := s.run(t, "--max-tokens", "512"); got.Overall.Tokens != want.Overall.Tokens {
		t.Errorf("got %d tokens, want %d", got.Overall.Tokens, want.Overall.Tokens)
	}
	runCLI(t, s.runArgs("--metrics-url", "none")...).expect(t, exitFailed, "no usage")
}

func TestWaitForAStartingServer(t *testing.T) {
	t.Chdir(t.TempDir())
	s := serveToyWith(t, drafting)
	var asked atomic.Int64
	s.onOther = func(w http.ResponseWriter, _ *http.Request) bool {
		loading := asked.Add(1) <= 2
		if loading {
			http.Error(w, "Loading model", http.StatusServiceUnavailable)
		}
		return loading
	}
	runCLI(t, s.runArgs()...).expect(t, exitFailed, "Loading model", "--wait")
	runCLI(t, s.runArgs("--wait", "3s")...).expect(t, 0, "waiting up to 3s")
}

func TestNothingIsLost(t *testing.T) {
	type stop func(interrupt func(), s *testServer, r *http.Request)
	for name, stop := range map[string]stop{
		"interrupted":    func(interrupt func(), _ *testServer, r *http.Request) { interrupt(); <-r.Context().Done() },
		"sent no output": func(_ func(), _ *testServer, r *http.Request) { <-r.Context().Done() },
		"stopped answer": func(_ func(), s *testServer, _ *http.Request) {
			s.Listener.Close()
			s.CloseClientConnections()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			path := putFile(t, "p.jsonl", `{"turns":["A.","B."]}`+"\n"+`{"turns":["C.","D."]}`)
			conversations := []string{"--prompts", path, "--per-cat", "2"}
			want := serveToyWith(t, drafting).run(t, conversations...)
			older := contentOf(t, "r.json")

			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			s := serveToyWith(t, drafting)
			s.onChat = func(n int, _ http.ResponseWriter, r *http.Request) bool {
				if n > 5 {
					stop(interrupt, s, r)
				}
				return n > 5
			}
			var stderr strings.Builder
			code := execute(ctx, s.runArgs(append(conversations, "--timeout", "700ms")...), nil, io.Discard, &stderr)
			outcome{code, "", stderr.String()}.
				expect(t, exitFailed, name, "r.json.partial has the 3 requests", "--resume")
			kept := opened(t, "r.json.partial")
			if len(kept.Records) != 3 || kept.Status != result.Partial || contentOf(t, "r.json") != older {
				t.Fatalf("the journal has %d records, or the older result changed", len(kept.Records))
			}

			journal := contentOf(t, "r.json.partial") + `{"record":{"id":"to`
			lost := s.URL
			s = serveToyWith(t, drafting)
			putFile(t, "r.json.partial", strings.ReplaceAll(journal, lost, s.URL))
			runCLI(t, s.runArgs(conversations...)...).expect(t, exitUsage, "unfinished run", "--resume")
			resume := append([]string{"--resume"}, conversations...)
			runCLI(t, s.runArgs(append(resume, "--temperature", "1")...)...).
				expect(t, exitUsage, "temperature was 0 and is now 1")
			runCLI(t, s.runArgs(append(resume, "--system", "Be brief.")...)...).
				expect(t, exitUsage, "prompts are not the same")
			runCLI(t, serveToyWith(t, toy.Config{K: 5}).runArgs(resume...)...).
				expect(t, exitUsage, "k was 3 and is now 5")
			got := s.run(t, resume...)
			if _, err := os.Stat("r.json.partial"); err == nil || len(s.sent()) != 2+1 ||
				acceptance(got) != acceptance(want) || got.Provenance.Resumed != 1 {
				t.Errorf("resuming sent %d requests and gave %s, want %s",
					len(s.sent()), acceptance(got), acceptance(want))
			}
		})
	}
}

func TestTwoRunsCannotShareAJournal(t *testing.T) {
	t.Chdir(t.TempDir())
	s, second := serveToyWith(t, drafting), make(chan outcome, 1)
	s.onChat = func(n int, _ http.ResponseWriter, _ *http.Request) bool {
		if n == 4 {
			second <- runCLI(t, s.runArgs("--resume")...)
		}
		return false
	}
	s.run(t)
	select {
	case got := <-second:
		got.expect(t, exitUsage, "another speceval is writing r.json")
	case <-time.After(time.Minute):
		t.Fatal("the second run did not start")
	}
}

func TestARestartDoesNotForgetWhatAResumedRunMeasured(t *testing.T) {
	t.Chdir(t.TempDir())
	s := serveToyWith(t, drafting)
	s.onChat = func(n int, w http.ResponseWriter, _ *http.Request) bool {
		if n == 2 {
			http.Error(w, "no", http.StatusBadRequest)
		}
		if n == 3 {
			s.restart(toy.New(toy.Config{K: 3, DraftOrder: 1}))
			panic(http.ErrAbortHandler)
		}
		return n == 2
	}
	runCLI(t, s.runArgs("--warmup", "0")...).expect(t, exitFailed, "has the 1 request")
	runCLI(t, s.runArgs("--warmup", "0", "--resume")...).expect(t, exitFailed, "came back different", "fingerprint")
}

func TestDraftsOutrankTheServersWordAfterALostConnection(t *testing.T) {
	t.Chdir(t.TempDir())
	s := servePlain(t, "llamacpp")
	s.onOther = func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/slots" {
			_, _ = io.WriteString(w, `[{"speculative":false}]`)
		}
		return r.URL.Path == "/slots"
	}
	s.onChat = func(n int, w http.ResponseWriter, r *http.Request) bool {
		if n == 4 {
			panic(http.ErrAbortHandler)
		}
		_, _ = io.WriteString(w, strings.Replace(s.recorded(r), `"usage"`, `"timings":{"draft_n":6},"usage"`, 1))
		return true
	}
	if f := s.run(t); len(f.Records) != 4 || len(f.Discarded) != 1 {
		t.Errorf("got %d records, and threw away %v", len(f.Records), f.Discarded)
	}
}

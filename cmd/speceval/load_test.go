package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"speceval/internal/result"
	"speceval/internal/toy"
	"speceval/specdecode"
)

func (s *testServer) loadArgs(flags string, more ...string) []string {
	return append(strings.Fields("load --warmup 0 --out l.json --target "+s.URL+" "+flags), more...)
}

func (s *testServer) load(t *testing.T, flags string, more ...string) (outcome, *result.File) {
	t.Helper()
	got := runCLI(t, s.loadArgs(flags, more...)...).expect(t, 0)
	return got, opened(t, "l.json")
}

// holdUntil keeps every request waiting until n are there at once.
func holdUntil(s *testServer, n int) {
	var arrived sync.WaitGroup
	arrived.Add(n)
	s.onChat = func(number int, _ http.ResponseWriter, _ *http.Request) bool {
		if number <= n {
			arrived.Done()
		}
		arrived.Wait()
		return false
	}
}

func TestLoadOfEightUsers(t *testing.T) {
	t.Chdir(t.TempDir())
	s := serveToyWith(t, drafting)
	holdUntil(s, 8)
	got, f := s.load(t, "--concurrency 8 --max-requests 64 --max-tokens 32 --no-stream "+
		"--top-p 0.1 --frequency-penalty 1 --timeout 20s",
		"--prompt", "Say hello!", "--system", "Be kind.")
	got.expect(t, 0, "64 requests completed, 0 failed, 2048 tokens", "latency ms", "server tok/s", "stream tok/s")
	if l := f.Levels[0]; l.PeakInFlight != 8 || l.FirstTokenMS != nil || l.Tau == nil || l.Records[0].Text != "" {
		t.Errorf("got %d in flight, first token %v, tau %v", l.PeakInFlight, l.FirstTokenMS, l.Tau)
	}
	salts := map[string]bool{}
	for _, chat := range s.sent() {
		salts[chat.Salt] = true
	}
	chat := s.sent()[0]
	asked := fmt.Sprintf("%v %s %s", chat.Messages, chat.fields["top_p"], chat.fields["frequency_penalty"])
	if len(salts) != 64 || asked != "[{system Be kind.} {user Say hello!}] 0.1 1" {
		t.Errorf("%d salts, and the request %s", len(salts), asJSON(chat.fields))
	}
}

func TestLoadOfManyLargePrompts(t *testing.T) {
	t.Chdir(t.TempDir())
	s := servePlain(t, "acme")
	holdUntil(s, 256)
	got, _ := s.load(t, "--concurrency 256 --max-requests 256 --show-replies --timeout 60s",
		"--suffix", " More.", "--prompts", putFile(t, "p.txt", strings.Repeat("word ", 40000)+"end\nShort.\n"))
	got.expect(t, 0, "--- reply 256", "one two three")
	// This engine takes no salt, so the prompts themselves must differ from their start.
	openings := map[string]bool{}
	for _, chat := range s.sent() {
		text := chat.Messages[0].Content
		openings[text[:12]] = true
		if !strings.HasSuffix(text, "end More.") && !strings.HasSuffix(text, "Short. More.") {
			t.Fatalf("sent %.60q", text)
		}
	}
	if len(openings) < 255 {
		t.Errorf("only %d different openings", len(openings))
	}
}

func TestLoadWaitingIsReported(t *testing.T) {
	t.Chdir(t.TempDir())
	s := serveToyWith(t, toy.Config{K: 3, FirstToken: 50 * time.Millisecond})
	_, f := s.load(t, "--rate 100 --concurrency 1 --max-requests 8 --max-tokens 4")
	// Each request waits for those before it, less its own later arrival:
	// 140 ms on average, and more on a busy machine.
	l := f.Levels[0]
	if l.WaitMS.Mean < 139 || l.LatencyMS.P1 < 50 || 8*l.LatencyMS.Mean > 1000*l.DurationS || *l.RequestsPerS > 20 {
		t.Errorf("wait %+v, latency %+v, %v requests/s", l.WaitMS, l.LatencyMS, *l.RequestsPerS)
	}

	_, f = s.load(t, "--rate 100 --concurrency 1 --max-seconds 0.125 --max-tokens 4")
	if l := f.Levels[0]; l.Completed+l.Unsent != 13 || l.Unsent < 10 || l.Drained > 1 {
		t.Errorf("of 13 arrivals, %d completed, %d were drained and %d unsent", l.Completed, l.Drained, l.Unsent)
	}
}

func TestLoadSyntheticLengths(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, tokenizer := range []bool{true, false} {
		s := serveToyWith(t, drafting)
		s.onOther = func(w http.ResponseWriter, r *http.Request) bool {
			hidden := !tokenizer && r.URL.Path == "/tokenize"
			if hidden {
				http.NotFound(w, r)
			}
			return hidden
		}
		_, f := s.load(t, "--synthetic prompt_tokens=512,output_tokens=300 --rate 200 --batch-size 2 --max-requests 40")
		l := f.Levels[0]
		if math.Abs(l.PromptTokens.P1-512) > 5 || math.Abs(l.PromptTokens.P99-512) > 5 || l.OutputTokens.P1 != 300 ||
			warned(f, specdecode.SyntheticWorkload) == "" || l.Work == nil {
			t.Errorf("tokenizer %v: prompts %+v, replies %+v, %v",
				tokenizer, l.PromptTokens, l.OutputTokens, f.Warnings)
		}
		runCLI(t, s.loadArgs("--synthetic prompt_tokens=2")...).expect(t, exitUsage, "too few")
	}
}

func TestLoadAcceptanceByLevel(t *testing.T) {
	t.Chdir(t.TempDir())
	serial := serveToyWith(t, drafting).run(t, "--per-cat", "4")
	want := serial.Overall
	for _, stats := range []bool{false, true} {
		_, f := serveToyWith(t, toy.Config{K: 3, ResponseStats: stats}).
			load(t, "--concurrency 1,5 --max-requests 16 --max-tokens 40")
		for _, l := range f.Levels {
			if *l.Tau != *want.Tau || *l.TokensPerStep != *want.TokensPerStep ||
				asJSON(l.AcceptPerPos) != asJSON(want.AcceptPerPos) || (l.Categories["code"].Tau != nil) != stats {
				t.Errorf("statistics %v, %s: got %s and %s", stats, l.Name(), asJSON(l.Figures), asJSON(l.Categories))
			}
			code := l.Categories["code"]
			if *code.TokensPerStep != *serial.Categories["code"].TokensPerStep || code.CI.TokensPerStep == nil ||
				math.Abs(l.CI.Tau.HalfWidth()/want.CI.Tau.HalfWidth()-1) > 0.1 {
				t.Errorf("statistics %v, %s: got %s and %s", stats, l.Name(), asJSON(l.CI), asJSON(code))
			}
		}
	}
}

func TestLoadFaults(t *testing.T) {
	t.Chdir(t.TempDir())
	s := serveToyWith(t, drafting)
	s.onChat = func(n int, w http.ResponseWriter, _ *http.Request) bool {
		switch n {
		case 2:
			http.Error(w, "slow down", http.StatusTooManyRequests)
		case 3:
			_, _ = io.WriteString(w, "data: [DONE]\n\n")
		case 6:
			s.intrude()
		}
		return n == 2 || n == 3
	}
	got, f := s.load(t, "--concurrency 1,2 --max-requests 4 --max-tokens 20")
	got.expect(t, 0, "2 failed (http_429 1, incomplete 1)", "at 2 streams, the counters are left out")
	if failed := f.Levels[0].Discarded; len(failed) != 2 || !strings.Contains(failed[0].Reason, "slow down") {
		t.Errorf("the stored failures are %+v", failed)
	}
	if len(s.sent()) != 8 || f.Levels[0].Tau == nil || f.Levels[1].Tau != nil ||
		warned(f, specdecode.ForeignTraffic) == "" {
		t.Errorf("%d requests, tau %v and %v", len(s.sent()), f.Levels[0].Tau, f.Levels[1].Tau)
	}
}

func TestLoadNoticesADeadServerBehindAProxy(t *testing.T) {
	t.Chdir(t.TempDir())
	s := serveToyWith(t, drafting)
	s.onChat = func(n int, _ http.ResponseWriter, _ *http.Request) bool {
		if n == 3 {
			s.restart(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(http.StatusBadGateway)
			}))
		}
		return false
	}
	runCLI(t, s.loadArgs("--concurrency 1 --max-tokens 8")...).expect(t, exitFailed, "stopped answering")
}

func TestLoadDoesNotBeatItsRate(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, flags := range []string{"--arrival poisson --max-seconds 0.2", "--max-requests 1"} {
		if _, f := serveToyWith(t, drafting).load(t, "--rate 5 --max-tokens 2 "+flags); f.Levels[0].DurationS < 0.2 {
			t.Errorf("%s: the level lasted %v s", flags, f.Levels[0].DurationS)
		}
	}
}

func TestLoadKeepsFinishedLevels(t *testing.T) {
	for _, dies := range []bool{false, true} {
		t.Chdir(t.TempDir())
		ctx, interrupt := context.WithCancel(t.Context())
		s := serveToyWith(t, drafting)
		s.onChat = func(n int, _ http.ResponseWriter, _ *http.Request) bool {
			if n == 22 && dies {
				s.Listener.Close()
				s.CloseClientConnections()
			} else if n == 22 {
				interrupt()
			}
			return false
		}
		var stderr strings.Builder
		args := s.loadArgs("--concurrency 1,2,3 --max-requests 8 --max-tokens 8")
		code := execute(ctx, args, nil, io.Discard, &stderr)
		interrupt()
		outcome{code, "", stderr.String()}.expect(t, exitFailed, "l.json.partial has the 2 levels that finished, and")
		runCLI(t, "report", "l.json.partial").expect(t, 0, "2 streams", "3 streams (UNFINISHED)")
		runCLI(t, "compare", "l.json.partial", "l.json.partial").expect(t, 0, "only the 2 in both")
		if l := opened(t, "l.json.partial").Levels[2]; !l.Unfinished || l.Completed < 3 || l.OutputTokensPerS != nil ||
			(len(l.Discarded) > 0) != dies {
			t.Errorf("dies %v: got %s", dies, asJSON(l))
		}
	}
}

func TestLoadRefusals(t *testing.T) {
	t.Chdir(t.TempDir())
	s := serveToyWith(t, drafting)
	for flags, want := range map[string]string{
		"--concurrency 0":                   "from 1 to",
		"--concurrency 1.5":                 "whole numbers",
		"--concurrency 8 --max-requests 4":  "cannot fill 8 streams",
		"--rate 1,1":                        "twice",
		"--rate 2 --concurrency 1,2":        "one number",
		"--batch-size 2":                    "need --rate",
		"--rate 1 --arrival bursts":         "constant or poisson",
		"--prompt a --prompts b":            "not both",
		"--synthetic output_tokens=5":       "needs prompt_tokens",
		"--synthetic prompt_tokens=5,foo=1": "foo=1",
	} {
		runCLI(t, s.loadArgs(flags)...).expect(t, exitUsage, want)
	}
}

package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"speceval/internal/report"
	"speceval/internal/result"
	"speceval/internal/toy"
	"speceval/specdecode"
)

// gatedToy serves the toy engine, and refuses every chat request after the given number.
func gatedToy(t *testing.T, config toy.Config, chats int64) string {
	engine := toy.New(config)
	var served atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/chat/completions") && served.Add(1) > chats {
			http.Error(w, "the engine is dead", http.StatusInternalServerError)
			return
		}
		engine.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestGateOnAServer(t *testing.T) {
	const healthy = 1 << 20
	inGateFolder(t)
	runCLI(t, "run", "--target", gatedToy(t, toy.Config{K: 3}, healthy),
		"--per-cat", "20", "--max-tokens", "96", "--logprobs", "--out", "baseline.json").expect(t, 0)
	gate := func(t *testing.T, config toy.Config, chats int64, args ...string) outcome {
		// The toy takes no time, so its timings are those of the machine's other work.
		return runCLI(t, append([]string{"gate", "--baseline", "baseline.json", "--target", gatedToy(t, config, chats),
			"--speed-tolerance", "off", "--junit", "gate.xml", "--markdown", "gate.md"}, args...)...)
	}

	t.Run("the same server passes early", func(t *testing.T) {
		var got report.Gate
		gate(t, toy.Config{K: 3}, healthy, "--json", "--out", "tonight.json").expect(t, 0).decodeInto(t, &got)
		saved, err := result.Open("tonight.json")
		if err != nil {
			t.Fatal(err)
		}
		if got.PromptsUsed != 32 || got.TokensUsed != saved.Overall.Tokens ||
			saved.Status != result.StoppedEarly || saved.Gate.Verdict != "pass" {
			t.Errorf("got %+v, and a %s file with %+v", got, saved.Status, saved.Gate)
		}
		expectVerdictFiles(t, specdecode.Pass, 0, 0)
		runCLI(t, "gate", "--baseline", "baseline.json", "tonight.json", "--speed-tolerance", "off").
			expect(t, 0, "32 of 80 prompts")
		runCLI(t, "gate", "--baseline", "tonight.json", "baseline.json").expect(t, exitUsage, "stopped it early")
	})
	t.Run("a weaker drafter is caught early", func(t *testing.T) {
		gate(t, toy.Config{K: 3, DraftOrder: 2}, healthy).
			expect(t, exitRegression, "16 of 80 prompts", "REGRESSION: tokens per step fell")
	})
	t.Run("speculation off fails", func(t *testing.T) {
		gate(t, toy.Config{}, healthy).
			expect(t, exitRegression, "http://127.0.0.1:", " 0 of 80 prompts", "speculation is off")
		expectVerdictFiles(t, specdecode.Regression, 1, 0)
	})
	t.Run("another k is refused", func(t *testing.T) {
		gate(t, toy.Config{K: 5}, healthy).expect(t, exitUsage, "k=5", "speceval compare")
	})
	t.Run("a server that dies is invalid", func(t *testing.T) {
		for _, chats := range []int64{0, 12} {
			var got report.Gate
			gate(t, toy.Config{K: 3}, chats, "--json").expect(t, exitFailed, "the engine is dead").decodeInto(t, &got)
			if got.Verdict != specdecode.Invalid {
				t.Errorf("got %+v", got)
			}
			expectVerdictFiles(t, specdecode.Invalid, 0, 1)
		}
	})
	t.Run("a short baseline is used to its end", func(t *testing.T) {
		server := gatedToy(t, toy.Config{K: 3}, healthy)
		runCLI(t, "run", "--target", server, "--per-cat", "2", "--max-tokens", "48", "--out", "short.json").expect(t, 0)
		runCLI(t, "gate", "--baseline", "short.json", "--target", server,
			"--speed-tolerance", "off", "--out", "next.json").
			expect(t, 0, "8 of 8 prompts")
		runCLI(t, "gate", "--baseline", "next.json", "short.json", "--speed-tolerance", "off").expect(t, 0, "PASS")
	})
	t.Run("a redacted baseline has nothing to replay", func(t *testing.T) {
		redacted := saveEdited(t, "redacted", madeUpRun(2, 3, 50), (*result.File).Redact)
		runCLI(t, "gate", "--baseline", redacted, "--target", gatedToy(t, toy.Config{K: 3}, 0)).
			expect(t, exitUsage, "no prompts to replay")
	})
}

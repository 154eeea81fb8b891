package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"speceval/internal/toy"
	"speceval/specdecode"
	"speceval/specdecode/steady"
)

func TestARememberingDrafterIsMeasuredOnFirstReplies(t *testing.T) {
	t.Chdir(t.TempDir())
	s, _ := serveScripted(t, remembering)
	f := s.run(t, "--repeats", "3", "--max-tokens", "61")
	if *f.Tau != 1.5 || len(f.Records) != 12 || warned(f, specdecode.AcceptanceChanged) != "" ||
		!strings.Contains(warned(f, specdecode.DrafterRemembers), "from 1.50 to 4.00") {
		t.Errorf("got tau %v and %v", *f.Tau, f.Warnings)
	}
	runCLI(t, "report", "--redact", "--out", "public.json", "r.json").expect(t, 0)
	if tau := *opened(t, "public.json").Tau; tau != 1.5 {
		t.Errorf("redacted, tau is %v", tau)
	}
	runCLI(t, "gate", "--baseline", "r.json", "--target", s.URL).expect(t, exitUsage, "remembered")

	s, _ = serveScripted(t, remembering)
	for _, out := range []string{"first.json", "second.json"} {
		runCLI(t, s.runArgs("--out", out)...).expect(t, 0)
	}
	runCLI(t, serveToyWith(t, toy.Config{Model: "m"}).runArgs("--out", "plain.json")...).expect(t, 0)
	for _, baseline := range []string{"first.json", "plain.json"} {
		runCLI(t, "compare", baseline, "second.json").expect(t, 0, "the drafter remembered").lacks(t, "Faster")
	}
	runCLI(t, "gate", "--baseline", "second.json", "first.json").expect(t, exitUsage, "remembered")
	runCLI(t, "gate", "--baseline", "first.json", "second.json").expect(t, exitFailed, "start the server afresh")
	runCLI(t, "gate", "--baseline", "first.json", "--target", s.URL).expect(t, exitFailed, "start the server afresh")
}

func TestLoadGivesARememberingDrafterFreshPrompts(t *testing.T) {
	t.Chdir(t.TempDir())
	taus := func(flags string) (all []string) {
		s, _ := serveScripted(t, remembering)
		_, f := s.load(t, "--max-tokens 61 --concurrency 1,2,8 "+flags)
		for _, l := range f.Levels {
			all = append(all, fmt.Sprint(asJSON(l.Tau), l.Remembered()))
		}
		return all
	}
	for flags, want := range map[string]string{
		"--warmup 2":             "[1.5false 1.5false 1.5false]",
		"--warmup 0":             "[1.5false nulltrue 1.5false]", // without a probe, a level finds it out
		"--warmup 2 --per-cat 6": "[1.5false nulltrue nulltrue]",
	} {
		if got := fmt.Sprint(taus(flags)); got != want {
			t.Errorf("%s: got %s, want %s", flags, got, want)
		}
	}
	runCLI(t, "report", "l.json").expect(t, 0)
}

func TestAChangeInAcceptanceIsNamed(t *testing.T) {
	t.Chdir(t.TempDir())
	s, _ := serveScripted(t, func(s situation, _ int) int { return map[bool]int{true: 3, false: 1}[s.number <= 2+16] })
	runCLI(t, s.runArgs("--per-cat", "6")...).
		expect(t, 0, "(acceptance_changed): after 16 requests, tau went from 3.00 to 1.00").lacks(t, "pays if")
	runCLI(t, "gate", "--baseline", "r.json", "--target", s.URL).expect(t, exitUsage, "acceptance_changed")
	runCLI(t, "compare", "r.json", "r.json").expect(t, 0, "No change in speed is claimed, since acceptance changed")

	for want, dead := range map[string][2]int{
		"after 8 requests and for the next 8, tau went from 3.00 to 1.00": {8, 16},
		"requests, tau went from 3.00 to 1.":                              {21, 999},
		"after 3 requests, tau went from 3.00 to 1.00":                    {3, 999},
	} {
		s, _ = serveScripted(t, func(s situation, _ int) int {
			return map[bool]int{true: 1, false: 3}[2+dead[0] < s.number && s.number <= 2+dead[1]]
		})
		runCLI(t, s.runArgs("--per-cat", "6")...).expect(t, 0, want)
	}
	s, _ = serveScripted(t, func(s situation, _ int) int { return map[bool]int{true: 3, false: 1}[s.number <= 32] })
	got, _ := s.load(t, "--concurrency 1 --max-requests 64 --max-tokens 40")
	got.expect(t, 0, "(acceptance_changed): at 1 stream, after 32 requests, tokens per step went from 3.00 to 1.00")
	s, _ = serveScripted(t, func(s situation, _ int) int { return map[bool]int{true: 3, false: 1}[s.number <= 28] })
	got, _ = s.load(t, "--concurrency 1 --max-requests 48 --max-tokens 40 --per-cat 1")
	got.expect(t, 0, "from repeat 8 on, tokens per step went from 3.00 to 1.00")

	// A rise between two repeats is no memory, if a new reply is drafted no better the second time.
	s, _ = serveScripted(t, func(s situation, _ int) int { return map[bool]int{true: 1, false: 3}[s.number <= 2+4] })
	if f := s.run(t, "--repeats", "2"); warned(f, specdecode.DrafterRemembers) != "" ||
		!strings.Contains(warned(f, specdecode.AcceptanceChanged), "from repeat 2 on") {
		t.Errorf("got %v", f.Warnings)
	}

	s, _ = serveScripted(t, func(s situation, step int) int {
		return 3 + (1-min(max(s.number-3, 0)/8, 3))*max(1-step%8, 0)
	})
	runCLI(t, s.runArgs("--per-cat", "2", "--repeats", "4", "--max-tokens", "200", "--no-output-check")...).
		expect(t, 0, "(acceptance_changed): from repeat 3 on, tau went from 3.06 to 2.80")
}

func TestASortedFileIsNoChangeInTheServer(t *testing.T) {
	t.Chdir(t.TempDir())
	var file strings.Builder
	for i := range 24 {
		fmt.Fprintf(&file, "Question %d, on %s\n", i, []string{"code", "poems"}[i/12])
	}
	s, _ := serveScripted(t, func(s situation, _ int) int { return 1 + 2*strings.Count(s.prompt, "code") })
	f := s.run(t, "--prompts", putFile(t, "p.txt", file.String()), "--per-cat", "all")
	if warned(f, specdecode.AcceptanceChanged) != "" || f.ChangeCause != steady.InPrompts || len(f.Records) != 24 {
		t.Errorf("got %v", f.Warnings)
	}
}

func TestLessDraftingUnderLoadIsNoMemory(t *testing.T) {
	t.Chdir(t.TempDir())
	s, _ := serveScripted(t, func(s situation, _ int) int { return map[bool]int{true: 3}[s.number > 64] })
	if _, f := s.load(t, "--concurrency 16,4 --max-tokens 40"); f.Levels[1].Remembered() {
		t.Errorf("got %v", f.Warnings)
	}
}

func TestAFailedProbeClearsNoDrafter(t *testing.T) {
	t.Chdir(t.TempDir())
	s, _ := serveScripted(t, remembering)
	s.run(t)
	s.onChat = func(n int, w http.ResponseWriter, _ *http.Request) bool {
		if n > 2*6 {
			http.Error(w, "no", http.StatusBadRequest)
		}
		return n > 2*6
	}
	if f := s.run(t); !f.MayHaveRemembered {
		t.Errorf("got tau %v and %v", *f.Tau, f.Warnings)
	}
}

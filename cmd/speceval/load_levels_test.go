package main

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"speceval/internal/report"
	"speceval/internal/result"
	"speceval/internal/toy"
	"speceval/specdecode"
)

func TestHeavierLevelsUseMorePrompts(t *testing.T) {
	t.Chdir(t.TempDir())
	s := serveToyWith(t, drafting)
	got, f := s.load(t, "--concurrency 1,8,128 --max-tokens 4")
	got.expect(t, 0, "level prompts", "1 stream 16 ", "8 streams 32 ", "128 streams 256 ")
	if len(f.Prompts) != 256 || f.Levels[1].Prompts != 32 {
		t.Errorf("%d prompts are stored, and the second level had %d", len(f.Prompts), f.Levels[1].Prompts)
	}

	for out, levels := range map[string]string{"both.json": "1,8", "one.json": "8"} {
		runCLI(t, s.loadArgs("--max-tokens 8 --out "+out+" --concurrency "+levels)...).expect(t, 0)
	}
	var c report.Comparison
	runCLI(t, "compare", "--json", "both.json", "one.json").expect(t, 0).decodeInto(t, &c)
	if levels := c.Candidates[0].Levels; len(levels) != 1 || levels[0].Prompts != 32 || *levels[0].TauRatio != 1 {
		t.Errorf("got %s", asJSON(levels))
	}
	runCLI(t, s.loadArgs("--max-tokens 8 --concurrency 8,16")...).expect(t, 0)
	runCLI(t, "compare", "both.json", "l.json").expect(t, 0, "8 streams")
	runCLI(t, s.loadArgs("--max-tokens 8 --concurrency 8 --categories code")...).expect(t, 0)
	runCLI(t, "compare", "both.json", "l.json").expect(t, exitUsage, "prompts differ")
}

func TestEachLevelIsWarmedAtItsOwnConcurrency(t *testing.T) {
	t.Chdir(t.TempDir())
	s := serveToyWith(t, drafting)
	// The first four requests to be open together are those that would wait for a kernel to compile.
	var open atomic.Int64
	var compiled atomic.Int64
	s.onChat = func(n int, w http.ResponseWriter, r *http.Request) bool {
		defer open.Add(-1)
		open.Add(1)
		for n > 1 && compiled.Load() == 0 && r.Context().Err() == nil {
			if open.Load() == 4 {
				compiled.CompareAndSwap(0, int64(len(s.sent())))
			}
			time.Sleep(time.Millisecond)
		}
		return false
	}
	_, f := s.load(t, "--warmup 1 --concurrency 4 --max-tokens 8 --timeout 20s")
	if before := len(s.sent()) - f.Levels[0].Completed; compiled.Load() != 5 || before != 5 {
		t.Errorf("it compiled at request %d, and %d came before the level", compiled.Load(), before)
	}
}

func TestLoadSendsWholeConversations(t *testing.T) {
	t.Chdir(t.TempDir())
	file := conversations(t, 8)
	want := serveToyWith(t, drafting).run(t, "--prompts", file, "--per-cat", "all")
	_, f := serveToyWith(t, drafting).load(t, "--concurrency 4 --max-requests 8 --max-tokens 40 --prompts "+file)
	if l := f.Levels[0]; l.Completed != 24 || l.Prompts != 8 || *l.Tau != *want.Tau ||
		strings.Contains(asJSON(l), "history") {
		t.Errorf("got %s", asJSON(l))
	}
	firstTurns := saveEdited(t, "old.json", f, func(f *result.File) {
		f.Levels[0].Records = slices.DeleteFunc(
			f.Levels[0].Records,
			func(r specdecode.Record) bool { return r.Turn > 0 },
		)
	})
	runCLI(t, "compare", firstTurns, "l.json").expect(t, exitUsage, "only their first turns")
}

func TestTwoServersTakeTurnsAtEachLevel(t *testing.T) {
	t.Chdir(t.TempDir())
	plain, s := serveToyWith(t, toy.Config{}), serveToyWith(t, drafting)
	got, f := s.load(t, "--concurrency 1,2 --max-requests 8 --max-tokens 16 --baseline-target "+plain.URL)
	got.expect(t, 0, "took turns at each level", "throughput")
	b := opened(t, "l-baseline.json")
	order := []specdecode.Level{b.Levels[0], f.Levels[0], f.Levels[1], b.Levels[1]}
	for i := range order[1:] {
		if order[i+1].Started.Before(order[i].Ended) {
			t.Errorf("level %d of the order began before the one before it ended", i+1)
		}
	}
}

func TestAdviceForEachLevel(t *testing.T) {
	t.Chdir(t.TempDir())
	save := func(k int, stepMS map[int]float64) string {
		f := madeUpLoad(1, stepMS)
		for i := range f.Levels {
			run := draftingRun(8, 200, k, stepMS[f.Levels[i].Concurrency])
			f.Server, f.Levels[i].Records = run.Server, run.Records
			f.Levels[i].Summarize()
		}
		return saveEdited(t, fmt.Sprint("k", k), f)
	}
	plain, k3 := save(0, map[int]float64{1: 25, 8: 30, 64: 50}), save(3, map[int]float64{1: 34, 8: 60, 64: 200})
	runCLI(t, "advise", "--baseline", plain, k3).
		expect(t, 0, "The best choice is k=3 at 1 stream, k=2 at 8 streams and no speculation at 64 streams.")
	var a report.LoadAdvice
	runCLI(t, "advise", "--json", plain, k3).expect(t, 0).decodeInto(t, &a)
	var c report.Comparison
	runCLI(t, "compare", "--json", plain, k3).expect(t, 0).decodeInto(t, &c)
	for i, l := range a.Levels {
		if want := c.Candidates[0].Levels[i]; l.Load != want.Load || math.Abs(*l.At(3).Speedup-*want.Speedup) > 1e-9 {
			t.Errorf("at %s, advise has %v and compare %v", l.Name(), *l.At(3).Speedup, *want.Speedup)
		}
	}
}

func TestATauOfTwoDraftsIsMarked(t *testing.T) {
	t.Chdir(t.TempDir())
	s, _ := serveScripted(t, func(s situation, step int) int {
		if s.number == 1 && step < 2 {
			return 2 + step
		}
		return 0
	})
	got, _ := s.load(t, "--concurrency 4 --max-tokens 251")
	got.expect(t, 0, "2.50 (2 drafts)", "(few_drafts): at 4 streams, tau rests on only 2 drafts")
}

func TestACategorysIntervalAtALevelStaysPossible(t *testing.T) {
	t.Chdir(t.TempDir())
	s, _ := serveScripted(t, func(s situation, _ int) int { return 1 + 3*min(s.number/5, 1) })
	_, f := s.load(t, "--concurrency 1 --max-requests 8 --max-tokens 41")
	if got := asJSON(f.Levels[0].Categories["code"].CI.TokensPerStep); got != "[1,4]" {
		t.Errorf("got %s", got)
	}
}

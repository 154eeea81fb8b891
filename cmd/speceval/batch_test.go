package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"

	"speceval/internal/report"
	"speceval/internal/result"
	"speceval/internal/toy"
	"speceval/specdecode"
)

// counted is what a run says of acceptance, for each category and overall.
func counted(f *result.File) string {
	var text strings.Builder
	for _, name := range append(f.CategoryNames(), "") {
		s, known := f.Categories[name]
		if !known {
			s = *f.Overall
		}
		fmt.Fprintf(&text, "%s %d %d %.9f %.9f %.9f %.9f %.9f\n", name, s.Requests, s.Drafts,
			*s.Tau, *s.TokensPerStep, *s.AcceptRate, *s.DraftCoverage, s.AcceptPerPos)
	}
	return text.String()
}

func traces(f *result.File) (all string) {
	for _, r := range f.Records {
		all += fmt.Sprintln(r.Name(), r.Turn, r.Repeat, r.History, r.StepTokens, r.TokenBytes)
	}
	return all
}

func TestBatchesGiveTheSerialRunsAcceptance(t *testing.T) {
	for name, start := range map[string]func() *testServer{
		"counters":   func() *testServer { return serveToyWith(t, drafting) },
		"statistics": func() *testServer { return serveToyWith(t, toy.Config{K: 3, ResponseStats: true}) },
		"n-gram":     func() *testServer { s, _ := serveScripted(t, likeNGram); return s },
	} {
		t.Chdir(t.TempDir())
		serial := start().run(t, "--per-cat", "12", "--repeats", "2")
		runCLI(t, start().runArgs("--per-cat", "12", "--repeats", "2", "--concurrency", "4", "--out", "b.json")...).
			expect(t, 0, "timed", "of the 8 prompts that ran alone. The rest ran up to")
		f := opened(t, "b.json")
		if counted(f) != counted(serial) || traces(f) != traces(serial) {
			t.Errorf("%s: got\n%swant\n%s", name, counted(f), counted(serial))
		}
		if ratio := f.Overall.CI.Tau.HalfWidth() / serial.Overall.CI.Tau.HalfWidth(); ratio < 0.9 {
			t.Errorf("%s: the interval of tau is %.2f times the serial run's", name, ratio)
		}
		alone := slices.DeleteFunc(slices.Clone(f.Records), func(r specdecode.Record) bool { return r.Batch > 0 })
		if *f.All != *specdecode.Summarize(alone).TokensPerS || len(alone) != 16 {
			t.Errorf("%s: %d requests ran alone, and all gave %v tokens/s", name, len(alone), *f.All)
		}
		// Nothing is made up for one request.
		last := f.Records[len(f.Records)-1]
		if own := name == "statistics"; (last.Spec != nil) != own || (f.Overall.TauMeanOfRequests != nil) != own {
			t.Errorf("%s: got %s", name, asJSON(last))
		}
		var c report.Comparison
		runCLI(t, "compare", "--json", "r.json", "b.json").expect(t, 0).decodeInto(t, &c)
		if o := c.Candidates[0].Overall; o.Prompts != 48 || *o.TimedPrompts != 8 || *o.TokensPerStepRatio != 1 ||
			math.Abs(*o.TauRatio-1) > 1e-9 {
			t.Errorf("%s: got %s", name, asJSON(o))
		}
		runCLI(t, "gate", "--baseline", "r.json", "b.json", "--speed-tolerance", "off").expect(t, 0, "PASS")
		for _, format := range []string{"text", "html", "csv", "latex", "prom"} {
			runCLI(t, "report", "--format", format, "r.json", "b.json").expect(t, 0)
		}
	}
}

func conversations(t *testing.T, count int) string {
	var file strings.Builder
	for i := range count {
		fmt.Fprintf(&file, `{"category":"c%d","turns":["Add %d and 2.","Now halve it.","And in words?"]}`+"\n", i%2, i)
	}
	return putFile(t, "p.jsonl", file.String())
}

func TestABatchedRunResumes(t *testing.T) {
	t.Chdir(t.TempDir())
	flags := []string{"--prompts", conversations(t, 16), "--per-cat", "all"}
	serial := serveToyWith(t, drafting).run(t, flags...)
	plain, s := serveToyWith(t, toy.Config{}), serveToyWith(t, drafting)
	args := s.runArgs(append(flags, "--concurrency", "3", "--out", "b.json", "--baseline-target", plain.URL)...)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	s.onChat = func(n int, _ http.ResponseWriter, _ *http.Request) bool {
		if n == 2+12+18+5 { // in the second category's batch
			interrupt()
		}
		return false
	}
	var stderr strings.Builder
	outcome{execute(ctx, args, nil, io.Discard, &stderr), "", stderr.String()}.expect(t, exitFailed, "the 30 requests")
	runCLI(t, append(args, "--resume", "--concurrency", "4")...).expect(t, exitUsage, "--concurrency was 3")

	// A crash can leave a batch's records without the line that completes them.
	journal := contentOf(t, "b.json.partial")
	putFile(t, "b.json.partial", journal[:strings.LastIndex(journal, `{"batch"`)])
	runCLI(t, append(args, "--resume")...).expect(t, 0)
	if f := opened(t, "b.json"); counted(f) != counted(serial) || traces(f) != traces(serial) {
		t.Errorf("got\n%swant\n%s", counted(f), counted(serial))
	}
}

func TestASpoiltBatchIsRepeated(t *testing.T) {
	t.Chdir(t.TempDir())
	want := counted(serveToyWith(t, drafting).run(t, "--per-cat", "10"))
	for name, fault := range map[string]func(*testServer, http.ResponseWriter, *http.Request) bool{
		"foreign_traffic": func(s *testServer, _ http.ResponseWriter, _ *http.Request) bool {
			s.intrude()
			return false
		},
		"server_restarted": func(s *testServer, _ http.ResponseWriter, _ *http.Request) bool {
			s.restart(toy.New(drafting))
			return false
		},
		"shared the counters": func(s *testServer, w http.ResponseWriter, r *http.Request) bool {
			reply := s.recorded(r)
			fmt.Fprint(w, reply[:strings.Index(reply, "\n\n")+2])
			return true
		},
		"busy": func(_ *testServer, w http.ResponseWriter, _ *http.Request) bool {
			http.Error(w, "busy", http.StatusServiceUnavailable)
			return true
		},
	} {
		s := serveToyWith(t, drafting)
		s.onChat = func(n int, w http.ResponseWriter, r *http.Request) bool { return n == 24 && fault(s, w, r) }
		f := s.run(t, "--per-cat", "10", "--concurrency", "4")
		if lost := len(f.Discarded); counted(f) != want || lost == 0 || lost > 8 || (name == "busy" && lost > 1) ||
			!strings.Contains(asJSON(f.Discarded), name) {
			t.Errorf("%s: got\n%s%s", name, counted(f), asJSON(f.Discarded))
		}
	}

	s := serveToyWith(t, drafting)
	s.onChat = func(n int, _ http.ResponseWriter, _ *http.Request) bool {
		if n > 10 {
			s.intrude()
		}
		return false
	}
	runCLI(t, s.runArgs("--per-cat", "10", "--concurrency", "4")...).expect(t, exitFailed, "gave up", "another client")
}

func TestMergedChunksKeepWhatTheCountersProve(t *testing.T) {
	t.Chdir(t.TempDir())
	s, engine := serveScripted(t, likeNGram)
	want := counted(s.run(t, "--per-cat", "6"))
	engine.merges = func(s situation) bool { return s.logprobs || s.number%4 == 0 }
	runCLI(t, s.runArgs("--per-cat", "6")...).expect(t, 0, "(merged_chunks): 6 of 24", "--stream-interval 1")

	f := s.run(t, "--per-cat", "6", "--concurrency", "4")
	withSteps := slices.ContainsFunc(f.Records, func(r specdecode.Record) bool { return r.Batch > 0 && r.Steps != nil })
	if counted(f) != want || withSteps || f.Overall.CI.Tau != nil || warned(f, specdecode.MergedChunks) == "" {
		t.Errorf("got\n%swant\n%s%v", counted(f), want, f.Warnings)
	}
	runCLI(t, "gate", "--baseline", "r.json", "--target", s.URL).expect(t, exitUsage, "16 of its 24 requests")
	runCLI(t, "advise", "r.json").expect(t, exitUsage, "neither a step trace nor counts")
}

func TestWithoutCountersABatchHasNoSteps(t *testing.T) {
	t.Chdir(t.TempDir())
	runCLI(t, serveToyWith(t, drafting).runArgs("--per-cat", "6", "--concurrency", "4", "--metrics-url", "none")...).
		expect(t, 0, "nothing counted the tokens per step of 16 of the 24 requests").lacks(t, "tokens/step")
}

func TestAcceptanceThatFallsInABatchIsAFinding(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, inBatch := range []int{0, 2} {
		s, _ := serveScripted(
			t,
			func(s situation, _ int) int { return map[bool]int{true: 3, false: inBatch}[s.number <= 10] },
		)
		runCLI(t, s.runArgs("--per-cat", "6", "--concurrency", "4")...).expect(t, 0,
			"(batch_acceptance_differs): a step gave 3.00 tokens for the requests that ran alone").
			lacks(t, "pays if")
		if changed := warned(opened(t, "r.json"), specdecode.AcceptanceChanged); changed != "" {
			t.Error(changed)
		}
	}
}

func TestAGateReplaysBatchesAndJudgesWholePrefixes(t *testing.T) {
	inGateFolder(t)
	serveToyWith(t, drafting).run(t, "--per-cat", "24", "--concurrency", "6")
	gate := func(s *testServer) outcome {
		return runCLI(
			t,
			"gate",
			"--baseline",
			"r.json",
			"--target",
			s.URL,
			"--speed-tolerance",
			"off",
			"--out",
			"n.json",
		)
	}
	gate(serveToyWith(t, drafting)).expect(t, 0, "32 of 96 prompts")
	f := opened(t, "n.json")
	for i, r := range f.Records {
		if want := fmt.Sprintf("%s-%d", r.Category, 40+i%8); r.Name() != want || (r.Batch > 0) != (i%8 >= 2) {
			t.Errorf("got %s in batch %d, want %s", r.Name(), r.Batch, want)
		}
	}
	runCLI(t, "gate", "--baseline", "r.json", "n.json", "--speed-tolerance", "off").expect(t, 0, "32 of 96 prompts")
	gate(serveToyWith(t, toy.Config{K: 3, DraftOrder: 2})).expect(t, exitRegression, "32 of 96 prompts")

	// Enough timed prompts for a pass say nothing of a batch.
	steady, _ := serveScripted(t, func(situation, int) int { return 3 })
	steady.run(t, "--per-cat", "12", "--concurrency", "4", "--timed", "8")
	collapsing, _ := serveScripted(t, func(s situation, _ int) int { return map[bool]int{true: 3}[s.number <= 2+32] })
	gate(collapsing).expect(t, exitRegression)
}

func TestAdviceFromBatches(t *testing.T) {
	t.Chdir(t.TempDir())
	batched := func(f *result.File) {
		for i := range f.Records {
			if r := &f.Records[i]; i%12 >= 2 {
				r.Batch, r.Seconds, r.Spec = 1, 99, nil
				r.DropTimings()
			}
		}
	}
	advice := func(edits ...func(*result.File)) (a report.Advice) {
		plain := saveEdited(t, "plain.json", draftingRun(12, 200, 0, 25), edits...)
		runCLI(t, "advise", "--json", plain, saveEdited(t, "k3.json", draftingRun(12, 200, 3, 43), edits...)).
			expect(t, 0).decodeInto(t, &a)
		return a
	}
	want, got := advice(), advice(batched)
	for i, p := range got.Candidates {
		if w := want.Candidates[i]; got.Prompts != 24 || math.Abs(*p.TokensPerStep-*w.TokensPerStep) > 1e-9 ||
			math.Abs(*p.Speedup-*w.Speedup) > 1e-9 {
			t.Errorf("got %s, want %s", asJSON(p), asJSON(w))
		}
	}
}

// A response's statistics leave out the steps without a draft, so they cannot show that drafts have become rarer.
func TestStatisticsDoNotStandInForMergedSteps(t *testing.T) {
	inGateFolder(t)
	start := func(draftEvery int) (*testServer, *scripted) {
		s, engine := serveScripted(t, func(s situation, step int) int {
			return 4 * max(1-(step+len(s.prompt))%draftEvery, 0)
		})
		engine.statistics = true
		return s, engine
	}
	flags := []string{"--per-cat", "10", "--concurrency", "4", "--no-output-check"}
	s, _ := start(2)
	runCLI(t, s.runArgs(append(flags, "--out", "baseline.json")...)...).expect(t, 0)
	s, _ = start(4)
	want := counted(s.run(t, "--per-cat", "10"))
	s, engine := start(4)
	engine.merges = func(s situation) bool { return s.number > 2+8 }
	f := s.run(t, flags...)
	withSteps := slices.ContainsFunc(f.Records, func(r specdecode.Record) bool { return r.Batch > 0 && r.Steps != nil })
	if counted(f) != want || withSteps || warned(f, specdecode.UnevenDraftLength) != "" {
		t.Errorf("got\n%swant\n%s%v", counted(f), want, f.Warnings)
	}
	runCLI(t, "gate", "--baseline", "baseline.json", "r.json").expect(t, exitFailed, "no count of steps of their own")

	_, f = s.load(t, "--concurrency 4 --max-tokens 40")
	if l := f.Levels[0]; l.TokensPerStep == nil || l.Categories["code"].Tau == nil ||
		l.Categories["code"].TokensPerStep != nil {
		t.Errorf("got %s", asJSON(l.Categories))
	}
}

func TestTheStreamsThatWereFilledAreShown(t *testing.T) {
	t.Chdir(t.TempDir())
	runCLI(t, serveToyWith(t, drafting).runArgs("--per-cat", "3", "--concurrency", "32")...).
		expect(t, 0, "up to 1 at once, not 32")
}

func TestLateDraftsAreAwaitedAfterABatch(t *testing.T) {
	t.Chdir(t.TempDir())
	s, engine := serveScripted(t, func(situation, int) int { return 4 })
	want := counted(s.run(t, "--per-cat", "10", "--max-tokens", "38"))
	// Each batch's first scrape lacks a few drafts, which those that the replies' ends cut off make up for.
	chats := len(s.sent())
	s.onOther = func(w http.ResponseWriter, r *http.Request) bool {
		late := r.URL.Path == "/metrics" && len(s.sent()) > chats+1
		if r.URL.Path == "/metrics" {
			chats = len(s.sent())
		}
		shift := func(n int) {
			engine.drafts, engine.accepted = engine.drafts+n, engine.accepted+3*n
			engine.atPosition = [3]int{engine.drafts, engine.drafts, engine.drafts}
		}
		if late {
			shift(-2)
			s.pass(w, r)
			shift(2)
		}
		return late
	}
	f := s.run(t, "--per-cat", "10", "--max-tokens", "38", "--concurrency", "4", "--no-output-check")
	if got := counted(f); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

package main

import (
	"fmt"
	"net/http"
	"testing"

	"speceval/internal/result"
	"speceval/internal/toy"
	"speceval/specdecode"
)

func TestNoSpeedupWhereThinkingDiffers(t *testing.T) {
	t.Chdir(t.TempDir())
	saveEdited(t, "plain.json", madeUpRun(4, 1, 25), func(f *result.File) {
		for i := range f.Records {
			f.Records[i].Text = "Two and two." + f.Records[i].Text
		}
	})
	saveEdited(t, "k3.json", madeUpRun(4, 3, 40))
	for _, name := range []string{"plain.json", "k3.json"} {
		runCLI(t, "report", "--redact", "--out", "public-"+name, name).expect(t, 0)
	}
	for _, prefix := range []string{"", "public-"} {
		for _, command := range []string{"compare", "report", "advise"} {
			runCLI(t, command, prefix+"plain.json", prefix+"k3.json").
				expect(t, 0, "reasoned in one run").lacks(t, "Faster", "Use k", "Try k")
		}
	}
}

func TestADrafterThatNeverHitsIsNamed(t *testing.T) {
	t.Chdir(t.TempDir())
	saveEdited(t, "r.json", madeUpRun(4, 1, 25), func(f *result.File) {
		f.Server.Speculating, f.Server.K = new(true), 3
		for i := range f.Records {
			f.Records[i].Spec = &specdecode.Counts{Drafts: new(240), DraftTokens: 720, AcceptedPerPos: make([]int, 3)}
		}
	})
	runCLI(t, "report", "r.json").expect(t, 0, "drafter is not working", "nothing_accepted").lacks(t, "pays if")
}

func TestIntervalsStayInsideWhatIsPossible(t *testing.T) {
	t.Chdir(t.TempDir())
	f := madeUpRun(2, 3, 40)
	f.Records[0] = madeUpRun(2, 2, 40).Records[0]
	runCLI(t, "report", saveEdited(t, "r.json", f)).expect(t, 0, "2.40 [1.00, 4.00]")
	ci := opened(t, "r.json").Categories["code"].CI
	if got := asJSON(ci.AcceptRate) + asJSON(ci.AcceptPerPos[1]); got != "[0,1][0,1]" || ci.TokensPerS[0] != 0 {
		t.Errorf("got %s", asJSON(ci))
	}
}

func TestASlightlyQuickerStepDoesNotEraseALargeGain(t *testing.T) {
	t.Chdir(t.TempDir())
	plain := saveEdited(t, "plain", madeUpRun(20, 1, 25))
	runCLI(
		t,
		"compare",
		plain,
		saveEdited(t, "k3", madeUpRun(20, 3, 24.5)),
	).expect(t, 0, "Faster, at 2.96x").
		lacks(t, "~2.9")
	// Without the 7% that the machine gave, this gain would be within the noise.
	runCLI(t, "compare", plain, saveEdited(t, "k3", madeUpRun(20, 3, 23.3), func(f *result.File) {
		for i := range f.Records {
			r := &f.Records[i]
			*r.DecodeSeconds *= 228.0 / 80
			r.Steps, r.Spec, r.Seconds = new(228), nil, 0.1+*r.DecodeSeconds
		}
	})).expect(t, 0, "cannot be put down to speculation")
}

func TestARefusedSpeedupIsInNoTableOrFigure(t *testing.T) {
	t.Chdir(t.TempDir())
	plain, lucky := saveDrafting(t, "plain.json", 0, 25), saveDrafting(t, "lucky.json", 3, 15)
	for _, row := range runCLI(t, "report", "--format", "csv", plain, lucky).csvRows(t) {
		if row["speedup"]+row["decode_speedup"] != "" {
			t.Errorf("got %v", row)
		}
	}
	runCLI(t, "report", "--format", "html", plain, saveDrafting(t, "k1.json", 1, 16), lucky).
		expect(t, 0, "cannot be put down to speculation").
		lacks(t, "Speedup by category", "Speedup against draft length")
}

func TestReusedWorkIsNoSpeedup(t *testing.T) {
	t.Chdir(t.TempDir())
	waits := func(seconds float64) func(*result.File) {
		return func(f *result.File) {
			for i := range f.Records {
				r := &f.Records[i]
				r.TTFTSeconds, r.Seconds = &seconds, seconds+*r.DecodeSeconds
			}
		}
	}
	noSalt := func(f *result.File) { f.Server.Limits = []specdecode.Warning{{Code: specdecode.PrefixCache}} }
	noCounters := func(f *result.File) {
		for i := range f.Records {
			f.Records[i].Steps, f.Records[i].StepsSource, f.Records[i].Spec = nil, "", nil
		}
	}
	run := func(name string, stepMS float64, edits ...func(*result.File)) string {
		return saveEdited(t, name, madeUpRun(4, 3, stepMS), edits...)
	}
	for name, c := range map[string]struct {
		first, second string
		want          string
	}{
		"a cache without a salt": {run("a1", 25, waits(3), noSalt), run("a2", 25, waits(2), noSalt), "a prefix cache"},
		"a salt that is dropped": {run("b1", 25, waits(3)), run("b2", 25, waits(0.2)), "a prefix cache"},
		"a gateway":              {run("c1", 25, noCounters), run("c2", 1, waits(0.004), noCounters), "replaying"},
	} {
		t.Run(name, func(t *testing.T) {
			runCLI(
				t,
				"compare",
				c.first,
				c.second,
			).expect(t, 0, "No change in speed is claimed", c.want).
				lacks(t, "Faster")
		})
	}
	runCLI(t, "compare", run("d1", 25, waits(0.2), noSalt), run("d2", 25, waits(3), noSalt)).lacks(t, "Slower")
	runCLI(t, "compare", run("h1", 50, waits(4), noSalt), run("h2", 25, waits(2), noSalt)).expect(t, 0, "Faster")
	runCLI(t, "compare", "b2", "b1").lacks(t, "Slower")
	oneProcess := func(f *result.File) { f.Server.Started = 1000.5 }
	untimed := func(f *result.File) {
		for i := range f.Records {
			f.Records[i].DropTimings()
		}
	}
	runCLI(t, "compare", run("f1", 25, waits(3), oneProcess), run("f2", 25, waits(2), oneProcess)).lacks(t, "Faster")
	runCLI(t, "compare", run("g1", 25, waits(3), oneProcess, noSalt, untimed),
		run("g2", 25, waits(1), oneProcess, noSalt, untimed)).lacks(t, "Faster")
	runCLI(t, "compare", "c2", "c1").lacks(t, "Slower")
	runCLI(t, "compare", run("e1", 50, noSalt), run("e2", 25, noSalt)).expect(t, 0, "Faster")

	s := serveToyWith(t, drafting)
	stored := ""
	s.onChat = func(_ int, w http.ResponseWriter, r *http.Request) bool {
		if stored == "" {
			stored = s.recorded(r)
		}
		fmt.Fprint(w, stored)
		return true
	}
	runCLI(t, s.runArgs()...).expect(t, exitFailed, "If a gateway replays stored replies")
}

func TestAdviseKeepsDraftersApartAndCountsAFileOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	named := func(name string, k int, stepMS float64) string {
		return saveDrafting(
			t,
			name,
			k,
			stepMS,
			func(f *result.File) { f.Settings.Labels = map[string]string{"name": name} },
		)
	}
	plain, eagle := named("plain", 0, 25), named("eagle3", 3, 43)
	for _, other := range []string{named("mtp", 3, 40), named("mtp k=6", 6, 60), named("eagle6", 6, 60)} {
		runCLI(t, "advise", plain, eagle, other).expect(t, exitUsage, "the name is eagle3 in the first and "+other)
	}
	runCLI(t, "advise", plain, named("eagle3 k=3", 3, 43), named("eagle3 (k=6)", 6, 60)).expect(t, 0)
	runCLI(t, "advise", plain, named("k3", 3, 43), named("k6", 6, 60)).expect(t, 0)
	runCLI(t, "advise", plain, eagle, named("eagle3-k5", 5, 55)).expect(t, 0)
	once, twice := runCLI(
		t,
		"advise",
		"--json",
		plain,
		eagle,
	), runCLI(
		t,
		"advise",
		"--json",
		plain,
		plain,
		eagle,
		eagle,
	)
	if once.expect(t, 0) != twice {
		t.Errorf("got %s, want %s", twice.stdout, once.stdout)
	}
}

func TestABaselineWithoutDraftsGuardsNothing(t *testing.T) {
	inGateFolder(t)
	s, _ := serveScripted(t, func(s situation, _ int) int { return map[bool]int{false: 3}[s.logprobs] })
	runCLI(t, s.runArgs("--logprobs")...).expect(t, 0, "do not draft for a request with --logprobs")
	runCLI(t, "gate", "--baseline", "r.json", "--target", serveToyWith(t, toy.Config{Model: "m"}).URL).
		expect(t, exitUsage, "drafted nothing")
}

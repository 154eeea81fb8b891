package specdecode

import (
	"slices"
	"strings"
	"testing"
)

func gateFor(t *testing.T, limits Limits, baselines ...[]Record) *Gate {
	t.Helper()
	var runs []Run
	for _, records := range baselines {
		runs = append(runs, Run{Server{K: simK}, records})
	}
	limits.Tolerance = DefaultTolerance
	g, err := NewGate(runs, true, limits)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func wantVerdict(t *testing.T, j Judgement, verdict Verdict, phrase string) {
	t.Helper()
	says := func(c Check) bool { return c.Verdict == verdict && strings.Contains(c.Message, phrase) }
	if j.Verdict != verdict || !slices.ContainsFunc(j.Checks, says) {
		t.Errorf("want %s with %q, got %+v", verdict, phrase, j)
	}
}

func TestGateVerdicts(t *testing.T) {
	type alteration = func(i int, r *Record)
	first := func(n int, alter func(r *Record)) alteration {
		return func(i int, r *Record) {
			if i < n {
				alter(r)
			}
		}
	}
	every := func(alter func(r *Record)) alteration { return first(80, alter) }
	flag := func(code Code) func(*Record) { return func(r *Record) { r.Flags = []Code{code} } }
	fork := func(r *Record) { r.Text = "\x00a change" }
	rival := func(gap float64) alteration {
		return every(func(r *Record) { r.Rivals = []Rival{{1, " reply", " change", gap}} })
	}
	noRivals, same := every(func(r *Record) { r.Rivals = []Rival{} }), first(0, nil)
	for _, c := range []struct {
		name                string
		baseline, candidate alteration
		verdict             Verdict
		phrase              string
		prompts             int
	}{
		{"the same", same, same, Pass, "did not change", 32},
		{"better", same, every(func(r *Record) { *r = scaled(*r, 1.2) }), Pass, "rose 2", 32},
		{"inside the tolerance", same, every(func(r *Record) { *r = scaled(*r, 0.98) }), Pass, "tokens per step fell", 32},
		{"one prompt collapses", same, first(1, func(r *Record) { *r = scaled(*r, 0.3) }), Regression, "so it is exact; 0 fell most, by 70%", 32},
		{"tau stands in for steps", same, every(func(r *Record) { *r = scaled(*r, 0.9); r.Steps = nil }), Regression, "tau fell", 16},
		{"merged chunks hide a fall", same, every(func(r *Record) { r.Spec, r.StepsSource = scaled(*r, 0.9).Spec, FromStream }), Regression, "tau fell", 16},
		{"nothing to judge by", same, every(func(r *Record) { r.Steps, r.Spec = nil, nil }), Invalid, "metrics are reachable", 16},
		{"silently off", same, every(func(r *Record) { r.Spec = &Counts{Drafts: new(0)} }), Regression, "speculation is off", 16},
		{"only long prompts", func(i int, r *Record) { r.PromptTokens = 100 + 900*(i%7/6) }, func(_ int, r *Record) {
			if fork(r); r.PromptTokens > 100 {
				*r = scaled(*r, 0.85)
			}
		}, Regression, "on prompts of over 200 tokens fell", 32},
		{"a new loop", same, first(1, func(r *Record) { *r = scaled(*r, 1.3); flag(LoopingOutput)(r) }), Regression, "ended in a loop", 16},
		{"new blanks", same, first(5, flag(BlankOutput)), Regression, "5 of 16 prompts gave no text", 16},
		{"a model that loops anyway", first(8, flag(LoopingOutput)), first(9, flag(LoopingOutput)), Pass, "against 8 in the baseline", 32},
		{"15% slower", same, every(func(r *Record) { slowed(r, 1.15) }), Pass, "step time rose 15.0%", 32},
		{"30% slower", same, every(func(r *Record) { slowed(r, 1.3) }), Regression, "step time rose 30.0%", 16},
		{"slowed by another client", same, every(func(r *Record) { slowed(r, 3); flag(ForeignTraffic)(r) }), Pass, "tokens per step", 32},
		{"near-ties", rival(0.125), every(fork), Pass, "0 of 32 prompts forked", 32},
		{"a few stray forks", rival(0.375), first(2, fork), Pass, "2 of 32 prompts forked", 32},
		{"many clear forks", rival(0.375), every(fork), Regression, "16 of 16 prompts forked", 16},
		{"one wide fork", noRivals, first(1, fork), Pass, "1 of 80 prompts forked", 80},
		{"two wide forks", noRivals, first(2, fork), Regression, "2 of them by over 1 nat", 16},
	} {
		t.Run(c.name, func(t *testing.T) {
			baseline := altered(simulatedRun(80, 4), c.baseline)
			j := replayThrough(t, gateFor(t, Limits{}, baseline), altered(baseline, c.candidate))
			wantVerdict(t, j, c.verdict, c.phrase)
			if j.PromptsUsed != c.prompts {
				t.Errorf("it used %d prompts, want %d", j.PromptsUsed, c.prompts)
			}
		})
	}
}

func TestPromptsNeededWouldSettleIt(t *testing.T) {
	judge := func(prompts int) Judgement {
		baseline := altered(simulatedRun(prompts, 1), func(_ int, r *Record) { r.Tokens = 1001; *r = withSteps(*r, 400, 600) })
		return replayThrough(t, gateFor(t, Limits{}, baseline), altered(baseline, func(i int, r *Record) {
			*r = scaled(*r, []float64{0.9, 1 / 0.9}[i%2])
			r.Text = "\x00another"
		}))
	}
	few := judge(12)
	wantVerdict(t, few, Inconclusive, "a larger fall cannot be ruled out")
	wantVerdict(t, judge(few.PromptsNeeded), Pass, "tokens per step")
	wantVerdict(t, judge(few.PromptsNeeded/2), Inconclusive, "tokens per step")
}

func TestSpeedLimitFollowsTheNights(t *testing.T) {
	baseline := simulatedRun(24, 4)
	night := func(factor float64) []Record { return altered(baseline, func(_ int, r *Record) { slowed(r, factor) }) }
	steady, noisy := [][]Record{baseline, night(1.005), night(0.995)}, [][]Record{baseline, night(1.1), night(0.9), night(1.05)}
	wantVerdict(t, replayThrough(t, gateFor(t, Limits{}, steady...), night(1.1)), Regression, "5% tolerated, going by the spread of 3 baselines")
	wantVerdict(t, replayThrough(t, gateFor(t, Limits{}, noisy...), night(1.25)), Pass, "spread of 4 baselines")
	wantVerdict(t, replayThrough(t, gateFor(t, Limits{SpeedTolerance: 0.15}, steady...), night(1.1)), Pass, "15% tolerated")
	wantVerdict(t, replayThrough(t, gateFor(t, Limits{IgnoreSpeed: true}, baseline), night(9)), Pass, "tokens per step")
}

func TestLooks(t *testing.T) {
	want := []look{{16, false}, {24, false}, {32, true}, {44, true}, {60, true}, {80, true}}
	if got := planLooks(simulatedRun(100, 4)); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

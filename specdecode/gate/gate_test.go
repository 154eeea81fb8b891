package gate

import (
	"slices"
	"strings"
	"testing"

	"speceval/specdecode"
	"speceval/specdecode/internal/simulated"
)

func gateFor(t *testing.T, limits Limits, baselines ...[]specdecode.Record) *Gate {
	t.Helper()
	var runs []specdecode.Run
	for _, records := range baselines {
		runs = append(runs, runOf(records))
	}
	limits.Tolerance = DefaultTolerance
	g, err := New(runs, limits)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func wantVerdict(t *testing.T, j Judgement, verdict specdecode.Verdict, phrase string) {
	t.Helper()
	says := func(c specdecode.Check) bool { return c.Verdict == verdict && strings.Contains(c.Message, phrase) }
	if j.Verdict != verdict || !slices.ContainsFunc(j.Checks, says) {
		t.Errorf("want %s with %q, got %+v", verdict, phrase, j)
	}
}

func TestGateVerdicts(t *testing.T) {
	type alteration = func(i int, r *specdecode.Record)
	first := func(n int, alter func(r *specdecode.Record)) alteration {
		return func(i int, r *specdecode.Record) {
			if i < n {
				alter(r)
			}
		}
	}
	every := func(alter func(r *specdecode.Record)) alteration { return first(80, alter) }
	scale := func(factor float64) func(*specdecode.Record) {
		return func(r *specdecode.Record) { *r = simulated.Scaled(*r, factor) }
	}
	flag := func(code specdecode.Code) func(*specdecode.Record) {
		return func(r *specdecode.Record) { r.Flags = []specdecode.Code{code} }
	}
	fork := func(r *specdecode.Record) { r.Text = "\x00a change" }
	rival := func(gap float64) alteration {
		return every(func(r *specdecode.Record) {
			r.Rivals = []specdecode.Rival{{At: 1, Chosen: " reply", Token: " change", Gap: gap}}
		})
	}
	noRivals, same := every(func(r *specdecode.Record) { r.Rivals = []specdecode.Rival{} }), first(0, nil)
	for _, c := range []struct {
		name                string
		baseline, candidate alteration
		verdict             specdecode.Verdict
		phrase              string
		prompts             int
	}{
		{"the same", same, same, specdecode.Pass, "did not change", 32},
		{"better", same, every(scale(1.2)), specdecode.Pass, "rose 2", 32},
		{"inside the tolerance", same, every(scale(0.98)), specdecode.Pass, "tokens per step fell", 32},
		{"one prompt collapses", same, first(1, scale(0.1)),
			specdecode.Regression, "so it is exact; 0 fell most, by 90%", 32},
		{"one prompt is halved", same, first(1, scale(0.5)), specdecode.Pass, "0 fell most, by 50%", 80},
		{"tau stands in for steps", same, every(func(r *specdecode.Record) {
			scale(0.9)(r)
			r.Steps = nil
		}), specdecode.Regression, "tau fell", 16},
		{"merged chunks hide a fall", same, every(func(r *specdecode.Record) {
			r.Spec, r.StepsSource = simulated.Scaled(*r, 0.9).Spec, specdecode.FromStream
		}), specdecode.Regression, "tau fell", 16},
		{"nothing to judge by", same, every(func(r *specdecode.Record) { r.Steps, r.Spec = nil, nil }),
			specdecode.Invalid, "metrics are reachable", 16},
		{"silently off", same, every(func(r *specdecode.Record) { r.Spec = &specdecode.Counts{Drafts: new(0)} }),
			specdecode.Regression, "speculation is off", 16},
		{"only long prompts", func(i int, r *specdecode.Record) { r.PromptTokens = 100 + 900*(i%7/6) },
			func(_ int, r *specdecode.Record) {
				if fork(r); r.PromptTokens > 100 {
					*r = simulated.Scaled(*r, 0.85)
				}
			}, specdecode.Regression, "on prompts of over 200 tokens fell", 32},
		{"a new loop", same, first(1, func(r *specdecode.Record) {
			scale(1.3)(r)
			flag(specdecode.LoopingOutput)(r)
		}), specdecode.Pass, "1 of 80 prompts ended in a loop, against 0 in the baseline (new: 0)", 80},
		{"seven new loops", same, first(7, flag(specdecode.LoopingOutput)), specdecode.Regression, "7 of 80", 80},
		{"five new blanks", same, first(5, flag(specdecode.BlankOutput)), specdecode.Inconclusive, "5 of 80", 80},
		{"loops and blanks add up", same, func(i int, r *specdecode.Record) {
			first(8, flag([]specdecode.Code{specdecode.LoopingOutput, specdecode.BlankOutput}[i%2]))(i, r)
		}, specdecode.Regression, "8 of 80 prompts looped or gave no text", 80},
		{"new blanks", same, first(10, flag(specdecode.BlankOutput)),
			specdecode.Regression, "10 of 16 prompts gave no text", 16},
		{"a model that loops anyway", first(8, flag(specdecode.LoopingOutput)),
			first(8, flag(specdecode.LoopingOutput)),
			specdecode.Pass, "against 8 in the baseline", 32},
		{"15% slower", same, every(func(r *specdecode.Record) { simulated.Slowed(r, 1.15) }),
			specdecode.Pass, "step time rose 15.0%", 32},
		{"30% slower", same, every(func(r *specdecode.Record) { simulated.Slowed(r, 1.3) }),
			specdecode.Regression, "step time rose 30.0%", 16},
		{"slowed by another client", same, every(func(r *specdecode.Record) {
			simulated.Slowed(r, 3)
			flag(specdecode.ForeignTraffic)(r)
		}), specdecode.Pass, "tokens per step", 32},
		{"near-ties", rival(0.125), every(fork), specdecode.Pass, "0 of 32 prompts forked", 32},
		{"a few stray forks", rival(0.375), first(2, fork), specdecode.Pass, "2 of 32 prompts forked", 32},
		{"many clear forks", rival(0.375), every(fork), specdecode.Regression, "16 of 16 prompts forked", 16},
		{"one wide fork", noRivals, first(1, fork), specdecode.Pass, "1 of 80 prompts forked", 80},
		{"two wide forks", noRivals, first(2, fork), specdecode.Regression, "2 of them by over 1 nat", 16},
	} {
		t.Run(c.name, func(t *testing.T) {
			baseline := simulated.Altered(simulated.Run(80, 4), c.baseline)
			j := replayThrough(t, gateFor(t, Limits{}, baseline), simulated.Altered(baseline, c.candidate))
			wantVerdict(t, j, c.verdict, c.phrase)
			if j.PromptsUsed != c.prompts {
				t.Errorf("it used %d prompts, want %d", j.PromptsUsed, c.prompts)
			}
		})
	}
}

func TestPromptsNeededWouldSettleIt(t *testing.T) {
	judge := func(prompts int) Judgement {
		baseline := simulated.Altered(simulated.Run(prompts, 1), func(_ int, r *specdecode.Record) {
			r.Tokens = 1001
			*r = simulated.WithSteps(*r, 400, 600)
		})
		g := gateFor(t, Limits{}, baseline)
		return replayThrough(t, g, simulated.Altered(baseline, func(i int, r *specdecode.Record) {
			*r = simulated.Scaled(*r, []float64{0.9, 1 / 0.9}[i%2])
			r.Text = "\x00another"
		}))
	}
	few := judge(12)
	wantVerdict(t, few, specdecode.Inconclusive, "a larger fall cannot be ruled out")
	wantVerdict(t, judge(few.PromptsNeeded), specdecode.Pass, "tokens per step")
	wantVerdict(t, judge(few.PromptsNeeded/2), specdecode.Inconclusive, "tokens per step")
}

func TestTooLittleEvidenceIsNeitherPassNorFailure(t *testing.T) {
	baseline := simulated.Run(4, 1)
	unrepeatable := simulated.Altered(baseline, func(i int, r *specdecode.Record) {
		*r = simulated.Scaled(*r, []float64{0.8, 1.1}[i%2])
	})
	wantVerdict(t, replayThrough(t, gateFor(t, Limits{}, baseline), unrepeatable), specdecode.Inconclusive, "chance")
	halfBlank := simulated.Altered(baseline, func(i int, r *specdecode.Record) {
		r.Flags = [][]specdecode.Code{{specdecode.BlankOutput}, nil}[i%2]
	})
	wantVerdict(t, replayThrough(t, gateFor(t, Limits{}, baseline), halfBlank), specdecode.Inconclusive, "no text")
}

func TestAFallInMorePromptsIsNoMilder(t *testing.T) {
	baseline := simulated.Run(24, 4)
	for hit := 2; hit <= len(baseline); hit++ {
		halved := simulated.Altered(baseline, func(i int, r *specdecode.Record) {
			if i < hit {
				*r = simulated.Scaled(*r, 0.5)
			}
		})
		wantVerdict(t, replayThrough(t, gateFor(t, Limits{}, baseline), halved), specdecode.Regression, "fell")
	}
}

func TestRepliesWithoutHitsDoNotShowThatADrafterRepeats(t *testing.T) {
	baseline := simulated.Altered(simulated.Run(24, 4), func(i int, r *specdecode.Record) {
		if i%4 > 0 {
			*r = simulated.WithSteps(*r, r.Tokens-1, 0)
		}
	})
	noisy := simulated.Altered(baseline, func(i int, r *specdecode.Record) {
		if i%4 == 0 {
			*r = simulated.Scaled(*r, []float64{0.7, 1.1}[i/4%2])
		}
	})
	wantVerdict(t, replayThrough(t, gateFor(t, Limits{}, baseline), noisy), specdecode.Inconclusive, "chance")
}

func TestSpeedLimitFollowsTheNights(t *testing.T) {
	baseline := simulated.Run(24, 4)
	night := func(factor float64) []specdecode.Record {
		return simulated.Altered(baseline, func(_ int, r *specdecode.Record) { simulated.Slowed(r, factor) })
	}
	steady := [][]specdecode.Record{baseline, night(1.005), night(0.995)}
	noisy := [][]specdecode.Record{baseline, night(1.1), night(0.9), night(1.05)}
	wantVerdict(t, replayThrough(t, gateFor(t, Limits{}, steady...), night(1.1)),
		specdecode.Regression, "5% tolerated, going by the spread of 3 baselines")
	wantVerdict(t, replayThrough(t, gateFor(t, Limits{}, noisy...), night(1.25)),
		specdecode.Pass, "spread of 4 baselines")
	wantVerdict(t, replayThrough(t, gateFor(t, Limits{SpeedTolerance: 0.15}, steady...), night(1.1)),
		specdecode.Pass, "15% tolerated")
	wantVerdict(t, replayThrough(t, gateFor(t, Limits{IgnoreSpeed: true}, baseline), night(9)),
		specdecode.Pass, "tokens per step")
}

func TestLooks(t *testing.T) {
	want := []look{{16, false}, {24, false}, {32, true}, {44, true}, {60, true}, {80, true}}
	if got := planLooks(simulated.Run(100, 4)); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func runOf(records []specdecode.Record) specdecode.Run {
	setup := specdecode.NewSetup("m", specdecode.Server{K: simulated.K}, records, nil)
	return specdecode.Run{Setup: setup, Records: records,
		Workload: specdecode.Workload{Unfinished: len(records) == 0}}
}

func TestACategoryWhoseWholeIntervalIsPastItsLimitFails(t *testing.T) {
	baseline := simulated.Run(24, 4)
	fallen := simulated.Altered(baseline, func(i int, r *specdecode.Record) {
		if r.Text = "\x00a change"; i%4 == 0 {
			*r = simulated.Scaled(*r, []float64{0.72, 0.89}[i/4%2])
		}
	})
	j := replayThrough(t, gateFor(t, Limits{}, baseline), fallen)
	wantVerdict(t, j, specdecode.Regression, "in code fell")
	for _, c := range j.Checks {
		if c.Name == "tokens_per_step" && c.Category != "" &&
			(c.CI[1] < *c.Limit) != (c.Verdict == specdecode.Regression) {
			t.Errorf("got %s for %v against %v", c.Verdict, *c.CI, *c.Limit)
		}
	}
}

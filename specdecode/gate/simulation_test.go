package gate

import (
	"math"
	"math/rand/v2"
	"testing"

	"speceval/specdecode/internal/simulated"

	"speceval/specdecode"
)

// replayThrough feeds a candidate to the gate prompt by prompt, as the command does.
func replayThrough(t *testing.T, g *Gate, candidate []specdecode.Record) Judgement {
	t.Helper()
	for sent := range len(candidate) + 1 {
		if j, err := g.Look(runOf(candidate[:sent])); err != nil {
			t.Fatal(err)
		} else if j != nil {
			return *j
		}
	}
	j, err := g.Judge(runOf(candidate))
	if err != nil {
		t.Fatal(err)
	}
	return j
}

// simOutcome has shares of the nights, and means over them.
type simOutcome struct{ failed, passed, prompts, tokenShare, bandFailed float64 }

// simTruth makes a night's reply. rank is the prompt's place in an order that is random each night.
type simTruth func(rng *rand.Rand, p simulated.Prompt, baseline specdecode.Record, rank int) specdecode.Record

func simulate(t *testing.T, seed uint64, truth simTruth) simOutcome {
	const nights = 1000
	rng := rand.New(rand.NewPCG(seed, 1))
	var o simOutcome
	for range nights {
		prompts := simulated.Prompts(rng, simulated.PerCategory*len(simulated.Categories), len(simulated.Categories))
		baseline, candidate := make([]specdecode.Record, len(prompts)), make([]specdecode.Record, len(prompts))
		var baseTokens, baseSteps, tokens, steps float64
		for i, rank := range rng.Perm(len(prompts)) {
			baseline[i] = prompts[i].Answer(rng, "a reply")
			candidate[i] = truth(rng, prompts[i], baseline[i], rank)
			baseTokens, baseSteps = baseTokens+float64(baseline[i].Tokens), baseSteps+float64(*baseline[i].Steps)
			tokens, steps = tokens+float64(candidate[i].Tokens), steps+float64(*candidate[i].Steps)
		}
		// Speed is left out, so that every catch is the acceptance rule's own.
		g, err := New([]specdecode.Run{runOf(baseline)}, Limits{Tolerance: DefaultTolerance, IgnoreSpeed: true})
		if err != nil {
			t.Fatal(err)
		}
		j := replayThrough(t, g, candidate)
		switch j.Verdict {
		case specdecode.Regression:
			o.failed += 1.0 / nights
		case specdecode.Pass:
			o.passed += 1.0 / nights
		}
		o.prompts += float64(j.PromptsUsed) / nights
		o.tokenShare += float64(j.TokensUsed) / tokens / nights
		if tokens/steps < 0.95*baseTokens/baseSteps {
			o.bandFailed += 1.0 / nights
		}
	}
	return o
}

func TestSimulatedGate(t *testing.T) {
	drop := func(factor float64, hit func(simulated.Prompt) bool) simTruth {
		return func(rng *rand.Rand, p simulated.Prompt, baseline specdecode.Record, _ int) specdecode.Record {
			if hit(p) {
				return simulated.Scaled(p.Rerun(rng, baseline), factor)
			}
			return p.Rerun(rng, baseline)
		}
	}
	t.Logf("%-42s %7s %7s %7s %8s %7s %14s", "truth", "fails", "passes", "unsure", "prompts", "tokens", "5% band fails")
	for seed, c := range []struct {
		name   string
		truth  simTruth
		target func(simOutcome) bool
	}{
		{"no change", drop(1, func(simulated.Prompt) bool { return false }),
			func(o simOutcome) bool {
				return o.failed < 0.01 && o.passed >= 0.95 && o.prompts <= 40 && o.tokenShare <= 0.5
			}},
		{"everything 5% down", drop(0.95, func(simulated.Prompt) bool { return true }),
			func(o simOutcome) bool { return o.failed >= 0.97 && o.prompts <= 40 && o.tokenShare <= 0.5 }},
		{"one category 15% down", drop(0.85, func(p simulated.Prompt) bool { return p.Category == 0 }),
			func(o simOutcome) bool { return o.failed >= 0.99 }},
		{"a tenth of the prompts halved, same text",
			func(_ *rand.Rand, _ simulated.Prompt, baseline specdecode.Record, rank int) specdecode.Record {
				if rank < 8 {
					return simulated.Scaled(baseline, 0.5)
				}
				return baseline
			}, func(o simOutcome) bool { return o.failed >= 0.97 }},
		{"one category's replies twice as long",
			func(rng *rand.Rand, p simulated.Prompt, baseline specdecode.Record, _ int) specdecode.Record {
				if p.Category == 3 {
					p.Tokens *= 2
					return p.Forked(rng)
				}
				return p.Rerun(rng, baseline)
			}, func(o simOutcome) bool { return o.failed < 0.02 }},
	} {
		o := simulate(t, uint64(seed), c.truth)
		t.Logf("%-42s %6.1f%% %6.1f%% %6.1f%% %8.1f %6.0f%% %13.1f%%", c.name,
			100*o.failed, 100*o.passed, 100*math.Abs(1-o.failed-o.passed), o.prompts,
			100*o.tokenShare, 100*o.bandFailed)
		if !c.target(o) {
			t.Errorf("%s misses its target: %+v", c.name, o)
		}
	}
}

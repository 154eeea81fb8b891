package gate

import (
	"math"
	"math/rand/v2"
	"testing"

	"speceval/specdecode"
	"speceval/specdecode/internal/simulated"
)

// A batched night has 2 timed prompts in each category, and 8 streams: so its first round ends 10 deep.
const simTimed, simFirstRound = 8, 40

// replayThrough feeds a candidate to the gate prompt by prompt, or round by round, as the command does.
func replayThrough(t *testing.T, g *Gate, candidate []specdecode.Record) Judgement {
	t.Helper()
	for sent := range len(candidate) + 1 {
		if sent > 0 && candidate[sent-1].Batch > 0 && sent != simFirstRound {
			continue
		}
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

// disturb adds what an unchanged server shows too: noise in time, forks on a rival that is now and then not a near
// tie, and loops.
func disturb(rng *rand.Rand, baseline, candidate *specdecode.Record, night, loopRate float64) {
	const requestSD, strayRate = 0.03, 0.01
	simulated.Slowed(candidate, night*math.Exp(requestSD*rng.NormFloat64()))
	rival := specdecode.Rival{At: 1, Chosen: " reply", Token: " change", Gap: 0.125}
	if rng.Float64() < strayRate {
		rival.Gap = 0.375
	}
	baseline.Rivals = []specdecode.Rival{rival}
	if candidate.Text != baseline.Text {
		candidate.Text = "\x00a change"
	}
	for _, r := range []*specdecode.Record{baseline, candidate} {
		if rng.Float64() < loopRate {
			r.Flags = []specdecode.Code{specdecode.LoopingOutput}
		}
	}
}

// inBatch moves a reply's steps a little in one case of ten, even in the same text, as a real batch does.
func inBatch(rng *rand.Rand, r *specdecode.Record) {
	if rng.IntN(10) == 0 {
		*r = simulated.Scaled(*r, 1+0.01*rng.NormFloat64())
	}
	r.Batch, r.Spec = 1, nil
	r.DropTimings()
}

func simulate(t *testing.T, seed uint64, truth simTruth, loopRate float64, batched bool) simOutcome {
	const nights, nightSD = 1000, 0.04
	rng := rand.New(rand.NewPCG(seed, 1))
	var o simOutcome
	for range nights {
		prompts := simulated.Prompts(rng, simulated.PerCategory*len(simulated.Categories), len(simulated.Categories))
		baseline, candidate := make([]specdecode.Record, len(prompts)), make([]specdecode.Record, len(prompts))
		var baseTokens, baseSteps, tokens, steps float64
		night := math.Exp(nightSD * rng.NormFloat64())
		for i, rank := range rng.Perm(len(prompts)) {
			baseline[i] = prompts[i].Answer(rng, "\x00a reply")
			candidate[i] = truth(rng, prompts[i], baseline[i], rank)
			disturb(rng, &baseline[i], &candidate[i], night, loopRate)
			if batched && i >= simTimed {
				inBatch(rng, &baseline[i])
				inBatch(rng, &candidate[i])
			}
			baseTokens, baseSteps = baseTokens+float64(baseline[i].Tokens), baseSteps+float64(*baseline[i].Steps)
			tokens, steps = tokens+float64(candidate[i].Tokens), steps+float64(*candidate[i].Steps)
		}
		g, err := New([]specdecode.Run{runOf(baseline)}, Limits{Tolerance: DefaultTolerance})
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
		if tokens/steps < (1-DefaultTolerance)*baseTokens/baseSteps {
			o.bandFailed += 1.0 / nights
		}
	}
	return o
}

func TestSimulatedGate(t *testing.T) {
	t.Run("one at a time", func(t *testing.T) { simulateTruths(t, false) })
	t.Run("in batches", func(t *testing.T) { simulateTruths(t, true) })
}

func simulateTruths(t *testing.T, batched bool) {
	t.Parallel()
	drop := func(factor float64, hit func(simulated.Prompt) bool) simTruth {
		return func(rng *rand.Rand, p simulated.Prompt, baseline specdecode.Record, _ int) specdecode.Record {
			if hit(p) {
				return simulated.Scaled(p.Rerun(rng, baseline), factor)
			}
			return p.Rerun(rng, baseline)
		}
	}
	all := func(simulated.Prompt) bool { return true }
	t.Logf("%-42s %7s %7s %7s %8s %7s %14s", "truth", "fails", "passes", "unsure", "prompts", "tokens", "3% band fails")
	for seed, c := range []struct {
		name     string
		truth    simTruth
		loopRate float64
		target   func(simOutcome) bool
	}{
		{"no change", drop(1, all), 0,
			func(o simOutcome) bool {
				return o.failed < 0.01 && o.passed >= 0.95 && (batched || o.prompts <= 40 && o.tokenShare <= 0.5)
			}},
		{"no change, and 1% of replies loop", drop(1, all), 0.01, func(o simOutcome) bool { return o.failed < 0.01 }},
		{"no change, and 4% of replies loop", drop(1, all), 0.04, func(o simOutcome) bool { return o.failed < 0.01 }},
		{"everything 2% down", drop(0.98, all), 0, func(o simOutcome) bool { return o.failed <= 0.06 }},
		{"everything 5% down", drop(0.95, all), 0,
			func(o simOutcome) bool { return o.failed >= 0.97 && (batched || o.prompts <= 50) }},
		{"one category 15% down", drop(0.85, func(p simulated.Prompt) bool { return p.Category == 0 }), 0,
			func(o simOutcome) bool { return o.failed >= 0.99 }},
		{"a tenth of the prompts halved, same text",
			func(_ *rand.Rand, _ simulated.Prompt, baseline specdecode.Record, rank int) specdecode.Record {
				if rank < 8 {
					return simulated.Scaled(baseline, 0.5)
				}
				return baseline
			}, 0, func(o simOutcome) bool { return o.failed >= 0.97 }},
		{"one category's replies twice as long",
			func(rng *rand.Rand, p simulated.Prompt, baseline specdecode.Record, _ int) specdecode.Record {
				if p.Category == 3 {
					p.Tokens *= 2
					return p.Forked(rng)
				}
				return p.Rerun(rng, baseline)
			}, 0, func(o simOutcome) bool { return o.failed < 0.02 }},
	} {
		o := simulate(t, uint64(seed), c.truth, c.loopRate, batched)
		t.Logf("%-42s %6.1f%% %6.1f%% %6.1f%% %8.1f %6.0f%% %13.1f%%", c.name,
			100*o.failed, 100*o.passed, 100*math.Abs(1-o.failed-o.passed), o.prompts,
			100*o.tokenShare, 100*o.bandFailed)
		if !c.target(o) {
			t.Errorf("%s misses its target: %+v", c.name, o)
		}
	}
}

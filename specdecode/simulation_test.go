package specdecode

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

// The simulated workload: k=3, four categories, and replies of 256 to 768 tokens whose every step is drawn.
const (
	simK        = 3
	simPerCat   = 20
	simPromptSD = 0.06 // of a prompt's acceptance about its category's
	simForkSD   = 0.02 // of a forked reply's about its prompt's
	simForkRate = 0.8
)

var (
	simCategories = []string{"code", "math", "tool", "chat"}
	simAcceptance = []float64{0.82, 0.77, 0.71, 0.66}
)

type simPrompt struct {
	number, category, tokens int
	acceptance               float64
}

// simPrompts has its categories interleaved, as a gate sends them.
func simPrompts(rng *rand.Rand, count, categories int) []simPrompt {
	prompts := make([]simPrompt, count)
	for i := range prompts {
		category := i % categories
		prompts[i] = simPrompt{i, category, 256 + rng.IntN(513), min(0.99, simAcceptance[category]+simPromptSD*rng.NormFloat64())}
	}
	return prompts
}

func (p simPrompt) answer(rng *rand.Rand, text string) Record {
	steps, accepted := 0, 0
	for steps+accepted < p.tokens-1 {
		steps++
		for draw, chance, kept := rng.Float64(), p.acceptance, 0; kept < simK && draw < chance; kept++ {
			accepted, chance = accepted+1, chance*p.acceptance
		}
	}
	name := strconv.Itoa(p.number)
	return withSteps(Record{ID: []byte(name), Category: simCategories[p.category], PromptHash: name, Tokens: p.tokens, Text: text}, steps, accepted)
}

func (p simPrompt) forked(rng *rand.Rand) Record {
	p.acceptance += simForkSD * rng.NormFloat64()
	return p.answer(rng, "another reply")
}

func withSteps(r Record, steps, accepted int) Record {
	decode := 0.02 * float64(steps)
	r.Steps, r.StepsSource, r.DecodeSeconds, r.DecodeTokens, r.Seconds = &steps, FromCounters, &decode, new(r.Tokens-1), decode+0.1
	r.Spec = &Counts{Drafts: &steps, DraftTokens: simK * steps, Accepted: accepted}
	return r
}

// scaled changes a reply's tokens per step by a factor.
func scaled(r Record, factor float64) Record {
	steps := int(math.Round(float64(*r.Steps) / factor))
	return withSteps(r, steps, max(0, r.Tokens-1-steps))
}

// rerun is what an unchanged server answers on another night.
func (p simPrompt) rerun(rng *rand.Rand, baseline Record) Record {
	if rng.Float64() < simForkRate {
		return p.forked(rng)
	}
	return baseline
}

// replayThrough feeds a candidate to the gate prompt by prompt, as the command does.
func replayThrough(t *testing.T, g *Gate, candidate []Record) Judgement {
	t.Helper()
	for sent := range len(candidate) + 1 {
		if j, err := g.Look(Run{Records: candidate[:sent]}); err != nil {
			t.Fatal(err)
		} else if j != nil {
			return *j
		}
	}
	j, err := g.Judge(Run{Records: candidate})
	if err != nil {
		t.Fatal(err)
	}
	return j
}

// simOutcome has shares of the nights, and means over them.
type simOutcome struct{ failed, passed, prompts, tokenShare, bandFailed float64 }

// simTruth makes a night's reply. rank is the prompt's place in an order that is random each night.
type simTruth func(rng *rand.Rand, p simPrompt, baseline Record, rank int) Record

func simulate(t *testing.T, seed uint64, truth simTruth) simOutcome {
	const nights = 1000
	rng := rand.New(rand.NewPCG(seed, 1))
	var o simOutcome
	for range nights {
		prompts := simPrompts(rng, simPerCat*len(simCategories), len(simCategories))
		baseline, candidate := make([]Record, len(prompts)), make([]Record, len(prompts))
		var baseTokens, baseSteps, tokens, steps float64
		for i, rank := range rng.Perm(len(prompts)) {
			baseline[i] = prompts[i].answer(rng, "a reply")
			candidate[i] = truth(rng, prompts[i], baseline[i], rank)
			baseTokens, baseSteps = baseTokens+float64(baseline[i].Tokens), baseSteps+float64(*baseline[i].Steps)
			tokens, steps = tokens+float64(candidate[i].Tokens), steps+float64(*candidate[i].Steps)
		}
		// Speed is left out, so that every catch is the acceptance rule's own.
		g, err := NewGate([]Run{{Records: baseline}}, true, Limits{Tolerance: DefaultTolerance, IgnoreSpeed: true})
		if err != nil {
			t.Fatal(err)
		}
		j := replayThrough(t, g, candidate)
		switch j.Verdict {
		case Regression:
			o.failed += 1.0 / nights
		case Pass:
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
	drop := func(factor float64, hit func(simPrompt) bool) simTruth {
		return func(rng *rand.Rand, p simPrompt, baseline Record, _ int) Record {
			if hit(p) {
				return scaled(p.rerun(rng, baseline), factor)
			}
			return p.rerun(rng, baseline)
		}
	}
	t.Logf("%-42s %7s %7s %7s %8s %7s %14s", "truth", "fails", "passes", "unsure", "prompts", "tokens", "5% band fails")
	for seed, c := range []struct {
		name   string
		truth  simTruth
		target func(simOutcome) bool
	}{
		{"no change", drop(1, func(simPrompt) bool { return false }),
			func(o simOutcome) bool {
				return o.failed < 0.01 && o.passed >= 0.95 && o.prompts <= 40 && o.tokenShare <= 0.5
			}},
		{"everything 5% down", drop(0.95, func(simPrompt) bool { return true }),
			func(o simOutcome) bool { return o.failed >= 0.97 && o.prompts <= 40 && o.tokenShare <= 0.5 }},
		{"one category 15% down", drop(0.85, func(p simPrompt) bool { return p.category == 0 }),
			func(o simOutcome) bool { return o.failed >= 0.99 }},
		{"a tenth of the prompts halved, same text", func(_ *rand.Rand, _ simPrompt, baseline Record, rank int) Record {
			if rank < 8 {
				return scaled(baseline, 0.5)
			}
			return baseline
		}, func(o simOutcome) bool { return o.failed >= 0.97 }},
		{"one category's replies twice as long", func(rng *rand.Rand, p simPrompt, baseline Record, _ int) Record {
			if p.category == 3 {
				p.tokens *= 2
				return p.forked(rng)
			}
			return p.rerun(rng, baseline)
		}, func(o simOutcome) bool { return o.failed < 0.02 }},
	} {
		o := simulate(t, uint64(seed), c.truth)
		t.Logf("%-42s %6.1f%% %6.1f%% %6.1f%% %8.1f %6.0f%% %13.1f%%", c.name,
			100*o.failed, 100*o.passed, 100*math.Abs(1-o.failed-o.passed), o.prompts, 100*o.tokenShare, 100*o.bandFailed)
		if !c.target(o) {
			t.Errorf("%s misses its target: %+v", c.name, o)
		}
	}
}

func TestSimulatedCoverage(t *testing.T) {
	const trials, population = 2000, 24000
	for _, size := range []struct{ prompts, categories int }{{6, 1}, {24, 4}} {
		t.Run(fmt.Sprint(size.prompts, " prompts"), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(7, uint64(size.prompts)))
			var baseline, candidate []Record
			for _, p := range simPrompts(rng, population, size.categories) {
				r := p.answer(rng, "a reply")
				baseline, candidate = append(baseline, r), append(candidate, scaled(p.rerun(rng, r), 0.9))
			}
			trueTau, trueChange := *Summarize(baseline).Tau, Compare(baseline, candidate)
			covered := map[string]float64{}
			count := func(figure string, interval *Interval, truth float64) {
				if interval.Contains(truth) {
					covered[figure] += 100.0 / trials
				}
			}
			for range trials {
				var before, now []Record
				for i := range size.prompts {
					at := rng.IntN(population/size.categories)*size.categories + i%size.categories
					before, now = append(before, baseline[at]), append(now, candidate[at])
				}
				change := Compare(before, now)
				count("tau", Summarize(before).CI.Tau, trueTau)
				count("speedup", change.CI.Speedup, *trueChange.Speedup)
				count("tokens per step ratio", change.CI.TokensPerStepRatio, *trueChange.TokensPerStepRatio)
			}
			for _, figure := range []string{"tau", "speedup", "tokens per step ratio"} {
				t.Logf("the interval of %s covers %.1f%%", figure, covered[figure])
				if covered[figure] < 92 || covered[figure] > 97 {
					t.Errorf("the coverage of %s is outside 92%% to 97%%", figure)
				}
			}
		})
	}
}

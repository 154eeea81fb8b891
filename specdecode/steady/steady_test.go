// These simulations share nothing between goroutines, and take minutes under the race detector.
//go:build !race

package steady

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"speceval/specdecode"
	"speceval/specdecode/internal/simulated"
)

// shape is a kind of run.
type shape struct {
	name                     string
	prompts, repeats, tokens int
	timed                    int  // prompts that run alone; 0 is all
	sorted                   bool // the second half is harder
	skewed                   bool // most prompts are hardly drafted, and a few very well, as with prompt lookup
}

// run draws every step of every reply anew, in the same text. factor scales a request's tokens per step.
func (s shape) run(
	rng *rand.Rand,
	factor func(i int, r specdecode.Record) float64,
) (records []specdecode.Record, _ Cause) {
	prompts := simulated.Prompts(rng, s.prompts, len(simulated.Categories))
	scales := slices.Repeat([]float64{1}, len(prompts))
	for i := range prompts {
		prompts[i].Tokens = s.tokens
		if s.skewed {
			scales[i] = min(0.42+0.12*rng.ExpFloat64(), 1)
		} else if s.sorted && 2*i >= len(prompts) {
			scales[i] = 0.8
		}
	}
	sent := 0
	ask := func(i, repeat int) specdecode.Record {
		r := prompts[i].Answer(rng, "\x00a reply")
		r.Repeat, r.Started = repeat, time.Unix(int64(1+sent), 0)
		if s.timed > 0 && i >= s.timed {
			r.Batch = 1
		}
		sent++
		return simulated.Scaled(r, scales[i]*factor(sent-1, r))
	}
	for repeat := range s.repeats {
		for i := range prompts {
			records = append(records, ask(i, repeat))
		}
	}
	return records, Recheck(records, func(r *specdecode.Record) *specdecode.Record {
		i, _ := strconv.Atoi(r.Name())
		return new(ask(i, 0))
	})
}

// share is how many of some runs get one of the warnings.
func (s shape) share(runs int, factor func(int, specdecode.Record) float64, codes ...specdecode.Code) float64 {
	rng, warned := rand.New(rand.NewPCG(uint64(s.prompts), uint64(s.tokens))), 0
	for range runs {
		records, cause := s.run(rng, factor)
		if Remembers(records) {
			MarkRemembered(records)
		}
		wanted := func(w specdecode.Warning) bool { return slices.Contains(codes, w.Code) }
		if slices.ContainsFunc(Warnings(records, nil, cause), wanted) {
			warned++
		}
	}
	return float64(warned) / float64(runs)
}

func TestSimulatedSteadyServers(t *testing.T) {
	for _, s := range []shape{
		{name: "24 prompts", prompts: 24, repeats: 1, tokens: 256},
		{name: "24 short replies, skewed", prompts: 24, repeats: 1, tokens: 32, skewed: true},
		{name: "80 prompts, skewed", prompts: 80, repeats: 1, tokens: 128, skewed: true},
		{name: "80 prompts, sorted", prompts: 80, repeats: 1, tokens: 256, sorted: true},
		{name: "4 prompts, 3 repeats", prompts: 4, repeats: 3, tokens: 64},
		{name: "24 prompts, 4 repeats", prompts: 24, repeats: 4, tokens: 64},
		{name: "80 prompts, 8 timed", prompts: 80, repeats: 1, tokens: 128, timed: 8},
		{name: "80 prompts, 4 timed, skewed", prompts: 80, repeats: 1, tokens: 128, timed: 4, skewed: true},
	} {
		share := s.share(1000, func(int, specdecode.Record) float64 { return 1 },
			specdecode.AcceptanceChanged, specdecode.DrafterRemembers, specdecode.BatchAcceptanceDiffers)
		if t.Logf("%-30s %4.1f%% false alarms", s.name, 100*share); share >= 0.01 {
			t.Errorf("%s: too many", s.name)
		}
	}
}

func TestSimulatedChanges(t *testing.T) {
	when := func(changed bool, factor float64) float64 { return map[bool]float64{true: factor, false: 1}[changed] }
	for _, c := range []struct {
		shape
		factor func(int, specdecode.Record) float64
		code   specdecode.Code
		least  float64
	}{
		{shape{name: "the last third halves", prompts: 24, repeats: 1, tokens: 256},
			func(i int, _ specdecode.Record) float64 { return when(i >= 16, 0.5) }, specdecode.AcceptanceChanged, 0.99},
		{shape{name: "half of 80 fall by 15%", prompts: 80, repeats: 1, tokens: 256},
			func(i int, _ specdecode.Record) float64 { return when(i >= 40, 0.85) },
			specdecode.AcceptanceChanged, 0.95},
		{shape{name: "13% over four repeats", prompts: 24, repeats: 4, tokens: 256},
			func(i int, _ specdecode.Record) float64 { return 1 - 0.13*float64(min(i, 96))/96 },
			specdecode.AcceptanceChanged, 0.95},
		{shape{name: "a repeat is 40% better", prompts: 4, repeats: 2, tokens: 256},
			func(_ int, r specdecode.Record) float64 { return when(r.Repeat == 0, 1/1.4) },
			specdecode.DrafterRemembers, 0.99},
		{shape{name: "batches are 30% worse", prompts: 80, repeats: 1, tokens: 256, timed: 8},
			func(_ int, r specdecode.Record) float64 { return when(r.Batch > 0, 0.7) },
			specdecode.BatchAcceptanceDiffers, 0.95},
	} {
		share := c.share(200, c.factor, c.code)
		if t.Logf("%-30s %5.1f%% found", c.name, 100*share); share < c.least {
			t.Errorf("%s: too few", c.name)
		}
	}
}

func TestALevelThatDrainsHasNotChanged(t *testing.T) {
	const streams = 16
	level := simulated.Altered(simulated.Run(4*streams, 4), func(i int, r *specdecode.Record) {
		if i < 3*streams { // the server drafts only once fewer requests are open
			*r = simulated.WithSteps(*r, r.Tokens-1, 0)
		}
		r.Started, r.Seconds = time.Unix(int64(1+i), 0), streams
	})
	if got := ChangeWarnings(AtFullLoad(level), ""); got != nil || ChangeWarnings(level, "") == nil {
		t.Errorf("got %v", got)
	}
}

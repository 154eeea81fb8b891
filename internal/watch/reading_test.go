package watch

import (
	"slices"
	"testing"
	"time"

	"speceval/scrape"
	"speceval/specdecode"
)

// worked is a vLLM replica that took steps of stepMS in ten seconds. Without positions it does not speculate.
func worked(model string, steps int, stepMS float64, positions ...int) Replica {
	accepted := 0
	for _, n := range positions {
		accepted += n
	}
	w := specdecode.Work{Seconds: 10, Tokens: new(steps + accepted), FirstTokens: new(0), Steps: &steps,
		DecodeSeconds: new(float64(steps) * stepMS / 1000)}
	if positions != nil {
		w.Spec = &specdecode.Counts{Drafts: &steps, DraftTokens: steps * len(positions),
			Accepted: accepted, AcceptedPerPos: positions}
	}
	return Replica{Labels: map[string]string{scrape.ModelLabel: model},
		Traffic: trafficOf(w), work: w, dialect: &scrape.Dialect{}}
}

func TestTotalIsARatioOfSums(t *testing.T) {
	got := total([]Replica{worked("m", 0, 10, 0), worked("m", 100, 10, 100, 100),
		worked("m", 300, 10, 300), worked("m", 100, 10), {}})
	if *got.Tau != 2.25 || *got.TokensPerStep != 2 || *got.DraftCoverage != 0.8 ||
		*got.TokensPerS != 100 || !slices.Equal(got.AcceptPerPos, []float64{1, 0.25}) {
		t.Errorf("tau %v, tokens per step %v, coverage %v, tokens/s %v, positions %v",
			*got.Tau, *got.TokensPerStep, *got.DraftCoverage, *got.TokensPerS, got.AcceptPerPos)
	}
}

func TestTotalLacksWhatAReplicaDoesNotCount(t *testing.T) {
	other := worked("m", 100, 10, 50)
	other.work.Steps, other.work.Spec.AcceptedPerPos = nil, nil
	got := total([]Replica{worked("m", 100, 10, 100), other})
	if *got.Tau != 1.75 || got.TokensPerStep != nil || got.AcceptPerPos != nil {
		t.Errorf("%+v", got)
	}
}

func TestNoSpeculationIsSaid(t *testing.T) {
	r := newReading(time.Now(), 10, []Replica{worked("m", 100, 10)})
	if r.Tau != nil || len(r.Warnings) != 1 || r.Warnings[0].Code != specdecode.NoSpeculation {
		t.Errorf("%+v", r)
	}
}

func TestLaggards(t *testing.T) {
	good := worked("m", 1000, 10, 900)
	accepting := func(counts ...int) (replicas []Replica) {
		for _, n := range counts {
			replicas = append(replicas, worked("m", 1000, 10, n))
		}
		return replicas
	}
	for name, test := range map[string]struct {
		first Replica
		peers []Replica
		want  string
	}{
		"poor drafts": {worked("m", 1000, 10, 300), accepting(880, 890, 900, 910, 920),
			"1.30 tokens a step against a median of 1.90"},
		"no speculation": {worked("m", 1000, 10), []Replica{good},
			"1.00 tokens a step against a median of 1.90"},
		"slow steps": {worked("m", 1000, 20, 900), []Replica{good},
			"20.0 ms a step against a median of 10.0"},
		"a little worse":          {worked("m", 1000, 12, 700), []Replica{good}, ""},
		"too little work":         {worked("m", 20, 10, 0), []Replica{good}, ""},
		"another model":           {worked("other", 1000, 10, 0), []Replica{good}, ""},
		"within the peers' noise": {worked("m", 1000, 10, 200), accepting(300, 500, 700, 850, 1000), ""},
	} {
		replicas := append([]Replica{test.first}, test.peers...)
		markLaggards(replicas)
		if replicas[0].Lag != test.want ||
			slices.ContainsFunc(replicas[1:], func(r Replica) bool { return r.Lag != "" }) {
			t.Errorf("%s: first is %q, want %q and no other", name, replicas[0].Lag, test.want)
		}
	}
}

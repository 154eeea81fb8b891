package advise

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"speceval/specdecode/compare"
	"speceval/specdecode/internal/simulated"

	"speceval/specdecode"
	"speceval/specdecode/stats"
)

// draftWorld knows, for every token of every reply, whether the drafter gets it right.
type draftWorld struct {
	hits   [][]bool
	stepMS func(k int) float64
	sparse bool // a step whose first token is a miss had no draft, as with n-grams
}

func newDraftWorld(seed uint64, prompts, tokens int, mean chain) draftWorld {
	rng := rand.New(rand.NewPCG(seed, 0))
	w := draftWorld{stepMS: func(k int) float64 { return 25 + 5*float64(k) }}
	for range prompts {
		ease, hit := 0.85+0.25*rng.Float64(), false
		hits := make([]bool, tokens)
		for i := range hits {
			chance := mean.afterMiss
			if hit {
				chance = mean.afterHit
			}
			hit = rng.Float64() < chance*ease
			hits[i] = hit
		}
		w.hits = append(w.hits, hits)
	}
	return w
}

func stepThrough(hits []bool, k int) (stepTokens []int) {
	for len(hits) > 0 {
		n := 1
		for n <= k && n < len(hits) && hits[n-1] {
			n++
		}
		stepTokens, hits = append(stepTokens, n), hits[n:]
	}
	return stepTokens
}

func (w draftWorld) run(k int, edits ...func(*specdecode.Record)) source {
	run := source{K: k}
	for i, hits := range w.hits {
		trace := stepThrough(hits, k)
		decode := float64(len(trace)) * w.stepMS(k) / 1000
		r := specdecode.Record{ID: fmt.Append(nil, i), Category: []string{"code", "chat"}[i%2],
			PromptHash: fmt.Sprint(i), Tokens: len(hits) + 1, Seconds: 0.2 + decode,
			DecodeSeconds: &decode, DecodeTokens: new(len(hits)), Steps: new(len(trace)), StepTokens: trace}
		if k > 0 {
			histogram, drafts := make([]int, k+1), 0
			for _, tokens := range trace {
				if tokens > 1 || !w.sparse {
					histogram[tokens-1]++
					drafts++
				}
			}
			r.Spec = &specdecode.Counts{Drafts: &drafts, DraftTokens: k * drafts, Accepted: len(hits) - len(trace),
				AcceptedPerPos: specdecode.PositionsFromHistogram(histogram)}
		}
		for _, edit := range edits {
			edit(&r)
		}
		run.Records = append(run.Records, r)
	}
	run.AcceptPerPos = specdecode.Summarize(run.Records).AcceptPerPos
	return run
}

func adviceFrom(t *testing.T, runs ...source) Advice {
	t.Helper()
	advice, err := predict(runs, true)
	if err != nil {
		t.Fatal(err)
	}
	return advice
}

func wantNear(t *testing.T, name string, got, want *float64, tolerance float64) {
	t.Helper()
	if got == nil {
		t.Fatalf("%s is unknown, want %.4f", name, *want)
	}
	if math.Abs(*got / *want - 1) > tolerance {
		t.Errorf("%s is %.4f, want %.4f", name, *got, *want)
	}
}

func warnsOf(a Advice, code specdecode.Code) bool {
	return slices.ContainsFunc(a.Warnings, func(w specdecode.Warning) bool { return w.Code == code })
}

var (
	modelDrafter = chain{0.82, 0.7}
	ngramDrafter = chain{0.8, 0.08}
)

func TestReplayIsTheExpectationOverTheGaps(t *testing.T) {
	chances := []float64{1, 1, 0.3, 1, 0, 1, 1, 0.8, 0, 1, 1, 0.5, 1, 0}
	ks := []int{0, 1, 2, 3, 5, 20}
	want := make([]float64, len(ks))
	for draw := range 8 {
		hits, weight, gap := make([]bool, len(chances)), 1.0, 0
		for i, chance := range chances {
			hits[i] = chance == 1
			if chance > 0 && chance < 1 {
				if hits[i] = draw>>gap&1 == 1; !hits[i] {
					chance = 1 - chance
				}
				weight, gap = weight*chance, gap+1
			}
		}
		for at, k := range ks {
			want[at] += weight * float64(len(stepThrough(hits, k)))
		}
	}
	for at, got := range expectedSteps(chances, ks) {
		wantNear(t, fmt.Sprint("steps at k=", ks[at]), &got, &want[at], 1e-12)
	}
}

func TestAdvicePredictsOtherDraftLengths(t *testing.T) {
	untraced := func(r *specdecode.Record) { r.StepTokens = nil }
	for _, test := range []struct {
		name      string
		drafter   chain
		from      int
		edits     []func(*specdecode.Record)
		basis     Basis
		tolerance float64
	}{
		{"draft model", modelDrafter, 3, nil, FromTrace, 0.01},
		{"draft model from k=1", modelDrafter, 1, nil, FromTrace, 0.025},
		{"draft model without a trace", modelDrafter, 3, []func(*specdecode.Record){untraced}, FromCurve, curveError},
		{"n-gram", ngramDrafter, 3, nil, FromTrace, 0.01},
		{"n-gram from k=1", ngramDrafter, 1, nil, FromTrace, 0.01},
		{"n-gram without a trace", ngramDrafter, 3, []func(*specdecode.Record){untraced}, FromCurve, curveError},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := newDraftWorld(1, 48, 500, test.drafter)
			w.sparse = test.drafter == ngramDrafter
			baseline := w.run(0)
			advice := adviceFrom(t, baseline, w.run(test.from, test.edits...))
			if advice.Basis != test.basis || len(advice.Warnings) > 0 {
				t.Errorf("basis %q, warnings %v", advice.Basis, advice.Warnings)
			}
			for _, p := range advice.Candidates {
				truth, tolerance := compare.Records(baseline.Records, w.run(p.K).Records), test.tolerance
				if p.K == test.from {
					tolerance = 1e-9
				}
				wantNear(t, fmt.Sprint("tokens per step at k=", p.K),
					p.TokensPerStep, truth.TokensPerStepRatio, tolerance)
				wantNear(t, fmt.Sprint("speedup at k=", p.K), p.Speedup, truth.Speedup, tolerance)
				wantNear(t, fmt.Sprint("decode speedup at k=", p.K), p.DecodeSpeedup, truth.DecodeSpeedup, tolerance)
				if p.Measured != (p.K == test.from) || p.Extrapolated != (p.K > test.from) {
					t.Errorf("k=%d: measured %v, extrapolated %v", p.K, p.Measured, p.Extrapolated)
				}
			}
		})
	}
}

func TestAdviceCoversTheTruthDespiteNoiseBetweenRuns(t *testing.T) {
	const trials = 100
	rng := rand.New(rand.NewPCG(2, 0))
	perturbed := func(k int) float64 { return 25 + 6*float64(k) + 0.15*float64(k*k) }
	population := newDraftWorld(0, 400, 128, modelDrafter)
	population.stepMS = perturbed
	baseline, truth, best := population.run(0), make([]float64, 9), 0
	for k := range truth {
		if truth[k] = *compare.Records(baseline.Records, population.run(k).Records).Speedup; truth[k] > truth[best] {
			best = k
		}
	}
	covered, plausible, excluded := 0, 0, 0
	for trial := range trials {
		w := newDraftWorld(uint64(trial+1), 24, 128, modelDrafter)
		noisy := func(k int) source {
			factor := math.Exp(0.034 * rng.NormFloat64())
			w.stepMS = func(k int) float64 { return factor * perturbed(k) }
			return w.run(k)
		}
		advice := adviceFrom(t, noisy(0), noisy(3))
		for _, p := range advice.Candidates {
			if p.CI.Speedup.Contains(truth[p.K]) {
				covered++
			}
		}
		if slices.Contains(advice.PlausibleK, best) {
			plausible++
		}
		excluded += len(truth) - len(advice.PlausibleK)
	}
	if covered < 0.93*8*trials || plausible < 0.95*trials || excluded < 2*trials {
		t.Errorf("of %d trials: %d of 8 intervals each covered, "+
			"the best k was plausible in %d, and %d k were ruled out",
			trials, covered, plausible, excluded)
	}
}

func TestInterleavingNarrowsTheAdvice(t *testing.T) {
	w := newDraftWorld(1, 24, 300, modelDrafter)
	baseline, run := w.run(0), w.run(3)
	apart := adviceFrom(t, baseline, run).At(3).CI.DecodeSpeedup
	baseline.Pairing, run.Pairing = "one", "one"
	together := adviceFrom(t, baseline, run).At(3).CI.DecodeSpeedup
	paired := compare.Records(baseline.Records, run.Records).CI.DecodeSpeedup
	wantNear(t, "the interleaved bound", &together[1], &paired[1], 1e-9)
	if apart[1]/apart[0] < (1+stats.RunNoise)*(1+stats.RunNoise) {
		t.Errorf("separate runs give %v, which leaves out their noise", apart)
	}
}

func TestAdviceOnStepCost(t *testing.T) {
	w := newDraftWorld(1, 24, 300, modelDrafter)
	t.Run("unknown", func(t *testing.T) {
		advice := adviceFrom(t, w.run(3), w.run(3))
		if p := advice.At(6); advice.BestK != nil || advice.PlausibleK != nil || p.Speedup != nil || p.StepMS != nil {
			t.Errorf("a cost was made up: %+v", advice.Choice)
		}
		wantNear(t, "break-even at k=6", advice.At(6).BreakEvenStepMS,
			new(40**advice.At(6).TokensPerStep / *advice.At(3).TokensPerStep), 1e-9)
	})
	t.Run("from two draft lengths", func(t *testing.T) {
		advice := adviceFrom(t, w.run(6), w.run(2))
		wantNear(t, "speedup at k=2", advice.At(2).Speedup,
			compare.Records(w.run(0).Records, w.run(2).Records).Speedup, 1e-9)
		if !advice.BaselineEstimated || advice.At(12) == nil {
			t.Errorf("%+v", advice)
		}
	})
	t.Run("a dear drafter", func(t *testing.T) {
		dear := w
		dear.stepMS = func(k int) float64 { return 25 + 40*float64(k) }
		advice := adviceFrom(t, dear.run(0), dear.run(3))
		if *advice.BestK != 0 || !slices.Equal(advice.PlausibleK, []int{0}) {
			t.Errorf("best k %d of %v", *advice.BestK, advice.PlausibleK)
		}
	})
	t.Run("never falls with k", func(t *testing.T) {
		lucky := w
		lucky.stepMS = func(k int) float64 { return 25 - 0.3*float64(k) }
		wantNear(t, "step time at k=8", adviceFrom(t, lucky.run(0), lucky.run(3)).At(8).StepMS, new(24.1), 1e-9)
	})
	t.Run("on a busy server", func(t *testing.T) {
		advice := adviceFrom(t, w.run(0), w.run(3, func(r *specdecode.Record) {
			r.Flags = []specdecode.Code{specdecode.ForeignTraffic}
		}))
		p := advice.At(3)
		if advice.BestK != nil || p.StepMS != nil || p.TokensPerStep == nil ||
			!warnsOf(advice, specdecode.ForeignTraffic) {
			t.Errorf("%+v", advice)
		}
	})
}

func TestAdviceLeavesOutWhatWouldMislead(t *testing.T) {
	w := newDraftWorld(1, 24, 300, modelDrafter)
	spoil := func(r *specdecode.Record) {
		flags := map[string]specdecode.Code{"3": specdecode.LoopingOutput, "4": specdecode.ForeignTraffic}
		if code, flagged := flags[r.Name()]; flagged {
			r.Flags, r.Seconds = []specdecode.Code{code}, 1000
		}
	}
	baseline, run := w.run(0), w.run(3, spoil)
	advice := adviceFrom(t, baseline, run)
	wantNear(t, "speedup", advice.At(3).Speedup, compare.Records(baseline.Records, run.Records).Speedup, 1e-9)
	if advice.Prompts != 22 || !warnsOf(advice, specdecode.PartlyCompared) {
		t.Errorf("%d prompts, warnings %v", advice.Prompts, advice.Warnings)
	}
	if again := adviceFrom(t, baseline, run); !reflect.DeepEqual(advice, again) {
		t.Error("the same runs gave different advice")
	}
}

func TestAdviceNoticesAnotherDrafter(t *testing.T) {
	model, ngram := newDraftWorld(1, 12, 300, modelDrafter), newDraftWorld(1, 12, 300, ngramDrafter)
	if !warnsOf(adviceFrom(t, model.run(2), ngram.run(5)), specdecode.DraftersDiffer) ||
		warnsOf(adviceFrom(t, model.run(2), model.run(5)), specdecode.DraftersDiffer) {
		t.Error("want a warning for two drafters, and none for one")
	}
}

func TestAdviceNoticesASlowSpell(t *testing.T) {
	w := newDraftWorld(1, 12, 300, modelDrafter)
	slow := func(r *specdecode.Record) {
		if r.Name() == "4" {
			simulated.Slowed(r, 4)
		}
	}
	advice := adviceFrom(t, w.run(2, slow), w.run(6))
	if len(advice.Warnings) != 1 || !warnsOf(advice, specdecode.UnsteadyTiming) {
		t.Errorf("warnings %v", advice.Warnings)
	}
}

func TestAdviceGivesTauWhereStepsWereNotCounted(t *testing.T) {
	w := newDraftWorld(1, 24, 300, modelDrafter)
	advice := adviceFrom(t, w.run(0), w.run(3, func(r *specdecode.Record) { r.Steps, r.StepTokens = nil, nil }))
	wantNear(t, "tau at k=6", advice.At(6).Tau, specdecode.Summarize(w.run(6).Records).Tau, 0.03)
	p := advice.At(6)
	if p.TokensPerStep != nil || p.StepMS != nil || p.Speedup == nil || !warnsOf(advice, specdecode.RoughAdvice) {
		t.Errorf("%+v", advice)
	}
}

func TestOnePromptRulesOutNoK(t *testing.T) {
	w := newDraftWorld(1, 1, 300, modelDrafter)
	advice := adviceFrom(t, w.run(0), w.run(3))
	if len(advice.PlausibleK) != 9 || advice.At(3).CI != (PredictionIntervals{}) {
		t.Errorf("%+v", advice.Choice)
	}
}

func TestRepliesWithoutHitsDoNotSpeakForTheRest(t *testing.T) {
	w := newDraftWorld(1, 6, 100, modelDrafter)
	w.hits[0] = make([]bool, 100)
	totalsOnly := w.run(3, func(r *specdecode.Record) {
		r.StepTokens, r.Spec.Drafts, r.Spec.AcceptedPerPos = nil, nil, nil
	})
	if _, err := predict([]source{totalsOnly}, true); !errors.Is(err, errNoPositions) {
		t.Errorf("got %v", err)
	}
}

func TestAdviceStaysInBoundsOnOddRuns(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 0))
	for seed := range uint64(300) {
		drafter := []chain{{0, 0}, {2, 2}, {0, 2}, ngramDrafter, modelDrafter}[rng.IntN(5)]
		w := newDraftWorld(seed, 1+rng.IntN(5), []int{0, 1, 2, 9, 60}[rng.IntN(5)], drafter)
		w.sparse, w.stepMS = rng.IntN(2) == 0, func(int) float64 { return 1 + 100*rng.Float64() }
		strip := []func(*specdecode.Record){
			func(*specdecode.Record) {},
			func(r *specdecode.Record) { r.StepTokens = nil },
			func(r *specdecode.Record) { r.DecodeSeconds = nil },
		}[rng.IntN(3)]
		runs := []source{w.run(1+rng.IntN(9), strip), w.run(rng.IntN(4))}
		advice := adviceFrom(t, runs[:1+rng.IntN(2)]...)
		if _, err := json.Marshal(advice); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if advice.BestK != nil && !slices.Contains(advice.PlausibleK, *advice.BestK) {
			t.Errorf("seed %d: the best k, %d, is not among %v", seed, *advice.BestK, advice.PlausibleK)
		}
		for _, p := range advice.Candidates {
			if tokens := p.TokensPerStep; tokens != nil && (*tokens < 1-1e-9 || *tokens > float64(p.K+1)+1e-9) {
				t.Errorf("seed %d: %g tokens a step at k=%d", seed, *tokens, p.K)
			}
		}
	}
}

func TestChainLength(t *testing.T) {
	three := []float64{0.8, 0.6, 0.5}
	for _, test := range []struct {
		server  specdecode.Server
		figures specdecode.Figures
		k       int
		refusal string
	}{
		{specdecode.Server{K: 5}, specdecode.Figures{AcceptPerPos: three, DraftLength: new(5.0)}, 5, ""},
		{specdecode.Server{}, specdecode.Figures{AcceptPerPos: three, DraftLength: new(2.4)}, 3, ""},
		{specdecode.Server{K: 3, Tree: true}, specdecode.Figures{AcceptPerPos: three}, 0, "drafts a tree"},
		{specdecode.Server{}, specdecode.Figures{AcceptPerPos: three, DraftLength: new(7.0)},
			0, "7.0 tokens for 3 positions"},
		{specdecode.Server{}, specdecode.Figures{AcceptRate: new(0.7)}, 0, "no acceptance by position"},
		{specdecode.Server{K: 2}, specdecode.Figures{AcceptPerPos: three}, 0, "counts 3 draft positions"},
		{specdecode.Server{}, specdecode.Figures{AcceptPerPos: []float64{0.5, 0.7}}, 0, "0.7 at position 1"},
		{specdecode.Server{K: 1 << 40}, specdecode.Figures{}, 0, "advice stops at 256"},
	} {
		k, err := chainLength(test.server, test.figures)
		if k != test.k || (err == nil) != (test.refusal == "") || !strings.Contains(fmt.Sprint(err), test.refusal) {
			t.Errorf("%+v: got %d, %v; want %d, %q", test.server, k, err, test.k, test.refusal)
		}
	}
}

// nightly is one run a night, at k = 0, 2 and 4 in turn.
func nightly(nights int) []source {
	w := newDraftWorld(1, 12, 40, modelDrafter)
	runs := make([]source, nights)
	for i := range runs {
		runs[i] = w.run(2 * (i % 3))
	}
	return runs
}

// A figure is computed twice for each run, so for linear time no one computation may look at every run.
func TestAFigureReadsOnlyPooledSums(t *testing.T) {
	for _, nights := range []int{3, 365} {
		runs := nightly(nights)
		a := newAdviser(runs)
		samples, _ := a.sample(a.keepTimed(shareRequests(runs)))
		size, calls := 3*a.stride(), 0
		speedup, _ := a.figure(samples, func(m speedModel, sums []float64) float64 {
			calls++
			m.runs, sums = nil, sums[:size:size]
			return m.speed(sums, 3) / m.speed(sums, 0)
		})
		wantNear(t, "the speedup", speedup, adviceFrom(t, runs[:3]...).At(3).Speedup, 1e-9)
		if want := 1 + len(samples) + 2*(2+nights); calls != want {
			t.Errorf("%d nights: computed %d times, want %d", nights, calls, want)
		}
	}
}

func BenchmarkPredict(b *testing.B) {
	for _, nights := range []int{90, 365, 1460} {
		runs := nightly(nights)
		b.Run(fmt.Sprint(nights), func(b *testing.B) {
			for b.Loop() {
				if _, err := predict(runs, true); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

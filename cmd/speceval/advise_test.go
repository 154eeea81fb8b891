package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"speceval/internal/report"
	"speceval/internal/result"
	"speceval/internal/toy"
	"speceval/specdecode"
)

// draftingRun is a run on vLLM whose drafter gets the same tokens right at every k.
func draftingRun(perCategory, tokens, k int, stepMS float64) *result.File {
	f := madeUpRun(perCategory, 1, stepMS)
	f.Server.Engine, f.Server.K, f.Server.Speculating = "vllm", k, new(k > 0)
	for i := range f.Records {
		r, rng := &f.Records[i], rand.New(rand.NewPCG(uint64(i), 0))
		chance := map[string]float64{"code": 0.85, "chat": 0.55}[r.Category]
		histogram, hits := make([]int, k+1), 0
		for token := 1; token < tokens; token++ {
			if rng.Float64() < chance && hits < k && token < tokens-1 {
				hits++
				continue
			}
			histogram[hits]++
			r.StepTokens, hits = append(r.StepTokens, hits+1), 0
		}
		steps := len(r.StepTokens)
		decode := float64(steps) * stepMS / 1000
		r.Tokens, r.Steps, r.Seconds = tokens, &steps, 0.1+decode
		r.DecodeSeconds, r.DecodeTokens = &decode, new(tokens-1)
		if k > 0 {
			r.Spec = &specdecode.Counts{
				Drafts: &steps, DraftTokens: k * steps, Accepted: tokens - 1 - steps,
				AcceptedPerPos: specdecode.PositionsFromHistogram(histogram),
			}
		}
	}
	return f
}

func saveDrafting(t *testing.T, name string, k int, stepMS float64, edits ...func(*result.File)) string {
	t.Helper()
	return saveEdited(t, name, draftingRun(6, 256, k, stepMS), edits...)
}

func TestAdviseOutput(t *testing.T) {
	t.Chdir(t.TempDir())
	o := runCLI(t, "advise", saveDrafting(t, "k3.json", 3, 43), "--baseline", saveDrafting(t, "plain.json", 0, 25)).
		expect(t, 0)
	const want = `Best draft length by category; 0 is no speculation

category   prompts   best k   tokens/step       speedup   could be best   speedup at k=2
code             6        4    3.60 ±0.15   1.81x ±0.23   2 to 8             1.69x ±0.15
chat             6        2    1.83 ±0.06   1.23x ±0.11   1, 2               1.23x ±0.11

m on vllm, k=3: each draft length, over 12 prompts

k  tokens/step     step ms       decode speedup              speedup  figures are   choice
1   1.67 ±0.06  31.0 ±2.0    1.35x ±0.09          1.34x ±0.09         predicted
2   2.12 ±0.05  37.0 ±2.4    1.43x ±0.12          1.42x ±0.12         predicted     best
3   2.43 ±0.06  43.0 ±2.9    1.41x ±0.14          1.40x ±0.14         measured      could be best
4   2.64 ±0.07  49.0 ±4.4    1.35x ±0.16          1.34x ±0.16         extrapolated  could be best
5   2.78 ±0.09  55.0 ±6.4    1.26x ±0.19          1.26x ±0.18         extrapolated
6   2.89 ±0.12  61.0 ±8.6   ~1.18x ±0.20         ~1.18x ±0.20         extrapolated
7   2.96 ±0.13  67.0 ±10.8  ~1.11x ±0.21         ~1.10x ±0.21         extrapolated
8   3.02 ±0.15  73.0 ±13.1  ~1.03x [0.84, 1.27]  ~1.03x [0.84, 1.27]  extrapolated

Speedup is end to end, over no speculation, for one request at a time; under load the best k is
usually smaller. ± is a 95% interval that allows for noise between runs; ~ marks no clear change.
Extrapolated rows are optimistic for an MTP or EAGLE head, which gets worse with depth.

Try k=2: it should give 1.42x the speed without speculation (1.31 to 1.55). The measured k=3 is at
1.40x. The best could also be k=3, 4.
Server setting: "num_speculative_tokens": 2 in --speculative-config
`
	if o.stdout != want || o.stderr != "" {
		t.Errorf("got:\n%s%s", o.stdout, o.stderr)
	}
	if unflagged := runCLI(t, "advise", "k3.json", "plain.json").expect(t, 0); unflagged.stdout != want {
		t.Errorf("a run without speculation was not taken as the baseline:\n%s", unflagged.stdout)
	}
}

func TestAdviseAgreesWithCompare(t *testing.T) {
	t.Chdir(t.TempDir())
	var advice report.Advice
	var comparison report.Comparison
	runCLI(t, "advise", "--json", "--baseline", saveDrafting(t, "plain.json", 0, 25),
		saveDrafting(t, "k3.json", 3, 43)).expect(t, 0).decodeInto(t, &advice)
	runCLI(t, "compare", "--json", "plain.json", "k3.json").expect(t, 0).decodeInto(t, &comparison)
	p, change := advice.At(3), comparison.Candidates[0].Overall
	got := fmt.Sprintf("%.9f %.9f %.9f", *p.Speedup, *p.DecodeSpeedup, *p.TokensPerStep)
	want := fmt.Sprintf("%.9f %.9f %.9f", *change.Speedup, *change.DecodeSpeedup, *change.TokensPerStepRatio)
	if got != want {
		t.Errorf("advise gives %s, and compare %s", got, want)
	}
}

func TestAdvisePredictsTheToyEngine(t *testing.T) {
	t.Chdir(t.TempDir())
	measure := func(k int, flags ...string) string {
		server := httptest.NewServer(toy.New(toy.Config{K: k}))
		defer server.Close()
		name := fmt.Sprintf("k%d-%d.json", k, len(flags))
		runCLI(t, append([]string{"run", "--target", server.URL, "--out", name}, flags...)...).expect(t, 0)
		// The toy takes no time, so a busy machine would decide which replies have timings and are used.
		return saveEdited(t, name, opened(t, name), func(f *result.File) {
			for i := range f.Records {
				f.Records[i].DecodeSeconds = nil
			}
		})
	}
	tokensPerStep := func(name string, k int) float64 {
		var advice report.Advice
		runCLI(t, "advise", "--json", name).expect(t, 0).decodeInto(t, &advice)
		return *advice.At(k).TokensPerStep
	}
	traced, untraced := measure(3), measure(3, "--no-stream")
	for _, k := range []int{1, 6} {
		truth, err := result.Open(measure(k))
		if err != nil {
			t.Fatal(err)
		}
		for name, tolerance := range map[string]float64{traced: 0.02, untraced: 0.04} {
			got, want := tokensPerStep(name, k), *truth.Overall.TokensPerStep
			if math.Abs(got/want-1) > tolerance {
				t.Errorf("%s predicts %.3f tokens a step at k=%d, where the engine gives %.3f", name, got, k, want)
			}
		}
	}
}

func TestAdviseConclusions(t *testing.T) {
	t.Chdir(t.TempDir())
	plain := saveDrafting(t, "plain.json", 0, 25)
	runCLI(t, "advise", "--baseline", plain, saveDrafting(t, "dear.json", 3, 150)).
		expect(t, 0, "Do not speculate", "Server setting: no --speculative-config")
	runCLI(t, "advise", "--json", "--baseline", plain, "dear.json").expect(t, 0, `"best_k":0,"plausible_k":[0]`)
	runCLI(t, "advise", "--baseline", plain, saveDrafting(t, "free.json", 3, 25)).
		expect(t, 0, "Try k=8", "Speed still rises")
	runCLI(t, "advise", saveDrafting(t, "k1.json", 1, 31), saveDrafting(t, "k6.json", 6, 61)).
		expect(t, 0, "There is no baseline", "Try k=2")

	runCLI(t, "advise", plain, saveDrafting(t, "k2.json", 2, 37)).expect(t, 0, "Use k=2: it gave 1.43x")
	runCLI(t, "advise", plain, saveDrafting(t, "even.json", 1, 40)).
		expect(t, 0, "The gain is not certain: `speceval run --baseline-target`")
	runCLI(t, "advise", "k6.json").
		expect(t, 0, "break-even step ms", "No best k", "add a run without speculation as --baseline")
	o := runCLI(t, "advise", "--json", "k6.json").expect(t, 0)
	if strings.Contains(o.stdout, `"best_k"`) || strings.Contains(o.stdout, `"speedup"`) {
		t.Errorf("a cost was made up: %s", o.stdout)
	}
	for engine, setting := range map[string]string{
		"sglang":       "--speculative-num-steps 2 --speculative-eagle-topk 1 --speculative-num-draft-tokens 3",
		"llamacpp":     "--spec-draft-n-max 2",
		"tensorrt-llm": "max_draft_len: 2",
		"":             "a draft length of 2",
	} {
		on := func(f *result.File) { f.Server.Engine, f.Server.Method, f.Server.K = engine, "eagle3", 0 }
		runCLI(t, "advise", saveDrafting(t, "a.json", 0, 25, on), saveDrafting(t, "b.json", 3, 43, on)).
			expect(t, 0, setting, "this drafter is a head")
	}
}

func TestAdviseFromTheScriptsFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	const requests = `"per_request": [{"id": 1, "cat": "code", "n": 100, "s": %[1]v, "text": "a"}, ` +
		`{"id": 2, "cat": "chat", "n": 100, "s": %[1]v, "text": "b"}]}`
	for name, text := range map[string]string{
		"plain.json": fmt.Sprintf(`{"model": "m", `+requests, 3),
		"spec.json":  fmt.Sprintf(`{"model": "m", "tau": 2.2, "accept_per_pos": [0.8, 0.4], `+requests, 2),
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var advice report.Advice
	runCLI(t, "advise", "--json", "--baseline", "plain.json", "spec.json").
		expect(t, 0, "tau is given").decodeInto(t, &advice)
	got := fmt.Sprintf("%.2f %.2f %.2f %.2f",
		*advice.At(1).Tau, *advice.At(2).Tau, *advice.At(3).Tau, *advice.At(2).Speedup)
	if got != "1.80 2.20 2.40 1.50" || advice.At(2).TokensPerStep != nil || advice.Categories != nil {
		t.Errorf("got %s in %+v", got, advice.Advice)
	}
	runCLI(t, "advise", "spec.json").expect(t, 0, "k=2 breaks even when its step costs 2.20 steps")
	runCLI(t, "advise", "plain.json").expect(t, exitUsage, "none of these runs speculates")
}

func TestAdviseRefusals(t *testing.T) {
	t.Chdir(t.TempDir())
	plain := saveDrafting(t, "plain.json", 0, 25)
	k1 := saveDrafting(t, "k1.json", 1, 31, func(f *result.File) { f.Server.Method = "mtp" })
	for phrase, edit := range map[string]func(*result.File){
		"it drafts a tree":                         func(f *result.File) { f.Server.Tree = true },
		"the model is m in the first and other in": func(f *result.File) { f.Model = "other" },
		"the engine is vllm in the first":          func(f *result.File) { f.Server.Engine = "sglang" },
		"the method is mtp in the first and ngram": func(f *result.File) { f.Server.Method = "ngram" },
		"max_tokens is 256 in the first and 64":    func(f *result.File) { f.Settings.Request.MaxTokens = 64 },
		"their prompts differ":                     func(f *result.File) { f.Records = f.Records[1:] },
		"bad.json: it has no acceptance by position": func(f *result.File) {
			for i := range f.Records {
				f.Records[i].Spec.Drafts, f.Records[i].Spec.AcceptedPerPos, f.Records[i].StepTokens = nil, nil, nil
			}
		},
	} {
		runCLI(t, "advise", "--baseline", plain, k1, saveDrafting(t, "bad.json", 3, 43, edit)).
			expect(t, exitUsage, phrase)
	}
	runCLI(t, "advise").expect(t, exitUsage, "advise needs a run")
	runCLI(t, "advise", plain).expect(t, exitUsage, "none of these runs speculates")
	runCLI(t, "advise", "--baseline", k1, k1).expect(t, exitUsage, "k1.json: it speculates, and a baseline must not")
	runCLI(t, "advise", plain, saveEdited(t, "load.json", madeUpLoad(3, map[int]float64{1: 50}))).
		expect(t, exitUsage, "made by `run` and the second by `load`")
}

// BenchmarkAdvise reads a run and its baseline, each of 880 replies of 1,024 tokens, and advises.
func BenchmarkAdvise(b *testing.B) {
	save := func(k int, stepMS float64) string {
		path := filepath.Join(b.TempDir(), "run.json")
		return saveEdited(b, path, draftingRun(440, 1024, k, stepMS), func(f *result.File) {
			for i := range f.Records {
				r := &f.Records[i]
				r.Text, r.StepBytes = "\x00"+strings.Repeat("word", 1024), []int{4}
				for _, tokens := range r.StepTokens {
					r.StepBytes = append(r.StepBytes, 4*tokens)
				}
			}
		})
	}
	args := []string{"advise", "--baseline", save(0, 25), save(3, 43)}
	for b.Loop() {
		var out strings.Builder
		if code := execute(b.Context(), args, nil, &out, &out); code != 0 {
			b.Fatal(out.String())
		}
	}
}

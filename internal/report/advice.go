package report

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"speceval/internal/result"
	"speceval/specdecode"
)

// Advice is the draft length to use, and why. It is what `advise --json` prints.
type Advice struct {
	specdecode.Advice
	Summary string `json:"summary"`           // the conclusion, in words
	Setting string `json:"setting,omitempty"` // what to change on the server, in its own flags

	files []*result.File
	runs  []specdecode.AdviceRun // one for each file
}

// Advise predicts each draft length from runs of one model and drafter. A result that is known not
// to speculate is taken as one more baseline.
func Advise(baselines, results []*result.File) (Advice, error) {
	a := Advice{files: slices.Concat(baselines, results)}
	var notes Comparison // gathers warnings, each once
	for i, f := range a.files {
		k, err := draftLength(f, i < len(baselines))
		if err != nil {
			return Advice{}, fmt.Errorf("no advice from %s: %w", runName(f), err)
		}
		a.runs = append(a.runs, specdecode.AdviceRun{K: k, Records: f.Records, AcceptPerPos: f.Overall.AcceptPerPos, Session: f.Settings.Pairing})
		for j, earlier := range a.files[:i] {
			if err := checkSameSetup(earlier, f, a.runs[j].K > 0 && k > 0); err != nil {
				return Advice{}, err
			}
		}
		if i > 0 {
			warnings, err := result.CheckComparable(a.files[0], f)
			if err != nil {
				return Advice{}, err
			}
			notes.warn("", warnings)
		}
		notes.warn(runName(f), spoilers(f))
	}
	if a.speculating() == nil {
		return Advice{}, errors.New("none of these runs speculates: advise needs a run with speculation, at any k")
	}
	var err error
	if a.Advice, err = specdecode.Advise(a.runs); err != nil {
		return Advice{}, fmt.Errorf("no advice from %s: %w", runName(a.speculating()), err)
	}
	a.Warnings = append(a.Warnings, notes.Warnings...)
	if a.BestK != nil {
		a.Setting = serverSetting(a.speculating().Server.Server, *a.BestK)
	}
	a.Summary = a.summary()
	return a, nil
}

func runName(f *result.File) string { return cmp.Or(f.Path, "the run") }

// speculating is the run with the longest draft, or nil if none has one.
func (a Advice) speculating() *result.File {
	var longest *result.File
	k := 0
	for i, run := range a.runs {
		if run.K > k {
			longest, k = a.files[i], run.K
		}
	}
	return longest
}

// draftLength is 0 for a run without speculation.
func draftLength(f *result.File, baseline bool) (int, error) {
	if f.Kind != result.KindRun {
		return 0, errors.New("it is a load test, and advise reads the files of `speceval run`. `speceval compare` judges load tests")
	}
	s, declared := f.Overall, f.Server.Speculating
	drafted := s.Tau != nil || s.AcceptRate != nil
	off := declared != nil && !*declared && !drafted
	const mergedChunks = 1.05 // what a stream's estimate of tokens per step may read without speculation
	on := !off && (drafted || declared != nil || (s.TokensPerStep != nil && *s.TokensPerStep > mergedChunks))
	switch {
	case len(f.Records) == 0:
		return 0, errors.New("it has no finished request")
	case baseline && on:
		return 0, errors.New("it speculates, and a baseline must not. Give it as a RESULT, without --baseline")
	case baseline || off:
		return 0, nil
	case !on:
		return 0, errors.New("it shows no speculation. If the server had none, give it as --baseline; if it had, measure again with its metrics on")
	}
	return specdecode.ChainLength(f.Server.Server, s.Figures)
}

// checkSameSetup refuses runs whose step times or acceptance do not lie on one curve over k.
func checkSameSetup(a, b *result.File, bothDraft bool) error {
	type property struct{ name, first, second string }
	model := property{"model", a.Model, b.Model}
	if a.Server.ModelRoot != "" && b.Server.ModelRoot != "" && a.Model != b.Model {
		model = property{"model", a.Server.ModelRoot, b.Server.ModelRoot} // one model may be served under two names
	}
	properties := []property{model, {"engine", a.Server.Engine, b.Server.Engine}}
	if bothDraft {
		properties = append(properties, property{"method", a.Server.Method, b.Server.Method}, property{"draft model", a.Server.DraftModel, b.Server.DraftModel})
	}
	for _, p := range properties {
		if p.first != p.second && p.first != "" && p.second != "" {
			return fmt.Errorf("%s and %s must differ only in k, but the %s is %s in the first and %s in the second. `speceval compare` ranks different set-ups",
				runName(a), runName(b), p.name, p.first, p.second)
		}
	}
	return nil
}

// serverSetting is how an engine is given a draft length, or told not to speculate.
func serverSetting(s specdecode.Server, k int) string {
	var on, off string
	switch s.Engine {
	case "vllm":
		on, off = fmt.Sprintf(`"num_speculative_tokens": %d in --speculative-config`, k), "no --speculative-config"
	case "sglang":
		on, off = fmt.Sprintf("--speculative-num-draft-tokens %d", k+1), "no --speculative-algorithm"
		if s.Method != "ngram" {
			on = fmt.Sprintf("--speculative-num-steps %d --speculative-eagle-topk 1 %s", k, on)
		}
	case "llamacpp":
		on, off = fmt.Sprintf("--spec-draft-n-max %d", k), "no --model-draft and no --spec-type"
	case "tensorrt-llm":
		on, off = fmt.Sprintf("max_draft_len: %d in speculative_config", k), "no speculative_config"
	default:
		on, off = fmt.Sprintf("a draft length of %d", k), "speculation off"
	}
	if k == 0 {
		return off
	}
	return on
}

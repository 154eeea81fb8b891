package report

import (
	"cmp"
	"fmt"
	"slices"

	"speceval/internal/engine"
	"speceval/internal/result"
	"speceval/specdecode"
	"speceval/specdecode/advise"
)

// Advice is the draft length to use, and why. It is what `advise --json` prints.
type Advice struct {
	advise.Advice
	Summary string `json:"summary"`           // the conclusion, in words
	Setting string `json:"setting,omitempty"` // what to change on the server, in its own flags

	files []*result.File
}

// NewAdvice puts advice into words. files are those that it came from, baselines first.
func NewAdvice(advice advise.Advice, files []*result.File) Advice {
	a := Advice{Advice: advice, files: files}
	if a.BestK != nil {
		server := files[a.Longest].Server
		a.Setting = engine.Named(server.Engine).Setting(*a.BestK, server.Method)
	}
	a.Summary = a.summary()
	return a
}

func (a Advice) summary() string {
	if a.Objection != "" {
		return fmt.Sprintf("No draft length is recommended: for %s, %s.", a.ObjectedTo, objections[a.Objection])
	}
	if a.BestK == nil {
		return a.breakEvenSummary()
	}
	others := slices.DeleteFunc(slices.Clone(a.PlausibleK), func(k int) bool { return k == 0 || k == *a.BestK })
	if *a.BestK == 0 {
		closest := fastest(a.Candidates)
		text := fmt.Sprintf("Do not speculate with this drafter: its best is k=%d, at %s.",
			closest.K, speedWords(closest))
		if len(others) > 0 {
			text += fmt.Sprintf(" A gain at k=%s is not ruled out.", a.ranges(others))
		}
		return text
	}
	best := *a.At(*a.BestK)
	text := fmt.Sprintf("Try k=%d: it should give %s.", best.K, speedWords(best))
	unmeasured := func(p advise.Prediction) bool { return !p.Measured }
	measured := fastest(slices.DeleteFunc(slices.Clone(a.Candidates), unmeasured))
	if !best.Measured {
		text += fmt.Sprintf(" The measured k=%d is at %.2fx.", measured.K, *measured.Speedup)
	} else if !a.BaselineEstimated {
		text = fmt.Sprintf("Use k=%d: it gave %s.", best.K, speedWords(best))
	}
	if len(others) > 0 {
		text += fmt.Sprintf(" The best could also be k=%s.", a.ranges(others))
	}
	if slices.Contains(a.PlausibleK, 0) {
		text += " The gain is not certain: " + a.surerBy() + "."
	}
	if best.K == a.Candidates[len(a.Candidates)-1].K {
		text += " Speed still rises there, so measure it and ask again."
	}
	return text
}

func fastest(predictions []advise.Prediction) advise.Prediction {
	return slices.MaxFunc(predictions, func(p, q advise.Prediction) int {
		return cmp.Compare(*p.Speedup, *q.Speedup)
	})
}

// surerBy says what would narrow the speedups most.
func (a Advice) surerBy() string {
	separate := func(f *result.File) bool { return !specdecode.Interleaved(a.files[0].Run(), f.Run()) }
	switch {
	case a.BaselineEstimated:
		return "add a run without speculation as --baseline"
	case slices.ContainsFunc(a.files[1:], separate) && a.files[0].Kind == result.KindRun:
		return "`speceval run --baseline-target` measures it without noise between runs"
	}
	return "measure that k, on more prompts"
}

func speedWords(p advise.Prediction) string {
	text := fmt.Sprintf("%.2fx the speed without speculation", *p.Speedup)
	if i := p.CI.Speedup; i != nil {
		text += fmt.Sprintf(" (%.2f to %.2f)", i[0], i[1])
	}
	return text
}

func (a Advice) breakEvenSummary() string {
	text := "No best k, since the cost of a step is unknown."
	measured := a.Candidates[slices.IndexFunc(a.Candidates, func(p advise.Prediction) bool { return p.Measured })]
	if tokens := cmp.Or(measured.TokensPerStep, measured.Tau); tokens != nil {
		text += fmt.Sprintf(" k=%d breaks even when its step costs %.2f steps without speculation",
			measured.K, *tokens)
		if measured.StepMS != nil {
			text += fmt.Sprintf(", so it pays if this model alone takes more than %.1f ms a token",
				*measured.StepMS / *tokens)
		}
		text += "."
	}
	if len(a.MeasuredK) > 1 {
		return text
	}
	return text + " For a best k, add a run without speculation as --baseline, or a run at another k."
}

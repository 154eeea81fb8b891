package main

import (
	"testing"

	"speceval/internal/result"
	"speceval/specdecode"
)

func TestNoSpeedupWhereThinkingDiffers(t *testing.T) {
	t.Chdir(t.TempDir())
	saveEdited(t, "plain.json", madeUpRun(4, 1, 25), func(f *result.File) {
		for i := range f.Records {
			f.Records[i].Text = "Two and two." + f.Records[i].Text
		}
	})
	saveEdited(t, "k3.json", madeUpRun(4, 3, 40))
	for _, name := range []string{"plain.json", "k3.json"} {
		runCLI(t, "report", "--redact", "--out", "public-"+name, name).expect(t, 0)
	}
	for _, prefix := range []string{"", "public-"} {
		for _, command := range []string{"compare", "report", "advise"} {
			runCLI(t, command, prefix+"plain.json", prefix+"k3.json").
				expect(t, 0, "reasoned in one run").lacks(t, "Faster", "Use k", "Try k")
		}
	}
}

func TestADrafterThatNeverHitsIsNamed(t *testing.T) {
	t.Chdir(t.TempDir())
	saveEdited(t, "r.json", madeUpRun(4, 1, 25), func(f *result.File) {
		f.Server.Speculating, f.Server.K = new(true), 3
		for i := range f.Records {
			f.Records[i].Spec = &specdecode.Counts{Drafts: new(240), DraftTokens: 720, AcceptedPerPos: make([]int, 3)}
		}
	})
	runCLI(t, "report", "r.json").expect(t, 0, "drafter is not working", "nothing_accepted").lacks(t, "pays if")
}

func TestIntervalsStayInsideWhatIsPossible(t *testing.T) {
	t.Chdir(t.TempDir())
	f := madeUpRun(2, 3, 40)
	f.Records[0] = madeUpRun(2, 2, 40).Records[0]
	runCLI(t, "report", saveEdited(t, "r.json", f)).expect(t, 0, "2.40 [1.00, 4.00]")
	ci := opened(t, "r.json").Categories["code"].CI
	if got := asJSON(ci.AcceptRate) + asJSON(ci.AcceptPerPos[1]); got != "[0,1][0,1]" || ci.TokensPerS[0] != 0 {
		t.Errorf("got %s", asJSON(ci))
	}
}

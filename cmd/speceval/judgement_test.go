package main

import (
	"testing"

	"speceval/internal/result"
	"speceval/specdecode"
)

// Every command asks the same functions, so none may recommend what another refuses.
func TestCommandsAgreeOnAnObjection(t *testing.T) {
	t.Chdir(t.TempDir())
	saveDrafting(t, "plain.json", 0, 25)
	saveDrafting(t, "sound.json", 2, 37)
	saveDrafting(t, "drifted.json", 3, 15)
	saveDrafting(t, "looping.json", 3, 30, func(f *result.File) {
		f.Records[0].Flags = []specdecode.Code{specdecode.LoopingOutput}
		f.Records[7].Flags = f.Records[0].Flags
	})
	for name, reason := range map[string]string{"drifted.json": "the machine or the set-up", "looping.json": "looped"} {
		runCLI(t, "compare", "plain.json", name).expect(t, 0, reason).lacks(t, "Faster")
		runCLI(t, "advise", "plain.json", name).expect(t, 0, "No draft length is recommended", reason).
			lacks(t, "Use k", "Try k", "Server setting", "speedup")
		runCLI(t, "advise", "--json", "plain.json", name).expect(t, 0).lacks(t, "best_k")
		runCLI(t, "report", "--format", "md", "plain.json", "sound.json", name).expect(t, 0, "**1.43x**").
			lacks(t, "k=3 is the fastest")
	}
	runCLI(t, "compare", "plain.json", "looping.json", "sound.json").
		expect(t, 0, "1 sound.json", "sound.json is the fastest", "looping.json is left out")
	runCLI(t, "advise", "sound.json", "drifted.json").expect(t, 0, "unsteady_timing", "No draft length is recommended")
}

func TestCompareAndAdviseJudgeTheSamePairs(t *testing.T) {
	t.Chdir(t.TempDir())
	loops := func(f *result.File) { f.Records[0].Flags = []specdecode.Code{specdecode.LoopingOutput} }
	saveDrafting(t, "plain.json", 0, 10, loops)
	saveDrafting(t, "k1.json", 1, 14)
	saveDrafting(t, "lucky.json", 6, 11)
	runCLI(t, "compare", "plain.json", "k1.json", "lucky.json").expect(t, 0,
		"was faster for lucky.json than for k1.json")
	runCLI(t, "advise", "--json", "plain.json", "k1.json", "lucky.json").expect(t, 0, `"objection":"drift"`)

	// Replies are held against the baseline's, and not against those of a shorter draft.
	saveDrafting(t, "k3.json", 3, 16, loops)
	runCLI(t, "compare", "plain.json", "k1.json", "k3.json").expect(t, 0, "k3.json is the fastest")
	runCLI(t, "advise", "--json", "plain.json", "k1.json", "k3.json").expect(t, 0, `"best_k"`)
}

package compare

import (
	"fmt"
	"slices"

	"speceval/specdecode"
)

// Check refuses two runs that were not asked the same things, and warns of differences that are allowed.
func Check(baseline, candidate specdecode.Run) (warnings specdecode.Warnings, err error) {
	if problem := baseline.Workload.Difference(candidate.Workload, specdecode.Comparable); problem != "" {
		return nil, incomparable(baseline, candidate, problem)
	}
	if d := baseline.Setup.Difference(candidate.Setup, specdecode.OfModelID); d != nil {
		warnings.Addf(specdecode.SetupDiffers, "%s measured the model %s, and %s measured %s",
			baseline.Name, d.First, candidate.Name, d.Second)
	}
	if baseline.Workload.Request == nil || candidate.Workload.Request == nil {
		warnings.Addf(specdecode.SettingsUnknown, "the Python script's files hold neither settings nor prompts: "+
			"%s and %s are paired by category and id, and you must know that they asked the same",
			baseline.Name, candidate.Name)
	} else if baseline.Workload.Logprobs() != candidate.Workload.Logprobs() {
		warnings.Addf(specdecode.SetupDiffers,
			"only one of %s and %s asked for logprobs, which take time: that is part of any change in speed",
			baseline.Name, candidate.Name)
	}
	if baseline.Overall.StepsSource == specdecode.FromStream || candidate.Overall.StepsSource == specdecode.FromStream {
		warnings.Addf(specdecode.StepsEstimated,
			"steps were counted from the stream, "+
				"so tokens per step and step time are too high wherever it merged steps")
	}
	return warnings, nil
}

func incomparable(baseline, candidate specdecode.Run, problem string) error {
	return fmt.Errorf("%s and %s cannot be compared: %s", baseline.Name, candidate.Name, problem)
}

// Caveats are those of a run's own warnings that bear on a comparison.
func Caveats(run specdecode.Run) []specdecode.Warning {
	relevant := []specdecode.Code{specdecode.LoopingOutput, specdecode.BlankOutput, specdecode.BufferedStream,
		specdecode.SyntheticWorkload, specdecode.ClientLag, specdecode.LossyAcceptance,
		specdecode.CorruptOutput, specdecode.InvalidStructuredOutput, specdecode.AcceptanceChanged,
		specdecode.DrafterRemembers, specdecode.BatchAcceptanceDiffers, specdecode.PrefixCache, specdecode.MergedChunks}
	return slices.DeleteFunc(slices.Clone(run.Warnings), func(w specdecode.Warning) bool {
		return !slices.Contains(relevant, w.Code)
	})
}

// FindBaseline gives the index of the only run of the same model without speculation, or -1. One model can be
// served under two names, so names decide only between several.
func FindBaseline(run specdecode.Run, among []specdecode.Run) int {
	var plain []int
	for i, other := range among {
		sameModel := run.Setup.Difference(other.Setup, specdecode.OfModel) == nil
		if sameModel && other.Setup.Speculation == specdecode.SpeculationOff {
			plain = append(plain, i)
		}
	}
	if len(plain) > 1 {
		plain = slices.DeleteFunc(plain, func(i int) bool { return among[i].Setup.Model != run.Setup.Model })
	}
	if len(plain) != 1 {
		return -1
	}
	return plain[0]
}

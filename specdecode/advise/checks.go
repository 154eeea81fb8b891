package advise

import (
	"math"
	"slices"

	"speceval/specdecode"
	"speceval/specdecode/stats"

	"gonum.org/v1/gonum/stat"
)

// checkOneDrafter has each measured draft length predict the next shorter one. Few servers name their drafter,
// so this may be the only sign of a second one.
func (a *adviser) checkOneDrafter(total []float64) {
	const tolerance = 0.10 // in tokens per step; forked replies alone move it by a few percent
	for i, longer := range a.measured[1:] {
		k := a.measured[i]
		predicted, measured := a.tokensPerStepFrom(total, longer, k), a.tokensPerStep(total, k)
		if k > 0 && math.Abs(predicted/measured-1) > tolerance {
			a.warnings.Addf(specdecode.DraftersDiffer,
				"the run at k=%d predicts %.2f tokens a step at k=%d, where %.2f were measured: "+
					"check that both used the same drafter, and trust only the measured rows",
				longer, predicted, k, measured)
		}
	}
}

// checkSteady looks for slow spells within a run, which the line through step times would carry to every k.
func (a *adviser) checkSteady(run source) {
	var times, steps []float64
	for i := range run.Records {
		r := &run.Records[i]
		if ms, count := specdecode.StepMS(r); count > 0 && !r.Has(specdecode.ForeignTraffic) {
			times = append(times, ms/count)
			steps = append(steps, count)
		}
	}
	if len(times) == 0 {
		return
	}
	mean := stat.Mean(times, steps)
	stat.SortWeighted(times, steps)
	if median := stat.Quantile(0.5, stat.Empirical, times, steps); mean > median*(1+stats.RunNoise) {
		a.warnings.Addf(specdecode.UnsteadyTiming,
			"at k=%d a step took %.1f ms on average, but typically %.1f ms and in one request %.1f ms: "+
				"unless long prompts explain that, the machine was busy, and the run should be made again",
			run.K, mean, median, slices.Max(times))
	}
}

package specdecode

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// checkNeighbours holds each measured draft length against the next.
func (a *adviser) checkNeighbours(total []float64) {
	const tolerance = 0.10 // in tokens per step; forked replies alone move it by a few percent
	for i, longer := range a.measured[1:] {
		k := a.measured[i]
		// Few servers name their drafter, so this may be the only sign of a second one.
		if predicted, measured := a.tokensPerStepFrom(total, longer, k), a.tokensPerStep(total, k); k > 0 && math.Abs(predicted/measured-1) > tolerance {
			a.warn(DraftersDiffer, "the run at k=%d predicts %.2f tokens a step at k=%d, where %.2f were measured: "+
				"check that both used the same drafter, and trust only the measured rows", longer, predicted, k, measured)
		}
		if !a.costKnown || !a.stepsCounted || !a.decodeTimed {
			continue
		}
		if short, long := a.stepSeconds(total, k), a.stepSeconds(total, longer); short > long*(1+RunNoise) {
			a.warn(UnsteadyTiming, "a step took %.1f ms at k=%d but only %.1f ms at k=%d, which does more work: "+
				"the runs were not made alike, so do not trust the speedups. Measure again on one idle machine", 1000*short, k, 1000*long, longer)
		}
	}
}

// checkSteady looks for slow spells within a run, which the line through step times would carry to every k.
func (a *adviser) checkSteady(run AdviceRun) {
	var times, steps []float64
	for i := range run.Records {
		if r := &run.Records[i]; !r.Has(ForeignTraffic) {
			if ms, count := stepMS(r); count > 0 {
				times, steps = append(times, ms/count), append(steps, count)
			}
		}
	}
	if len(times) == 0 {
		return
	}
	mean := stat.Mean(times, steps)
	stat.SortWeighted(times, steps)
	if median := stat.Quantile(0.5, stat.Empirical, times, steps); mean > median*(1+RunNoise) {
		a.warn(UnsteadyTiming, "at k=%d a step took %.1f ms on average, but typically %.1f ms and in one request %.1f ms: "+
			"unless long prompts explain that, the machine was busy, and the run should be made again", run.K, mean, median, slices.Max(times))
	}
}

package gate

import (
	"cmp"
	"fmt"
	"math"

	"speceval/specdecode"
	"speceval/specdecode/stats"
)

const (
	// StepTimeCheck names the one check that rests on a clock.
	StepTimeCheck = "step_time"
	// DefaultSpeedTolerance is wide because one baseline cannot show the noise between runs.
	DefaultSpeedTolerance = 0.20

	minBaselinesForSpread = 3
	// A few baselines can agree by luck, so their spread never sets a limit below this.
	minSpeedTolerance = 0.05
	// spreadConfidence is one-sided: an unchanged server passes the limit in 99 runs of 100.
	spreadConfidence = 0.99
)

func (g *Gate) speedCheck(p specdecode.Pairing, at stage) finding {
	if g.limits.IgnoreSpeed {
		return newFinding(StepTimeCheck, specdecode.Skipped, "speed is not gated")
	}
	s, ok := g.shiftOf(p.Timed(), specdecode.StepMS)
	if !ok {
		const reason = "no request has a step time in both runs, free of other clients' traffic"
		if g.limits.SpeedTolerance > 0 && at.mayPass { // the user asked for this check
			return newFinding(StepTimeCheck, specdecode.Invalid, "speed cannot be gated, since "+reason)
		}
		return newFinding(StepTimeCheck, specdecode.Skipped, reason)
	}
	check := newFinding(StepTimeCheck, specdecode.Pass, "")
	usual, tolerance, basis := g.speedLimit()
	s.Value -= usual
	limit := math.Log1p(tolerance)
	check.Estimate, check.CI = s.Exp()
	check.Limit, check.Prompts = new(1+tolerance), s.prompts
	check.Message = fmt.Sprintf("step time %s over %s, with %.3g%% tolerated%s",
		describeChange(check), specdecode.Plural(s.prompts, "prompt"), 100*tolerance, basis)

	// A slow start must not end the run, so an early failure needs the whole interval past the limit.
	floor := limit
	if at.last {
		floor = 0
	}
	switch {
	case s.Value <= limit:
		check.Verdict = specdecode.Pass
	case s.Value-s.Margin(passConfidence) > floor:
		check.Verdict = specdecode.Regression
	default:
		check.Verdict, check.growth = specdecode.Inconclusive, s.GrowthToSettle(passConfidence, s.Value)
		check.Message += ", but these prompts vary too much to rule out chance"
	}
	return check
}

// speedLimit gives the baselines' mean log step time relative to the first, and how far above it a
// candidate may be. With enough baselines that is a prediction bound for one more run.
func (g *Gate) speedLimit() (usual, tolerance float64, basis string) {
	shifts := []float64{0}
	for _, records := range g.otherBaselines {
		if s, ok := g.shiftOf(specdecode.PairRecords(g.baseline.Records, records).Timed(), specdecode.StepMS); ok {
			shifts = append(shifts, s.Value)
		}
	}
	next := stats.PredictNext(shifts)
	if len(shifts) < minBaselinesForSpread || g.limits.SpeedTolerance > 0 {
		return next.Value, cmp.Or(g.limits.SpeedTolerance, DefaultSpeedTolerance), ""
	}
	tolerance = max(minSpeedTolerance, math.Expm1(next.Margin(spreadConfidence)))
	return next.Value, tolerance, fmt.Sprintf(", going by the spread of %d baselines", len(shifts))
}

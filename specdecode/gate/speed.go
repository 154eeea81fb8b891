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

	fewestNights = 3
	// A few nights can agree by luck, so their spread never sets a limit below this.
	leastSpeedTolerance = 0.05
	nightConfidence     = 0.99
)

func (g *Gate) speedCheck(p specdecode.Pairing, at stage) finding {
	check := finding{Check: specdecode.Check{Name: StepTimeCheck, Verdict: specdecode.Skipped}}
	if g.limits.IgnoreSpeed {
		check.Message = "speed is not gated"
		return check
	}
	s, ok := g.shiftOf(p.Where(specdecode.Pair.Undisturbed), specdecode.StepMS)
	if !ok {
		check.Message = "no request has a step time in both runs, free of other clients' traffic"
		return check
	}
	usual, tolerance, basis := g.speedLimit()
	s.Value -= usual
	limit := math.Log1p(tolerance)
	check.Estimate, check.CI = s.Exp()
	check.Limit, check.Prompts = new(1+tolerance), s.prompts
	check.Message = fmt.Sprintf("step time %s over %s, with %.3g%% tolerated%s", moved(check), specdecode.Plural(s.prompts, "prompt"), 100*tolerance, basis)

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
// candidate may be. With enough baselines that is a prediction bound for one more night.
func (g *Gate) speedLimit() (usual, tolerance float64, basis string) {
	shifts := []float64{0}
	for _, night := range g.nights {
		if s, ok := g.shiftOf(specdecode.PairRecords(g.baseline.Records, night).Where(specdecode.Pair.Alike).Where(specdecode.Pair.Undisturbed), specdecode.StepMS); ok {
			shifts = append(shifts, s.Value)
		}
	}
	next := stats.PredictNext(shifts)
	if len(shifts) < fewestNights || g.limits.SpeedTolerance > 0 {
		return next.Value, cmp.Or(g.limits.SpeedTolerance, DefaultSpeedTolerance), ""
	}
	return next.Value, max(leastSpeedTolerance, math.Expm1(next.Margin(nightConfidence))), fmt.Sprintf(", going by the spread of %d baselines", len(shifts))
}

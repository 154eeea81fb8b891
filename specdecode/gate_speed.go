package specdecode

import (
	"cmp"
	"fmt"
	"math"

	"gonum.org/v1/gonum/stat"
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

func (g *Gate) speedCheck(p Pairing, at stage) Check {
	check := Check{Name: StepTimeCheck, Verdict: Skipped}
	if g.limits.IgnoreSpeed {
		check.Message = "speed is not gated"
		return check
	}
	s, ok := g.shiftOf(p.where(pair.undisturbed), stepMS)
	if !ok {
		check.Message = "no request has a step time in both runs, free of other clients' traffic"
		return check
	}
	usual, tolerance, basis := g.speedLimit()
	s.value -= usual
	limit := math.Log1p(tolerance)
	check.Estimate, check.CI = s.exp()
	check.Limit, check.Prompts = new(1+tolerance), s.prompts
	check.Message = fmt.Sprintf("step time %s over %s, with %.3g%% tolerated%s", moved(check), Plural(s.prompts, "prompt"), 100*tolerance, basis)

	// A slow start must not end the run, so an early failure needs the whole interval past the limit.
	floor := limit
	if at.last {
		floor = 0
	}
	switch {
	case s.value <= limit:
		check.Verdict = Pass
	case s.df > 0 && s.value-s.margin(passConfidence) > floor:
		check.Verdict = Regression
	default:
		check.Verdict, check.growth = Inconclusive, s.growthToSettle(passConfidence, s.value)
		check.Message += ", but these prompts vary too much to rule out chance"
	}
	return check
}

// speedLimit gives the baselines' mean log step time relative to the first, and how far above it a
// candidate may be. With enough baselines that is a prediction bound for one more night.
func (g *Gate) speedLimit() (usual, tolerance float64, basis string) {
	shifts := []float64{0}
	for _, night := range g.nights {
		if s, ok := g.shiftOf(Pair(g.baseline.Records, night).where(pair.alike).where(pair.undisturbed), stepMS); ok {
			shifts = append(shifts, s.value)
		}
	}
	usual, nights := stat.Mean(shifts, nil), float64(len(shifts))
	if len(shifts) < fewestNights || g.limits.SpeedTolerance > 0 {
		return usual, cmp.Or(g.limits.SpeedTolerance, DefaultSpeedTolerance), ""
	}
	next := estimate{stdErr: stat.StdDev(shifts, nil) * math.Sqrt(1+1/nights), df: nights - 1}
	return usual, max(leastSpeedTolerance, math.Expm1(next.margin(nightConfidence))), fmt.Sprintf(", going by the spread of %d baselines", len(shifts))
}

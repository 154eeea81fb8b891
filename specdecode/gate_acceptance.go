package specdecode

import (
	"fmt"
	"math"
	"slices"
)

// measure is a figure that a gate can judge acceptance by.
type measure struct {
	name, words string
	of          ratio
}

// tauOrOne counts a reply for which nothing was drafted, so that a drafter that falls silent shows.
func tauOrOne(r *Record) (float64, float64) {
	if r.Spec != nil && r.Spec.Drafts != nil && *r.Spec.Drafts == 0 && r.Tokens > 1 {
		return float64(r.Tokens - 1), float64(r.Tokens - 1)
	}
	return tau(r)
}

// shift is the mean over prompts of a figure's log ratio. Each prompt's weight is its steps in the
// baseline, so that a change in the length of replies moves nothing.
type shift struct {
	estimate
	prompts int
	// exact is the part of the value that comes from identical replies, and so is no noise.
	exact    float64
	allExact bool
	// The prompt that fell furthest, and its log ratio.
	lowest      *Record
	lowestShift float64
}

// shiftOf is false if no prompt has the figure in both runs.
func (g *Gate) shiftOf(p Pairing, f ratio) (shift, bool) {
	s, weights := shift{allExact: true}, 0.0
	var samples []sample
	for _, prompt := range p.having(f).prompts() {
		before, weight := f.over(prompt.baseline)
		now, steps := f.over(prompt.candidate)
		change := math.Log((now / steps) / (before / weight))
		if !finite(change) {
			continue
		}
		samples, weights = append(samples, sample{prompt.category, []float64{weight * change, weight}}), weights+weight
		if g.repeatsExactly(p, prompt) {
			s.exact += weight * change
		} else {
			s.allExact = false
		}
		if change < s.lowestShift {
			s.lowest, s.lowestShift = prompt.baseline[0], change
		}
	}
	if len(samples) == 0 {
		return s, false
	}
	s.estimate = jackknife(samples, func(sums []float64) float64 { return sums[0] / sums[1] })
	s.prompts, s.exact = len(samples), s.exact/weights
	return s, true
}

// repeatsExactly reports whether an unchanged server would have taken the very same steps.
func (g *Gate) repeatsExactly(p Pairing, prompt pairedPrompt) bool {
	for i := range prompt.baseline {
		one := pair{baseline: prompt.baseline[i], candidate: prompt.candidate[i]}
		if !g.greedy || one.estimated() || !p.identical(one) {
			return false
		}
	}
	return true
}

func (p pair) estimated() bool {
	return p.baseline.StepsSource == FromStream || p.candidate.StepsSource == FromStream
}

// growthToSettle is how many times the prompts would shrink a margin to a distance.
func (e estimate) growthToSettle(confidence, distance float64) float64 {
	if e.df == 0 || distance == 0 {
		return 0
	}
	shortfall := e.margin(confidence) / distance
	return shortfall * shortfall
}

func (g *Gate) acceptanceChecks(p Pairing, at stage) []Check {
	steps, taus := measure{"tokens_per_step", "tokens per step", tokensPerStep}, measure{"tau", "tau", tauOrOne}
	withSteps, withTau := p.having(steps.of).Requests(), p.having(taus.of).Requests()
	expected := p.where(func(one pair) bool { return supports(steps.of, one.baseline) || supports(tau, one.baseline) }).Requests()
	switch judged := max(withSteps, withTau); {
	case 2*judged < expected || judged == 0 && at.last:
		return []Check{{Name: steps.name, Verdict: Invalid, Message: fmt.Sprintf(
			"only %d of %s can be judged by steps or tau in both runs: check that the server's metrics are reachable, as they were for the baseline",
			judged, Plural(p.Requests(), "request"))}}
	case judged == 0:
		return []Check{{Name: steps.name, Verdict: Inconclusive, Message: "no reply so far can be judged"}}
	case 10*withSteps < 9*withTau:
		return g.measureChecks(p, taus, at)
	case withTau > 0 && slices.ContainsFunc(p.pairs, pair.estimated):
		// Merged chunks can hide a fall in tokens per step, but not in tau.
		return slices.Concat(g.measureChecks(p, steps, at), g.measureChecks(p, taus, at))
	}
	return g.measureChecks(p, steps, at)
}

// measureChecks judges all prompts together, each category, and the long prompts.
func (g *Gate) measureChecks(p Pairing, m measure, at stage) []Check {
	var checks []Check
	add := func(check Check, part Pairing, where string, overall bool) {
		if s, ok := g.shiftOf(part, m.of); ok {
			checks = append(checks, g.judgeShift(check, s, m.words+where, overall, at))
		}
	}
	add(Check{Name: m.name}, p, "", true)
	if names, parts := p.ByCategory(); len(names) > 1 {
		for _, name := range names {
			add(Check{Name: m.name, Category: name}, parts[name], " in "+name, false)
		}
	}
	const fewestLong = 4
	length := g.longPromptTokens()
	if long := p.where(func(one pair) bool { return one.baseline.PromptTokens > length }); len(long.prompts()) >= fewestLong {
		add(Check{Name: m.name + "_long_prompts"}, long, fmt.Sprintf(" on prompts of over %d tokens", length), false)
	}
	return checks
}

// longPromptTokens is twice the median: a drafter with a short context fails only on such prompts.
func (g *Gate) longPromptTokens() int {
	lengths := make([]int, len(g.baseline.Records))
	for i := range lengths {
		lengths[i] = g.baseline.Records[i].PromptTokens
	}
	slices.Sort(lengths)
	return 2 * lengths[len(lengths)/2]
}

func (g *Gate) judgeShift(check Check, s shift, subject string, overall bool, at stage) Check {
	const collapse = 0.75 // a prompt that keeps less than this is worth naming, and worth looking on for
	tolerance := g.limits.Tolerance
	if !overall {
		tolerance *= 2
	}
	limit := math.Log1p(-tolerance)
	check.Estimate, check.CI = s.exp()
	check.Limit, check.Prompts, check.uneasy = new(1-tolerance), s.prompts, s.lowestShift < math.Log(collapse)
	check.Message = fmt.Sprintf("%s %s over %s, with %.3g%% tolerated", subject, moved(check), Plural(s.prompts, "prompt"), 100*tolerance)

	switch past := s.value < limit; {
	case past && s.exact < limit && at.mayPass:
		check.Verdict = Regression
		check.Message += "; the fall is in identical replies, so it is exact"
	case past && s.df > 0 && s.value+s.margin(failConfidence) < 0:
		check.Verdict = Regression
	case past:
		check.Verdict, check.growth = Inconclusive, s.growthToSettle(failConfidence, s.value)
		check.Message += ", but these prompts vary too much to rule out chance"
	case !overall || s.allExact && at.last || s.df > 0 && s.value-s.margin(passConfidence) >= limit:
		check.Verdict = Pass
	default:
		check.Verdict, check.growth = Inconclusive, s.growthToSettle(passConfidence, s.value-limit)
		check.Message += ", but a larger fall cannot be ruled out"
	}
	if check.uneasy {
		check.Message += fmt.Sprintf("; %s fell most, by %.0f%%", s.lowest.Name(), -100*math.Expm1(s.lowestShift))
	}
	return check
}

// moved puts a check's ratio into words.
func moved(c Check) string {
	change := 100 * (*c.Estimate - 1)
	text := fmt.Sprintf("rose %.1f%%", change)
	switch {
	case math.Abs(change) < 0.05:
		text = "did not change"
	case change < 0:
		text = fmt.Sprintf("fell %.1f%%", -change)
	}
	if c.CI != nil && c.CI.HalfWidth() >= 0.0005 {
		text += fmt.Sprintf(" (%+.1f%% to %+.1f%%)", 100*(c.CI[0]-1), 100*(c.CI[1]-1))
	}
	return text
}

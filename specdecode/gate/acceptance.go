package gate

import (
	"fmt"
	"math"
	"slices"

	"speceval/specdecode"
	"speceval/specdecode/stats"
)

// metric is a figure that a gate can judge acceptance by.
type metric struct {
	name, words string
	of          specdecode.Ratio
}

// tauOrOne counts a reply for which nothing was drafted, so that a drafter that falls silent shows.
func tauOrOne(r *specdecode.Record) (float64, float64) {
	if r.Spec != nil && r.Spec.Drafts != nil && *r.Spec.Drafts == 0 && r.Tokens > 1 {
		return float64(r.Tokens - 1), float64(r.Tokens - 1)
	}
	return specdecode.Tau(r)
}

// shift is the mean over prompts of a figure's log ratio. Each prompt's weight is its steps in the
// baseline, so that a change in the length of replies moves nothing.
type shift struct {
	stats.Estimate
	prompts int
	// exact is the weighted sum over identical replies, in which a drafter that repeats itself has no noise.
	exact    float64
	allExact bool
	// The prompt that fell furthest, and its log ratio.
	lowest      *specdecode.Record
	lowestShift float64
}

// shiftOf is false if no prompt has the figure in both runs.
func (g *Gate) shiftOf(p specdecode.Pairing, f specdecode.Ratio) (shift, bool) {
	s := shift{allExact: true}
	var samples []stats.Sample
	for _, prompt := range p.Samples(f) {
		before, weight := f.Over(prompt.Baseline)
		now, steps := f.Over(prompt.Candidate)
		change := math.Log((now / steps) / (before / weight))
		if !stats.Finite(change) {
			continue
		}
		samples = append(samples, stats.Sample{Stratum: prompt.Category, Sums: []float64{weight * change, weight}})
		if g.sameReplies(p, prompt) {
			s.exact += weight * change
		} else {
			s.allExact = false
		}
		if change < s.lowestShift {
			s.lowest, s.lowestShift = prompt.Baseline[0], change
		}
	}
	if len(samples) == 0 {
		return s, false
	}
	s.Estimate = stats.Jackknife(samples, stats.Quotient)
	s.prompts = len(samples)
	return s, true
}

// drafterRepeats reports whether a change in the steps of identical replies is no chance. Some drafters never repeat
// themselves, and then few replies take the very same steps, and the rest differ in both directions.
func (g *Gate) drafterRepeats(p specdecode.Pairing, f specdecode.Ratio) bool {
	var same, fell, rose int
	for _, prompt := range p.Samples(f) {
		tokens, before := f.Over(prompt.Baseline)
		switch _, now := f.Over(prompt.Candidate); {
		case !g.sameReplies(p, prompt), now == before && before == tokens: // without a hit, any drafter repeats
		case now == before:
			same++
		case now > before:
			fell++
		default:
			rose++
		}
	}
	const fewestOneWay = 8
	return same >= fell+rose || (rose == 0 && fell >= fewestOneWay)
}

// sameReplies reports whether the drafter had the same text to predict, and its steps were counted exactly.
func (g *Gate) sameReplies(p specdecode.Pairing, prompt specdecode.PairedPrompt) bool {
	for i := range prompt.Baseline {
		one := specdecode.Pair{Baseline: prompt.Baseline[i], Candidate: prompt.Candidate[i]}
		if !g.baseline.Workload.Greedy() || estimated(one) || !p.Identical(one) {
			return false
		}
	}
	return true
}

func estimated(p specdecode.Pair) bool {
	return p.Baseline.StepsSource == specdecode.FromStream || p.Candidate.StepsSource == specdecode.FromStream
}

func (g *Gate) acceptanceChecks(p specdecode.Pairing, at stage) []finding {
	steps := metric{"tokens_per_step", "tokens per step", specdecode.TokensPerStep}
	taus := metric{"tau", "tau", tauOrOne}
	withSteps, withTau := p.Having(steps.of).Requests(), p.Having(taus.of).Requests()
	expected := p.Where(func(one specdecode.Pair) bool {
		return steps.of.Known(one.Baseline) || specdecode.Ratio(specdecode.Tau).Known(one.Baseline)
	}).Requests()
	switch judged := max(withSteps, withTau); {
	case 2*judged < expected || judged == 0 && at.last:
		return []finding{newFinding(steps.name, specdecode.Invalid, fmt.Sprintf(
			"only %d of %s can be judged by steps or tau in both runs: "+
				"check that the server's metrics are reachable, as they were for the baseline",
			judged, specdecode.Plural(p.Requests(), "request")))}
	case judged == 0:
		return []finding{newFinding(steps.name, specdecode.Inconclusive, "no reply so far can be judged")}
	case 10*withSteps < 9*withTau: // steps are known for under 90% of the replies that have a tau
		return g.metricChecks(p, taus, at)
	case withTau > 0 && slices.ContainsFunc(p.Pairs, estimated):
		// Merged chunks can hide a fall in tokens per step, but not in tau.
		return slices.Concat(g.metricChecks(p, steps, at), g.metricChecks(p, taus, at))
	}
	return g.metricChecks(p, steps, at)
}

// metricChecks judges all prompts together, each category, and the long prompts.
func (g *Gate) metricChecks(p specdecode.Pairing, m metric, at stage) []finding {
	var checks []finding
	repeats := g.drafterRepeats(p, m.of)
	add := func(check specdecode.Check, where string, fewest int, within func(*specdecode.Record) bool) {
		s, ok := g.shiftOf(p.Where(func(one specdecode.Pair) bool { return within(one.Baseline) }), m.of)
		if !ok || s.prompts < fewest {
			return
		}
		// An exact fall is spread over the whole baseline, as if the prompts still to come were unchanged.
		s.exact /= g.baselineWeight(m.of, within)
		if !repeats {
			s.exact, s.allExact = 0, false
		}
		checks = append(checks, g.judgeShift(finding{Check: check}, s, m.words+where, where == "", at))
	}
	add(specdecode.Check{Name: m.name}, "", 1, func(*specdecode.Record) bool { return true })
	if parts := p.ByCategory(); len(parts) > 1 {
		for _, part := range parts {
			category := part.Category()
			add(specdecode.Check{Name: m.name, Category: category}, " in "+category, 1,
				func(r *specdecode.Record) bool { return r.Category == category })
		}
	}
	const minLongPrompts = 4
	length := g.longPromptTokens()
	add(specdecode.Check{Name: m.name + "_long_prompts"}, fmt.Sprintf(" on prompts of over %d tokens", length),
		minLongPrompts, func(r *specdecode.Record) bool { return r.PromptTokens > length })
	return checks
}

func (g *Gate) baselineWeight(f specdecode.Ratio, within func(*specdecode.Record) bool) (total float64) {
	for i := range g.baseline.Records {
		if r := &g.baseline.Records[i]; within(r) {
			_, weight := f(r)
			total += weight
		}
	}
	return total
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

func (g *Gate) judgeShift(check finding, s shift, subject string, overall bool, at stage) finding {
	const suspectRatio = 0.75 // a prompt that falls below this is named, and rules out an early pass
	tolerance := g.limits.Tolerance
	if !overall {
		tolerance *= 2
	}
	limit := math.Log1p(-tolerance)
	check.Estimate, check.CI = s.Exp()
	check.Limit, check.Prompts = new(1-tolerance), s.prompts
	check.suspect = s.lowestShift < math.Log(suspectRatio)
	check.Message = fmt.Sprintf("%s %s over %s, with %.3g%% tolerated",
		subject, describeChange(check), specdecode.Plural(s.prompts, "prompt"), 100*tolerance)

	// A tolerated fall often strays past the limit in a few prompts, so an early failure needs its interval there.
	surelyPast := s.Value+s.Margin(passConfidence) < limit
	fell := s.Value+s.Margin(failConfidence) < 0
	const fewestInPart = 6 // among several smaller parts, one's interval misses too often
	switch past := s.Value < limit; {
	case past && s.exact < limit && at.mayPass:
		check.Verdict = specdecode.Regression
		check.Message += "; the fall is in identical replies, so it is exact"
	case past && fell && (surelyPast || at.last), surelyPast && at.last && (overall || s.prompts >= fewestInPart):
		check.Verdict = specdecode.Regression
	case past:
		check.Verdict, check.growth = specdecode.Inconclusive, s.GrowthToSettle(failConfidence, s.Value)
		check.Message += ", but these prompts vary too much to rule out chance"
	case !overall || s.allExact && at.last || s.Value-s.Margin(passConfidence) >= limit:
		check.Verdict = specdecode.Pass
	default:
		check.Verdict, check.growth = specdecode.Inconclusive, s.GrowthToSettle(passConfidence, s.Value-limit)
		check.Message += ", but a larger fall cannot be ruled out"
	}
	if check.suspect {
		check.Message += fmt.Sprintf("; %s fell most, by %.0f%%", s.lowest.Name(), -100*math.Expm1(s.lowestShift))
	}
	return check
}

// describeChange puts a check's ratio into words. It leaves out what would round to 0.0%.
func describeChange(c finding) string {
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

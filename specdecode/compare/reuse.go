package compare

import (
	"cmp"
	"slices"

	"speceval/specdecode"
	"speceval/specdecode/stats"
	"speceval/specdecode/steady"
)

// Each function here finds a run that was quick because it reused earlier work, and not because it speculated.

// remembered finds a level of a load test that repeated prompts to a remembering drafter, or two runs on one
// process of which the later was drafted better.
func remembered(baseline, candidate specdecode.Run) bool {
	a, b := baseline.Setup, candidate.Setup
	oneProcess := a.Started != 0 && a.Started == b.Started && a.Difference(b, specdecode.OfModelID) == nil
	return (oneProcess && steady.Remembers(firstTimes(baseline), firstTimes(candidate))) ||
		slices.ContainsFunc(slices.Concat(baseline.Levels, candidate.Levels),
			func(l specdecode.Level) bool { return l.Remembered() })
}

// firstTimes leaves out what a run knows to have been remembered, which is in no figure.
func firstTimes(run specdecode.Run) []specdecode.Record {
	return slices.DeleteFunc(slices.Clone(run.AllRecords()),
		func(r specdecode.Record) bool { return r.Has(specdecode.DrafterRemembers) })
}

// replayed finds replies of one model that came quicker than any drafter could make them, with no counter to show
// that a server made them at all.
func replayed(baseline, candidate specdecode.Run, pairs specdecode.Pairing) bool {
	speedup, _ := ratioOf(pairs.Timed().Samples, specdecode.TokensPerSecond)
	if speedup == nil || baseline.Setup.Difference(candidate.Setup, specdecode.OfModel) != nil {
		return false
	}
	quicker, gain := candidate, *speedup
	if gain < 1 {
		quicker, gain = baseline, 1/gain
	}
	counted := slices.ContainsFunc(quicker.Levels, func(l specdecode.Level) bool { return l.Work != nil }) ||
		slices.ContainsFunc(quicker.Records, func(r specdecode.Record) bool {
			return r.StepsSource == specdecode.FromCounters ||
				(r.Spec != nil && r.Spec.Source == specdecode.FromCounters)
		})
	const usualLongestDraft = 5
	return !counted && gain > (1+stats.RunNoise)*float64(1+max(quicker.Setup.K, usualLongestDraft))
}

// cached finds a change in speed that rests on a quicker first token, which no drafter gives. On an engine that
// takes a cache salt, a gateway may have dropped it.
func cached(baseline, candidate specdecode.Run, pairs specdecode.Pairing) bool {
	if baseline.Workload.Load { // its requests begin with text of their own, and wait in queues
		return false
	}
	timed := pairs.Timed()
	wait, _ := ratioOf(timed.Samples, specdecode.FirstTokenMS)
	causes := causesOf(timed)
	const worthSaying = 0.05
	if wait == nil || causes == nil || !stats.Exceeds(causes.FirstToken, worthSaying) {
		return false
	}
	const quicker, muchQuicker = 0.8, 0.5
	alike := baseline.Setup.Difference(candidate.Setup, specdecode.OfEngine|specdecode.OfModel) == nil
	step, _ := ratioOf(timed.Samples, specdecode.StepMS)
	switch {
	case *wait < quicker && candidate.Warned(specdecode.PrefixCache):
		return true
	case *wait < 1: // a quicker machine has the quicker step too
		return alike && *wait < muchQuicker*min(*cmp.Or(step, new(1.0)), 1)
	}
	// A draft model's own prefill takes time, but not several times the target's.
	return baseline.Warned(specdecode.PrefixCache) && *wait > 2/muchQuicker
}

package compare

import (
	"cmp"
	"slices"

	"speceval/specdecode"
	"speceval/specdecode/stats"
	"speceval/specdecode/steady"
)

// Each function here finds a run that was quick because it reused earlier work, and not because it speculated.

// Remembers finds a run whose drafter may have met its prompts before, a level of a load test that repeated them to
// such a drafter, or two runs on one process of which the later was drafted better.
func Remembers(baseline, candidate specdecode.Run) bool {
	return baseline.MayHaveRemembered || candidate.MayHaveRemembered ||
		(oneProcess(baseline, candidate) && steady.Remembers(firstTimes(baseline), firstTimes(candidate))) ||
		slices.ContainsFunc(slices.Concat(baseline.Levels, candidate.Levels),
			func(l specdecode.Level) bool { return l.Remembered() })
}

func oneProcess(a, b specdecode.Run) bool {
	started := a.Setup.Started
	return started != 0 && started == b.Setup.Started && a.Setup.Difference(b.Setup, specdecode.OfModelID) == nil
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
	unsalted := baseline.Warned(specdecode.PrefixCache) || candidate.Warned(specdecode.PrefixCache)
	if wait == nil || causes == nil { // the second of two runs on one server had its prompts cached, to unknown effect
		mayBeOne := baseline.Setup.Difference(candidate.Setup, specdecode.OfAnything) == nil &&
			!specdecode.Interleaved(baseline, candidate) && candidate.Warned(specdecode.BufferedStream)
		return unsalted && (oneProcess(baseline, candidate) || mayBeOne)
	}
	if !stats.Exceeds(causes.FirstToken, worthSaying) {
		return false
	}
	// A quicker machine has the quicker step too, and a draft model's prefill takes less than the target's.
	const sooner, muchSooner, draftPrefill = 1.25, 2, 2
	step, _ := ratioOf(timed.Samples, specdecode.StepMS)
	pace, quicker, gain := *cmp.Or(step, new(1.0)), candidate, 1 / *wait
	if *wait > 1 {
		pace, quicker, gain = 1/pace, baseline, *wait
		if !oneProcess(baseline, candidate) {
			gain /= draftPrefill
		}
	}
	gain *= min(pace, 1)
	if quicker.Warned(specdecode.PrefixCache) || oneProcess(baseline, candidate) {
		return gain > sooner
	}
	alike := baseline.Setup.Difference(candidate.Setup, specdecode.OfEngine|specdecode.OfModel) == nil
	return alike && gain > muchSooner
}

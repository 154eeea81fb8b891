// Package advise predicts what each draft length would give, and says which to use.
package advise

import (
	"errors"
	"fmt"
	"slices"

	"speceval/specdecode"
	"speceval/specdecode/compare"
	"speceval/specdecode/stats"
)

// Runs advises from runs of one model and drafter, or from one level of each of some load tests. A run that is known
// not to speculate is one more baseline, and one that is given twice counts once.
func Runs(baselines, others []specdecode.Run) (Advice, error) {
	var runs []specdecode.Run
	var warnings specdecode.Warnings
	var sources []source
	all := slices.Concat(baselines, others)
	longest, longestK := 0, 0
	for i, run := range all {
		k, err := draftLength(run, i < len(baselines))
		if err != nil {
			return Advice{}, fmt.Errorf("no advice from %s: %w", run.Name, err)
		}
		// What the user calls a baseline is one, and k may show only in the counts.
		if run.Setup.K = k; k == 0 {
			run.Setup.Speculation = specdecode.SpeculationOff
		}
		if slices.ContainsFunc(
			runs,
			func(other specdecode.Run) bool { return k == other.Setup.K && run.IsCopyOf(other) },
		) {
			continue
		}
		if k > longestK {
			longest, longestK = i, k
		}
		allowed, err := checkAlike(runs, run)
		if err != nil {
			return Advice{}, err
		}
		runs, sources = append(runs, run), append(sources, sourceOf(run))
		warnings.Add("", allowed...)
		warnings.Add(run.Name, compare.Caveats(run)...)
	}
	if longestK == 0 {
		return Advice{}, errors.New("none of these runs speculates: advise needs a run with speculation, at any k")
	}
	objection, objectedTo := firstObjection(runs, &warnings)
	advice, err := predict(sources, objection == "")
	if err != nil {
		return Advice{}, fmt.Errorf("no advice from %s: %w", all[longest].Name, err)
	}
	advice.Objection, advice.ObjectedTo, advice.Longest = objection, objectedTo, longest
	advice.Warnings.Add("", warnings...)
	return advice, nil
}

// sourceOf leaves out the replies that say nothing of the drafter as the advice will meet it.
func sourceOf(run specdecode.Run) source {
	s := source{K: run.Setup.K, AcceptPerPos: run.Overall.AcceptPerPos, UnderLoad: run.Workload.Load}
	if !s.UnderLoad { // two servers take turns too slowly under load to share their noise
		s.Pairing = run.Pairing
	}
	unlikeAlone := run.Warned(specdecode.BatchAcceptanceDiffers)
	s.Records = slices.DeleteFunc(slices.Clone(run.AllRecords()), func(r specdecode.Record) bool {
		return r.Has(specdecode.DrafterRemembers) || (unlikeAlone && r.Batch > 0)
	})
	return s
}

// draftLength is 0 for a run without speculation.
func draftLength(run specdecode.Run, baseline bool) (int, error) {
	switch speculation := run.Setup.Speculation; {
	case len(run.AllRecords()) == 0:
		return 0, errors.New("it has no finished request")
	case baseline && speculation == specdecode.SpeculationOn:
		return 0, errors.New("it speculates, and a baseline must not. Give it as a RESULT, without --baseline")
	case baseline || speculation == specdecode.SpeculationOff:
		return 0, nil
	case speculation != specdecode.SpeculationOn:
		return 0, errors.New("it shows no speculation. If the server had none, give it as --baseline; " +
			"if it had, measure again with its metrics on")
	}
	return chainLength(run.Setup.Server, run.Overall.Figures)
}

// checkAlike refuses a run whose step times or acceptance do not lie on one curve over k with the earlier ones.
func checkAlike(earlier []specdecode.Run, run specdecode.Run) (specdecode.Warnings, error) {
	for _, other := range earlier {
		if d := other.Setup.Difference(run.Setup, specdecode.OfAllButK); d != nil {
			return nil, fmt.Errorf("%s and %s must differ only in k, but the %s. "+
				"`speceval compare` ranks different set-ups", other.Name, run.Name, d.Contrast())
		}
	}
	if len(earlier) == 0 {
		return nil, nil
	}
	return compare.Check(earlier[0], run)
}

// firstObjection judges each run as compare would: against the one that drafts least, which is the baseline if
// there is one, and for drift also against the first run at each shorter draft length.
func firstObjection(runs []specdecode.Run, warnings *specdecode.Warnings) (objection compare.Objection, to string) {
	byLength := func(a, b specdecode.Run) int { return a.Setup.K - b.Setup.K }
	lightest := slices.MinFunc(runs, byLength)
	for _, run := range runs {
		objection = compare.ObjectAlone(run)
		if run.Setup.K > lightest.Setup.K {
			objection = compare.Object(lightest, run)
		}
		if objection == "" && run.MayHaveRemembered {
			objection = compare.Remembered
		}
		if (compare.Judgement{Objection: objection}).Excluded() {
			return objection, run.Name
		}
	}
	for _, group := range stats.GroupBy(runs, func(run specdecode.Run) int { return run.Setup.K }) {
		for _, run := range runs {
			pair := []specdecode.Run{group[0], run}
			slices.SortStableFunc(pair, byLength)
			if ratio := compare.Drifted(pair[0], pair[1]); ratio != nil {
				warnings.Addf(specdecode.UnsteadyTiming,
					"a step in %s took only %.2fx as long as one in %s, which does less work: "+
						"the runs were not made alike. Measure again on one idle machine",
					pair[1].Name, *ratio, pair[0].Name)
				return compare.Drift, pair[1].Name
			}
		}
	}
	return "", ""
}

package gate

import (
	"errors"
	"fmt"
	"slices"

	"speceval/specdecode"
	"speceval/specdecode/compare"
)

// New makes a gate whose reference is the first baseline. The others must be runs of the same set-up.
func New(baselines []specdecode.Run, limits Limits) (*Gate, error) {
	first := baselines[0]
	for i, run := range baselines {
		if err := checkBaseline(run, baselines[:i]); err != nil {
			return nil, fmt.Errorf("%s cannot be a baseline: %w", run.Name, err)
		}
	}
	if !specdecode.KnownInAny(specdecode.TokensPerStep, first.Records) &&
		!specdecode.KnownInAny(specdecode.Tau, first.Records) {
		return nil, fmt.Errorf("cannot gate against %s: its requests have neither steps nor tau, "+
			"so there is no acceptance to judge by: make the baseline with `speceval run` "+
			"on a server that reports them, or use `speceval compare`", first.Name)
	}
	if err := checkBatches(first.Records); err != nil {
		return nil, fmt.Errorf("cannot gate against %s: %w", first.Name, err)
	}
	g := &Gate{baseline: first, limits: limits, looks: planLooks(first.Records)}
	for _, other := range baselines[1:] {
		if _, err := compare.Check(first, other); err != nil {
			return nil, err
		}
		const aspects = specdecode.OfEngine | specdecode.OfModel | specdecode.OfSpeculation | specdecode.OfDraftLength
		if d := first.Setup.Difference(other.Setup, aspects); d != nil {
			return nil, fmt.Errorf("%s has %s=%s, and %s has %[2]s=%[5]s: a gate watches one set-up",
				first.Name, d.Name, d.First, other.Name, d.Second)
		}
		g.otherBaselines = append(g.otherBaselines, other.Records)
	}
	return g, nil
}

// checkSetup refuses a candidate that was set up otherwise on purpose. Speculation that went off is a regression.
func (g *Gate) checkSetup(candidate specdecode.Setup) error {
	const advice = "a gate watches one set-up, and `speceval compare` weighs one against another"
	if g.baseline.Setup.Speculation == specdecode.SpeculationOff && candidate.Speculation == specdecode.SpeculationOn {
		return errors.New("the baseline did not speculate, and this server does: " + advice)
	}
	if d := g.baseline.Setup.Difference(candidate, specdecode.OfDraftLength); d != nil {
		return fmt.Errorf("the baseline has k=%s, and this server has k=%s: %s", d.First, d.Second, advice)
	}
	return nil
}

// checkBaseline refuses one of the baselines that cannot serve beside the earlier ones.
func checkBaseline(run specdecode.Run, earlier []specdecode.Run) error {
	switch {
	case run.Workload.Load:
		return errors.New("it is a load test, which `speceval compare` can weigh")
	case run.StoppedEarly:
		return errors.New("a gate stopped it early; make one with `speceval run`")
	case run.Workload.Unfinished:
		return errors.New("it is unfinished; complete it with `speceval run --resume`")
	case run.OutputCheck.IsCorrupt():
		return errors.New("its server's output was corrupt; make one on a server that passes `speceval verify`")
	case run.Verdict == specdecode.Regression:
		return errors.New("it failed a gate; to accept the change, make a new one with `speceval run`")
	case run.Setup.Speculation == specdecode.SpeculationOn && !showsDrafts(run):
		return errors.New("its server was set to speculate but drafted nothing, so any server would pass: " +
			"see the warnings of `speceval report`")
	case run.Warned(specdecode.DrafterRemembers):
		return errors.New("its drafter remembered earlier replies; make one without --repeats, " +
			"and start the server afresh for it and for each gate")
	case run.Warned(specdecode.AcceptanceChanged):
		return errors.New("its acceptance changed on the way (acceptance_changed); make one on a steady server")
	case slices.ContainsFunc(earlier, run.IsCopyOf):
		return errors.New("the same run is given twice, which would hide the spread between nights")
	}
	return nil
}

// showsDrafts goes by the counts, or by the steps where there are none.
func showsDrafts(run specdecode.Run) bool {
	drafted := func(b specdecode.Batch) bool { return b.Spec != nil && b.Spec.DraftTokens > 0 }
	return run.Overall.Tau != nil || slices.ContainsFunc(run.Batches, drafted) ||
		specdecode.NewSetup("", specdecode.Server{}, run.Records, nil).Speculation == specdecode.SpeculationOn
}

// countUnjudgeable counts the requests in batches that lack their own steps. Tau stands in only on a server that
// counts no steps at all, since it cannot see drafts becoming rarer.
func countUnjudgeable(records []specdecode.Record) (count int) {
	countsSteps := slices.ContainsFunc(records, func(r specdecode.Record) bool { return r.Steps != nil })
	for i := range records {
		if r := &records[i]; r.Batch > 0 && r.Steps == nil && (countsSteps || !specdecode.Ratio(tauOrOne).Known(r)) {
			count++
		}
	}
	return count
}

// checkBatches refuses a run in which too few requests can be paired.
func checkBatches(records []specdecode.Record) error {
	if lost := countUnjudgeable(records); specdecode.Sparse(lost, len(records)) {
		return fmt.Errorf("%d of its %d requests were in batches, and have no count of steps of their own: "+
			"see its warnings, or make the baseline with a lower --concurrency or none", lost, len(records))
	}
	return nil
}

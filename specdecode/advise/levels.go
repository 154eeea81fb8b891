package advise

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"speceval/specdecode"
	"speceval/specdecode/compare"
)

// LevelAdvice is the advice for one load, or the reason why there is none.
type LevelAdvice struct {
	specdecode.Load
	*Advice
	Refusal string `json:"refusal,omitempty"`
}

// Levels advises for each level that all the load tests have finished, from the lightest. It fails if it can advise
// for none.
func Levels(baselines, others []specdecode.Run) ([]LevelAdvice, error) {
	all := slices.Concat(baselines, others)
	for _, run := range all[1:] {
		if _, err := compare.Check(all[0], run); err != nil {
			return nil, err
		}
	}
	var levels []LevelAdvice
	var firstErr error
	for _, first := range all[0].Levels {
		var runs []specdecode.Run
		var err error
		for _, run := range all {
			if level := run.FinishedLevel(first.Load); level != nil {
				runs, err = append(runs, run.AtLevel(*level)), cmp.Or(err, compare.CheckLevels(first, *level))
			}
		}
		if len(runs) < len(all) {
			continue
		}
		advice, adviceErr := Runs(runs[:len(baselines)], runs[len(baselines):])
		if err = cmp.Or(err, adviceErr); err != nil {
			firstErr = cmp.Or(firstErr, fmt.Errorf("at %s, %w", first.Name(), err))
			levels = append(levels, LevelAdvice{Load: first.Load, Refusal: err.Error()})
			continue
		}
		if first.Rate > 0 {
			advice.Warnings.Addf(specdecode.RoughAdvice, "at a fixed rate a quicker server has fewer requests in "+
				"flight, so the cost of a step at an unmeasured k is less sure than its interval says")
		}
		levels = append(levels, LevelAdvice{Load: first.Load, Advice: &advice})
	}
	if !slices.ContainsFunc(levels, func(l LevelAdvice) bool { return l.Advice != nil }) {
		return nil, cmp.Or(firstErr,
			errors.New("the load tests have no finished level in common: use the same --concurrency and --rate"))
	}
	slices.SortStableFunc(levels, func(a, b LevelAdvice) int { return a.Compare(b.Load) })
	return levels, nil
}

package compare

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"speceval/specdecode"
	"speceval/specdecode/stats"
)

// LevelChange is the change at one level of two load tests. Speedup is one stream's.
type LevelChange struct {
	specdecode.Load
	Change
	ThroughputRatio *float64 `json:"throughput_ratio,omitempty"` // of output_tokens_per_s
	// Broken is set if more of the candidate's requests failed, looped or were blank: no gain counts then.
	Broken bool `json:"spoilt,omitempty"`
	Judgement
}

// levelChange uses every request of both levels, since requests that overlap cannot be left out
// and a time limit lets the faster server do more. Prompts that the levels share are paired.
func levelChange(baseline, candidate specdecode.Level) LevelChange {
	var prompts []specdecode.PairedPrompt
	index := map[specdecode.PromptKey]int{}
	for _, records := range specdecode.ByPrompt(baseline.Records) {
		index[records[0].PromptKey()] = len(prompts)
		prompts = append(prompts, specdecode.PairedPrompt{Category: records[0].Category, Baseline: records})
	}
	for _, records := range specdecode.ByPrompt(candidate.Records) {
		if i, shared := index[records[0].PromptKey()]; shared {
			prompts[i].Candidate = records
		} else {
			prompts = append(prompts, specdecode.PairedPrompt{Category: records[0].Category, Candidate: records})
		}
	}
	all := func(specdecode.Ratio) []specdecode.PairedPrompt { return prompts }
	c := LevelChange{Load: baseline.Load, Change: changeOf(all, all),
		ThroughputRatio: specdecode.RatioOf(candidate.OutputTokensPerS, baseline.OutputTokensPerS)}
	c.Prompts = len(prompts)
	// A level's own figures may come from counters, which no prompt has a share in.
	prefer := func(value **float64, interval **stats.Interval, counted *float64) {
		if counted != nil && (*value == nil || math.Abs(*counted-**value) > 1e-9) {
			*value, *interval = counted, nil
		}
	}
	prefer(&c.Speedup, &c.CI.Speedup, specdecode.RatioOf(candidate.TokensPerS, baseline.TokensPerS))
	prefer(&c.TauRatio, &c.CI.TauRatio, specdecode.RatioOf(candidate.Tau, baseline.Tau))
	prefer(&c.TokensPerStepRatio, &c.CI.TokensPerStepRatio,
		specdecode.RatioOf(candidate.TokensPerStep, baseline.TokensPerStep))
	prefer(&c.StepTimeRatio, &c.CI.StepTimeRatio, specdecode.RatioOf(candidate.StepMS, baseline.StepMS))
	return c
}

// SignificantAtLevel goes by size alone where there is no interval, as when one prompt is sent many times.
func SignificantAtLevel(ratio *float64, interval *stats.Interval, noise float64) bool {
	if ratio != nil && interval == nil {
		return stats.Exceeds(*ratio, cmp.Or(noise, stats.RunNoise))
	}
	return stats.Significant(ratio, interval, noise)
}

// compareLevels takes the levels that both load tests have, from the lightest.
func (c *Candidate) compareLevels(baseline specdecode.Run) (warnings specdecode.Warnings, err error) {
	for _, before := range baseline.Levels {
		now := c.Run.FinishedLevel(before.Load)
		if now == nil || before.Unfinished {
			continue
		}
		if err := CheckLevels(before, *now); err != nil {
			return nil, err
		}
		change := levelChange(before, *now)
		objection := Object(baseline.AtLevel(before), c.Run.AtLevel(*now))
		significant := SignificantAtLevel(change.Speedup, change.CI.Speedup, stats.RunNoise)
		change.Judgement = judge(change.Speedup, significant, objection)
		change.Broken = objection == BrokenReplies
		c.Levels = append(c.Levels, change)
		if shared := before.Prompts + now.Prompts - change.Prompts; 0 <= shared && 4*shared < 3*change.Prompts {
			warnings.Addf(specdecode.PartlyCompared, "at %s, only %d of %s were sent to both servers, so the choice "+
				"of prompts is part of the change", now.Name(), shared, specdecode.Plural(change.Prompts, "prompt"))
		}
		if before.Failed+now.Failed > 0 {
			warnings.Addf(specdecode.PartlyCompared,
				"at %s, %s failed (%d in the baseline), and only the rest are compared",
				now.Name(), specdecode.Plural(now.Failed, "request"), before.Failed)
		}
	}
	if c.Levels == nil {
		return nil, errors.New("they have no level in common that both finished: use the same --concurrency and --rate")
	}
	if len(c.Levels) < max(len(baseline.Levels), len(c.Run.Levels)) {
		warnings.Addf(specdecode.PartlyCompared,
			"it has %s and the baseline %d, and only the %d in both can be compared",
			specdecode.Plural(len(c.Run.Levels), "level"), len(baseline.Levels), len(c.Levels))
	}
	slices.SortStableFunc(c.Levels, func(a, b LevelChange) int { return a.Compare(b.Load) })
	if end := slices.IndexFunc(c.Levels, func(l LevelChange) bool { return !l.Recommended() }); end >= 0 {
		c.StopsPayingAt = c.Levels[end].Name()
	}
	return warnings, nil
}

// CheckLevels refuses a level of whole conversations beside one of their first turns only.
func CheckLevels(a, b specdecode.Level) error {
	followUps := func(l specdecode.Level) (count int) {
		for i := range l.Records {
			count += min(l.Records[i].Turn, 1)
		}
		return count
	}
	// A time limit can cut a few conversations short.
	if x, y := followUps(a), followUps(b); min(x, y) == 0 && 4*(x+y) > max(len(a.Records), len(b.Records)) {
		return fmt.Errorf("at %s, one sent whole conversations and the other only their first turns: "+
			"measure that one again", a.Name())
	}
	return nil
}

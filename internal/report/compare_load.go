package report

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"speceval/internal/result"
	"speceval/specdecode"
)

func (c *Candidate) compareLoads(baseline *result.File) ([]specdecode.Warning, error) {
	var warnings []specdecode.Warning
	for _, before := range baseline.Levels {
		i := slices.IndexFunc(c.file.Levels, func(l specdecode.Level) bool { return l.Concurrency == before.Concurrency && l.Rate == before.Rate })
		if i < 0 {
			continue
		}
		now := c.file.Levels[i]
		c.Levels = append(c.Levels, specdecode.CompareLevels(before, now))
		if before.Failed+now.Failed > 0 {
			warnings = append(warnings, specdecode.Warning{Code: specdecode.PartlyCompared, Message: fmt.Sprintf(
				"at %s, %s failed (%d in the baseline), and only the rest are compared", now.Name(), specdecode.Plural(now.Failed, "request"), before.Failed)})
		}
	}
	if c.Levels == nil {
		return nil, errors.New("they have no level in common: use the same --concurrency and --rate")
	}
	if len(c.Levels) < max(len(baseline.Levels), len(c.file.Levels)) {
		warnings = append(warnings, specdecode.Warning{Code: specdecode.PartlyCompared, Message: fmt.Sprintf(
			"it has %s and the baseline %d, and only the %d in both can be compared", specdecode.Plural(len(c.file.Levels), "level"), len(baseline.Levels), len(c.Levels))})
	}
	slices.SortStableFunc(c.Levels, func(a, b specdecode.LevelChange) int {
		return cmp.Or(cmp.Compare(a.Rate, b.Rate), cmp.Compare(a.Concurrency, b.Concurrency))
	})
	c.summarizeLevels(baseline)
	return warnings, nil
}

// levelSupported goes by size alone where there is no interval, as when one prompt is sent many times.
func levelSupported(ratio *float64, interval *specdecode.Interval, noise float64) bool {
	if ratio != nil && interval == nil {
		return math.Abs(math.Log(*ratio)) > math.Log1p(cmp.Or(noise, specdecode.RunNoise))
	}
	return specdecode.Supported(ratio, interval, noise)
}

func speedupCounts(l specdecode.LevelChange) bool {
	return levelSupported(l.Speedup, l.CI.Speedup, specdecode.RunNoise) && (*l.Speedup < 1 || !l.Spoilt)
}

func pays(l specdecode.LevelChange) bool { return speedupCounts(l) && *l.Speedup > 1 }

// summarizeLevels names the level at which the gain ends.
func (c *Candidate) summarizeLevels(baseline *result.File) {
	subject := "The candidate"
	if !speculates(baseline) && speculates(c.file) {
		subject = "Speculation"
	}
	end := slices.IndexFunc(c.Levels, func(l specdecode.LevelChange) bool { return !pays(l) })
	if end < 0 {
		c.Summary = fmt.Sprintf("%s pays at every level measured, up to %s.", subject, levelOutcome(c.Levels[len(c.Levels)-1]))
		return
	}
	c.StopsPayingAt = c.Levels[end].Name()
	again := slices.IndexFunc(c.Levels[end:], pays)
	switch {
	case end > 0:
		c.Summary = fmt.Sprintf("%s pays up to %s, and stops paying at %s%s.", subject, levelOutcome(c.Levels[end-1]), levelOutcome(c.Levels[end]), causes(c.Levels[end].Change))
	case again < 0:
		c.Summary = fmt.Sprintf("%s shows a gain at no level measured, not even at %s%s.", subject, levelOutcome(c.Levels[0]), causes(c.Levels[0].Change))
	default:
		c.Summary = fmt.Sprintf("%s shows no gain at %s.", subject, levelOutcome(c.Levels[0]))
	}
	if again >= 0 {
		c.Summary += fmt.Sprintf(" It does pay at %s.", levelOutcome(c.Levels[end+again]))
	}
}

func speculates(f *result.File) bool {
	return f.Server.KnownOn() || slices.ContainsFunc(f.Levels, func(l specdecode.Level) bool { return l.Tau != nil })
}

func levelOutcome(l specdecode.LevelChange) string {
	switch {
	case l.Speedup == nil:
		return l.Name() + " (no request finished)"
	case l.Spoilt:
		return fmt.Sprintf("%s (%.2fx, but more requests failed, looped or were blank)", l.Name(), *l.Speedup)
	case !speedupCounts(l):
		return fmt.Sprintf("%s (%.2fx, within the noise)", l.Name(), *l.Speedup)
	}
	return fmt.Sprintf("%s (%.2fx)", l.Name(), *l.Speedup)
}

func (c Comparison) loadTable(candidate *Candidate) Table {
	t := Table{
		Title:   c.title(candidate),
		Columns: slices.Concat([]Column{{Title: "level", Words: true}}, causeColumns[:1], []Column{{Title: "throughput"}}, causeColumns[1:4]),
		Notes:   []string{candidate.legend(), "Speedup is one stream's tokens/s, and throughput the whole server's.", candidate.Summary},
	}
	cell := func(ratio *float64, interval *specdecode.Interval, noise float64) Cell {
		return markedCell(ratio, interval, levelSupported(ratio, interval, noise))
	}
	for _, l := range candidate.Levels {
		t.Rows = append(t.Rows, []Cell{textCell(l.Name()), markedCell(l.Speedup, l.CI.Speedup, speedupCounts(l)),
			cell(l.ThroughputRatio, nil, specdecode.RunNoise), cell(l.TokensPerStepRatio, l.CI.TokensPerStepRatio, 0),
			cell(l.StepTimeRatio, l.CI.StepTimeRatio, specdecode.RunNoise), cell(l.TTFTRatio, l.CI.TTFTRatio, specdecode.RunNoise)})
	}
	return t.withoutEmptyColumns()
}

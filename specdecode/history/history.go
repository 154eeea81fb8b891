// Package history finds the series among runs: one set-up, asked the same things on several days.
package history

import (
	"slices"
	"time"

	"speceval/specdecode"
	"speceval/specdecode/stats"
)

// Trends lists each series of three days or more, as indices of runs, oldest first. A run with corrupt
// output is in none, since its figures would pass for a change in the drafter.
func Trends(runs []specdecode.Run) [][]int {
	const minDays = 3
	var dated []int
	for i, run := range runs {
		if !run.Started.IsZero() && !run.Workload.Unfinished && !run.OutputCheck.IsCorrupt() {
			dated = append(dated, i)
		}
	}
	slices.SortStableFunc(dated, func(a, b int) int { return runs[a].Started.Compare(runs[b].Started) })
	var trends [][]int
	for _, i := range dated {
		at := slices.IndexFunc(trends, func(trend []int) bool { return sameSeries(runs[trend[0]], runs[i]) })
		if at < 0 {
			trends = append(trends, []int{i})
		} else {
			trends[at] = append(trends[at], i)
		}
	}
	return slices.DeleteFunc(trends, func(trend []int) bool {
		return len(stats.GroupBy(trend, func(i int) string { return Day(runs[i]) })) < minDays
	})
}

// sameSeries lets the engine change, since what an upgrade did is what a series is for.
func sameSeries(a, b specdecode.Run) bool {
	const aspects = specdecode.OfModel | specdecode.OfSpeculation | specdecode.OfDraftLength | specdecode.OfDrafter
	return a.Setup.Difference(b.Setup, aspects|specdecode.Strictly) == nil &&
		a.Workload.Difference(b.Workload, specdecode.Comparable) == ""
}

// Day is the date on which a run started, in UTC.
func Day(run specdecode.Run) string { return run.Started.UTC().Format(time.DateOnly) }

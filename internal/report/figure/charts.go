package figure

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"speceval/internal/report"
	"speceval/specdecode"
	"speceval/specdecode/compare"
	"speceval/specdecode/stats"
)

// Names lists every chart, in the order in which Charts gives them.
const Names = "speedup, k, concurrency, rate, throughput, throughput-rate, trend, trend-speed, " +
	"tau, speed, position, conditional, lengths, along-reply, prompt-length"

// Needs says which files a chart is made from.
func Needs(name string) string {
	switch name {
	case "speedup":
		return "a run and a baseline that it can be compared with"
	case "k":
		return "a baseline, and runs at two draft lengths or more"
	case "concurrency", "rate":
		return "two load files made with --" + name + ", one of them the baseline"
	case "throughput", "throughput-rate":
		return "a load file made with --concurrency, or for throughput-rate with --rate"
	case "trend", "trend-speed":
		return "runs of one set-up from three days or more"
	case "speed":
		return "a run"
	case "along-reply":
		return "a streamed run with speculation, and replies of more than 16 tokens"
	case "prompt-length":
		return "a run with speculation, step counts, and six requests or more of differing length"
	}
	return "a run with the server's acceptance counts"
}

const intervalNote = " Whiskers are 95% intervals."

// Charts gives every chart that the study's files support.
func Charts(s *report.Study) []Chart {
	runs, trends := styled(s.Featured()), s.Trends
	drafting := slices.DeleteFunc(slices.Clone(runs), func(r run) bool { return !r.Speculated() })
	loads := styled(s.Loads)
	concurrency := loadAxis{"concurrency", "throughput", "requests in flight", func(l specdecode.Level) float64 {
		if l.Rate > 0 {
			return 0 // there it is only a cap
		}
		return float64(l.Concurrency)
	}}
	rate := loadAxis{"rate", "throughput-rate", "requests a second", func(l specdecode.Level) float64 { return l.Rate }}
	all := []Chart{
		speedupByCategory(runs), speedupByK(s.Runs),
		concurrency.speedup(loads), rate.speedup(loads), concurrency.throughput(loads), rate.throughput(loads),
		acceptanceTrend(trends), speedTrend(trends), tauByCategory(drafting), speedByCategory(runs),
		byPosition(drafting), conditional(drafting), lengths(drafting), alongReply(drafting), byPromptLength(drafting),
	}
	corruptBaseline := func(e *report.Entry) bool { return e.IsBaseline && e.OutputCheck.IsCorrupt() }
	for i := range all {
		if all[i].breakEven && slices.ContainsFunc(s.Entries(), corruptBaseline) {
			all[i].Title += " (corrupt baseline)"
		}
	}
	return slices.DeleteFunc(all, func(c Chart) bool { return len(c.series) == 0 })
}

// run is a file and the style that it has in every chart.
type run struct {
	*report.Entry
	style int
}

func styled(entries []*report.Entry) []run {
	var runs []run
	next := 0
	for i, e := range entries {
		if e.IsBaseline && i == 0 {
			runs = append(runs, run{e, baselineStyle})
		} else {
			runs = append(runs, run{e, next})
			next++
		}
	}
	return runs
}

// with adds a series for each run that has enough points.
func (c Chart) with(runs []run, fewest int, pointsOf func(*report.Entry) []point) Chart {
	for _, r := range runs {
		if points := pointsOf(r.Entry); len(points) >= fewest {
			c.series = append(c.series, series{r.Label, r.style, points})
		}
	}
	return c
}

func (c Chart) withTicksAtPoints() Chart {
	c.xTicks = ticksAt(c.series, plainNumber)
	return c
}

// known appends a point unless its value is unknown.
func known(points []point, x float64, y *float64, interval *stats.Interval) []point {
	if y == nil {
		return points
	}
	return append(points, point{x, *y, interval})
}

func byCategory(c Chart, runs []run, of func(specdecode.Summary, compare.Change) (*float64, *stats.Interval)) Chart {
	entries := make([]*report.Entry, len(runs))
	for i, r := range runs {
		entries[i] = r.Entry
	}
	const mostRows = 40 // more would not fit a page
	scopes := report.Scopes(entries)
	if len(scopes) > mostRows {
		c.Title += fmt.Sprintf(" (%d of %d)", mostRows-1, len(scopes)-1)
		scopes = slices.Delete(scopes, mostRows-1, len(scopes)-1)
	}
	c.form = rows
	c = c.with(runs, 1, func(e *report.Entry) (points []point) {
		for i, scope := range scopes {
			value, interval := of(e.In(scope))
			points = known(points, float64(i), value, interval)
		}
		return points
	})
	c.xTicks = ticksAt(c.series, func(x float64) string { return scopes[int(x)].Label })
	return c
}

func speedupByCategory(runs []run) Chart {
	c := Chart{
		Name: "speedup", Title: "Speedup by category", yLabel: "speedup in tokens/s", fitted: true, breakEven: true,
		Caption: "Speculation pays to the right of the dashed line." + intervalNote,
	}
	return byCategory(c, runs, func(_ specdecode.Summary, change compare.Change) (*float64, *stats.Interval) {
		return change.Speedup, change.CI.Speedup
	})
}

func tauByCategory(runs []run) Chart {
	c := Chart{
		Name: "tau", Title: "Mean acceptance length by category", yLabel: "τ, tokens per verify step", yFloor: 1,
		Caption: "Steps without a draft are not counted, and a high τ can still be slow." + intervalNote,
	}
	return byCategory(c, runs, func(s specdecode.Summary, _ compare.Change) (*float64, *stats.Interval) {
		return s.Tau, s.CI.Tau
	})
}

func speedByCategory(runs []run) Chart {
	return byCategory(Chart{Name: "speed", Title: "Speed by category", yLabel: "tokens/s",
		Caption: "Output tokens over wall time, the wait for the first token included." + intervalNote}, runs,
		func(s specdecode.Summary, _ compare.Change) (*float64, *stats.Interval) {
			return s.TokensPerS, s.CI.TokensPerS
		})
}

// curve numbers values from first.
func curve(first float64, values []float64, intervals []stats.Interval) []point {
	points := make([]point, len(values))
	for i, value := range values {
		points[i] = (point{x: first + float64(i), y: value})
		if i < len(intervals) {
			points[i].interval = &intervals[i]
		}
	}
	return points
}

func byPosition(runs []run) Chart {
	return Chart{
		Name: "position", Title: "Acceptance by position",
		xLabel: "position in the draft", yLabel: "share of verify steps", shares: true,
		Caption: "How often the first, second and later draft tokens were accepted." + intervalNote,
	}.with(runs, 1, func(e *report.Entry) []point {
		return curve(1, e.Overall.AcceptPerPos, e.Overall.CI.AcceptPerPos)
	}).withTicksAtPoints()
}

func conditional(runs []run) Chart {
	return Chart{
		Name: "conditional", Title: "Conditional acceptance",
		xLabel: "position in the draft", yLabel: "accepted, given reached", shares: true,
		Caption: "Acceptance among the steps that got this far. " +
			"A falling line is a drafter that gets worse with depth." + intervalNote,
	}.with(runs, 1, func(e *report.Entry) []point {
		return curve(1, e.Overall.AcceptPerPosConditional, e.Overall.CI.AcceptPerPosConditional)
	}).withTicksAtPoints()
}

func lengths(runs []run) Chart {
	c := Chart{
		Name: "lengths", Title: "Accepted lengths",
		xLabel: "draft tokens accepted in a step", yLabel: "share of verify steps", form: bars, shares: true,
		Caption: "A high last value means that drafts were often accepted whole." + intervalNote,
	}.with(runs, 2, func(e *report.Entry) []point {
		shares, intervals := specdecode.LengthShares(e.Records, e.Batches...)
		return curve(0, shares, intervals)
	}).withTicksAtPoints()
	const mostBars = 3 // more cannot be told apart in grey
	if len(c.series) > mostBars {
		c.form = lines
	}
	return c
}

func bandPoints(bands []specdecode.Band) (points []point) {
	for _, band := range bands {
		points = append(points, point{float64(band.From+band.To) / 2, band.TokensPerStep, band.CI})
	}
	return points
}

func alongReply(runs []run) Chart {
	return Chart{
		Name: "along-reply", Title: "Acceptance along the reply",
		xLabel: "place in the reply, tokens", yLabel: "tokens per step", yFloor: 1,
		Caption: "Later points rest only on the replies that were that long." + intervalNote,
	}.with(runs, 2, func(e *report.Entry) []point { return bandPoints(specdecode.AlongReply(e.Records)) })
}

func byPromptLength(runs []run) Chart {
	return Chart{
		Name: "prompt-length", Title: "Acceptance by prompt length",
		xLabel: "prompt length, tokens", yLabel: "tokens per step", yFloor: 1,
		Caption: "Each point is the middle of a band of prompts. " +
			"Length often goes with category, so this shows no cause." + intervalNote,
	}.with(runs, 2, func(e *report.Entry) []point { return bandPoints(specdecode.ByPromptLength(e.Records)) })
}

// speedupByK joins the runs of one drafter. Where a k comes twice, the files do not say which runs
// belong together, so each stands alone. So does a corrupt run, under the name that says so.
func speedupByK(entries []*report.Entry) Chart {
	c := Chart{Name: "k", Title: "Speedup against draft length", xLabel: "draft length k",
		yLabel: "speedup in tokens/s",
		fitted: true, breakEven: true, Caption: "Speculation pays above the dashed line." + intervalNote}
	entries = slices.DeleteFunc(slices.Clone(entries), func(e *report.Entry) bool {
		return e.Change == nil || e.Change.Overall.Speedup == nil || e.Change.Refused() || e.Server.K == 0
	})
	slices.SortStableFunc(entries, func(a, b *report.Entry) int { return a.Server.K - b.Server.K })
	if len(entries) == 0 || entries[0].Server.K == entries[len(entries)-1].Server.K {
		return c
	}
	add := func(name string, runs ...*report.Entry) {
		var points []point
		for _, e := range runs {
			points = known(points, float64(e.Server.K), e.Change.Overall.Speedup, e.Change.Overall.CI.Speedup)
		}
		c.series = append(c.series, series{report.OneLine(name), len(c.series), points})
	}
	for len(entries) > 0 {
		first := entries[0]
		joins := func(e *report.Entry) bool {
			return first.SameDrafter(e) && first.OutputCheck.IsCorrupt() == e.OutputCheck.IsCorrupt()
		}
		group := slices.DeleteFunc(slices.Clone(entries), func(e *report.Entry) bool { return !joins(e) })
		entries = slices.DeleteFunc(entries, joins)
		sameK := func(a, b *report.Entry) bool { return a.Server.K == b.Server.K }
		if len(slices.CompactFunc(slices.Clone(group), sameK)) == len(group) && !first.OutputCheck.IsCorrupt() {
			add(cmp.Or(first.Server.DraftModel, first.Server.Method, first.Model), group...)
			continue
		}
		for _, e := range group {
			add(e.Label, e)
		}
	}
	return c.withTicksAtPoints()
}

// loadAxis is one way in which the levels of a load test grow.
type loadAxis struct {
	speedupName, throughputName, label string
	at                                 func(specdecode.Level) float64 // 0 for a level of the other sort
}

func (a loadAxis) chart(
	c Chart, loads []run, of func(*report.Entry, specdecode.Level) (*float64, *stats.Interval),
) Chart {
	c.xLabel, c.logX = a.label, true
	return c.with(loads, 1, func(e *report.Entry) (points []point) {
		for _, level := range e.Levels {
			if value, interval := of(e, level); a.at(level) > 0 {
				points = known(points, a.at(level), value, interval)
			}
		}
		slices.SortStableFunc(points, func(a, b point) int { return cmp.Compare(a.x, b.x) })
		return points
	}).withTicksAtPoints()
}

func (a loadAxis) speedup(loads []run) Chart {
	c := Chart{
		Name: a.speedupName, Title: "Speedup against " + a.speedupName, yLabel: "speedup of one stream",
		fitted: true, breakEven: true,
		Caption: "Speculation stops paying where a line falls below the dashed one." + intervalNote,
	}
	return a.chart(c, loads, func(e *report.Entry, level specdecode.Level) (*float64, *stats.Interval) {
		change := e.ChangeAt(level)
		return change.Speedup, change.CI.Speedup
	})
}

func (a loadAxis) throughput(loads []run) Chart {
	c := Chart{
		Name: a.throughputName, Title: "Throughput against " + a.speedupName, yLabel: "the whole server's tokens/s",
		Caption: "Output tokens over the duration of each level.",
	}
	return a.chart(c, loads, func(_ *report.Entry, level specdecode.Level) (*float64, *stats.Interval) {
		return level.OutputTokensPerS, nil
	})
}

func trend(c Chart, trends [][]*report.Entry, of func(*report.Entry) (*float64, *stats.Interval)) Chart {
	c.fitted, c.xLabel = true, "date, UTC"
	for i, runs := range trends {
		var points []point
		for _, e := range runs {
			value, interval := of(e)
			points = known(points, float64(e.Provenance.Started.Unix()), value, interval)
		}
		if len(points) > 1 {
			c.series = append(c.series, series{report.TrendName(runs), i, points})
		}
	}
	c.xTicks = ticksAt(c.series, func(x float64) string { return time.Unix(int64(x), 0).UTC().Format("Jan 2") })
	return c
}

func acceptanceTrend(trends [][]*report.Entry) Chart {
	plain := func(runs []*report.Entry) bool { return !runs[0].Speculated() }
	trends = slices.DeleteFunc(slices.Clone(trends), plain)
	return trend(Chart{Name: "trend", Title: "Acceptance over time", yLabel: "tokens per step",
		Caption: "Whiskers show the spread over prompts. " +
			"Every run has the same prompts, so a smaller step in the line can still be real."}, trends,
		func(e *report.Entry) (*float64, *stats.Interval) {
			return e.Overall.TokensPerStep, e.Overall.CI.TokensPerStep
		})
}

func speedTrend(trends [][]*report.Entry) Chart {
	return trend(Chart{Name: "trend-speed", Title: "Speed over time", yLabel: "tokens/s",
		Caption: "Whiskers show the spread over prompts, and leave out noise between runs."}, trends,
		func(e *report.Entry) (*float64, *stats.Interval) {
			return e.Overall.TokensPerS, e.Overall.CI.TokensPerS
		})
}

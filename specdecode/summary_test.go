package specdecode

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func drafted(id string, drafts, proposed, accepted int, perPos ...int) Record {
	return Record{ID: []byte(id), Category: "code", Tokens: 1 + drafts + accepted, Seconds: 1, Steps: &drafts,
		Spec: &Counts{Drafts: &drafts, DraftTokens: proposed, Accepted: accepted, AcceptedPerPos: perPos}}
}

func shown(figures ...*float64) string {
	var parts []string
	for _, figure := range figures {
		if figure == nil {
			parts = append(parts, "absent")
		} else {
			parts = append(parts, fmt.Sprintf("%.2f", *figure))
		}
	}
	return strings.Join(parts, " ")
}

func TestSummarizeKnownAnswers(t *testing.T) {
	rare := drafted("1", 3, 12, 12)
	rare.Tokens, rare.Steps = 1140, new(1127)
	uncounted := rare
	uncounted.Steps = nil
	cut := drafted("1", 1, 5, 5)
	cut.Tokens = 4
	for name, c := range map[string]struct {
		records []Record
		want    string // tau, its mean of requests, accept rate, tokens per step; positions; conditional
	}{
		"rate": {[]Record{drafted("1", 100, 300, 150)}, "2.50 2.50 0.50 2.50 [] []"},
		"positions": {[]Record{drafted("1", 100, 300, 130, 80, 40, 10)},
			"2.30 2.30 0.43 2.30 [0.80 0.40 0.10] [0.80 0.50 0.25]"},
		"a ratio of sums": {[]Record{drafted("1", 10, 30, 30), drafted("2", 90, 270, 90)},
			"2.20 3.00 0.40 2.20 [] []"},
		"rare drafts":                {[]Record{rare}, "5.00 5.00 1.00 1.01 [] []"},
		"rare drafts, steps unknown": {[]Record{uncounted}, "5.00 5.00 1.00 absent [] []"},
		"a step that was cut":        {[]Record{cut}, "6.00 6.00 1.00 3.00 [] []"},
		"never reached": {[]Record{drafted("1", 10, 30, 5, 5, 0, 0)},
			"1.50 1.50 0.17 1.50 [0.50 0.00 0.00] [0.50 0.00]"},
		"nothing drafted": {[]Record{drafted("1", 0, 0, 0, 0, 0)}, "absent absent absent absent [] []"},
		"no step count": {[]Record{{Tokens: 64, Seconds: 1, Spec: &Counts{DraftTokens: 39, Accepted: 39}}},
			"absent absent 1.00 absent [] []"},
	} {
		s := Summarize(c.records)
		got := fmt.Sprintf("%s %.2f %.2f", shown(s.Tau, s.TauMeanOfRequests, s.AcceptRate, s.TokensPerStep),
			s.AcceptPerPos, s.AcceptPerPosConditional)
		if got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
		if warned := len(FigureWarnings(s.Figures, 0)) > 0; warned != strings.HasPrefix(name, "rare drafts") {
			t.Errorf("%s: warned of low coverage: %v", name, warned)
		}
		if len(c.records) == 1 && s.CI.Tau != nil {
			t.Errorf("%s: one prompt gave an interval", name)
		}
	}
}

// With equal denominators the jackknife is the textbook interval of a mean.
func TestIntervalOfAMean(t *testing.T) {
	var once, repeated []Record
	for i, accepted := range []int{10, 12, 14, 16, 18} {
		once = append(once, drafted(fmt.Sprint(i), 10, 30, accepted))
		repeated = append(repeated, slices.Repeat(once[i:], 20)...)
	}
	want := 2.776445 * math.Sqrt(0.1/5)
	for _, records := range [][]Record{once, repeated} {
		if s := Summarize(records); s.Prompts != 5 || math.Abs(s.CI.Tau.HalfWidth()-want) > 1e-6 {
			t.Errorf("%d records: got %d prompts and ±%v, want ±%v",
				len(records), s.Prompts, s.CI.Tau.HalfWidth(), want)
		}
	}
}

func TestCountsExplainTheirOwnTraceOnly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		k := rapid.IntRange(1, 8).Draw(t, "k")
		histogram, counts := make([]int, k+1), Counts{Drafts: new(0)}
		var trace []int
		for _, accepted := range rapid.SliceOfN(rapid.IntRange(-1, k), 3, 60).Draw(t, "steps") { // -1: no draft
			trace = append(trace, max(accepted, 0)+1)
			if accepted >= 0 {
				histogram[accepted]++
				*counts.Drafts++
				counts.Accepted, counts.DraftTokens = counts.Accepted+accepted, counts.DraftTokens+k
			}
		}
		counts.AcceptedPerPos = PositionsFromHistogram(histogram)
		last := len(trace) - 1
		whole := slices.Clone(trace)
		trace[last] = rapid.IntRange(1, trace[last]).Draw(t, "cut")
		if counts.Check() != nil || !slices.Equal(counts.Histogram(), histogram) || !counts.ExplainsTrace(trace) {
			t.Fatalf("%+v does not explain %v", counts, trace)
		}
		at := rapid.IntRange(0, last-1).Draw(t, "merge")
		merged := slices.Concat(whole[:at], []int{whole[at] + whole[at+1]}, whole[at+2:])
		if counts.ExplainsTrace(merged) {
			t.Fatalf("%+v explains %v, in which two steps are merged", counts, merged)
		}
	})
}

func TestReplyFlags(t *testing.T) {
	var prose, table, code strings.Builder
	for i := range 60 {
		fmt.Fprintf(&prose, "Point %d is new. ", i*i)
		fmt.Fprintf(&table, "| row %d | yes | no | n/a |\n", i)
		fmt.Fprintf(&code, "\tif err := step%d(); err != nil {\n\t\treturn err\n\t}\n", i)
	}
	loop := prose.String() + strings.Repeat("and so on it goes, ", 20) + "and s"
	for text, want := range map[string][]Code{
		JoinText("", loop):                          {LoopingOutput},
		JoinText(loop, "Done."):                     {LoopingOutput},
		JoinText("", strings.Repeat("!", 200)):      {LoopingOutput},
		JoinText("", strings.Repeat("好的，", 40)):     {LoopingOutput},
		JoinText("", prose.String()):                nil,
		JoinText("", table.String()):                nil,
		JoinText("", code.String()):                 nil,
		JoinText("", "A\n"+strings.Repeat("-", 80)): nil,
		JoinText("thinking", ""):                    nil,
		JoinText("", " \n"):                         {BlankOutput},
	} {
		if got := ReplyFlags(Record{Text: text}); !slices.Equal(got, want) {
			t.Errorf("%.60q: got %v, want %v", text, got, want)
		}
	}
	if got := ReplyFlags(Record{Text: JoinText("", ""), ToolCalls: []ToolCall{{"f", "{}"}}}); got != nil {
		t.Errorf("a tool call alone: got %v", got)
	}
}

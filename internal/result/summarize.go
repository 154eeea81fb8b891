package result

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"

	"speceval/specdecode"
	"speceval/specdecode/steady"
)

// Summarize puts the records in stored order, and computes the headline, summaries and warnings.
func (f *File) Summarize() {
	f.Warnings = append([]specdecode.Warning{}, f.Server.Limits...)
	if f.OutputCheck.IsCorrupt() {
		f.Warnings = append(f.Warnings, specdecode.Warning{
			Code: specdecode.CorruptOutput, Message: "the replies are not the model's own: " + f.OutputCheck.Reason(),
		})
	}
	if f.MayHaveRemembered {
		f.Warnings = append(f.Warnings, specdecode.Warning{Code: specdecode.DrafterRemembers,
			Message: "the server had answered requests before these, and its drafter remembers replies or could not " +
				"be shown not to, so every figure may read high: restart it, and measure again"})
	}
	if f.settings().Synthetic() {
		f.Warnings = append(f.Warnings, specdecode.Warning{Code: specdecode.SyntheticWorkload,
			Message: "made-up prompts, or replies forced past their end, are not drafted like real text: " +
				"do not compare with ordinary runs"})
	}
	if f.Kind == KindLoad {
		for i, level := range f.Levels {
			if level.Drafts == 0 && level.Tau != nil && level.Work != nil { // an older file
				f.Levels[i].Drafts = level.Work.Figures().Drafts
			}
			for _, w := range level.Warnings {
				f.Warnings = append(f.Warnings, specdecode.Warning{
					Code: w.Code, Message: "at " + level.Name() + ", " + w.Message})
			}
		}
		return
	}

	f.sortRecords()
	if f.ChangeCause != steady.InServer && steady.Remembers(f.Records) {
		steady.MarkRemembered(f.Records)
	}
	overall := specdecode.Summarize(f.Records, f.Batches...)
	if f.FromScript() {
		overall.Tau, overall.AcceptPerPos = f.Tau, f.AcceptPerPos
	}
	f.Overall = &overall
	f.Categories = specdecode.SummarizeCategories(f.Records, f.Batches...)
	speed := func(category string) *float64 { return f.Categories[category].TokensPerS }
	f.Headline = Headline{f.Model, speed("code"), speed("math"), speed("chat"), speed("tool"),
		overall.TokensPerS, overall.Tau, overall.AcceptPerPos}

	f.Warnings = append(f.Warnings, slices.Concat(
		steady.Warnings(f.Records, f.Batches, f.ChangeCause), specdecode.FigureWarnings(overall.Figures, f.Server.K),
		specdecode.RecordWarnings(f.Records, f.Discarded), specdecode.BatchWarnings(f.Records, f.Batches))...)
}

// CategoryNames lists the categories that have records, in stored order.
func (f *File) CategoryNames() []string {
	var names []string
	for _, group := range specdecode.ByCategory(f.Records) {
		names = append(names, group[0].Category)
	}
	return names
}

// sortRecords follows the order of the prompts, which are by category.
func (f *File) sortRecords() {
	type key struct{ category, id string }
	place := make(map[key]int, len(f.Prompts))
	for i, p := range f.Prompts {
		place[key{p.Category, p.Name()}] = i
	}
	if len(place) == 0 {
		return
	}
	slices.SortStableFunc(f.Records, func(a, b specdecode.Record) int {
		byPrompt := place[key{a.Category, a.Name()}] - place[key{b.Category, b.Name()}]
		return cmp.Or(byPrompt, a.Repeat-b.Repeat, a.Turn-b.Turn)
	})
}

// Line is the last line of a run's output.
func (f *File) Line() string {
	h := f.Headline
	round := func(x float64) float64 { return math.Round(x*1000) / 1000 }
	for _, figure := range []**float64{&h.Code, &h.Math, &h.Chat, &h.Tool, &h.All, &h.Tau} {
		if *figure != nil {
			*figure = new(round(**figure))
		}
	}
	h.AcceptPerPos = slices.Clone(h.AcceptPerPos)
	for i, share := range h.AcceptPerPos {
		h.AcceptPerPos[i] = round(share)
	}
	shown := struct {
		Headline
		OutputCheck specdecode.Verdict `json:"output_check,omitempty"`
	}{Headline: h}
	if f.OutputCheck.IsCorrupt() { // a script that reads only this line must not take the figures at face value
		shown.OutputCheck = specdecode.Corrupt
	}
	line, _ := json.Marshal(shown) // figures are finite
	return "RESULT " + string(line)
}

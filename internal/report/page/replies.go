package page

import (
	"cmp"
	"fmt"
	"strings"

	"speceval/internal/report"
	"speceval/specdecode"
	"speceval/specdecode/compare"
)

// run is the data that page.js reads.
type run struct {
	Label      string   `json:"-"`
	Note       string   `json:"note"`
	Categories []string `json:"categories"`
	Replies    []reply  `json:"replies"`
}

type reply struct {
	Name     string            `json:"name"`
	Category int               `json:"category"`        // in the run's Categories
	Score    *float64          `json:"score,omitempty"` // the lower, the worse
	Facts    []string          `json:"facts"`
	Flags    []specdecode.Code `json:"flags,omitempty"`
	Prompt   string            `json:"prompt"`
	Fork     string            `json:"fork,omitempty"` // what the baseline said instead
	Pieces   []string          `json:"pieces"`
	Kinds    string            `json:"kinds"` // a letter for each piece
}

// The kinds of piece. Those of text are also their classes in page.css.
const (
	originKinds = "utdm" // by specdecode.Origin: unknown, target, draft, mixed
	forkMark    = 'f'
	partHeading = 'p'
)

func newRun(e *report.Entry) run {
	forks := map[int]*compare.Fork{}
	if e.Change != nil {
		for i, fork := range e.Change.Outputs.Forks {
			forks[fork.CandidateIndex] = &e.Change.Outputs.Forks[i]
		}
	}
	out, categoryAt := run{Label: e.Label}, map[string]int{}
	for i, name := range e.CategoryNames() {
		out.Categories = append(out.Categories, report.OneLine(name))
		categoryAt[name] = i
	}
	rankedBy, score := ranking(e)
	unshaded := 0
	for i := range e.Records {
		record, summary := &e.Records[i], specdecode.Summarize(e.Records[i:i+1])
		r := reply{
			Name: report.OneLine(record.Name()), Category: categoryAt[record.Category], Score: score(summary),
			Flags: record.Flags, Facts: facts(record, summary),
			Prompt: report.Printable(e.Asked(record)), Fork: forkSentence(record, forks[i]),
		}
		spans := record.Spans()
		if !e.Speculated() {
			spans = []specdecode.Span{{Bytes: len(record.Output())}}
		} else if len(spans) == 1 && record.Tokens > 1 {
			unshaded++
		}
		r.Pieces, r.Kinds = pieces(record, spans, forks[i])
		out.Replies = append(out.Replies, r)
	}
	notes := []string{"Worst means lowest in " + rankedBy + "."}
	if unshaded > 0 {
		notes = append(notes, fmt.Sprintf("%d of %d replies are not shaded, "+
			"since the file does not show which text came in which step.", unshaded, len(e.Records)))
	}
	if e.Overall.StepsSource == specdecode.FromStream && e.Speculated() {
		notes = append(notes,
			"Steps were counted from the stream: where it merged two, a token of the target's is shaded as a draft.")
	}
	out.Note = strings.TrimSpace(strings.Join(append(notes, e.OutputsSentence()), " "))
	return out
}

// ranking takes the best measure of the drafter that the run has, so that all its replies are ranked alike.
func ranking(e *report.Entry) (name string, score func(specdecode.Summary) *float64) {
	switch {
	case e.Speculated() && e.Overall.TokensPerStep != nil:
		return "tokens per step", func(s specdecode.Summary) *float64 { return s.TokensPerStep }
	case e.Overall.AcceptRate != nil:
		return "the share of draft tokens accepted", func(s specdecode.Summary) *float64 { return s.AcceptRate }
	}
	return "tokens/s", func(s specdecode.Summary) *float64 { return s.TokensPerS }
}

func facts(r *specdecode.Record, s specdecode.Summary) []string {
	facts := []string{report.OneLine(r.Category)}
	if r.Turn > 0 {
		facts = append(facts, fmt.Sprintf("turn %d", r.Turn+1))
	}
	if r.Repeat > 0 {
		facts = append(facts, fmt.Sprintf("repeat %d", r.Repeat+1))
	}
	add := func(format string, value *float64) {
		if value != nil {
			facts = append(facts, fmt.Sprintf(format, *value))
		}
	}
	add("%.2f tokens/step", s.TokensPerStep)
	add("tau %.2f", s.Tau)
	add("accept rate %.2f", s.AcceptRate)
	add("%.1f tokens/s", s.TokensPerS)
	facts = append(facts, specdecode.Plural(r.Tokens, "token"))
	if r.FinishReason == "length" {
		facts[len(facts)-1] += ", cut at the limit"
	}
	return facts
}

func forkSentence(r *specdecode.Record, fork *compare.Fork) string {
	if fork == nil {
		return ""
	}
	shared := "" // a fork can fall inside a word
	if fork.Part != compare.InToolCall {
		const context = 20
		shared = strings.ToValidUTF8(r.Output()[max(0, fork.At-context):fork.At], "")
	}
	text := fmt.Sprintf("Around there the baseline has %q.", shared+fork.BaselineText)
	if fork.BaselineText == "" {
		text = "The baseline's " + strings.ReplaceAll(string(fork.Part), "_", " ") + " ends here."
	}
	gap := *cmp.Or(fork.Gap, new(specdecode.RivalGap))
	switch fork.Class {
	case compare.NearTie:
		text += fmt.Sprintf(" It rated the two within %.3f nat: a near-tie, which rounding can explain.", gap)
	case compare.Clear:
		text += fmt.Sprintf(" It rated this run's token at least %.3f nat lower: a clear fork.", gap)
	}
	return report.Printable(text)
}

// pieces cuts a reply into its spans, with the headings of its parts and the mark of its fork between them.
func pieces(r *specdecode.Record, spans []specdecode.Span, fork *compare.Fork) ([]string, string) {
	texts, kinds := make([]string, 0, len(spans)), make([]byte, 0, len(spans))
	add := func(kind byte, text string) {
		texts, kinds = append(texts, report.Printable(text)), append(kinds, kind)
	}
	reasoning, answer := r.Parts()
	output, answerAt, forkAt := reasoning+answer, -1, -1
	if reasoning != "" {
		add(partHeading, "reasoning")
		if answer != "" {
			answerAt = len(reasoning)
		}
	}
	if fork != nil {
		forkAt = fork.At
	}
	at := 0
	for _, span := range spans {
		if span.Tokens == 1 && at < forkAt && forkAt < at+span.Bytes {
			forkAt = at // the two tokens only begin alike
		}
		for end := at + span.Bytes; at < end; {
			if at == answerAt {
				add(partHeading, "answer")
			}
			if at == forkAt {
				add(forkMark, "")
			}
			next := end
			for _, mark := range []int{answerAt, forkAt} {
				if at < mark {
					next = min(next, mark)
				}
			}
			add(originKinds[span.Origin], output[at:next])
			at = next
		}
	}
	if forkAt == len(output) {
		add(forkMark, "")
	}
	for _, call := range r.ToolCalls {
		add(partHeading, "tool call")
		add(originKinds[specdecode.OriginUnknown], call.Name+"("+call.Arguments+")")
	}
	return texts, string(kinds)
}

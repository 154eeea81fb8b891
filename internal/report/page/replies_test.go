package page

import (
	"strings"
	"testing"

	"speceval/specdecode"
	"speceval/specdecode/compare"
)

func TestPieces(t *testing.T) {
	exact := specdecode.Record{Text: "hm\x00 é fine", Tokens: 5, StepTokens: []int{3, 1}, StepBytes: []int{2, 6, 2},
		TokenBytes: []int{2, 0, 3, 3, 2}, Spec: &specdecode.Counts{Accepted: 2}}
	plain := specdecode.Record{Text: "hm\x00 é fine"}
	call := specdecode.Record{Text: "\x00a\u202e", ToolCalls: []specdecode.ToolCall{{Name: "f", Arguments: "{}"}}}
	for name, c := range map[string]struct {
		record      specdecode.Record
		fork        *compare.Fork
		text, kinds string
	}{
		"tokens":                {exact, nil, "reasoning|hm|answer| é| fi|ne", "ptpdtt"},
		"a fork inside a token": {exact, &compare.Fork{At: 7}, "reasoning|hm|answer| é|| fi|ne", "ptpdftt"},
		"a fork in plain text":  {plain, &compare.Fork{At: 7}, "reasoning|hm|answer| é f||ine", "pupufu"},
		"a fork in a tool call": {call, &compare.Fork{At: 4}, `a\u202e||tool call|f({})`, "ufpu"},
	} {
		texts, kinds := pieces(&c.record, c.record.Spans(), c.fork)
		if got := strings.Join(texts, "|"); got != c.text || kinds != c.kinds {
			t.Errorf("%s: got %q as %s", name, got, kinds)
		}
	}
}

package specdecode

import (
	"reflect"
	"testing"
)

// tracedReply has tokens of one byte each: a first one, and then the given steps.
func tracedReply(id, text string, accepted int, stepTokens ...int) Record {
	r := Record{ID: []byte(id), Text: text, Tokens: 1, Steps: new(len(stepTokens)), StepTokens: stepTokens,
		StepBytes: append([]int{1}, stepTokens...), Spec: &Counts{Accepted: accepted}}
	for _, tokens := range stepTokens {
		r.Tokens += tokens
	}
	for range r.Tokens {
		r.TokenBytes = append(r.TokenBytes, 1)
	}
	return r
}

func TestSpans(t *testing.T) {
	noTokens := func(r *Record) { r.TokenBytes = nil }
	for name, c := range map[string]struct {
		accepted int
		edit     func(*Record)
		want     string // a letter for each span: unknown, target, draft or mixed
	}{
		"whole last step":         {3, func(*Record) {}, "tddttdt"},
		"cut after its drafts":    {4, func(*Record) {}, "tddttdd"},
		"cut inside its drafts":   {5, func(*Record) {}, "tddttdd"},
		"no counts":               {0, func(r *Record) { r.Spec = nil }, "tddttdu"},
		"counts that are too low": {1, func(*Record) {}, "tddttdu"},
		"steps only":              {3, noTokens, "tmtm"},
		"steps only, cut":         {4, noTokens, "tmtd"},
		"no boundaries":           {3, func(r *Record) { r.TokenBytes, r.StepBytes = nil, nil }, "u"},
		"no steps":                {3, func(r *Record) { r.StepTokens, r.StepBytes = nil, nil }, "u"},
	} {
		r := tracedReply("1", "\x00abcdefg", c.accepted, 3, 1, 2)
		c.edit(&r)
		got, bytes, tokens := "", 0, 0
		for _, span := range r.Spans() {
			got, bytes, tokens = got+string("utdm"[span.Origin]), bytes+span.Bytes, tokens+span.Tokens
		}
		if got != c.want || bytes != 7 || tokens != 7 {
			t.Errorf("%s: got %s over %d bytes and %d tokens, want %s", name, got, bytes, tokens, c.want)
		}
	}
}

func TestAlongReplyCountsACutStepWhole(t *testing.T) {
	// The last step accepted three drafts, of which the reply's end left one.
	r := tracedReply("1", "", 15, 4, 4, 4, 4, 1, 1)
	want := []Band{{1, 16, Split{Steps: 4, TokensPerStep: 4}}, {17, 19, Split{Steps: 2, TokensPerStep: 2.5}}}
	if got := AlongReply([]Record{r, {ID: []byte("2"), Tokens: 500}}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	r.Spec = nil
	if got := AlongReply([]Record{r})[1]; got.Steps != 1 {
		t.Errorf("a last step of unknown length was counted: %+v", got)
	}
}

func TestReasoningAndAnswer(t *testing.T) {
	reasoning, answer, known := ReasoningAndAnswer([]Record{tracedReply("1", "abc\x00defghi", 4, 1, 1, 3, 3)})
	if !known || reasoning != (Split{Steps: 2, TokensPerStep: 1}) || answer != (Split{Steps: 2, TokensPerStep: 3}) {
		t.Errorf("got %+v and %+v", reasoning, answer)
	}
	if _, _, known := ReasoningAndAnswer([]Record{tracedReply("1", "\x00abc", 1, 2)}); known {
		t.Error("a reply without reasoning was split")
	}
}

func TestByPromptLengthKeepsEqualLengthsTogether(t *testing.T) {
	var records []Record
	for i, length := range []int{90, 10, 10, 80, 10, 10, 0} {
		r := tracedReply(string(rune('1'+i)), "", 0, 1+length/50)
		r.PromptTokens = length
		records = append(records, r)
	}
	got := ByPromptLength(records)
	if len(got) != 2 || got[0].To != 10 || got[0].Steps != 4 || got[0].TokensPerStep != 1 ||
		got[1].From != 80 || got[1].TokensPerStep != 2 {
		t.Errorf("got %+v", got)
	}
}

func TestLengthShares(t *testing.T) {
	shares, _ := LengthShares([]Record{{Spec: &Counts{Drafts: new(8), Accepted: 11, AcceptedPerPos: []int{4, 4, 3}}}})
	if want := []float64{0.5, 0, 0.125, 0.375}; !reflect.DeepEqual(shares, want) {
		t.Errorf("got %v, want %v", shares, want)
	}
	if shares, _ := LengthShares([]Record{{Spec: &Counts{Accepted: 3, DraftTokens: 4}}}); shares != nil {
		t.Errorf("got %v without a count of steps", shares)
	}
}

package verify

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"speceval/specdecode"
)

// rated is a token with its logprob, followed by its rivals'.
func rated(logprobs ...float64) Token {
	t := Token{Text: " x", Logprob: logprobs[0], Top: []Token{{Text: " x", Logprob: logprobs[0]}}}
	for _, logprob := range logprobs[1:] {
		t.Top = append(t.Top, Token{Text: " rival", Logprob: logprob})
	}
	return t
}

func TestVerdicts(t *testing.T) {
	sound := slices.Repeat([]Token{rated(-0.01, -5, -9)}, 60)
	with := func(n int, token Token) []Token { return append(slices.Repeat([]Token{token}, n), sound...) }
	for name, c := range map[string]struct {
		temperature float64
		plain       bool
		reply       []Token
		want        specdecode.Verdict
	}{
		"greedy near-ties":             {0, true, with(9, rated(-1, -0.75)), specdecode.Pass},
		"two a little off":             {0, true, with(2, rated(-1.25, -0.75)), specdecode.Pass},
		"three a little off":           {0, true, with(3, rated(-1.25, -0.75)), specdecode.Corrupt},
		"one far off":                  {0, true, with(1, rated(-2.5, -0.1)), specdecode.Corrupt},
		"the same, maybe by a penalty": {0, false, with(1, rated(-2.5, -0.1)), specdecode.Unchecked},
		"beyond any penalty":           {0, false, with(1, rated(-12, -0.1)), specdecode.Corrupt},
		"one sampled 11 nats down":     {0.7, true, with(1, rated(-11.1, -0.1, -3)), specdecode.Pass},
		"one sampled 30 nats down":     {0.7, true, with(1, rated(-30, -0.1, -3)), specdecode.Corrupt},
		"drafts with the logprob 0":    {0.7, true, with(30, Token{}), specdecode.Unchecked},
		"the same, listing themselves": {0, true, with(30, rated(0)), specdecode.Unchecked},
		"the same, with stale rivals":  {0, true, with(30, Token{Top: sound[0].Top}), specdecode.Unchecked},
		"one null among sound ones": {0.7, true, append(slices.Repeat(sound, 3), Token{Top: rated(-1, -2).Top}),
			specdecode.Unchecked},
		"OpenAI's mark for the unlisted": {1, false, with(1, Token{Logprob: -9999, Top: rated(-1, -2).Top}),
			specdecode.Pass},
		"logits":                          {0, true, with(30, rated(20, 15)), specdecode.Unchecked},
		"gibberish beside unrated tokens": {0, true, append(with(30, Token{}), rated(-20, -0.1)), specdecode.Corrupt},
		"too few":                         {0, true, sound[:5], specdecode.Unchecked},
		"none rated":                      {0, true, nil, specdecode.Unchecked},
	} {
		tally := NewTally(Condition{c.temperature, 1}, Sampler{Plain: c.plain})
		tally.Add(c.reply, cmp.Or(len(c.reply), 60))
		if got := specdecode.NewOutputCheck(0, tally.Checks("")); got.Verdict != c.want {
			t.Errorf("%s: got %+v, want %s", name, got, c.want)
		}
	}
}

func TestTempered(t *testing.T) {
	full := rated(-0.5, -1.5, -2.5, -9)
	for name, c := range map[string]struct {
		half            Token
		tempered, known bool
	}{
		"the same gaps":   {rated(-1.5, -0.5, -2.6, -4), false, true},
		"twice the gaps":  {rated(-0.14, -2.14, -4.14, -7), true, true},
		"other gaps":      {rated(-0.3, -2, -3.3, -7), false, false},
		"no distribution": {Token{}, false, false},
	} {
		if tempered, known := Tempered(full, c.half); tempered != c.tempered || known != c.known {
			t.Errorf("%s: got %v, %v", name, tempered, known)
		}
	}
}

func TestRescoring(t *testing.T) {
	reply := slices.Repeat([]Token{rated(-0.1, -3)}, 100)
	for name, c := range map[string]struct {
		off       func(reply, at int) bool
		gap       float64
		reference bool
		want      specdecode.Verdict
		phrase    string
	}{
		"rounding":           {func(_, _ int) bool { return true }, 0.5, false, specdecode.Pass, "0 of 2000"},
		"a few experts flip": {func(_, at int) bool { return at == 50 }, 2, false, specdecode.Pass, "20 of 2000"},
		"a corrupt cache":    {func(_, at int) bool { return at%10 == 9 }, 2, false, specdecode.Corrupt, "own fault"},
		"in one reply only": {func(r, at int) bool { return r == 3 && at > 85 }, 2, false, specdecode.Corrupt,
			"14 of"},
		"rare, but gross":    {func(r, at int) bool { return r < 3 && at == 9 }, 15, false, specdecode.Corrupt, "3 of"},
		"a broken rescoring": {func(_, _ int) bool { return true }, 5, false, specdecode.Unchecked, "own fault"},
		"another model":      {func(_, _ int) bool { return true }, 5, true, specdecode.Corrupt, "not run the same"},
	} {
		r := NewRescoring(Condition{0, 1}, Sampler{}, c.reference)
		for i := range 20 {
			prefill := slices.Clone(reply)
			for at := range prefill {
				if c.off(i, at) {
					prefill[at] = rated(-0.1-c.gap, -0.1)
				}
			}
			r.Add(reply, prefill)
		}
		if got := r.Check(); got.Verdict != c.want || !strings.Contains(got.Message, c.phrase) {
			t.Errorf("%s: got %s: %s", name, got.Verdict, got.Message)
		}
	}
}

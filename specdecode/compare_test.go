package specdecode

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// simulatedRun is a baseline with its categories interleaved.
func simulatedRun(prompts, categories int) []Record {
	rng := rand.New(rand.NewPCG(3, 5))
	var records []Record
	for _, p := range simPrompts(rng, prompts, categories) {
		records = append(records, p.answer(rng, "\x00a reply"))
	}
	return records
}

func altered(records []Record, alter func(i int, r *Record)) []Record {
	records = slices.Clone(records)
	for i := range records {
		alter(i, &records[i])
	}
	return records
}

func slowed(r *Record, factor float64) {
	r.DecodeSeconds, r.Seconds = new(*r.DecodeSeconds*factor), r.Seconds+*r.DecodeSeconds*(factor-1)
}

func wantRatio(t *testing.T, name string, got *float64, want float64) {
	t.Helper()
	if got == nil {
		t.Errorf("%s is absent, want %g", name, want)
	} else if math.Abs(*got-want) > 1e-9 {
		t.Errorf("%s is %g, want %g", name, *got, want)
	}
}

func TestChangeSplitsIntoCauses(t *testing.T) {
	reply := func(tokens, steps int, ttft, decode float64) []Record {
		return []Record{{PromptHash: "p", Tokens: tokens, Steps: &steps, TTFTSeconds: &ttft, DecodeSeconds: &decode, DecodeTokens: new(tokens - 1), Seconds: ttft + decode}}
	}
	c := Compare(reply(101, 100, 1, 2), reply(301, 100, 2, 3))
	wantRatio(t, "speedup", c.Speedup, (301.0/5)/(101.0/3))
	wantRatio(t, "decode speedup", c.DecodeSpeedup, 2)
	wantRatio(t, "tokens per step", c.TokensPerStepRatio, 3)
	wantRatio(t, "step time", c.StepTimeRatio, 1.5)
	wantRatio(t, "decode's factor", &c.Causes.Decode, 3.0/2)
	wantRatio(t, "the first token's factor", &c.Causes.FirstToken, 2.0/3)
	wantRatio(t, "the product", new(c.Causes.Decode*c.Causes.FirstToken*c.Causes.ReplyLength), *c.Speedup)
	if c.TauRatio != nil || c.CI.Speedup != nil {
		t.Errorf("one prompt without drafts has a tau ratio or an interval: %+v", c)
	}
}

func TestPairingGoesByContent(t *testing.T) {
	baseline := simulatedRun(12, 2)
	candidate := altered(baseline, func(i int, r *Record) { slowed(r, 1+float64(i)/10) })
	want := Compare(baseline, candidate)

	renamed := altered(candidate, func(_ int, r *Record) { r.ID, r.Category = []byte(`"x"`), "other" })
	slices.Reverse(renamed)
	wantRatio(t, "after renaming and reordering", &Compare(baseline, renamed).CI.Speedup[0], want.CI.Speedup[0])
	wantRatio(t, "swapped", &Compare(candidate, baseline).CI.Speedup[1], 1/want.CI.Speedup[0])

	copies := func(records []Record) []Record {
		return slices.Concat(records, altered(records, func(_ int, r *Record) { r.Category = "copies" }), altered(records, func(_ int, r *Record) { r.Repeat = 1 }))
	}
	wantRatio(t, "with copies and repeats", &Compare(copies(baseline), copies(candidate)).CI.Speedup[0], want.CI.Speedup[0])

	candidate[3].PromptHash = "edited"
	if p := Pair(baseline, candidate); !slices.Equal(p.OnlyBaseline, []string{"3"}) || !slices.Equal(p.OnlyCandidate, []string{"3"}) {
		t.Errorf("an edited prompt was paired: %v, %v", p.OnlyBaseline, p.OnlyCandidate)
	}
}

func TestSpoiltRequestsAreLeftOut(t *testing.T) {
	baseline := simulatedRun(8, 1)
	for _, code := range []Code{LoopingOutput, BlankOutput, ForeignTraffic} {
		candidate := slices.Clone(baseline)
		candidate[0].Flags = []Code{code}
		slowed(&candidate[0], 0.1)
		p := Pair(baseline, candidate)
		wantRatio(t, string(code), p.Change().Speedup, 1)
		if w := p.Warnings(); len(w) != 1 || w[0].Code != code {
			t.Errorf("%s: warnings are %v", code, w)
		}
	}
}

func TestForks(t *testing.T) {
	rivals := func(at int, chosen, token string, gap float64) []Rival { return []Rival{{at, chosen, token, gap}} }
	call := func(arguments string) []ToolCall { return []ToolCall{{"f", arguments}} }
	for _, c := range []struct {
		name                string
		baseline, candidate Record
		part                Part
		at                  int
		class               ForkClass
	}{
		{"no logprobs", Record{Text: "a b\x00c"}, Record{Text: "a x\x00c"}, InReasoning, 2, ""},
		{"near-tie", Record{Text: "r\x00a cat", Rivals: rivals(2, " cat", " dog", 0.25)}, Record{Text: "r\x00a dog"}, InAnswer, 3, NearTie},
		{"a distant rival", Record{Text: "\x00a cat", Rivals: rivals(1, " cat", " dog", 0.5)}, Record{Text: "\x00a dog"}, InAnswer, 2, Clear},
		{"another token was close", Record{Text: "\x00a cat", Rivals: rivals(1, " cat", " cow", 0)}, Record{Text: "\x00a dog"}, InAnswer, 2, Clear},
		{"nothing was close", Record{Text: "\x00a cat", Rivals: []Rival{}}, Record{Text: "\x00a dog"}, InAnswer, 2, Clear},
		{"a close call elsewhere", Record{Text: "\x00ab c d", Rivals: rivals(0, "ab", "a", 0)}, Record{Text: "\x00ab c x"}, InAnswer, 5, Clear},
		{"the rival is longer", Record{Text: "\x00in the end", Rivals: rivals(2, " the", " then", 0.1)}, Record{Text: "\x00in then"}, InAnswer, 6, NearTie},
		{"the rival is shorter", Record{Text: "\x00in then", Rivals: rivals(2, " then", " the", 0.1)}, Record{Text: "\x00in the end"}, InAnswer, 6, NearTie},
		{"the candidate ends", Record{Text: "\x00Yes. So", Rivals: rivals(4, " So", "<|im_end|>", 0.1)}, Record{Text: "\x00Yes."}, InAnswer, 4, NearTie},
		{"the candidate ends for no reason", Record{Text: "\x00Yes. So", Rivals: rivals(4, " So", " And", 0.1)}, Record{Text: "\x00Yes."}, InAnswer, 4, Clear},
		{"an end that was not taken", Record{Text: "\x00Yes. So", Rivals: rivals(4, " So", "", 0.1)}, Record{Text: "\x00Yes.!"}, InAnswer, 4, Clear},
		{"the baseline ends", Record{Text: "\x00Yes.", Rivals: rivals(4, "", " So", 0.1)}, Record{Text: "\x00Yes. So"}, InAnswer, 4, NearTie},
		{"reasoning ends", Record{Text: "Hm. So\x00A", Rivals: rivals(3, " So", "</think>", 0)}, Record{Text: "Hm.\x00A"}, InReasoning, 3, NearTie},
		{"the token limit", Record{Text: "\x00a b", Rivals: []Rival{}}, Record{Text: "\x00a", FinishReason: "length"}, InAnswer, 1, ""},
		{"inside a character", Record{Text: "\x00aé", Rivals: rivals(1, "é", "\ufffd", 0)}, Record{Text: "\x00aè"}, InAnswer, 1, ""},
		{"tool call", Record{Text: "\x00ok", ToolCalls: call("1"), Rivals: []Rival{}}, Record{Text: "\x00ok", ToolCalls: call("2")}, InToolCall, 2, ""},
	} {
		c.baseline.PromptHash, c.candidate.PromptHash = "p", "p"
		p := Pair([]Record{c.baseline}, []Record{c.candidate})
		if forks := p.Outputs(true).Forks; len(forks) != 1 || forks[0].Part != c.part || forks[0].At != c.at || forks[0].Class != c.class {
			t.Errorf("%s: got %+v, want %s, %d, %q", c.name, forks, c.part, c.at, c.class)
		}
		if sampled := p.Outputs(false); sampled.Clear+sampled.NearTies > 0 {
			t.Errorf("%s: a sampled fork was classed", c.name)
		}
	}
}

func TestOutputsThatCannotBeCompared(t *testing.T) {
	baseline := simulatedRun(3, 1)
	candidate := slices.Clone(baseline)
	candidate[0].Text, candidate[1].History = "", []string{"another first answer"}
	if o := Pair(baseline, candidate).Outputs(true); o.Identical != 1 || o.Forked != 0 || o.NotCompared != 2 {
		t.Errorf("got %+v", o)
	}
}

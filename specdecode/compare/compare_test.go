package compare

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"speceval/specdecode/internal/simulated"
	"speceval/specdecode/stats"

	"speceval/specdecode"
)

func wantRatio(t *testing.T, name string, got *float64, want float64) {
	t.Helper()
	if got == nil {
		t.Errorf("%s is absent, want %g", name, want)
	} else if math.Abs(*got-want) > 1e-9 {
		t.Errorf("%s is %g, want %g", name, *got, want)
	}
}

func TestChangeSplitsIntoCauses(t *testing.T) {
	reply := func(tokens, steps int, ttft, decode float64) []specdecode.Record {
		return []specdecode.Record{{PromptHash: "p", Tokens: tokens, Steps: &steps,
			TTFTSeconds: &ttft, DecodeSeconds: &decode, DecodeTokens: new(tokens - 1), Seconds: ttft + decode}}
	}
	c := Records(reply(101, 100, 1, 2), reply(301, 100, 2, 3))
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
	baseline := simulated.Run(12, 2)
	candidate := simulated.Altered(baseline, func(i int, r *specdecode.Record) { simulated.Slowed(r, 1+float64(i)/10) })
	want := Records(baseline, candidate)

	renamed := simulated.Altered(candidate, func(_ int, r *specdecode.Record) {
		r.ID, r.Category = []byte(`"x"`), "other"
	})
	slices.Reverse(renamed)
	wantRatio(t, "after renaming and reordering", &Records(baseline, renamed).CI.Speedup[0], want.CI.Speedup[0])
	wantRatio(t, "swapped", &Records(candidate, baseline).CI.Speedup[1], 1/want.CI.Speedup[0])

	copies := func(records []specdecode.Record) []specdecode.Record {
		return slices.Concat(records,
			simulated.Altered(records, func(_ int, r *specdecode.Record) { r.Category = "copies" }),
			simulated.Altered(records, func(_ int, r *specdecode.Record) { r.Repeat = 1 }))
	}
	wantRatio(t, "with copies and repeats",
		&Records(copies(baseline), copies(candidate)).CI.Speedup[0], want.CI.Speedup[0])

	candidate[3].PromptHash = "edited"
	p := specdecode.PairRecords(baseline, candidate)
	if !slices.Equal(p.OnlyBaseline, []string{"3"}) || !slices.Equal(p.OnlyCandidate, []string{"3"}) {
		t.Errorf("an edited prompt was paired: %v, %v", p.OnlyBaseline, p.OnlyCandidate)
	}
}

func TestSpoiltRequestsAreLeftOut(t *testing.T) {
	baseline := simulated.Run(8, 1)
	for _, code := range []specdecode.Code{
		specdecode.LoopingOutput, specdecode.BlankOutput, specdecode.ForeignTraffic,
	} {
		candidate := slices.Clone(baseline)
		candidate[0].Flags = []specdecode.Code{code}
		simulated.Slowed(&candidate[0], 0.1)
		p := specdecode.PairRecords(baseline, candidate)
		wantRatio(t, string(code), pairedChange(p).Speedup, 1)
		if w := p.Warnings(); len(w) != 1 || w[0].Code != code {
			t.Errorf("%s: warnings are %v", code, w)
		}
	}
}

func TestForks(t *testing.T) {
	rivals := func(at int, chosen, token string, gap float64) []specdecode.Rival {
		return []specdecode.Rival{{At: at, Chosen: chosen, Token: token, Gap: gap}}
	}
	call := func(arguments string) []specdecode.ToolCall {
		return []specdecode.ToolCall{{Name: "f", Arguments: arguments}}
	}
	for _, c := range []struct {
		name                string
		baseline, candidate specdecode.Record
		part                Part
		at                  int
		class               ForkClass
	}{
		{"no logprobs", specdecode.Record{Text: "a b\x00c"}, specdecode.Record{Text: "a x\x00c"}, InReasoning, 2, ""},
		{"near-tie", specdecode.Record{Text: "r\x00a cat", Rivals: rivals(2, " cat", " dog", 0.25)},
			specdecode.Record{Text: "r\x00a dog"}, InAnswer, 3, NearTie},
		{"a distant rival", specdecode.Record{Text: "\x00a cat", Rivals: rivals(1, " cat", " dog", 0.5)},
			specdecode.Record{Text: "\x00a dog"}, InAnswer, 2, Clear},
		{"another token was close", specdecode.Record{Text: "\x00a cat", Rivals: rivals(1, " cat", " cow", 0)},
			specdecode.Record{Text: "\x00a dog"}, InAnswer, 2, Clear},
		{"nothing was close", specdecode.Record{Text: "\x00a cat", Rivals: []specdecode.Rival{}},
			specdecode.Record{Text: "\x00a dog"}, InAnswer, 2, Clear},
		{"a close call elsewhere", specdecode.Record{Text: "\x00ab c d", Rivals: rivals(0, "ab", "a", 0)},
			specdecode.Record{Text: "\x00ab c x"}, InAnswer, 5, Clear},
		{"the rival is longer", specdecode.Record{Text: "\x00in the end", Rivals: rivals(2, " the", " then", 0.1)},
			specdecode.Record{Text: "\x00in then"}, InAnswer, 6, NearTie},
		{"the rival is shorter", specdecode.Record{Text: "\x00in then", Rivals: rivals(2, " then", " the", 0.1)},
			specdecode.Record{Text: "\x00in the end"}, InAnswer, 6, NearTie},
		{"the candidate ends", specdecode.Record{Text: "\x00Yes. So", Rivals: rivals(4, " So", "<|im_end|>", 0.1)},
			specdecode.Record{Text: "\x00Yes."}, InAnswer, 4, NearTie},
		{"the candidate ends for no reason",
			specdecode.Record{Text: "\x00Yes. So", Rivals: rivals(4, " So", " And", 0.1)},
			specdecode.Record{Text: "\x00Yes."}, InAnswer, 4, Clear},
		{"an end that was not taken", specdecode.Record{Text: "\x00Yes. So", Rivals: rivals(4, " So", "", 0.1)},
			specdecode.Record{Text: "\x00Yes.!"}, InAnswer, 4, Clear},
		{"the baseline ends", specdecode.Record{Text: "\x00Yes.", Rivals: rivals(4, "", " So", 0.1)},
			specdecode.Record{Text: "\x00Yes. So"}, InAnswer, 4, NearTie},
		{"reasoning ends", specdecode.Record{Text: "Hm. So\x00A", Rivals: rivals(3, " So", "</think>", 0)},
			specdecode.Record{Text: "Hm.\x00A"}, InReasoning, 3, NearTie},
		{"the token limit", specdecode.Record{Text: "\x00a b", Rivals: []specdecode.Rival{}},
			specdecode.Record{Text: "\x00a", FinishReason: "length"}, InAnswer, 1, ""},
		{"inside a character", specdecode.Record{Text: "\x00aé", Rivals: rivals(1, "é", "\ufffd", 0)},
			specdecode.Record{Text: "\x00aè"}, InAnswer, 1, ""},
		{"tool call", specdecode.Record{Text: "\x00ok", ToolCalls: call("1"), Rivals: []specdecode.Rival{}},
			specdecode.Record{Text: "\x00ok", ToolCalls: call("2")}, InToolCall, 2, ""},
	} {
		c.baseline.PromptHash, c.candidate.PromptHash = "p", "p"
		p := specdecode.PairRecords([]specdecode.Record{c.baseline}, []specdecode.Record{c.candidate})
		forks := outputsOf(p, true).Forks
		if len(forks) != 1 || forks[0].Part != c.part || forks[0].At != c.at || forks[0].Class != c.class {
			t.Errorf("%s: got %+v, want %s, %d, %q", c.name, forks, c.part, c.at, c.class)
		}
		if sampled := outputsOf(p, false); sampled.Clear+sampled.NearTies > 0 {
			t.Errorf("%s: a sampled fork was classed", c.name)
		}
	}
}

func TestOutputsThatCannotBeCompared(t *testing.T) {
	baseline := simulated.Run(3, 1)
	candidate := slices.Clone(baseline)
	candidate[0].Text, candidate[1].History = "", []string{"another first answer"}
	o := outputsOf(specdecode.PairRecords(baseline, candidate), true)
	if o.Identical != 1 || o.Forked != 0 || o.NotCompared != 2 {
		t.Errorf("got %+v", o)
	}
}

func TestThinkingMustBeAlike(t *testing.T) {
	run := func(texts ...string) specdecode.Run {
		return specdecode.Run{Records: simulated.Altered(simulated.Run(8, 1), func(i int, r *specdecode.Record) {
			r.Text = texts[i%len(texts)]
		})}
	}
	const thinks, plain = "Hm.\x00Yes.", "\x00Yes."
	for _, c := range []struct {
		baseline, candidate specdecode.Run
		want                Objection
	}{
		{run(thinks), run(plain), ThinkingDiffers},
		{run(plain), run("\x00<think>Hm"), ThinkingDiffers},
		{run(thinks), run("\x00<think>\n\n</think>Yes."), ThinkingDiffers},
		{run(thinks), run("\x00Hm.</think>Yes."), ""},
		{run(thinks, plain), run(plain, thinks), ""},
		{run(thinks), run(""), ""},
		{run("Let me see\x00"), run("\x00Let me see"), ""},
	} {
		if got := Object(c.baseline, c.candidate); got != c.want {
			t.Errorf("%q against %q: got %q", c.candidate.Records[0].Text, c.baseline.Records[0].Text, got)
		}
	}
}

func TestSimulatedCoverage(t *testing.T) {
	const trials, population = 2000, 24000
	for _, size := range []struct{ prompts, categories, shorterBy int }{{6, 1, 1}, {24, 4, 1}, {24, 4, 10}} {
		t.Run(fmt.Sprintf("%+v", size), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(7, uint64(size.prompts)))
			var baseline, candidate []specdecode.Record
			for _, p := range simulated.Prompts(rng, population, size.categories) {
				if p.Category > 0 {
					p.Tokens /= size.shorterBy
				}
				r := p.Answer(rng, "a reply")
				baseline, candidate = append(baseline, r), append(candidate, simulated.Scaled(p.Rerun(rng, r), 0.9))
			}
			trueTau, trueChange := *specdecode.Summarize(baseline).Tau, Records(baseline, candidate)
			covered := map[string]float64{}
			count := func(figure string, interval *stats.Interval, truth float64) {
				if interval.Contains(truth) {
					covered[figure] += 100.0 / trials
				}
			}
			for range trials {
				var before, now []specdecode.Record
				for i := range size.prompts {
					at := rng.IntN(population/size.categories)*size.categories + i%size.categories
					before, now = append(before, baseline[at]), append(now, candidate[at])
				}
				change := Records(before, now)
				count("tau", specdecode.Summarize(before).CI.Tau, trueTau)
				count("speedup", change.CI.Speedup, *trueChange.Speedup)
				count("tokens per step ratio", change.CI.TokensPerStepRatio, *trueChange.TokensPerStepRatio)
			}
			for _, figure := range []string{"tau", "speedup", "tokens per step ratio"} {
				t.Logf("the interval of %s covers %.1f%%", figure, covered[figure])
				least := 94.0
				if size.categories == 1 { // six prompts are far from normal
					least = 93
				}
				if covered[figure] < least || covered[figure] > 97 {
					t.Errorf("the coverage of %s is outside %g%% to 97%%", figure, least)
				}
			}
		})
	}
}

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"speceval/internal/report"
	"speceval/internal/result"
	"speceval/prompts"
	"speceval/specdecode"
)

// madeUpRun is a run of 240 decoded tokens a reply, in two categories, with a wobble in its timings.
func madeUpRun(perCategory, tokensPerStep int, stepMS float64) *result.File {
	f := &result.File{SchemaVersion: result.SchemaVersion, Kind: result.KindRun, Status: result.Complete}
	f.Model, f.Settings.Request = "m", specdecode.Request{MaxTokens: 256, Stream: true}
	f.Server.Speculating = new(tokensPerStep > 1)
	for i := range 2 * perCategory {
		category, steps := []string{"code", "chat"}[i/perCategory], 240/tokensPerStep
		decode := float64(steps) * stepMS / 1000 * (1 + 0.01*float64(i*tokensPerStep%5-2))
		r := specdecode.Record{ID: fmt.Appendf(nil, `"%s-%d"`, category, i%perCategory),
			Category: category, PromptHash: fmt.Sprint(i),
			Tokens: 241, Seconds: 0.1 + decode, Text: "\x00The answer is four.",
			TTFTSeconds: new(0.1), DecodeSeconds: &decode, DecodeTokens: new(240),
			Steps: &steps, StepsSource: specdecode.FromCounters}
		if tokensPerStep > 1 {
			f.Server.K = 3
			r.Spec = &specdecode.Counts{
				Drafts: &steps, DraftTokens: 3 * steps, Accepted: 240 - steps, AcceptedPerPos: make([]int, 3),
			}
			for position := range tokensPerStep - 1 {
				r.Spec.AcceptedPerPos[position] = steps
			}
		}
		f.Records = append(f.Records, r)
	}
	return f
}

// saveEdited writes a result after some edits, and gives back its name.
func saveEdited(t testing.TB, name string, f *result.File, edits ...func(*result.File)) string {
	t.Helper()
	for _, edit := range edits {
		edit(f)
	}
	if err := result.Replace(name, f.Encode); err != nil {
		t.Fatal(err)
	}
	return name
}

func (o outcome) decodeInto(t *testing.T, value any) {
	t.Helper()
	if err := json.Unmarshal([]byte(o.stdout), value); err != nil {
		t.Fatalf("%v in:\n%s", err, o.stdout)
	}
}

func TestCompareOutput(t *testing.T) {
	t.Chdir(t.TempDir())
	logprobs := func(f *result.File) {
		f.Settings.Request.Logprobs = true
		for i := range f.Records {
			f.Records[i].Rivals = []specdecode.Rival{{At: 13, Chosen: " four", Token: " 4", Gap: 0.125}}
		}
	}
	saveEdited(t, "plain.json", madeUpRun(6, 1, 25), logprobs)
	saveEdited(t, "spec.json", madeUpRun(6, 3, 50), logprobs, func(f *result.File) {
		f.Records[1].Text = "\x00The answer is 4.\nThat is all there is to say."
		f.Records[7].Text = "\x00The answer is\x1b[2J five."
	})
	const want = `Where the replies in spec.json first differ from the baseline's

prompt   in       at byte   baseline   candidate             gap, nat
chat-1   answer        13   " four."   "\x1b[2J five."       over 1 clear
code-1   answer        14   "four."    "4.\nThat is al..."   0.125 near-tie

spec.json (m, k=3) against plain.json (m, no speculation)

category   prompts       speedup   tokens/step     step time    first token         length
code             6   1.49x ±0.02   3.00x ±0.00   2.00x ±0.03   ~1.00x ±0.00   ~1.00x ±0.00
chat             6   1.48x ±0.02   3.00x ±0.00   2.01x ±0.03   ~1.00x ±0.00   ~1.00x ±0.00
all             12   1.49x ±0.01   3.00x ±0.00   2.00x ±0.02   ~1.00x ±0.00   ~1.00x ±0.00

Each figure is candidate over baseline. ± is a paired 95% interval; ~ marks no clear change. The
runs were separate, so the intervals of timings leave out noise between runs.
Replies: 10 of 12 identical; 1 clear fork, where the candidate chose what the baseline's model would
not; 1 near-tie, which rounding can explain.
Faster, at 1.49x the baseline's speed (1.47 to 1.50): each step gives 3.00x the tokens and takes
2.00x as long.
`
	got := runCLI(t, "compare", "plain.json", "spec.json").expect(t, 0, "leave out noise between runs")
	if got.stdout != want {
		t.Errorf("got:\n%s\nwant:\n%s", got.stdout, want)
	}
	var c report.Comparison
	runCLI(t, "compare", "plain.json", "spec.json", "--json").expect(t, 0).decodeInto(t, &c)
	if got := c.Candidates[0]; got.Outputs.Forked != 2 || got.Outputs.Forks[1].CandidateIndex != 7 ||
		got.Categories["chat"].CI.Speedup == nil {
		t.Errorf("got %+v", got)
	}
}

func TestCompareTrustsASmallChangeOnlyIfInterleaved(t *testing.T) {
	t.Chdir(t.TempDir())
	runCLI(t, "compare", saveEdited(t, "a", madeUpRun(6, 3, 50)), saveEdited(t, "b", madeUpRun(6, 3, 47))).
		expect(t, 0, "~1.06x", "No clear change", "within the noise between separate runs")
	together := func(f *result.File) { f.Settings.Pairing = "one run" }
	a, b := saveEdited(t, "a", madeUpRun(6, 3, 50), together), saveEdited(t, "b", madeUpRun(6, 3, 47), together)
	got := runCLI(t, "compare", a, b).expect(t, 0, "Faster, at 1.06x")
	if got.stderr != "" {
		t.Errorf("it warned: %s", got.stderr)
	}
}

func TestCompareNoticesAFasterMachine(t *testing.T) {
	t.Chdir(t.TempDir())
	runCLI(t, "compare", saveEdited(t, "plain", madeUpRun(6, 1, 20)),
		saveEdited(t, "lucky", madeUpRun(6, 2, 17)), saveEdited(t, "better", madeUpRun(6, 3, 30))).
		expect(t, 0, "cannot be put down to speculation", "0.85x as long", "This ranking cannot be trusted").
		lacks(t, "is the fastest")
}

func TestCompareRanks(t *testing.T) {
	t.Chdir(t.TempDir())
	runCLI(t, "compare", saveEdited(t, "plain", madeUpRun(6, 1, 25)), saveEdited(t, "slow", madeUpRun(6, 4, 130)),
		saveEdited(t, "fast", madeUpRun(6, 2, 30)), saveEdited(t, "close", madeUpRun(6, 3, 46))).
		expect(t, 0, "Slower, at 0.77x", "1 fast", "2 close", "3 slow", "fast is the fastest",
			"its lead over close is within the noise")
}

func TestCompareEditedCandidates(t *testing.T) {
	t.Chdir(t.TempDir())
	saveEdited(t, "a", madeUpRun(6, 1, 25))
	for phrase, c := range map[string]struct {
		code int
		edit func(*result.File)
	}{
		"temperature is 0 in the first and 0.7 in the second": {exitUsage,
			func(f *result.File) { f.Settings.Request.Temperature = 0.7 }},
		"extra_body.kwargs.thinking is not set in the first and true": {exitUsage, func(f *result.File) {
			f.Settings.Request.ExtraBody = map[string]json.RawMessage{"kwargs": []byte(`{"thinking": true}`)}
		}},
		"1 prompt only in the second (code-2)": {exitUsage,
			func(f *result.File) { f.Records[2].PromptHash = "edited" }},
		"the second by `load`": {exitUsage, func(f *result.File) { f.Kind = result.KindLoad }},
		"no finished request in common": {exitUsage,
			func(f *result.File) { f.Status, f.Records = result.Partial, nil }},
		"only 5 of 12 requests": {0,
			func(f *result.File) { f.Status, f.Records = result.Partial, f.Records[:5] }},
		"asked for logprobs":   {0, func(f *result.File) { f.Settings.Request.Logprobs = true }},
		"a file holds no text": {0, (*result.File).Redact},
		"which is no gain. The rest ran at": {0,
			func(f *result.File) { f.Records[0].Flags = []specdecode.Code{specdecode.LoopingOutput} }},
	} {
		runCLI(t, "compare", "a", saveEdited(t, "b", madeUpRun(6, 3, 50), c.edit)).expect(t, c.code, phrase)
	}
	runCLI(t, "compare", "a").expect(t, exitUsage, "needs a baseline and a candidate")
}

func TestCompareWithTheScriptsFile(t *testing.T) {
	t.Chdir(t.TempDir())
	script := `{"model": "m", "tau": 1.5, "per_request": [` +
		`{"id": "chat-0", "cat": "chat", "n": 100, "s": 4, "text": "\u0000The answer is four."},
		{"id": "code-0", "cat": "code", "n": 100, "s": 4, "text": "\u0000Four."}]}`
	if err := os.WriteFile("script.json", []byte(script), 0o600); err != nil {
		t.Fatal(err)
	}
	runCLI(t, "compare", "script.json", saveEdited(t, "b", madeUpRun(1, 3, 50))).
		expect(t, 0, "paired by category and id", "1 of 2 identical", "Faster, at 2.36x", "tau is 2.00x")
	runCLI(t, "gate", "--baseline", "script.json", "b").expect(t, exitUsage, "neither steps nor tau")
}

func madeUpLoad(tokensPerStep int, stepMS map[int]float64) *result.File {
	f := madeUpRun(1, tokensPerStep, 1)
	f.Kind, f.Records = result.KindLoad, nil
	f.Prompts = []prompts.Prompt{{ID: []byte("1"), Messages: []prompts.Message{prompts.NewMessage("user", "Hello")}}}
	for streams, ms := range stepMS {
		level := specdecode.Level{
			Load:    specdecode.Load{Concurrency: streams},
			Records: madeUpRun(8, tokensPerStep, ms).Records, Started: time.Unix(0, 0),
		}
		seconds := 16 * level.Records[0].Seconds / float64(streams)
		level.Ended = level.Started.Add(time.Duration(seconds * float64(time.Second)))
		level.Summarize()
		f.Levels = append(f.Levels, level)
	}
	return f
}

func TestCompareLoads(t *testing.T) {
	t.Chdir(t.TempDir())
	saveEdited(t, "plain", madeUpLoad(1, map[int]float64{1: 25, 4: 27, 16: 30, 64: 50}))
	saveEdited(t, "spec", madeUpLoad(3, map[int]float64{1: 40, 4: 60, 16: 120}))
	runCLI(t, "compare", "plain", "spec").
		expect(t, 0, "Speculation pays up to 4 streams (1.34x), and stops paying at 16 streams (0.75x)",
			"only the 3 in both")
	var c report.Comparison
	runCLI(t, "compare", "--json", "plain", "spec").decodeInto(t, &c)
	levels := c.Candidates[0].Levels
	if len(levels) != 3 || levels[2].Concurrency != 16 || levels[2].CI.Speedup[1] >= 1 {
		t.Errorf("got %+v", levels)
	}

	compare := func(stepMS map[int]float64, edits ...func(*result.File)) outcome {
		return runCLI(t, "compare", "plain", saveEdited(t, "spec", madeUpLoad(3, stepMS), edits...))
	}
	compare(map[int]float64{1: 40, 4: 50}).expect(t, 0, "pays at every level measured, up to 4 streams")
	compare(map[int]float64{1: 73}).expect(t, 0, "a gain at no level", "within the noise")
	compare(map[int]float64{1: 40}, func(f *result.File) { f.Levels[0].Failed = 9 }).
		expect(t, 0, "a gain at no level", "9 requests failed")
	compare(map[int]float64{2: 40}).expect(t, exitUsage, "no level in common")
	compare(map[int]float64{1: 40}, func(f *result.File) { f.Prompts[0] = f.Prompts[0].WithSuffix("!") }).
		expect(t, exitUsage, "prompts differ")
	compare(map[int]float64{1: 40}, func(f *result.File) {
		f.Settings.Schedule = &result.Schedule{Arrivals: specdecode.Arrivals{BatchSize: 2}}
	}).expect(t, exitUsage, "batch_size")
}

// BenchmarkCompare reads and compares two files of 880 replies of 1,024 tokens, with step traces and logprobs.
func BenchmarkCompare(b *testing.B) {
	save := func(name, ending string) string {
		return saveEdited(b, filepath.Join(b.TempDir(), name), madeUpRun(440, 3, 50), func(f *result.File) {
			for i := range f.Records {
				r := &f.Records[i]
				r.Tokens, r.Text, r.Steps = 1024, "\x00"+strings.Repeat("word", 1023)+ending, new(341)
				r.StepTokens, r.TokenBytes = slices.Repeat([]int{3}, 341), slices.Repeat([]int{4}, 1024)
				r.StepBytes = append([]int{4}, slices.Repeat([]int{12}, 341)...)
				for at := 0; at < 4096; at += 20 {
					r.Rivals = append(r.Rivals, specdecode.Rival{At: at, Chosen: "word", Token: "term", Gap: 0.125})
				}
			}
		})
	}
	args := []string{"compare", save("a.json", " one"), save("b.json", " two")}
	for b.Loop() {
		var out strings.Builder
		if code := execute(b.Context(), args, nil, &out, &out); code != 0 {
			b.Fatal(out.String())
		}
	}
}

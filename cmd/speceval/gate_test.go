package main

import (
	"encoding/xml"
	"os"
	"strings"
	"testing"

	"speceval/internal/report"
	"speceval/internal/result"
	"speceval/specdecode"
)

// inGateFolder also keeps the tests' verdicts off the page of a CI job that runs them.
func inGateFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv(stepSummaryVariable, "")
}

// expectVerdictFiles checks what a gate wrote to gate.xml and gate.md.
func expectVerdictFiles(t *testing.T, verdict specdecode.Verdict, failures, errors int) {
	t.Helper()
	var junit struct {
		Failures []struct{} `xml:"testsuite>testcase>failure"`
		Errors   []struct{} `xml:"testsuite>testcase>error"`
	}
	text, _ := os.ReadFile("gate.xml")
	if err := xml.Unmarshal(text, &junit); err != nil ||
		len(junit.Failures) != failures || len(junit.Errors) != errors {
		t.Errorf("want %d failures and %d errors, got (%v):\n%s", failures, errors, err, text)
	}
	if text, _ := os.ReadFile("gate.md"); !strings.HasPrefix(string(text), "### speceval gate: "+string(verdict)+"\n") {
		t.Errorf("want %s, got:\n%s", verdict, text)
	}
}

// withChatSteps makes the chat replies take other numbers of steps, in turn.
func withChatSteps(steps ...int) func(*result.File) {
	return func(f *result.File) {
		for i := len(f.Records) / 2; i < len(f.Records); i++ {
			r, now := &f.Records[i], steps[i%len(steps)]
			r.DecodeSeconds = new(*r.DecodeSeconds * float64(now) / float64(*r.Steps))
			r.Text, r.Steps = "\x00It is four.", &now
		}
	}
}

func TestGateOutput(t *testing.T) {
	inGateFolder(t)
	saveEdited(t, "baseline.json", madeUpRun(20, 3, 50))
	saveEdited(t, "tonight.json", madeUpRun(20, 3, 51), withChatSteps(88, 92, 96))
	const want = `tonight.json against baseline.json: 40 of 40 prompts, 9640 tokens

check             category   prompts    found       95% interval    limit   verdict
speculation                        -        -                  -        -   pass
tokens_per_step                   40    -6.7%     -7.5% to -5.9%    -3.0%   REGRESSION
tokens_per_step   code            20     0.0%       0.0% to 0.0%    -6.0%   pass
tokens_per_step   chat            20   -13.0%   -14.5% to -11.5%    -6.0%   REGRESSION
step_time                         40    +2.0%     +2.0% to +2.0%   +20.0%   pass
looping_output                    40        0                  -        6   pass
blank_output                      40        0                  -        6   pass
clear_forks                        -        -                  -        -   skipped

The interval of step time leaves out noise between runs, which its limit allows for.
Skipped clear_forks: it needs replies to compare, and a greedy baseline made with --logprobs.
REGRESSION: tokens per step fell 6.7% (-7.5% to -5.9%) over 40 prompts, with 3% tolerated. It is
also past the limit in chat (-13.0%).
`
	got := runCLI(t, "gate", "--baseline", "baseline.json", "tonight.json").expect(t, exitRegression)
	if got.stdout != want {
		t.Errorf("got:\n%s\nwant:\n%s", got.stdout, want)
	}
	runCLI(t, "gate", "--baseline", "baseline.json", "tonight.json", "--tolerance", "10%").expect(t, 0, "10% tolerated")
}

func TestGateOnFiles(t *testing.T) {
	inGateFolder(t)
	saveEdited(t, "baseline", madeUpRun(20, 3, 50))
	unchanged := func(*result.File) {}
	for _, c := range []struct {
		candidate              *result.File
		edit                   func(*result.File)
		verdict                specdecode.Verdict
		code, failures, errors int
		phrase                 string
	}{
		{madeUpRun(20, 3, 55), unchanged, specdecode.Pass, 0, 0, 0,
			"PASS: tokens per step did not change over 40 prompts"},
		{madeUpRun(20, 3, 65), unchanged, specdecode.Regression, exitRegression, 1, 0, "step time rose 30.0%"},
		{madeUpRun(20, 2, 50), unchanged, specdecode.Regression, exitRegression, 3, 0, "tokens per step fell 33.3%"},
		{madeUpRun(20, 1, 25), unchanged, specdecode.Regression, exitRegression, 1, 0, "speculation is off"},
		{madeUpRun(20, 3, 50), withChatSteps(66, 98), specdecode.Inconclusive, exitInconclusive, 0, 1,
			"prompts would settle it"},
		{madeUpRun(20, 3, 50), func(f *result.File) { f.Status = result.Partial },
			specdecode.Invalid, exitFailed, 0, 1, "is unfinished"},
		{madeUpRun(20, 3, 50), func(f *result.File) { f.Status, f.Records = result.StoppedEarly, f.Records[:9] },
			specdecode.Invalid, exitFailed, 0, 1, "9 of the baseline's 40"},
	} {
		saveEdited(t, "candidate", c.candidate, c.edit)
		runCLI(t, "gate", "--baseline", "baseline", "candidate").expect(t, c.code, c.phrase)
		var got report.Gate
		runCLI(t, "gate", "--baseline", "baseline", "candidate", "--json",
			"--junit", "gate.xml", "--markdown", "gate.md").expect(t, c.code).decodeInto(t, &got)
		if got.Verdict != c.verdict || got.PromptsUsed != len(c.candidate.Records) ||
			got.TokensUsed != 241*got.PromptsUsed {
			t.Errorf("%s: got %+v", c.phrase, got)
		}
		expectVerdictFiles(t, c.verdict, c.failures, c.errors)
	}
}

func TestGateAddsToTheStepSummaryAndKeepsNamesAsText(t *testing.T) {
	inGateFolder(t)
	t.Setenv(stepSummaryVariable, "gate.md")
	saveEdited(t, "run", madeUpRun(2, 3, 50), func(f *result.File) { f.Records[0].Category = "a|b<i>" })
	for range 2 {
		runCLI(t, "gate", "--baseline", "run", "run", "--junit", "gate.xml").expect(t, 0)
	}
	expectVerdictFiles(t, specdecode.Pass, 0, 0)
	if text, _ := os.ReadFile("gate.md"); strings.Count(string(text), `| a\|b\<i\> |`) != 2 {
		t.Errorf("got:\n%s", text)
	}
}

func TestGateRefuses(t *testing.T) {
	inGateFolder(t)
	saveEdited(t, "good", madeUpRun(6, 3, 50))
	saveEdited(t, "fewer", madeUpRun(5, 3, 50))
	saveEdited(t, "plain", madeUpRun(6, 1, 25))
	saveEdited(t, "k5", madeUpRun(6, 3, 51), func(f *result.File) { f.Server.K = 5 })
	saveEdited(t, "early", madeUpRun(6, 3, 50), func(f *result.File) { f.Status = result.StoppedEarly })
	saveEdited(t, "partial", madeUpRun(6, 3, 50), func(f *result.File) { f.Status = result.Partial })
	for args, phrase := range map[string]string{
		"good":                                        "needs --baseline",
		"--baseline good good good":                   "judges one file",
		"--baseline good good --port 1":               "one or the other",
		"--baseline good good --tolerance 3":          "such as 3%",
		"--baseline good good --tolerance NaN%":       "such as 3%",
		"--baseline good good --tolerance 50%":        "below 50%",
		"--baseline good good --speed-tolerance -1%":  "or off",
		"--baseline good fewer --junit good":          "would overwrite the input",
		"--baseline good good --junit x --markdown x": "its own file",
		"--baseline good fewer":                       "prompts differ",
		"--baseline good k5": "has k=3, and this server has k=5: " +
			"a gate watches one set-up, and `speceval compare`",
		"--baseline good --baseline k5 good":    "k=5",
		"--baseline good --baseline plain good": "plain has speculation=off",
		"--baseline good --baseline good good":  "given twice",
		"--baseline plain good":                 "did not speculate",
		"--baseline early good":                 "stopped it early",
		"--baseline partial good":               "--resume",
	} {
		runCLI(t, strings.Fields("gate "+args)...).expect(t, exitUsage, phrase)
	}
}

package main

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"speceval/internal/result"
	"speceval/internal/toy"
	"speceval/specdecode"
)

// lenient accepts many a draft that the model would not have written, at any temperature.
var lenient = toy.Config{K: 3, Fault: toy.Lenient}

func TestTheQuickCheckIsSmallAndComesLast(t *testing.T) {
	t.Chdir(t.TempDir())
	s := serveToyWith(t, drafting)
	s.onCheck = func(http.ResponseWriter, *http.Request) bool {
		if f, err := result.Open("r.json"); err != nil || len(f.Records) != 24 ||
			f.OutputCheck.Verdict != specdecode.Unchecked {
			t.Errorf("the measurement is not safe in its file: %v", err)
		}
		return false
	}
	runCLI(t, "run", "--target", s.URL, "--temperature", "0.7", "--out", "r.json").expect(t, 0, "Output check passed")
	f := opened(t, "r.json")
	if o := f.OutputCheck; o.Verdict != specdecode.Pass || 20*o.Tokens > f.Overall.Tokens ||
		*o.Checks[0].Temperature != 0.7 {
		t.Errorf("a run of %d tokens got %s", f.Overall.Tokens, asJSON(o))
	}

	for _, flags := range [][]string{{"--no-output-check"}, {"--warmup", "0"}} {
		s := serveToyWith(t, lenient)
		if f := s.run(t, flags...); s.checks.Load() > 0 || f.OutputCheck.Verdict != specdecode.Unchecked {
			t.Errorf("%v: %d requests, and %s", flags, s.checks.Load(), asJSON(f.OutputCheck))
		}
	}
	if plain := serveToyWith(t, toy.Config{}); plain.run(t).OutputCheck != nil || plain.checks.Load() > 0 {
		t.Error("a server without speculation was checked")
	}
}

func TestWhatCannotBeCheckedIsNoPass(t *testing.T) {
	t.Chdir(t.TempDir())
	refusing, undrafted, plain := serveToyWith(t, drafting), serveToyWith(t, drafting), toy.New(toy.Config{})
	refusing.onCheck = func(w http.ResponseWriter, _ *http.Request) bool {
		http.Error(w, "PRIVATE: no logprobs", http.StatusBadRequest)
		return true
	}
	undrafted.onCheck = func(w http.ResponseWriter, r *http.Request) bool { plain.ServeHTTP(w, r); return true }
	unrated := rewriteChecks(serveToyWith(t, drafting), func(answer string) string {
		return strings.ReplaceAll(answer, `"top_logprobs"`, `"hidden"`)
	})
	for reason, s := range map[string]*testServer{
		"PRIVATE: no logprobs": refusing, "not seen to draft": undrafted, "no usable logprobs": unrated,
	} {
		runCLI(t, s.runArgs()...).expect(t, 0, "Output unchecked", reason).lacks(t, "passed")
		runCLI(t, "report", "--redact", "--format", "json", "r.json").expect(t, 0, `"unchecked"`).lacks(t, "PRIVATE")
		runCLI(t, "gate", "--baseline", "r.json", "r.json").expect(t, 0, "Skipped output: it is unchecked")
		runCLI(t, "verify", "--target", s.URL, "--tokens", "256", "--concurrency", "1", "--temperature", "0").
			expect(t, exitInconclusive, reason)
	}
}

func TestNothingRecommendsCorruptOutput(t *testing.T) {
	inGateFolder(t)
	serveToyWith(t, drafting).run(t, "--per-cat", "2")
	corrupt := serveToyWith(t, lenient)
	runCLI(t, "gate", "--baseline", "r.json", "--target", corrupt.URL, "--speed-tolerance", "off",
		"--out", "night.json", "--junit", "gate.xml", "--markdown", "gate.md").
		expect(t, exitRegression, "REGRESSION: the output is corrupt")
	expectVerdictFiles(t, specdecode.Regression, 1, 0)
	runCLI(t, "gate", "--baseline", "r.json", "night.json").expect(t, exitRegression, "the output is corrupt")
	if verdict := opened(t, "night.json").Gate.Verdict; verdict != specdecode.Regression {
		t.Errorf("the gate's file says %s", verdict)
	}
	runCLI(t, corrupt.runArgs()...).expect(t, 0, "CORRUPT OUTPUT", "than the model's choice", "(corrupt_output)",
		`"output_check":"corrupt"}`).
		lacks(t, "speculation pays")
	runCLI(t, "gate", "--baseline", "r.json", "r.json").expect(t, exitUsage, "output was corrupt")

	found := opened(t, "r.json").OutputCheck
	found.Checks[0].Example.Context = "PRIVATE"
	spoil := func(f *result.File) { f.OutputCheck = found }
	saveDrafting(t, "plain.json", 0, 25)
	saveDrafting(t, "sound.json", 2, 37)
	saveDrafting(t, "bad.json", 3, 30, spoil)
	runCLI(t, "compare", "plain.json", "bad.json").expect(t, 0, "CORRUPT OUTPUT", "not recommended").lacks(t, "Faster")
	runCLI(t, "compare", "plain.json", "bad.json", "sound.json").expect(t, 0, "1 sound.json", "bad.json is left out")
	runCLI(t, "compare", "--json", "plain.json", "bad.json").expect(t, 0, `"output_check":"corrupt"`)
	for _, files := range []string{"bad.json", "plain.json bad.json"} {
		runCLI(t, strings.Fields("advise "+files)...).expect(t, 0, "its output is corrupt").
			lacks(t, "Try k", "Use k", "pays")
	}
	for _, format := range []string{"text", "md", "csv", "latex", "svg", "html", "prom"} {
		for _, files := range []string{"bad.json", "plain.json sound.json bad.json"} {
			got := runCLI(t, strings.Fields("report --redact --format "+format+" "+files)...).expect(t, 0)
			got.lacks(t, "k=3 (corrupt output) is the fastest", "k=3 (corrupt output): Faster", "**2.01x**", "PRIVATE")
			if !strings.Contains(got.stdout, "corrupt") || strings.Contains(got.stderr, "PRIVATE") {
				t.Errorf("%s of %s does not say so, or leaks", format, files)
			}
		}
	}
	saveDrafting(t, "k1.json", 1, 31)
	runCLI(t, strings.Fields("report --format svg --figure k plain.json k1.json sound.json bad.json")...).
		expect(t, 0, "(corrupt output)")
	runCLI(t, "compare", "bad.json", "sound.json").expect(t, 0, "the baseline's output is corrupt").lacks(t, "Slower")
	nights := []string{"report", saveDrafting(t, "n1.json", 3, 43, onNight(1)),
		saveDrafting(t, "n2.json", 3, 43, onNight(2))}
	runCLI(t, append(nights, saveDrafting(t, "n3.json", 3, 30, onNight(3), spoil))...).
		expect(t, 0).lacks(t, "went from")
	runCLI(t, "report", "--format", "prom", "bad.json").expect(t, 0, `verdict="corrupt"} 1`)
	text := runCLI(t, "report", "--format", "md", "sound.json", "bad.json").stdout
	if strings.Contains(text, "| **2.43**") {
		t.Errorf("its tau is in bold:\n%s", text)
	}
	runCLI(t, "compare", saveEdited(t, "l0.json", tracedLoad(0)), saveEdited(t, "l3.json", tracedLoad(3), spoil)).
		expect(t, 0, "not recommended").lacks(t, " pays ")
}

func TestLoadChecksItsHighestConcurrency(t *testing.T) {
	t.Chdir(t.TempDir())
	s := serveToyWith(t, toy.Config{K: 3, Fault: toy.InBatch, FirstToken: 50 * time.Millisecond,
		Step: 2 * time.Millisecond})
	got, f := s.load(t, "--warmup 1 --concurrency 1,32 --max-requests 32 --max-tokens 2")
	if got.expect(t, 0, "CORRUPT OUTPUT"); f.OutputCheck.Checks[0].Concurrency != f.Levels[1].PeakInFlight {
		t.Errorf("got %s", asJSON(f.OutputCheck))
	}
}

func TestEmptiedToolArgumentsFailTheGate(t *testing.T) {
	inGateFolder(t)
	calling := func(arguments string) *testServer {
		s := serveToyWith(t, drafting)
		call := `"delta":{"tool_calls":[{"index":0,"function":{"name":"f","arguments":` +
			asJSON(arguments) + `}}],"role"`
		s.onChat = func(_ int, w http.ResponseWriter, r *http.Request) bool {
			_, _ = io.WriteString(w, strings.Replace(s.recorded(r), `"delta":{"role"`, call, 1))
			return true
		}
		return s
	}
	for schema, share := range map[string]float64{`{"required":["city"]}`: 0, `{}`: 1} {
		var rows string
		for i := range 4 {
			tool := fmt.Sprintf(`{"type":"function","function":{"name":"f","parameters":%s}}`, schema)
			rows += fmt.Sprintf(`{"prompt":"Call %d.","tools":[%s]}`+"\n", i, tool)
		}
		flags := []string{"--prompts", putFile(t, "p.jsonl", rows), "--per-cat", "4", "--max-tokens", "999"}
		good, bad := calling(`{"city":"Oslo"}`), calling(`{}`)
		runCLI(t, good.runArgs(append(flags, "--out", "base.json")...)...).expect(t, 0, "100% of the tool calls")
		f := bad.run(t, flags...)
		if *f.Overall.ValidStructuredShare != share ||
			(warned(f, specdecode.InvalidStructuredOutput) != "") != (share == 0) {
			t.Errorf("%s: got a share of %v, and %v", schema, *f.Overall.ValidStructuredShare, f.Warnings)
		}
		// A baseline from before replies were validated has no verdicts of its own.
		putFile(t, "base.json", strings.ReplaceAll(contentOf(t, "base.json"), `"valid_structure":true,`, ""))
		gate := []string{"gate", "--baseline", "base.json", "--speed-tolerance", "off", "--target"}
		runCLI(t, append(gate, good.URL)...).expect(t, 0, "invalid_structured_output")
		runCLI(t, append(gate, bad.URL)...).expect(t, exitRegression, "invalid, empty or missing for 4 of 4 prompts")
		runCLI(t, "compare", "base.json", "r.json").expect(t, 0, "Not recommended")
	}
}

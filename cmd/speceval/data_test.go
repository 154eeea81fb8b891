package main

import (
	"encoding/json"
	"encoding/xml"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"speceval/internal/result"
	"speceval/internal/toy"
	"speceval/specdecode"
)

func TestAGateThatBrokeOffBlocksNoLaterNight(t *testing.T) {
	inGateFolder(t)
	s := serveToyWith(t, drafting)
	s.run(t)
	gate := strings.Fields("gate --baseline r.json --speed-tolerance off --out tonight.json --junit gate.xml " +
		"--markdown gate.md --target " + s.URL)
	s.onChat = func(n int, w http.ResponseWriter, _ *http.Request) bool {
		if n == 10 {
			expectVerdictFiles(t, specdecode.Invalid, 0, 1)
			http.Error(w, "no", http.StatusBadRequest)
		}
		return n == 10
	}
	runCLI(t, gate...).expect(t, exitFailed, "tonight.json.partial has the 1 request")
	runCLI(t, gate...).expect(t, 0)
	expectVerdictFiles(t, specdecode.Pass, 0, 0)

	for _, bad := range [][]string{{"--tolerance", "3"}, {"--out", "nowhere/tonight.json"}, {"--out", "gate.xml"}} {
		runCLI(t, "gate", "--baseline", "r.json", "r.json", "--junit", "gate.xml", "--markdown", "gate.md").expect(t, 0)
		runCLI(t, append(gate, bad...)...).expect(t, exitUsage)
		expectVerdictFiles(t, specdecode.Invalid, 0, 1)
	}
}

func TestAGateAsksWhatItsBaselineAsked(t *testing.T) {
	inGateFolder(t)
	s := serveToyWith(t, drafting)
	s.run(t)
	gate := func(edit func(*result.File), flags ...string) outcome {
		saveEdited(t, "b.json", opened(t, "r.json"), edit)
		return runCLI(t, append([]string{"gate", "--baseline", "b.json", "--target", s.URL}, flags...)...)
	}
	sent := len(s.sent())
	gate(func(f *result.File) { f.Prompts = f.Prompts[1:] }).expect(t, exitUsage, "changed or cut", "code-40")
	gate(func(f *result.File) { f.Prompts[1] = f.Prompts[1].WithSuffix("!") }).expect(t, exitUsage, "math-40")
	gate(func(f *result.File) { f.Model = "adapter" }).expect(t, exitUsage, `no model "adapter"`)
	runCLI(t, "gate", "--baseline", "r.json", "--model", "m", "--target", servePlain(t, "acme").URL).
		expect(t, exitUsage, "reasoning_effort")
	if len(s.sent()) > sent {
		t.Error("a request was sent")
	}
	untimed := func(f *result.File) {
		for i := range f.Records {
			f.Records[i].DecodeSeconds = nil
		}
	}
	gate(untimed).expect(t, 0, "Skipped step_time")
	gate(untimed, "--speed-tolerance", "10%").expect(t, exitFailed, "speed cannot be gated")
}

func TestResumeIsForOneRunOnly(t *testing.T) {
	t.Chdir(t.TempDir())
	s, flags := serveToyWith(t, drafting), []string{"--resume", "--temperature", "0.7", "--label", "gpu=a"}
	s.onChat = func(n int, w http.ResponseWriter, r *http.Request) bool {
		if n == 4 {
			http.Error(w, "no", http.StatusBadRequest)
		} else {
			_, _ = io.WriteString(w, strings.ReplaceAll(s.recorded(r), "system_fingerprint", "hidden"))
		}
		return true
	}
	runCLI(t, s.runArgs(flags...)...).expect(t, exitFailed)
	runCLI(t, serveToyWith(t, drafting).runArgs(flags...)...).expect(t, exitUsage, "the server's address was")
	runCLI(t, s.runArgs(append(flags, "--label", "gpu=b")...)...).expect(t, exitUsage, `the label gpu was "a"`)
	s.restart(toy.New(toy.Config{K: 3, DraftOrder: 1}))
	runCLI(t, s.runArgs(flags...)...).expect(t, exitUsage, "drafter is another")

	s.restart(toy.New(drafting))
	s.run(t, flags...)
	complete, sent := contentOf(t, "r.json"), len(s.sent())
	runCLI(t, s.runArgs(flags...)...).expect(t, 0, "nothing to do", "RESULT")
	runCLI(t, s.runArgs("--resume")...).expect(t, exitUsage, "temperature was 0.7")
	if names, _ := filepath.Glob("*"); contentOf(t, "r.json") != complete || len(s.sent()) > sent || len(names) != 1 {
		t.Errorf("the result changed, a request was sent, or the folder holds %v", names)
	}
}

func TestResumeTakesUpWhatWasLeft(t *testing.T) {
	t.Chdir(t.TempDir())
	s, plain := serveToyWith(t, drafting), serveToyWith(t, toy.Config{})
	flags := []string{"--baseline-target", plain.URL}
	s.run(t, flags...)
	older := opened(t, "r.json")
	firstMeasured := len(s.sent()) + older.Settings.Warmup
	s.onChat = func(n int, w http.ResponseWriter, _ *http.Request) bool {
		if n == firstMeasured+1 {
			http.Error(w, "no", http.StatusBadRequest)
		}
		return n == firstMeasured+1
	}
	if runCLI(t, s.runArgs(flags...)...); len(opened(t, "r-baseline.json.partial").Records) != 1 {
		t.Fatal("the run did not break off after the baseline's first request")
	}
	s.run(t, append(flags, "--resume")...)
	newer := opened(t, "r.json")
	if newer.SameMeasurement(older) || !specdecode.Interleaved(newer.Run(), opened(t, "r-baseline.json").Run()) {
		t.Error("the older result was taken for the candidate's journal")
	}

	saveEdited(t, "r.json", newer, func(f *result.File) {
		f.OutputCheck = specdecode.NotChecked("speceval was stopped before it had made the check")
	})
	s.run(t, append(flags, "--resume")...)
	if f := opened(t, "r.json"); f.OutputCheck.Tokens == 0 || !f.SameMeasurement(newer) {
		t.Errorf("the check was not made, or the measurement changed: %+v", f.OutputCheck)
	}
}

func TestOnlyFilesThatTheUserNamedAreReplaced(t *testing.T) {
	inGateFolder(t)
	s, plain := serveToyWith(t, drafting), serveToyWith(t, toy.Config{})
	putFile(t, "r-baseline.json", "mine")
	for range 2 {
		s.run(t, "--baseline-target", plain.URL, "--label", "name=ngram", "--label", "gpu=a")
	}
	names, _ := filepath.Glob("*")
	if labels := asJSON(opened(t, "r-baseline-2.json").Settings.Labels); len(names) != 3 || labels != `{"gpu":"a"}` {
		t.Errorf("the folder holds %v, and the baseline has the labels %s", names, labels)
	}
	for _, args := range []string{
		"report r.json --out", "report r.json --redact --out", "gate --baseline r.json r.json --junit",
	} {
		runCLI(t, strings.Fields(args+" r-baseline-2.json")...).expect(t, exitUsage, "is a result file")
	}
	for _, args := range slices.Repeat([]string{"--out copy.json", "--redact --out public.json"}, 2) {
		runCLI(t, strings.Fields("report r.json "+args)...).expect(t, 0)
	}
	for _, args := range []string{"public.json", "--redact copy.json"} {
		runCLI(t, strings.Fields("report --out r.json "+args)...).expect(t, exitUsage, "is a result file")
	}
	if putFile(t, "r-baseline-2.json", contentOf(t, "r.json")); result.BaselinePath("r.json") != "r-baseline-3.json" {
		t.Error("a copy of the candidate would be replaced")
	}

	stdin, err := os.Open(putFile(t, "p.txt", "Hello\n"))
	if err != nil {
		t.Fatal(err)
	}
	defer stdin.Close()
	code := execute(t.Context(), s.runArgs("--prompts", "-", "--out", "p.txt"), stdin, io.Discard, io.Discard)
	if code != exitUsage || contentOf(t, "p.txt")+contentOf(t, "r-baseline.json") != "Hello\nmine" {
		t.Errorf("exit %d, or a file was replaced", code)
	}
}

func TestAJournalIsNoWiderThanItsResult(t *testing.T) {
	t.Chdir(t.TempDir())
	putFile(t, "r.json", "")
	s := serveToyWith(t, drafting)
	s.onChat = func(int, http.ResponseWriter, *http.Request) bool {
		if info, err := os.Stat("r.json.partial"); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("got %v, %v", info, err)
		}
		return false
	}
	s.run(t)
}

func TestPrivateSettingsAreNotPublished(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, user := range map[string]string{"a.json": "alice", "b.json": "bob"} {
		s := serveToyWith(t, toy.Config{K: 3, Model: "s3://PRIVATE-" + user + "/model?sig=PRIVATE"})
		s.onOther = func(w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path == "/server_info" {
				_, _ = io.WriteString(w, `{"vllm_config":{"speculative_config":{"method":"eagle",
					"model":"https://me:SECRET@PRIVATE.example/head?token=SECRET"}}}`)
			}
			return r.URL.Path == "/server_info"
		}
		extra := `{"top_k":5,"user":"PRIVATE-` + user + `","thinking":{"k":"PRIVATE"},
			"chat_template_kwargs":{"documents":["PRIVATE"]}}`
		runCLI(t, s.runArgs("--out", name, "--extra-body", extra)...).expect(t, 0)
	}
	if strings.Contains(contentOf(t, "a.json"), "SECRET") {
		t.Error("the draft model's credentials were stored")
	}
	runCLI(t, "report", "--redact", "--format", "json", "a.json").
		expect(t, 0, `"top_k": 5`, `"reasoning_effort": "low"`, `"model": "model"`).lacks(t, "PRIVATE")
	for _, format := range []string{"text", "md", "csv", "latex", "svg", "html", "prom"} {
		args := []string{"report", "--format", format, "--baseline", "a.json", "b.json"}
		plain, got := runCLI(t, args...), runCLI(t, append(args, "--redact")...).expect(t, 0)
		if strings.Contains(got.stdout+got.stderr, "PRIVATE") ||
			(format != "svg" && !strings.Contains(plain.stdout, "PRIVATE")) {
			t.Errorf("%s leaks, or could not:\n%s", format, got.stdout)
		}
	}
	runCLI(t, "report", "--redact", "--baseline", "a.json", "b.json").expect(t, 0, "cannot be compared")
}

func TestDamagedRecordsAreRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	for phrase, edit := range map[string]func(*result.File){
		"cannot be negative":   func(f *result.File) { f.Records[0].DecodeSeconds = new(-5.0) },
		"a copy of an earlier": func(f *result.File) { f.Records = append(f.Records, f.Records[0]) },
	} {
		runCLI(t, "report", saveEdited(t, "r.json", madeUpRun(2, 3, 50), edit)).expect(t, exitUsage, phrase)
	}
}

func TestOddCategoryNamesStayTextInSVG(t *testing.T) {
	t.Chdir(t.TempDir())
	name := saveEdited(t, "r.json", madeUpRun(2, 3, 50), func(f *result.File) { f.Records[0].Category = "a\uffff<b" })
	svg := runCLI(t, "report", "--format", "svg", name).expect(t, 0, "uffff").stdout
	if err := xml.Unmarshal([]byte(svg), new(struct{})); err != nil {
		t.Error(err)
	}
}

func TestABaselineWithSortedKeysIsNotReplayed(t *testing.T) {
	inGateFolder(t)
	s := serveToyWith(t, drafting)
	s.run(t, "--prompts", putFile(t, "p.jsonl",
		`{"prompt":"Rain?","tools":[{"type":"function","function":{"name":"weather","description":"By town."}}]}`))
	var file map[string]any
	if err := json.Unmarshal([]byte(contentOf(t, "r.json")), &file); err != nil {
		t.Fatal(err)
	}
	runCLI(t, "gate", "--baseline", putFile(t, "sorted.json", asJSON(file)), "--target", s.URL).
		expect(t, exitUsage, "keys in another order")
}

func TestTheVerdictFilesDoNotNeedStdout(t *testing.T) {
	inGateFolder(t)
	saveEdited(t, "b.json", madeUpRun(6, 3, 50))
	args := strings.Fields("gate --baseline b.json --junit gate.xml --markdown gate.md")
	runCLI(t, append(args, "b.json")...).expect(t, 0)
	_, closed := io.Pipe()
	closed.Close()
	execute(t.Context(), append(args, saveEdited(t, "n.json", madeUpRun(6, 3, 90))), nil, closed, io.Discard)
	expectVerdictFiles(t, specdecode.Regression, 1, 0)
}

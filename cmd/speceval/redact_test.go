package main

import (
	"compress/zlib"
	"encoding/base64"
	"fmt"
	"html"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"speceval/internal/result"
	"speceval/specdecode"
)

// Private text, with a different marker in each place. No format escapes or splits these.
const (
	inPrompt    = "Secret question" // this and the next two come from tracedRun
	inReply     = "secret"
	inAddress   = "private.example"
	inFollowUp  = "PrivateFollowUp"
	inTools     = "PrivateTools"
	inReasoning = "PrivateReasoning"
	inAnswer    = "PrivateAnswer"
	inBaseline  = "BaselineSide" // of a fork, which would split a marker that began like inReasoning
	inHistory   = "PrivateHistory"
	inToolCall  = "PrivateCall"
	inRival     = "PrivateRival"

	inLimit        = "PrivateLimit"
	inRetry        = "PrivateRetry"
	inRestart      = "PrivateRestart"
	inForeign      = "PrivateForeign"
	inFailure      = "PrivateFailure"
	inLevelMetrics = "PrivateLevelMetrics"
)

var (
	runWarnings  = []string{inLimit, inRetry, inRestart, inForeign}
	loadWarnings = []string{inLimit, inFailure, inLevelMetrics}
	dialogue     = []string{inPrompt, inFollowUp, inReply, inReasoning, inAnswer, inBaseline}
	oneFile      = []string{inPrompt, inFollowUp, inTools, inReply, inReasoning, inAnswer, inHistory, inToolCall,
		inRival, inAddress}
	allPrivate = slices.Concat(runWarnings, loadWarnings, dialogue, oneFile)
)

// plantPrivate fills the places that the fixtures leave empty.
func plantPrivate(reasoning string) func(*result.File) {
	plantInRecords := func(records []specdecode.Record) {
		r := &records[0]
		r.Text, r.TokenBytes, r.StepBytes = specdecode.JoinText(reasoning, inAnswer), nil, nil
		r.Turn, r.History = 1, []string{inHistory}
		r.ToolCalls = []specdecode.ToolCall{{Name: inToolCall, Arguments: inToolCall}}
		r.Rivals = []specdecode.Rival{{Chosen: inRival, Token: inRival}}
	}
	return func(f *result.File) {
		f.Prompts[0].FollowUps, f.Prompts[0].Tools = []string{inFollowUp}, fmt.Appendf(nil, "[%q]", inTools)
		f.Server.Limits = []specdecode.Warning{{Code: specdecode.NoMetrics, Message: "no page at " + inLimit}}
		for i := range f.Levels {
			plantInRecords(f.Levels[i].Records)
			f.Levels[i].Warnings = []specdecode.Warning{
				{Code: specdecode.FailedRequests, Message: "1 request failed; the first because " + inFailure},
				{Code: specdecode.NoMetrics, Message: "the counters are left out: " + inLevelMetrics},
			}
		}
		if f.Kind == result.KindRun {
			plantInRecords(f.Records)
			f.Discarded = []specdecode.Attempt{
				{Code: specdecode.Retried, Reason: inRetry},
				{Code: specdecode.ServerRestarted, Reason: inRestart},
				{Code: specdecode.ForeignTraffic, Reason: inForeign},
			}
		}
	}
}

func TestReportRedacts(t *testing.T) {
	t.Chdir(t.TempDir())
	saveEdited(t, "run-base.json", tracedRun(0, 3, 48), plantPrivate(inBaseline))
	saveEdited(t, "run.json", tracedRun(3, 3, 48), plantPrivate(inReasoning))
	saveEdited(t, "load-base.json", tracedLoad(0), plantPrivate(inBaseline))
	saveEdited(t, "load.json", tracedLoad(3), plantPrivate(inReasoning))

	var never []string // the format has no place for private text, even without --redact
	for _, c := range []struct {
		format    string
		public    string   // is in both outputs, which proves that they were unpacked and read
		run, load []string // the private text on stdout without --redact
	}{
		{"text", "k=3", never, never},
		{"md", "k=3", runWarnings, loadWarnings},
		{"csv --by category", "k=3", never, never},
		{"csv --by request", "k=3", dialogue, dialogue},
		{"latex", "k=3", runWarnings, loadWarnings},
		{"svg", "k=3", never, never},
		{"pdf", "k=3", never, never},
		{"html", "<svg", slices.Concat(runWarnings, dialogue, []string{inToolCall}), loadWarnings},
		{"json", `"k": 3`, slices.Concat(runWarnings, oneFile), slices.Concat(loadWarnings, oneFile)},
		{"prom", `model="m"`, never, never},
	} {
		for kind, want := range map[string]struct{ stdout, stderr []string }{
			"run":  {c.run, runWarnings},
			"load": {c.load, loadWarnings},
		} {
			t.Run(c.format+" of a "+kind, func(t *testing.T) {
				args := strings.Fields("report " + kind + ".json --format " + c.format)
				if c.format != "json" { // which copies one file
					args = append(args, kind+"-base.json")
				}
				plain := runCLI(t, args...).expect(t, 0)
				redacted := runCLI(t, append(args, "--redact")...).expect(t, 0)
				before, after := unpacked(t, plain.stdout), unpacked(t, redacted.stdout)
				if !strings.Contains(before, c.public) || !strings.Contains(after, c.public) {
					t.Errorf("%q is not in both outputs", c.public)
				}
				expectPrivate(t, "stdout without --redact", before, want.stdout)
				expectPrivate(t, "stderr without --redact", plain.stderr, want.stderr)
				expectPrivate(t, "stdout with --redact", after, nil)
				expectPrivate(t, "stderr with --redact", redacted.stderr, nil)
				// With nothing to leave out, any change is a lost figure. A PDF holds the time of its making.
				if want.stdout == nil && c.format != "pdf" && before != after {
					t.Errorf("--redact changed\n%s\nto\n%s", before, after)
				}
			})
		}
	}
}

// expectPrivate checks that text has the wanted markers and no others.
func expectPrivate(t *testing.T, where, text string, want []string) {
	t.Helper()
	for _, marker := range slices.Compact(slices.Sorted(slices.Values(allPrivate))) {
		if got := strings.Contains(text, marker); got != slices.Contains(want, marker) {
			t.Errorf("%s has %q: %t, want %t", where, marker, got, !got)
		}
	}
}

var (
	embeddedSVG = regexp.MustCompile(`;base64,([^"]+)"`)
	pdfStream   = regexp.MustCompile(`(?s)/FlateDecode.*?stream\n(.*?)endstream`)
)

// unpacked is the output, followed by the SVGs that a page embeds and the streams that a PDF compresses.
func unpacked(t *testing.T, output string) string {
	t.Helper()
	var readers []io.Reader
	for _, match := range embeddedSVG.FindAllStringSubmatch(output, -1) {
		encoded := strings.NewReader(html.UnescapeString(match[1]))
		readers = append(readers, base64.NewDecoder(base64.StdEncoding, encoded))
	}
	for _, match := range pdfStream.FindAllStringSubmatch(output, -1) {
		inflated, err := zlib.NewReader(strings.NewReader(match[1]))
		if err != nil {
			t.Fatal(err)
		}
		readers = append(readers, inflated)
	}
	inner, err := io.ReadAll(io.MultiReader(readers...))
	if err != nil {
		t.Fatal(err)
	}
	// A PDF's text is UTF-16, which is ASCII with a NUL before each letter.
	return strings.ReplaceAll(output+string(inner), "\x00", "")
}

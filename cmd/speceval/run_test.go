package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"speceval"
	"speceval/internal/toy"
	"speceval/prompts"
	"speceval/specdecode"
)

// replayCapture serves one request of real traffic, with the scrapes from before and after it.
func replayCapture(t *testing.T, name string, edit func(stream string) string) *testServer {
	var asked atomic.Bool
	return serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		file := map[string]string{
			"/v1/models": "models.json", "/metrics": "before.prom", "/v1/chat/completions": "stream.sse",
		}[r.URL.Path]
		switch {
		case file == "":
			http.NotFound(w, r)
			return
		case file == "stream.sse":
			asked.Store(true)
		case file == "before.prom" && asked.Load():
			file = "after.prom"
		}
		_, _ = io.WriteString(w, edit(contentOf(t, projectRoot, "testdata/captures", name, file)))
	}))
}

func TestCaptures(t *testing.T) {
	const draft = `{"drafts":21,"draft_tokens":63,"accepted":42,"accepted_per_pos":[15,14,13],"source":"%s"}`
	for _, c := range []struct {
		capture, hide string
		steps         int
		spec          string
		warning       specdecode.Code
	}{
		{"vllm-ngram", "", 52,
			`{"drafts":7,"draft_tokens":21,"accepted":11,"accepted_per_pos":[4,4,3],"source":"counters"}`,
			specdecode.LowDraftCoverage},
		{"vllm-draft-model", "", 21, fmt.Sprintf(draft, "response"), ""},
		{"vllm-draft-model", `"speculative_decoding"`, 21, fmt.Sprintf(draft, "counters"), ""},
		{"vllm-no-speculation", "", 63, "null", specdecode.NoSpeculation},
		{"llamacpp-draft-model", "", 24, `{"draft_tokens":39,"accepted":39,"source":"response"}`,
			specdecode.FigureAbsent},
	} {
		t.Run(c.capture, func(t *testing.T) {
			t.Chdir(t.TempDir())
			f := replayCapture(t, c.capture, func(text string) string {
				if c.hide == "" {
					return text
				}
				return strings.ReplaceAll(text, c.hide, `"hidden"`)
			}).run(t, "--warmup", "0", "--categories", "code", "--max-tokens", "64")
			r := f.Records[0]
			if r.Tokens != 64 || *r.Steps != c.steps || r.StepsSource != specdecode.FromCounters ||
				asJSON(r.Spec) != c.spec {
				t.Errorf("got %d tokens, %d steps from %s, %s", r.Tokens, *r.Steps, r.StepsSource, asJSON(r.Spec))
			}
			hasTau := strings.Contains(c.spec, `"drafts"`)
			if (f.Tau != nil) != hasTau || (c.warning != "" && warned(f, c.warning) == "") {
				t.Errorf("got tau %s and %v", asJSON(f.Tau), f.Warnings)
			}
			if fromVLLM := strings.HasPrefix(c.capture, "vllm"); (len(r.StepTokens) == c.steps) != fromVLLM {
				t.Errorf("got the trace %v", r.StepTokens)
			}
		})
	}
}

func TestCapturedErrors(t *testing.T) {
	for file, want := range map[string]string{
		"context-exceeded.http": "max_model_len=4096", "tools-without-parser.http": "--enable-auto-tool-choice",
		"unknown-model.http": "does not exist",
	} {
		t.Chdir(t.TempDir())
		answer := contentOf(t, projectRoot, "testdata/captures/vllm-errors", file)
		s := serveToyWith(t, toy.Config{K: 3})
		s.onChat = func(_ int, w http.ResponseWriter, _ *http.Request) bool {
			status := 0
			_, _ = fmt.Sscanf(answer, "HTTP/1.1 %d", &status)
			http.Error(w, strings.SplitAfterN(strings.ReplaceAll(answer, "\r", ""), "\n\n", 2)[1], status)
			return true
		}
		if runCLI(t, s.runArgs()...).expect(t, exitUsage, want); len(s.sent()) != 1 {
			t.Errorf("%s: a refused request was sent %d times", file, len(s.sent()))
		}
	}
}

func TestRunByDefault(t *testing.T) {
	t.Chdir(t.TempDir())
	s := serveToyWith(t, toy.Config{K: 3})
	got := runCLI(t, "run", "--port", s.URL[strings.LastIndex(s.URL, ":")+1:]).
		expect(t, 0, "24 of the 256 prompts", "accepted by position", "[24/24] tool-45")

	lines := strings.Split(strings.TrimSpace(got.stdout), "\n")
	const number = `\d+(\.\d{1,3})?`
	shape := `^RESULT \{"model":"toy","code":N,"math":N,"chat":N,"tool":N,"all":N,"tau":N,"accept_per_pos":\[N,N,N\]\}$`
	if !regexp.MustCompile(strings.ReplaceAll(shape, "N", number)).MatchString(lines[len(lines)-1]) {
		t.Errorf("the last line is %s", lines[len(lines)-1])
	}
	names, _ := filepath.Glob("*")
	if len(names) != 1 || !strings.HasPrefix(names[0], "speceval-run-"+fmt.Sprint(time.Now().Year())) {
		t.Fatalf("the folder holds %v", names)
	}
	f := opened(t, names[0])
	for i, r := range f.Records {
		want := fmt.Sprintf("%s-%d", []string{"code", "math", "chat", "tool"}[i/6], 40+i%6)
		if r.Name() != want || !strings.HasPrefix(r.Text, "\x00") || len(r.TokenBytes) != r.Tokens {
			t.Errorf("record %d is %s, want %s with its text and tokens", i, r.Name(), want)
		}
	}
	sent, salts, asked := s.sent(), map[string]bool{}, map[string]bool{}
	for _, chat := range sent {
		salts[chat.Salt], asked[asJSON(chat.Messages)] = true, true
	}
	if len(sent) != 26 || len(salts) != 26 || len(asked) != 26 {
		t.Errorf("%d requests had %d salts and %d prompts, want 26 of each", len(sent), len(salts), len(asked))
	}
	body := maps.Clone(sent[2].fields)
	delete(body, "messages")
	delete(body, "cache_salt")
	const template = `{"chat_template_kwargs":{"reasoning_effort":"low"},"ignore_eos":false,"max_tokens":1024,` +
		`"model":"toy","return_token_ids":true,` +
		`"stream":true,"stream_options":{"continuous_usage_stats":true,"include_usage":true},"temperature":0}`
	if asJSON(body) != template || asJSON(f.Settings.Template) != template {
		t.Errorf("sent %s and stored %s", asJSON(body), asJSON(f.Settings.Template))
	}
	// One scrape to find the metrics, then one on each side of a request and of the output check: a server without
	// lag is never polled. One scrape serves two requests, unless the machine pauses between them.
	scrapes := len(slices.DeleteFunc(s.lookups, func(path string) bool { return path != "/metrics" }))
	if scrapes < 1+26+2+2 || scrapes >= 1+2*26+2 {
		t.Errorf("%d scrapes", scrapes)
	}
}

func TestCountersEqualTheResponse(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, flags := range [][]string{nil, {"--no-stream"}} {
		counted := serveToyWith(t, toy.Config{K: 4}).run(t, flags...)
		told := serveToyWith(t, toy.Config{K: 4, ResponseStats: true}).run(t, flags...)
		if acceptance(counted) != acceptance(told) || counted.Records[0].Spec.Source != "counters" ||
			told.Records[0].Spec.Source != "response" {
			t.Errorf("%v: counters gave %s and responses %s", flags, acceptance(counted), acceptance(told))
		}
		if flags != nil && (counted.Overall.TTFTMS != nil || counted.Overall.DecodeTokensPerS == nil) {
			t.Errorf("without a stream: %s", asJSON(counted.Overall))
		}
	}
}

func TestConversationsAndTools(t *testing.T) {
	t.Chdir(t.TempDir())
	s := serveToyWith(t, toy.Config{K: 3})
	const rows = `{"question_id":81,"category":"all","turns":["First.","Second."]}` + "\n" +
		`{"id":"t","cat":"=1+1","messages":[{"role":"user","content":"Call it."}],` +
		`"tools":[{"type":"function","function":{"name":"f"}}]}`
	f := s.run(t, "--warmup", "0", "--repeats", "2", "--prompts", putFile(t, "p.jsonl", rows))
	sent := s.sent()
	_, answer := f.Records[0].Parts()
	if got := sent[1].Messages; len(got) != 3 || got[1].Content != answer || got[2].Content != "Second." {
		t.Errorf("the second turn was %v", got)
	}
	if sent[0].Salt != sent[1].Salt || sent[1].Salt == sent[3].Salt {
		t.Error("turns must share a salt, and repeats must not")
	}
	if got := string(sent[2].fields["tools"]); got != `[{"type":"function","function":{"name":"f"}}]` {
		t.Errorf("tools were %s", got)
	}
	if string(f.Records[0].ID) != "81" || f.Overall.Prompts != 2 || f.Overall.Requests != 6 ||
		f.Categories["all"].Requests != 4 || *f.All != *f.Overall.TokensPerS {
		t.Errorf("got id %s and %s", f.Records[0].ID, asJSON(f.Overall))
	}
}

func TestBadInputCostsNoGPUTime(t *testing.T) {
	t.Chdir(t.TempDir())
	input := putFile(t, "p.txt", "Hello\n")
	if err := os.Symlink(input, "link.json"); err != nil {
		t.Fatal(err)
	}
	s := serveToyWith(t, toy.Config{K: 3})
	for args, want := range map[string]string{
		"--per-cat 0":                     "positive number",
		"--max-tokens x":                  "max-tokens",
		"--max-tokens 99999":              "context length",
		"--temperature NaN":               "--temperature",
		"--nope":                          "-nope",
		"stray":                           "only flags",
		"--port 1":                        "not both",
		"--label x":                       "KEY=VALUE",
		"--header nocolon":                "Name: value",
		`--extra-body {"stop":["x"]}`:     "spoils its counters",
		"--extra-body [1]":                "JSON object",
		"--categories nope":               "code, math, chat, tool",
		"--prompts missing.json":          "missing.json",
		"--model nope":                    "it serves toy",
		"--out no/such/r.json":            "cannot write no/such/r.json",
		"--out .":                         "not a regular file",
		"--prompts p.txt --out link.json": "would overwrite the input",
		"--baseline-out b.json":           "needs --baseline-target",
		"--target ftp://host":             "not an http",
	} {
		got := runCLI(t, s.runArgs(strings.Fields(args)...)...)
		got.expect(t, exitUsage)
		unquoted := strings.ReplaceAll(got.stderr, `"`, "")
		if !strings.Contains(unquoted, want) || strings.Count(got.stderr, "speceval:") != 1 || got.stdout != "" {
			t.Errorf("%s: want one message with %q, got %s%s", args, want, got.stdout, got.stderr)
		}
	}
	s.Close()
	runCLI(t, s.runArgs()...).expect(t, exitFailed, "refused", "--wait")
	if names, _ := filepath.Glob("*"); len(s.sent()) > 0 || len(names) != 2 {
		t.Errorf("%d requests were sent, and the folder holds %v", len(s.sent()), names)
	}
}

func TestTwoServersTakeTurns(t *testing.T) {
	t.Chdir(t.TempDir())
	var order []byte
	baseline, candidate := serveToyWith(t, toy.Config{}), serveToyWith(t, toy.Config{K: 3})
	for letter, s := range map[byte]*testServer{'b': baseline, 'c': candidate} {
		s.onChat = func(int, http.ResponseWriter, *http.Request) bool { order = append(order, letter); return false }
	}
	runCLI(t, candidate.runArgs("--warmup", "0", "--categories", "code,math", "--per-cat", "2",
		"--baseline-target", baseline.URL)...).
		expect(t, 0, "speedup", "4 of 4 identical", "measured in turn")
	if string(order) != "bccbcbbc" {
		t.Errorf("the order was %s", order)
	}
	runCLI(t, "compare", "r-baseline.json", "r.json").expect(t, 0, "measured in turn")
}

func TestDemo(t *testing.T) {
	t.Chdir(t.TempDir())
	runCLI(t, "demo").expect(t, 0, "toy engine", "24 of 24 identical", `RESULT {"model":"toy"`)
	if names, _ := filepath.Glob("*"); len(names) > 0 {
		t.Errorf("demo left %v", names)
	}
}

func TestBundledPrompts(t *testing.T) {
	all, err := prompts.Read(strings.NewReader(speceval.BundledPrompts), "prompts.json")
	if err != nil {
		t.Fatal(err)
	}
	perCategory, openings := map[string]int{}, map[string]string{}
	for _, p := range all {
		perCategory[p.Category]++
		var first, last struct{ Role, Content string }
		_, _ = json.Unmarshal(p.Messages[0], &first), json.Unmarshal(p.Messages[len(p.Messages)-1], &last)
		opening := fmt.Sprintf("%.40s", last.Content)
		if openings[opening] != "" || p.Tools != nil || (p.Category == "tool" && first.Role != "system") {
			t.Errorf("%s begins like %q, or has its tools outside the system message", p.Name(), openings[opening])
		}
		openings[opening] = p.Name()
	}
	if got := asJSON(perCategory); got != `{"chat":64,"code":64,"math":64,"tool":64}` {
		t.Errorf("got %s", got)
	}
}

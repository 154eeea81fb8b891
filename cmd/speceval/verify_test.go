package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"speceval/internal/toy"
	"speceval/specdecode"
	"speceval/specdecode/stats"
)

// verified runs a small verify, and gives each condition's verdict.
func verified(t *testing.T, s *testServer, code int, flags ...string) (specdecode.OutputCheck, string) {
	t.Helper()
	var got specdecode.OutputCheck
	args := []string{"verify", "--json", "--target", s.URL, "--concurrency", "8"}
	runCLI(t, append(args, flags...)...).expect(t, code).decodeInto(t, &got)
	var verdicts []string
	for _, checks := range stats.GroupBy(got.Checks, specdecode.Check.Condition) {
		verdicts = append(verdicts, string(specdecode.NewOutputCheck(0, checks).Verdict))
	}
	return got, strings.Join(verdicts, " ")
}

func TestVerifySaysWhereAFaultIs(t *testing.T) {
	sound, _ := verified(t, serveToyWith(t, drafting), 0)
	for name, c := range map[string]struct {
		config   toy.Config
		flags    []string
		verdicts string // greedy in a batch, and alone; then the same, sampled
		check    string
	}{
		"gibberish": {toy.Config{Fault: toy.Gibberish}, nil, "pass pass corrupt corrupt", "unlikely_tokens"},
		// Steps must take time, for requests to overlap.
		"in a batch": {toy.Config{Fault: toy.InBatch, Step: time.Millisecond}, []string{"--temperature", "0"},
			"corrupt pass", "greedy_tokens"},
		"cold": {toy.Config{Fault: toy.Cold}, []string{"--concurrency", "1", "--tokens", "40000"},
			"pass corrupt", "sampling_bias"},
		"lenient": {toy.Config{Fault: toy.Lenient}, []string{"--temperature", "0"}, "corrupt corrupt",
			"greedy_tokens"},
		"stale state": {toy.Config{Fault: toy.StaleState}, []string{"--temperature", "0"}, "corrupt corrupt",
			"rescoring"},
	} {
		c.config.K = 3
		got, verdicts := verified(t, serveToyWith(t, c.config), exitRegression, c.flags...)
		if verdicts != c.verdicts || got.Deciding().Name != c.check {
			t.Errorf("%s: got %s, with %+v", name, verdicts, got.Deciding())
		}
		if name == "gibberish" && 3*got.Tokens > 2*sound.Tokens {
			t.Errorf("a gross fault took %d tokens, and a pass %d", got.Tokens, sound.Tokens)
		}
	}
}

func TestVerifyTurnsOffTheModelsDefaults(t *testing.T) {
	config := toy.Config{K: 3, DefaultTopK: 2, DefaultPenalty: 2}
	runCLI(t, "verify", "--target", serveToyWith(t, config).URL).expect(t, 0, "Output check passed", "is ruled out")

	// Behind a gateway that hides the engine, they cannot be turned off, and are no proof of a fault.
	hidden := serveToyWith(t, config)
	hidden.onOther = func(w http.ResponseWriter, r *http.Request) bool { http.NotFound(w, r); return true }
	runCLI(t, "verify", "--target", hidden.URL, "--model", "toy").expect(t, exitInconclusive,
		"a default penalty or cut-off")
}

// rewriteChecks edits the answer to each request of an output check.
func rewriteChecks(s *testServer, edit func(answer string) string) *testServer {
	s.onCheck = func(w http.ResponseWriter, r *http.Request) bool {
		_, _ = io.WriteString(w, edit(s.recorded(r)))
		return true
	}
	return s
}

// serveTempered reports logprobs after the temperature that it draws at, which is a multiple of the one asked for.
func serveTempered(t *testing.T, factor float64) *testServer {
	s := serveToyWith(t, drafting)
	logprob, asked := regexp.MustCompile(`"logprob":[^,]+`), regexp.MustCompile(`"temperature":[\d.]+`)
	s.onCheck = func(w http.ResponseWriter, r *http.Request) bool {
		body, _ := io.ReadAll(r.Body)
		temperature := gjson.GetBytes(body, "temperature").Num * factor
		body = asked.ReplaceAll(body, fmt.Appendf(nil, `"temperature":%g`, temperature))
		r.Body = io.NopCloser(bytes.NewReader(body))
		_, _ = io.WriteString(w, logprob.ReplaceAllStringFunc(s.recorded(r), func(field string) string {
			return fmt.Sprintf(`"logprob":%g`, gjson.Get("{"+field+"}", "logprob").Num/temperature)
		}))
		return true
	}
	return s
}

func TestLogprobsAfterTheTemperature(t *testing.T) {
	t.Chdir(t.TempDir())
	flags := []string{"--temperature", "0.9", "--concurrency", "1"}
	if got, _ := verified(t, serveTempered(t, 1), 0, flags...); got.Checks[1].CI == nil {
		t.Errorf("rescoring did not bound the bias: %+v", got.Checks)
	}
	// The replies' own logprobs cannot show this fault, so the quick check must claim nothing of it.
	cold := serveTempered(t, 0.8)
	runCLI(t, cold.runArgs("--temperature", "0.9")...).expect(t, 0, "Output check passed").lacks(t, "% in the")
	if got, _ := verified(t, cold, exitRegression, flags...); !strings.Contains(got.Reason(), "temperature 0.72") {
		t.Errorf("got %s", got.Reason())
	}
}

func TestVerifyOutlastsALostConnection(t *testing.T) {
	s := serveToyWith(t, drafting)
	s.onCheck = func(http.ResponseWriter, *http.Request) bool {
		if s.checks.Load()%10 == 1 {
			panic(http.ErrAbortHandler)
		}
		return false
	}
	verified(t, s, 0, "--temperature", "0.7", "--tokens", "1024", "--concurrency", "1")
}

func TestVerifyNoticesHiddenDraftingThatStopsForLogprobs(t *testing.T) {
	s, plain := serveToyWith(t, drafting), toy.New(toy.Config{})
	s.onCheck = func(w http.ResponseWriter, r *http.Request) bool { plain.ServeHTTP(w, r); return true }
	verified(t, s, exitInconclusive, "--metrics-url", "none", "--temperature", "0")
}

func TestVerifyWithAReference(t *testing.T) {
	t.Chdir(t.TempDir())
	s, greedy := serveToyWith(t, drafting), []string{"--temperature", "0", "--reference"}
	verified(t, s, 0, append(greedy, serveToyWith(t, toy.Config{}).URL, "--out", "v.json")...)
	if slices.Contains(s.lookups, "/v1/completions") || gjson.Get(contentOf(t, "v.json"), "verdict").Str != "pass" {
		t.Errorf("the target rescored, or v.json is %s", contentOf(t, "v.json"))
	}
	// The toy's model of a reply depends on its whole prompt, so with one token more it is another model.
	shifted := serveToyWith(t, drafting)
	shifted.onOther = func(_ http.ResponseWriter, r *http.Request) bool {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(strings.NewReader(strings.Replace(string(body), `"prompt":[`, `"prompt":[65,`, 1)))
		return false
	}
	if got, _ := verified(t, s, exitRegression, append(greedy, shifted.URL)...); got.Deciding().Example == nil {
		t.Errorf("got %+v", got.Deciding())
	}
	got, _ := verified(t, s, exitInconclusive, append(greedy, servePlain(t, "acme").URL)...)
	if !strings.Contains(got.Reason(), "the reference could not rescore") {
		t.Errorf("got %s", got.Reason())
	}
}

func TestVerifyRefusals(t *testing.T) {
	t.Chdir(t.TempDir())
	s := serveToyWith(t, drafting)
	s.run(t)
	for flags, want := range map[string]string{
		"--temperature 0,0": "twice", "--temperature hot": "not a number", "--concurrency 0": "from 1",
		"--tokens 5": "from 256", "--reference ftp://x": "--reference: not an http", "--out r.json": "is a result file",
		"--reference-model m": "needs --reference", "stray": "only flags", "--model nope": "it serves toy",
	} {
		runCLI(t, strings.Fields("verify --target "+s.URL+" "+flags)...).expect(t, exitUsage, want)
	}
	s.Close()
	runCLI(t, "verify", "--target", s.URL).expect(t, exitFailed, "refused")
}

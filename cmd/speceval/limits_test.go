package main

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestAnEndlessDeviceIsNoResult(t *testing.T) {
	if _, err := os.Stat("/dev/zero"); err != nil {
		t.Skip(err)
	}
	runCLI(t, "report", "/dev/zero").expect(t, exitUsage, "/dev/zero: not a result file")
}

func TestTooManyPromptsAreRefusedBeforeAnyRequest(t *testing.T) {
	t.Chdir(t.TempDir())
	s := serveToyWith(t, drafting)
	runCLI(t, s.runArgs("--prompts", putFile(t, "p.txt", strings.Repeat("y\n", 250_001)))...).
		expect(t, exitUsage, "p.txt:250001: more than the limit of 250000 prompts")
	if len(s.sent()) > 0 {
		t.Error("a request was sent")
	}
}

func TestALongConversationIsResumedAndReplayed(t *testing.T) {
	inGateFolder(t)
	const turns, warmups = 14, 2
	putFile(t, "p.jsonl", `{"turns":`+asJSON(slices.Repeat([]string{"Go on with the story."}, turns))+`}`)
	s := serveToyWith(t, drafting)
	s.onChat = func(n int, w http.ResponseWriter, _ *http.Request) bool {
		if n == warmups+12 {
			http.Error(w, "no", http.StatusBadRequest)
		}
		return n == warmups+12
	}
	runCLI(t, s.runArgs("--prompts", "p.jsonl")...).expect(t, exitFailed, "the 11 requests that finished")
	var answers []string
	for _, r := range s.run(t, "--prompts", "p.jsonl", "--resume").Records {
		if !slices.Equal(r.History, answers) {
			t.Errorf("turn %d has the history %q", r.Turn, r.History)
		}
		_, answer := r.Parts()
		answers = append(answers, answer)
	}
	if last := `"history":` + asJSON(answers[turns-2:turns-1]); !strings.Contains(contentOf(t, "r.json"), last) {
		t.Errorf("the file lacks %s", last)
	}

	measured := s.sent()
	runCLI(t, "gate", "--baseline", "r.json", "--target", s.URL, "--speed-tolerance", "off")
	replayed := s.sent()[len(measured):]
	if len(replayed) != warmups+turns ||
		!slices.Equal(replayed[len(replayed)-1].Messages, measured[len(measured)-1].Messages) {
		t.Errorf("the gate's %d requests did not end as the baseline's did", len(replayed))
	}
}

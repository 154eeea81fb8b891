//go:build e2e

package e2e

import (
	"encoding/json"
	"os/exec"
	"testing"

	"speceval/specdecode"
)

// expectQuickCheck makes a short run, whose output check has the fewest tokens that any gets.
func expectQuickCheck(t *testing.T, server, temperature string, want specdecode.Verdict) {
	t.Helper()
	f := measured(t, "run", "--target", server, "--temperature", temperature, "--per-cat", "1", "--max-tokens", "16")
	if got := f.OutputCheck; got.Verdict != want {
		t.Errorf("at temperature %s the output is %s, want %s: %s", temperature, got.Verdict, want, got.Reason())
	}
}

// expectVerify gives the check that decided.
func expectVerify(t *testing.T, code int, server string, flags ...string) specdecode.Check {
	t.Helper()
	args := append([]string{"verify", "--json", "--target", server}, flags...)
	var got specdecode.OutputCheck
	stdout := expectExit(t, code, exec.CommandContext(t.Context(), binary, args...))
	if err := json.Unmarshal([]byte(stdout), &got); err != nil {
		t.Fatal(err)
	}
	t.Logf("%s after %d tokens: %s", got.Verdict, got.Tokens, got.Reason())
	return got.Deciding()
}

func TestOutputOfAMendedVLLM(t *testing.T) {
	t.Setenv("VERIFY_TEMPERATURE_FACTOR", "1")
	server := startVLLM(t, "ngram")
	expectQuickCheck(t, server, "0.7", specdecode.Pass)
	small := []string{"--tokens", "512", "--concurrency", "4", "--max-tokens", "64"}
	expectVerify(t, 0, server, small...)
	other := startVLLM(t, "large")
	if check := expectVerify(t, 1, server, append(small, "--reference", other)...); check.Name != "rescoring" {
		t.Errorf("another model was caught by %+v", check)
	}
}

func TestOutputOfAColdVerifier(t *testing.T) {
	t.Setenv("VERIFY_TEMPERATURE_FACTOR", "0.8")
	server := startVLLM(t, "draft")
	check := expectVerify(t, 1, server, "--temperature", "0.7")
	if check.Name != specdecode.BiasCheck || *check.Estimate >= 1 {
		t.Errorf("got %+v", check)
	}
}

//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"speceval/internal/result"
	"speceval/internal/toy"
)

func TestCrashLosesNothing(t *testing.T) {
	server := serveToy(t, toy.Config{K: 3, Step: 2 * time.Millisecond}).URL
	want := measured(t, "run", "--target", server)
	signalled := func(signal syscall.Signal) func(*testing.T, string, []string) {
		return func(t *testing.T, journal string, args []string) {
			command := exec.Command(binary, args...)
			if err := command.Start(); err != nil {
				t.Fatal(err)
			}
			waitUntil(t, "a request is in the journal", func() bool {
				data, _ := os.ReadFile(journal)
				return strings.Count(string(data), `{"record"`) > 1
			})
			_ = command.Process.Signal(signal)
			if err := command.Wait(); err == nil || (signal == syscall.SIGINT && command.ProcessState.ExitCode() != 3) {
				t.Fatalf("it ended with %v", err)
			}
		}
	}
	for name, crash := range map[string]func(t *testing.T, journal string, args []string){
		"Ctrl-C":  signalled(syscall.SIGINT),
		"SIGKILL": signalled(syscall.SIGKILL),
		"no room to write": func(t *testing.T, _ string, args []string) {
			const limitFileSize = `trap '' XFSZ; ulimit -f 36; exec "$@"`
			command := exec.Command("bash", append([]string{"-c", limitFileSize, "bash", binary}, args...)...)
			output, _ := command.CombinedOutput()
			if command.ProcessState.ExitCode() != 3 || !strings.Contains(string(output), "cannot write") {
				t.Fatalf("exit %d: %s", command.ProcessState.ExitCode(), output)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			out := filepath.Join(t.TempDir(), "r.json")
			if err := os.WriteFile(out, []byte("older"), 0o600); err != nil {
				t.Fatal(err)
			}
			args := []string{"run", "--target", server, "--out", out}
			crash(t, out+result.JournalSuffix, args)
			kept, err := result.Open(out + result.JournalSuffix)
			if older, _ := os.ReadFile(out); err != nil || len(kept.Records) == 0 || string(older) != "older" {
				t.Fatalf("the journal: %v; the older result: %.20s", err, older)
			}
			speceval(t, append(args, "--resume")...)
			got, err := result.Open(out)
			if err != nil || *got.Tau != *want.Tau || len(got.Records) != 24 ||
				!got.Records[0].Started.Equal(kept.Records[0].Started) {
				t.Errorf("after resuming: %v, %+v", err, got.Overall)
			}
		})
	}
}

func TestEndlessInputIsRefusedUnderAMemoryCap(t *testing.T) {
	for _, line := range []string{
		`yes | "$0" run --prompts -`, `"$0" report /dev/zero`, `yes | "$0" report /dev/stdin`,
	} {
		command := exec.CommandContext(t.Context(), "bash", "-c", "ulimit -v 2097152; "+line, binary)
		command.Dir = t.TempDir()
		// A crash has exit code 2 as well.
		if out, _ := command.CombinedOutput(); command.ProcessState.ExitCode() != 2 ||
			!strings.HasPrefix(string(out), "speceval: ") {
			t.Errorf("%s: %.300s", line, out)
		}
	}
}

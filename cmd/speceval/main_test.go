package main

import (
	"strings"
	"testing"
)

// outcome is what a user sees of one command.
type outcome struct {
	code           int
	stdout, stderr string
}

func runCLI(t *testing.T, args ...string) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	code := execute(t.Context(), args, strings.NewReader(""), &stdout, &stderr)
	return outcome{code, stdout.String(), stderr.String()}
}

// expect checks the exit code, and that the output has each phrase, wherever its lines break.
func (o outcome) expect(t *testing.T, code int, phrases ...string) outcome {
	t.Helper()
	if o.code != code {
		t.Fatalf("exit %d, want %d\n%s%s", o.code, code, o.stdout, o.stderr)
	}
	all := strings.Join(strings.Fields(o.stdout+o.stderr), " ")
	for _, phrase := range phrases {
		if !strings.Contains(all, phrase) {
			t.Errorf("no %q in:\n%s%s", phrase, o.stdout, o.stderr)
		}
	}
	return o
}

func TestUnknownCommand(t *testing.T) {
	runCLI(t, "rnu").expect(t, exitUsage, `no command "rnu"`)
}

//go:build e2e

// Package e2e runs the built program against real servers and tools.
package e2e

import (
	"bytes"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// binary is the speceval under test, built as for a release.
var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "speceval-e2e")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "speceval")
	build := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", binary, "../cmd/speceval")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		log.Panicf("%v\n%s", err, out)
	}
	m.Run()
}

// speceval runs a command that must succeed, and gives its stdout.
func speceval(t testing.TB, args ...string) string {
	t.Helper()
	return succeed(t, exec.CommandContext(t.Context(), binary, args...))
}

func succeed(t testing.TB, command *exec.Cmd) string {
	t.Helper()
	return expectExit(t, 0, command)
}

func expectExit(t testing.TB, code int, command *exec.Cmd) string {
	t.Helper()
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); command.ProcessState.ExitCode() != code {
		t.Fatalf("%q: %v, want exit %d\n%s%s", command.Args, err, code, &stdout, &stderr)
	}
	return stdout.String()
}

// runTool runs a program that must succeed in dir, and gives its stdout.
func runTool(t *testing.T, dir, name string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), name, args...)
	command.Dir = dir
	return succeed(t, command)
}

func freePort(t testing.TB) int {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

// startVLLM gives the URL of a real vLLM that lives as long as the test. See servers/vllm.sh for args.
func startVLLM(t testing.TB, args ...string) string {
	return startServer(t, "servers/vllm.sh", args...)
}

func startServer(t testing.TB, script string, args ...string) string {
	t.Helper()
	port := fmt.Sprint(freePort(t))
	url := "http://127.0.0.1:" + port
	startProcess(t, url+"/health", "bash", append([]string{script, port}, args...)...)
	return url
}

// startProcess runs a program until the test ends, and returns once readyURL answers 200.
func startProcess(t testing.TB, readyURL, program string, args ...string) {
	t.Helper()
	var output bytes.Buffer
	command := exec.Command(program, args...)
	command.Stdout, command.Stderr, command.WaitDelay = &output, &output, 5*time.Second
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		_ = command.Wait() // it is killed, or its output says why not
		close(exited)
	}()
	t.Cleanup(func() {
		_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
		<-exited
	})
	// A first start installs the server.
	for deadline := time.Now().Add(20 * time.Minute); time.Now().Before(deadline); {
		if response, err := http.Get(readyURL); err == nil {
			response.Body.Close()
			if response.StatusCode == http.StatusOK {
				return
			}
		}
		select {
		case <-exited:
			t.Fatalf("%s %q ended before it was ready:\n%s", program, args, &output)
		case <-time.After(100 * time.Millisecond):
		}
	}
	t.Fatalf("%s did not answer", readyURL)
}

package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/urfave/cli/v2"

	"speceval/internal/result"
	"speceval/specdecode"
)

// pushWith checks and pushes as run does, after an interrupt, and gives what was printed.
func pushWith(t *testing.T, f *result.File, args ...string) (string, error) {
	t.Helper()
	var out strings.Builder
	var server serverOptions
	var push pushOptions
	run := func(ctx context.Context, call invocation) error {
		err := push.open(call, server)
		if err == nil {
			push.send(ctx, call, f)
		}
		return err
	}
	app := &cli.App{Flags: append(server.flags(), push.flag()), Action: action(newConsole(nil, &out, &out), run)}
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	err := app.RunContext(ctx, append([]string{"speceval"}, args...))
	return out.String(), err
}

func fileToPush(status result.Status, verdict specdecode.Verdict) *result.File {
	return &result.File{
		Headline: result.Headline{Model: "org/m"}, Kind: result.KindRun, Status: status,
		Gate:       &result.Verdict{Verdict: verdict},
		Settings:   result.Settings{Labels: map[string]string{"gpu": "a b+c"}},
		Provenance: result.Provenance{Ended: time.Unix(160, 0)},
	}
}

func TestPushKeepsTheLastCompleteRun(t *testing.T) {
	for _, test := range []struct {
		status          result.Status
		verdict, method string
	}{
		{result.Complete, "pass", http.MethodPut},
		{result.StoppedEarly, "regression", http.MethodPut},
		{result.Partial, "invalid", http.MethodPost},
	} {
		var got *http.Request
		var body []byte
		server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			got = r
			body, _ = io.ReadAll(r.Body)
		}))
		out, err := pushWith(t, fileToPush(test.status, specdecode.Verdict(test.verdict)),
			"--pushgateway", server.URL+"/pre+fix/?tenant=t1",
			"--api-key", "server-key", "--header", "X-Key: server-header")
		server.Close()
		if err != nil || out != "" {
			t.Fatal(err, out)
		}
		if got.Method != test.method || got.URL.RawQuery != "tenant=t1" ||
			strings.Contains(fmt.Sprint(got.Header), "server-") {
			t.Errorf("%s: sent %s %s %v", test.verdict, got.Method, got.URL, got.Header)
		}
		for _, part := range []string{
			"/pre+fix/metrics/job/speceval/", "/command/gate/", "/model@base64/b3JnL20/", "/gpu/a b+c/",
		} {
			if !strings.Contains(got.URL.Path+"/", part) {
				t.Errorf("no %s in %s", part, got.URL.Path)
			}
		}
		if !strings.Contains(string(body), `speceval_gate_verdict{verdict="`+test.verdict+`"} 1`) ||
			strings.Contains(string(body), "last_complete_run") != (test.method == http.MethodPut) {
			t.Errorf("%s: pushed\n%s", test.verdict, body)
		}
	}
}

func TestFailedPushWarnsWithoutSecrets(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		http.Error(w, "refused "+password+" and "+r.URL.RawQuery, http.StatusForbidden)
	}))
	address := strings.Replace(server.URL, "://", "://me:secret-1@", 1) + "?token=secret-2"
	for _, cause := range []string{"refused *** and token=***", "dial tcp"} {
		out, err := pushWith(t, fileToPush(result.Complete, "pass"), "--pushgateway", address, "--debug-http")
		if err != nil || !strings.Contains(out, "push_failed") || !strings.Contains(out, cause) ||
			strings.Contains(out, "secret") {
			t.Errorf("%v\n%s", err, out)
		}
		server.Close()
	}
}

func TestBadPushgatewayIsRefused(t *testing.T) {
	for _, address := range []string{
		"", "ftp://me:secret@127.0.0.1", "http://127.0.0.1:port", "http://127.0.0.1:0/metrics/job/x",
	} {
		if _, err := pushWith(t, nil, "--pushgateway", address); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: %v", address, err)
		}
	}
}

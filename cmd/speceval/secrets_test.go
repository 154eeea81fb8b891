package main

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"speceval/internal/toy"
)

func TestSecretsStayWhereTheyBelong(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("OPENAI_API_KEY", "SECRET-openai")
	t.Setenv("SPECEVAL_API_KEY", "SECRET-key")
	s := serveToyWith(t, drafting)
	check := func(r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer SECRET-key" || r.Header.Get("Cookie") != "a=SECRET-cookie; b=2,3" ||
			r.URL.Query().Get("token") != "SECRET-query" {
			t.Errorf("%s came with %v", r.URL, r.Header)
		}
	}
	s.onOther = func(w http.ResponseWriter, r *http.Request) bool {
		check(r)
		w.Header().Set("Set-Cookie", "session=SECRET-set")
		if r.URL.Path == "/server_info" {
			_, _ = io.WriteString(w, `{"vllm_config":{"api_key":"SECRET-own",`+
				`"speculative_config":{"method":"mtp","rejection_sample_method":"synthetic"}}}`)
		}
		return r.URL.Path == "/server_info"
	}
	s.onChat = func(n int, w http.ResponseWriter, r *http.Request) bool {
		if check(r); n == 3 {
			http.Error(w, fmt.Sprint("\x1b]0;title\a\u009b2J SECRET-cookie ", r.URL, r.Header), http.StatusBadGateway)
		}
		return n == 3
	}
	basic := base64.StdEncoding.EncodeToString([]byte("me:SECRET-password"))
	worker := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Basic "+basic || strings.Contains(fmt.Sprint(r.URL, r.Header), "SECRET") {
			t.Errorf("another origin got %v %v", r.URL, r.Header)
		}
		s.pass(w, r)
	}))
	defer worker.Close()

	got := runCLI(t, s.runArgs("--debug-http", "--target", s.URL+"/v1/?token=SECRET-query",
		"--header", "Cookie: a=SECRET-cookie; b=2,3",
		"--prompts", putFile(t, "p.jsonl", `{"id":"\u001b[2J","cat":"\u001b[31m","prompt":"Hi"}`),
		"--metrics-url", strings.Replace(worker.URL, "//", "//me:SECRET-password@", 1))...).
		expect(t, 0, "> POST "+s.URL+"/v1/chat/completions", "Authorization: ***", "< data: [DONE]",
			"lossy_acceptance", "mtp")
	outputs := map[string]string{"stdout": got.stdout, "stderr": got.stderr, "the result": contentOf(t, "r.json")}
	for name, text := range outputs {
		if at := strings.Index(text, "SECRET"); at >= 0 || strings.Contains(text, basic) {
			t.Errorf("%s has a secret: %.60s", name, text[max(at, 0):])
		}
	}
	if strings.ContainsAny(got.stdout+got.stderr, "\x1b\a\u009b") {
		t.Error("an escape reached the terminal")
	}
	for _, args := range [][]string{
		{"--target", "http://me:SECRET/x@localhost"}, {"--target", "http://me:SECRET@[bad"},
		{"--header", "SECRET"}, {"--help"},
	} {
		if got := runCLI(t, s.runArgs(args...)...); strings.Contains(got.stdout+got.stderr, "SECRET") {
			t.Errorf("%v: %s%s", args, got.stdout, got.stderr)
		}
	}
}

func TestNoKeyGoesUnasked(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("OPENAI_API_KEY", "SECRET-openai")
	watched := func() *testServer {
		engine := toy.New(toy.Config{})
		return serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.Contains(fmt.Sprint(r.Header), "SECRET") {
				t.Errorf("%s came with %v", r.URL, r.Header)
			}
			engine.ServeHTTP(w, r)
		}))
	}
	other := watched()
	serveToyWith(t, drafting).
		run(t, "--api-key", "SECRET-key", "--header", "X-Team: SECRET-team", "--baseline-target", other.URL)

	elsewhere := watched()
	redirecting := serve(t, http.RedirectHandler(elsewhere.URL+"/v1/chat/completions", http.StatusTemporaryRedirect))
	runCLI(t, redirecting.runArgs("--model", "toy", "--api-key", "SECRET-key")...).
		expect(t, exitUsage, "Redirects are not followed")
	if len(elsewhere.sent()) > 0 {
		t.Error("a redirect was followed")
	}
}

func TestPrivateCertificateAuthority(t *testing.T) {
	t.Chdir(t.TempDir())
	s := &testServer{Server: httptest.NewTLSServer(toy.New(drafting))}
	defer s.Close()
	runCLI(t, s.runArgs()...).expect(t, exitFailed, "certificate")
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})
	s.run(t, "--ca-cert", putFile(t, "ca.pem", string(certificate)))
}

func TestRedactedResultNamesNoServer(t *testing.T) {
	t.Chdir(t.TempDir())
	s := servePlain(t, "vllm")
	s.onChat = func(n int, w http.ResponseWriter, _ *http.Request) bool {
		if n%6 == 3 {
			http.Error(w, "cannot answer PRIVATE", http.StatusBadGateway)
		}
		return n%6 == 3
	}
	s.run(t, "--system", "PRIVATE")
	s.load(t, "--concurrency 1 --max-requests 6 --system PRIVATE --show-replies")
	for _, name := range []string{"r.json", "l.json"} {
		got := runCLI(t, "report", "--redact", "--format", "json", name).expect(t, 0, "no_metrics")
		got.lacks(t, "PRIVATE", "127.0.0.1", "one two three")
	}
}

//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"speceval/internal/toy"
)

const scrapeInterval = time.Second

// startDaemon runs one of Debian's Prometheus programs on a free loopback port until the test ends.
func startDaemon(t *testing.T, program string, args ...string) (url string) {
	t.Helper()
	address := fmt.Sprint("127.0.0.1:", freePort(t))
	startProcess(t, "http://"+address+"/-/ready", program, append(args, "--web.listen-address="+address)...)
	return "http://" + address
}

func waitUntil(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(90 * time.Second); !done(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

type prometheusServer struct {
	url     string
	api     promv1.API
	targets int
}

// startPrometheus scrapes the servers at the given URLs, with our rules, and returns once it has read each.
func startPrometheus(t *testing.T, urls ...string) prometheusServer {
	t.Helper()
	targets, _ := json.Marshal(urls)
	rules, _ := filepath.Abs("../deploy/prometheus/rules.yml")
	dir := t.TempDir()
	config := fmt.Sprintf(`global: {scrape_interval: %s, evaluation_interval: 1m}
rule_files: [%q]
scrape_configs: [{job_name: test, honor_labels: true, static_configs: [{targets: %s}]}]
`, scrapeInterval, rules, strings.ReplaceAll(string(targets), "http://", ""))
	if err := os.WriteFile(filepath.Join(dir, "config.yml"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	url := startDaemon(t, "prometheus", "--config.file="+filepath.Join(dir, "config.yml"), "--storage.tsdb.path="+dir)
	client, err := api.NewClient(api.Config{Address: url})
	if err != nil {
		t.Fatal(err)
	}
	p := prometheusServer{url, promv1.NewAPI(client), len(urls)}
	p.awaitScrape(t)
	return p
}

func (p prometheusServer) query(t *testing.T, expression string) model.Vector {
	t.Helper()
	answer, _, _, err := p.api.Query(t.Context(), expression, time.Now())
	if err != nil {
		t.Fatalf("%s: %v", expression, err)
	}
	return answer.(model.Vector)
}

// awaitScrape returns once every target has been read anew.
func (p prometheusServer) awaitScrape(t *testing.T) {
	t.Helper()
	fresh := fmt.Sprintf("timestamp(up) > %.3f and up == 1", float64(time.Now().UnixMilli())/1000)
	waitUntil(t, "every target is scraped", func() bool { return len(p.query(t, fresh)) == p.targets })
}

func serveToy(t *testing.T, config toy.Config) *httptest.Server {
	server := httptest.NewServer(toy.New(config))
	t.Cleanup(server.Close)
	return server
}

// askToy is some other client's traffic.
func askToy(t *testing.T, server *httptest.Server, tokens int) {
	t.Helper()
	body := fmt.Sprintf(`{"messages":[{"role":"user","content":"Tell me about rivers."}],`+
		`"max_tokens":%d,"ignore_eos":true,"temperature":0}`, tokens)
	reply := httptest.NewRecorder()
	request := httptest.NewRequest(http.MethodPost, "/v1/chat/completions", strings.NewReader(body))
	server.Config.Handler.ServeHTTP(reply, request)
	if reply.Code != http.StatusOK {
		t.Fatal(reply.Body)
	}
}

package engine_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"speceval/internal/access"
	"speceval/internal/bench"
	"speceval/internal/experiment"
	"speceval/prompts"
)

// contract is an engine as its source describes it, and what a run must make of it. Every reply is 7 tokens in
// 3 steps, which accepted 2, 0 and 1 of 2 drafts each.
type contract struct {
	routes      map[string]string
	metricsPath string // /worker is given as a metrics URL
	// metrics has "name base +step" lines: a counter is its base plus a step for each request.
	metrics string
	ending  []string // the events after the text; by default, a finish and the usage
	unread  string   // a route that must not be asked for

	engine, model string
	fields        string // those beyond OpenAI's
	spec, steps   string // as JSON; empty if unknown
	warning       string // a phrase in one
}

const (
	finishChunk = `{"choices":[{"delta":{},"finish_reason":"stop"}]}`
	usageChunk  = `{"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":7}}`

	fromCounters = `{"drafts":3,"draft_tokens":6,"accepted":3,"accepted_per_pos":[2,1],"source":"counters"}`
	fromResponse = `{"drafts":3,"draft_tokens":6,"accepted":3,"accepted_per_pos":[2,1],"source":"response"}`
)

// ownedBy lists the model m. more has further routes, each followed by its page.
func ownedBy(owner string, more ...string) map[string]string {
	routes := map[string]string{"/v1/models": `{"data":[{"id":"m","owned_by":"` + owner + `"}]}`}
	for pair := range slices.Chunk(more, 2) {
		routes[pair[0]] = pair[1]
	}
	return routes
}

// serve also gives a function that tells which fields were sent.
func (c contract) serve(t *testing.T) (string, func() map[string]json.RawMessage) {
	var sent map[string]json.RawMessage
	var mu sync.Mutex
	var requests int64
	if c.ending == nil {
		c.ending = []string{finishChunk, usageChunk}
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		switch {
		case r.URL.Path == c.unread:
			t.Errorf("%s was read", c.unread)
		case r.URL.Path == "/v1/chat/completions":
			requests++
			if err := json.NewDecoder(r.Body).Decode(&sent); err != nil {
				t.Error(err)
			}
			for _, event := range append([]string{`{"choices":[{"delta":{"content":"one two three"}}]}`}, c.ending...) {
				fmt.Fprintf(w, "data: %s\n\n", event)
			}
		case r.URL.Path == c.metricsPath:
			for line := range strings.Lines(c.metrics) {
				var name string
				var base, step int64
				_, _ = fmt.Sscanf(line, "%s %d +%d", &name, &base, &step) // a gauge has no step
				if value := base + step*requests; value > 0 || step == 0 {
					fmt.Fprintf(w, "%s %.6g\n", name, float64(value))
				}
			}
		case c.routes[r.URL.Path] != "":
			fmt.Fprint(w, c.routes[r.URL.Path])
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, func() map[string]json.RawMessage {
		mu.Lock()
		defer mu.Unlock()
		return maps.Clone(sent)
	}
}

// check measures the server with default settings.
func (c contract) check(t *testing.T) {
	t.Parallel()
	target, fieldsSent := c.serve(t)
	credentials, _ := access.New(access.Options{})
	address, err := bench.NewAddress(target, credentials)
	if err != nil {
		t.Fatal(err)
	}
	if c.metricsPath == "/worker" {
		address.MetricsURLs = []*url.URL{address.URL.JoinPath(c.metricsPath)}
	}
	measured, err := experiment.Run(t.Context(), experiment.Spec{
		Settings: experiment.DefaultSettings(), Prompts: []prompts.Prompt{prompts.Synthetic(1, 5)},
		Targets: []experiment.Target{{Address: address}}, SkipOutputCheck: true,
	}, func(experiment.Event) {})
	if err != nil {
		t.Fatal(err)
	}
	sent := fieldsSent()
	for _, portable := range []string{"model", "messages", "max_tokens", "temperature", "stream", "stream_options"} {
		delete(sent, portable)
	}
	f := measured.Candidate()
	spec, _ := json.Marshal(f.Records[0].Spec)
	steps, _ := json.Marshal(f.Records[0].Steps)
	fields := strings.Join(slices.Sorted(maps.Keys(sent)), " ")
	got := []string{f.Server.Engine, f.Model, fields, string(spec), string(steps)}
	want := []string{c.engine, cmp.Or(c.model, "m"), c.fields, cmp.Or(c.spec, "null"), cmp.Or(c.steps, "null")}
	if !slices.Equal(got, want) || f.Records[0].Tokens != 7 || len(f.Discarded) > 0 {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	if !strings.Contains(fmt.Sprint(f.Warnings), c.warning) {
		t.Errorf("no %q in %v", c.warning, f.Warnings)
	}
}

func TestAnyOtherServer(t *testing.T) {
	contract{routes: ownedBy("acme"), engine: "openai-compatible", warning: "--metrics-url"}.check(t)
}

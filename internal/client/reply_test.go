package client

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"speceval/internal/access"
	"speceval/internal/engine"
	"speceval/prompts"
	"speceval/specdecode"
)

func clientFor(t testing.TB, address string, silence time.Duration) *Client {
	credentials, _ := access.New(access.Options{})
	target, err := credentials.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	return New(target, credentials, silence)
}

// timed is an event and the millisecond at which it arrives, so that these tests need no clock.
type timed struct {
	ms   float64
	data string
}

func delta(ms float64, fields string, total int) timed {
	usage := ""
	if total > 0 {
		usage = fmt.Sprintf(`,"usage":{"completion_tokens":%d}`, total)
	}
	return timed{ms, `{"choices":[{"delta":{` + fields + `}}]` + usage + `}`}
}

func ending(ms float64, tokens int) []timed {
	return []timed{{ms, `{"choices":[{"delta":{},"finish_reason":"length"}]}`},
		{ms, fmt.Sprintf(`{"choices":[],"usage":{"completion_tokens":%d}}`, tokens)}}
}

// steady is count chunks of text. With each 0 they do not say how many tokens they hold.
func steady(from, gap float64, count, each, before int) (events []timed) {
	for i := range count {
		events = append(events,
			delta(from+gap*float64(i), fmt.Sprintf(`"content":"some words %d "`, i), before+each*(i+1)))
	}
	return events
}

func replyOf(t *testing.T, name string, events []timed) *Reply {
	c, reply := clientFor(t, "localhost", time.Second), &Reply{Engine: engine.Named(name), streamed: true, traced: true}
	var e event
	for _, next := range events {
		reply.Elapsed = time.Duration(next.ms * float64(time.Millisecond))
		if err := c.take([]byte(next.data), &e, reply); err != nil {
			t.Fatal(err)
		}
	}
	return reply
}

func TestStreamTimings(t *testing.T) {
	call := func(ms float64, function string) timed {
		return delta(ms, `"tool_calls":[{"index":0,"function":`+function+`}]`, 0)
	}
	for name, c := range map[string]struct {
		engine string
		events []timed
		want   string
	}{
		"steps and tokens are timed apart": {"vllm", slices.Concat(steady(50, 40, 25, 4, 0), ending(1010, 100)),
			"n 100, ttft 50, decode 100, step 40 []"},
		"a first chunk of five": {"vllm",
			slices.Concat(steady(20, 0, 1, 5, 0), steady(30, 10, 10, 1, 5), ending(120, 15)),
			"n 15, ttft 20, decode 100, step 10 []"},
		"a token a chunk": {"", slices.Concat(steady(20, 10, 24, 0, 0), ending(250, 24)),
			"n 24, ttft 20, decode 100, step - []"},
		"one burst": {"vllm", slices.Concat(steady(900, 0.01, 25, 4, 0), ending(901, 100)),
			"n 100, ttft -, decode -, step - [buffered_stream]"},
		"one chunk": {"", slices.Concat(steady(900, 0, 1, 0, 0), ending(900, 100)),
			"n 100, ttft -, decode -, step - [buffered_stream]"},
		"bursts of a proxy's buffer": {"vllm",
			slices.Concat(steady(150, 0.01, 15, 1, 0), steady(300, 0.01, 15, 1, 15), ending(301, 30)),
			"n 30, ttft -, decode -, step - [buffered_stream]"},
		"a burst that a proxy paces": {"", slices.Concat(steady(900, 1, 25, 4, 0), ending(925, 100)),
			"n 100, ttft -, decode -, step - [buffered_stream]"},
		"small bursts": {"vllm",
			slices.Concat(steady(100, 0.01, 4, 1, 0), steady(180, 0.01, 4, 1, 4), steady(260, 0.01, 4, 1, 8),
				ending(261, 12)),
			"n 12, ttft -, decode -, step - [buffered_stream]"},
		"a first chunk too long for one token": {"vllm",
			slices.Concat([]timed{delta(20, `"content":"`+strings.Repeat("some words 0 ", 5)+`"`, 0)},
				steady(30, 10, 10, 0, 0), ending(120, 15)),
			"n 15, ttft 20, decode 100, step 10 []"},
		"even chunks that do not say their size": {"", slices.Concat(steady(50, 40, 25, 0, 0), ending(1010, 100)),
			"n 100, ttft 50, decode 100, step - []"},
		"a first chunk of unknown size": {"", slices.Concat(steady(20, 10, 4, 0, 0), ending(50, 20)),
			"n 20, ttft 20, decode -, step - []"},
		"reasoning that is not streamed": {"", append(steady(900, 10, 50, 0, 0), timed{1400,
			`{"choices":[{"delta":{},"finish_reason":"stop"}],` +
				`"usage":{"completion_tokens":500,"completion_tokens_details":{"reasoning_tokens":450}}}`}),
			"n 500, ttft -, decode -, step - []"},
		"a role is no token": {"",
			slices.Concat([]timed{delta(1, `"role":"assistant","content":""`, 1)}, steady(200, 10, 3, 1, 0),
				ending(220, 3)),
			"n 3, ttft 200, decode 100, step - []"},
		"reasoning": {"",
			slices.Concat([]timed{delta(50, `"reasoning":"a"`, 0)}, steady(550, 0, 1, 0, 0), ending(550, 2)),
			"n 2, ttft 50, decode 2, step - []"},
		"reasoning_content": {"",
			slices.Concat([]timed{delta(50, `"reasoning_content":"a"`, 0), delta(60, `"reasoning_content":"b"`, 0)},
				ending(60, 2)),
			"n 2, ttft 50, decode 100, step - []"},
		"only tool calls": {"",
			slices.Concat([]timed{call(30, `{"name":"f"}`), call(40, `{"arguments":"{}"}`)}, ending(40, 2)),
			"n 2, ttft 30, decode 100, step - []"},
		"the end token comes with the finish reason": {"llamacpp", append(steady(10, 10, 4, 0, 0),
			timed{50, `{"choices":[{"delta":{},"finish_reason":"stop"}],"usage":{"completion_tokens":5}}`}),
			"n 5, ttft 10, decode 100, step - []"},
	} {
		record := replyOf(t, c.engine, c.events).Record()
		s := specdecode.Summarize([]specdecode.Record{record})
		show := func(x *float64) string {
			if x == nil {
				return "-"
			}
			return fmt.Sprintf("%.4g", *x)
		}
		got := fmt.Sprintf("n %d, ttft %s, decode %s, step %s %v",
			s.Tokens, show(s.TTFTMS), show(s.DecodeTokensPerS), show(s.StepMS), record.Flags)
		if got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestToolCallsAreAssembled(t *testing.T) {
	reply := replyOf(t, "", append([]timed{
		delta(1, `"tool_calls":[{"index":0,"function":{"name":"f","arguments":"{\"a\""}},`+
			`{"index":1,"function":{"name":"g"}}]`, 0),
		delta(2, `"tool_calls":[{"index":0,"function":{"arguments":":1}"}}]`, 0),
		delta(3, `"content":"x"`, 0),
		delta(4, `"tool_calls":[{"function":{"name":"h","arguments":"{"}}]`, 0),
		delta(5, `"tool_calls":[{"function":{"arguments":"}"}}]`, 0),
	}, ending(5, 9)...))
	want := []specdecode.ToolCall{{Name: "f", Arguments: `{"a":1}`}, {Name: "g"}, {Name: "h", Arguments: "{}"}}
	if !reflect.DeepEqual(reply.ToolCalls, want) {
		t.Errorf("got %v", reply.ToolCalls)
	}
}

func askServer(t *testing.T, silence time.Duration, handler http.HandlerFunc) (*Reply, error) {
	server := httptest.NewServer(handler)
	defer server.Close()
	c := clientFor(t, server.URL, silence)
	template, _ := c.Template(specdecode.Request{MaxTokens: 512, Stream: true}, true)
	return c.Ask(t.Context(), template, Question{Prompt: prompts.Synthetic(1, 3)})
}

const (
	textEvent   = `data: {"choices":[{"delta":{"content":"né 好"}}]}` + "\n\n"
	finishEvent = `data: {"choices":[{"delta":{},"finish_reason":"stop"}]}` + "\n\n"
	usageEvent  = `data: {"choices":[],"usage":{"completion_tokens":24}}` + "\n\n"
	doneEvent   = "data: [DONE]\n\n"
)

func TestFramingChangesNothing(t *testing.T) {
	const clean = textEvent + finishEvent + usageEvent + doneEvent
	for name, stream := range map[string]string{
		"clean":      clean,
		"comments":   ":\n\n" + strings.ReplaceAll(clean, "data:", ": keep-alive\ndata:"),
		"CRLF":       strings.ReplaceAll(clean, "\n", "\r\n"),
		"no [DONE]":  strings.TrimSuffix(clean, doneEvent),
		"1 MB event": `data: {"choices":[],"padding":"` + strings.Repeat("x", 1<<20) + "\"}\n\n" + clean,
		"null error": strings.ReplaceAll(clean, `{"choices"`, `{"error":null,"choices"`),
	} {
		reply, err := askServer(t, time.Minute, func(w http.ResponseWriter, _ *http.Request) {
			for part := range slices.Chunk([]byte(stream), 1+len(stream)>>12) { // splits the characters
				_, _ = w.Write(part)
				w.(http.Flusher).Flush()
			}
		})
		if err != nil || *reply.Tokens != 24 || reply.Record().Text != "\x00né 好" {
			t.Errorf("%s: got %+v, %v", name, reply, err)
		}
	}
}

func TestFailedStreams(t *testing.T) {
	const boomEvent = `data: {"error":{"message":"boom","code":500}}` + "\n\n"
	const lateEvent = `data: {"error":{"message":"late"}}` + "\n\n"
	abortEvent := strings.Replace(finishEvent, "stop", "abort", 1)
	endlessEvent := strings.Repeat("data: "+strings.Repeat("x", 1<<20)+"\n", 17)
	for stream, want := range map[string]Error{
		textEvent + boomEvent + doneEvent:                                     {StreamError, 500, "boom"},
		textEvent + `data: {"error":"boom"}` + "\n\n":                         {StreamError, 0, "boom"},
		textEvent + "data: out of memory\n\n":                                 {StreamError, 0, "out of memory"},
		textEvent + finishEvent + lateEvent:                                   {StreamError, 0, "late"},
		`data: {"error":{"message":"too many logprobs","code":400}}` + "\n\n": {StreamError, 400, "too many logprobs"},
		doneEvent:              {Incomplete, 0, "without a finish reason"},
		textEvent + usageEvent: {Incomplete, 0, "without a finish reason"},
		textEvent + abortEvent + usageEvent + doneEvent: {Incomplete, 0, `"abort"`},
		`data: {"choices":[{"delta":` + "\n\n":          {Malformed, 0, "cannot be read"},
		endlessEvent:                                    {Malformed, 0, "more than 16 MiB"},
	} {
		_, err := askServer(t, time.Minute, func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, stream)
		})
		got, ok := err.(*Error) //nolint:errorlint // Ask promises this type
		if !ok || got.Cause != want.Cause || got.Status != want.Status || !strings.Contains(got.Message, want.Message) {
			t.Errorf("%.80q: got %#v, want %+v", stream, err, want)
		}
	}
}

func TestStreamsThatNeverEnd(t *testing.T) {
	const emptyEvent = `data: {"choices":[{"delta":{}}]}` + "\n\n"
	longEvent := `data: {"choices":[{"delta":{"content":"` + strings.Repeat("x", 1<<20) + `"}}]}` + "\n\n"
	for _, c := range []struct {
		repeated       string
		pause, silence time.Duration
		want           string
	}{
		{": still here\n\n", 5 * time.Millisecond, 50 * time.Millisecond, Timeout},
		{emptyEvent, 5 * time.Millisecond, 50 * time.Millisecond, Timeout},
		{strings.Repeat(emptyEvent, 1000), 0, time.Minute, Malformed},
		{strings.Repeat(textEvent, 1000), 0, time.Minute, Malformed},
		{longEvent, 0, time.Minute, Malformed},
	} {
		_, err := askServer(t, c.silence, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			for text := textEvent; r.Context().Err() == nil; text = c.repeated {
				_, _ = io.WriteString(w, text)
				w.(http.Flusher).Flush()
				time.Sleep(c.pause)
			}
		})
		if CauseOf(err) != c.want || (c.want == Malformed && !strings.Contains(err.Error(), "far past")) {
			t.Errorf("%.40q: got %v", c.repeated, err)
		}
	}
}

func TestHTTPErrorsKeepTheServersWords(t *testing.T) {
	for body, want := range map[string]string{
		`{"error":{"message":"nested","code":400}}`:      "nested",
		`{"object":"error","message":"flat","code":400}`: "flat",
		`{"error":"a string"}`:                           "a string",
		`{"error":{"message":"named code","code":"x"}}`:  "named code",
		"plain\ntext": "plain text",
	} {
		requests := 0
		_, err := askServer(t, time.Minute, func(w http.ResponseWriter, _ *http.Request) {
			requests++
			http.Error(w, body, http.StatusServiceUnavailable)
		})
		if requests != 1 || err == nil || !strings.HasSuffix(err.Error(), ": "+want) {
			t.Errorf("%s: got %v after %d requests", body, err, requests)
		}
	}
}

func TestAlign(t *testing.T) {
	for _, c := range []struct {
		pieces []string
		text   string
		want   []int
	}{
		{[]string{"a", " bc", "<|im_end|>"}, "a bc", []int{1, 3, 0}},
		{[]string{"x", "\uFFFD", "\uFFFD", "!"}, "x好!", []int{1, 0, 3, 1}},
		{[]string{"<think>", "hm", "</think>", "ok"}, "hmok", []int{0, 2, 0, 2}},
		{[]string{"a", "b"}, "quite another text", nil},
	} {
		if got := align(c.pieces, c.text); !slices.Equal(got, c.want) {
			t.Errorf("%q in %q: got %v, want %v", c.pieces, c.text, got, c.want)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.SliceOfN(rapid.StringMatching(`[ab好 ]{1,4}`), 1, 30).Draw(t, "pieces")
		for i, size := range align(pieces, strings.Join(pieces, "")) {
			if size != len(pieces[i]) {
				t.Fatalf("piece %d got %d bytes", i, size)
			}
		}
	})
}

// Whatever a server sends, a reply either fails or gives a record that can be stored and read back.
func FuzzStream(f *testing.F) {
	capture, err := os.ReadFile("../../testdata/captures/vllm-draft-model/stream.sse")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(capture)
	f.Add([]byte(textEvent + finishEvent + usageEvent + doneEvent))
	f.Add([]byte(`data: {"choices":[{"delta":{"content":"a","tool_calls":[{"index":3}]},` +
		`"finish_reason":"stop","token_ids":[1],"logprobs":{"content":` +
		`[{"token":"a","logprob":-1,"top_logprobs":[{"token":"b","logprob":-1}]}]}}],` +
		`"usage":{"completion_tokens":1}}` + "\n\n"))
	c := clientFor(f, "localhost", time.Minute)
	f.Fuzz(func(t *testing.T, stream []byte) {
		reply := &Reply{Engine: engine.Named("vllm"), streamed: true, Started: time.Now()}
		silence := time.NewTimer(time.Minute)
		defer silence.Stop()
		if c.read(&http.Response{Body: io.NopCloser(bytes.NewReader(stream))}, reply, silence) != nil {
			return
		}
		if reply.settleTokens(); reply.Tokens == nil {
			return
		}
		record := reply.Record()
		record.Spec = nil // the server's own, which the caller checks
		if record.StepTokens = reply.StepTokens(); record.StepTokens != nil {
			record.Steps = new(len(record.StepTokens))
		}
		if reply.Trace(&record); record.Check() != nil {
			t.Errorf("%+v: %v", record, record.Check())
		}
	})
}

func TestAQuickStreamIsTimedIfTheServerAgrees(t *testing.T) {
	for serverSeconds, wantTimed := range map[float64]bool{0.0105: true, 0.04: false, 0: false} {
		reply := replyOf(t, "vllm", slices.Concat(steady(150, 1.5, 8, 1, 0), ending(161, 8)))
		reply.DecodeSeconds = serverSeconds
		if r := reply.Record(); (r.DecodeSeconds != nil) != wantTimed || r.Has(specdecode.BufferedStream) == wantTimed {
			t.Errorf("the server took %v s: got %+v", serverSeconds, r)
		}
	}
}

package client

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"time"

	json "github.com/goccy/go-json"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/packages/ssestream"
)

// MaxReplyBytes is the most that one reply's events may add up to.
const MaxReplyBytes = 512 << 20

// noParams spares the SDK from encoding a body that ours replaces.
var noParams = param.NullStruct[openai.ChatCompletionNewParams]()

var (
	errSilence  = errors.New("silence")
	errTooLarge = newError(Malformed,
		"the server sent more than %d MiB in one event or %d MiB in one reply", MaxEventBytes>>20, MaxReplyBytes>>20)
)

// Ask sends one request and times its reply. The clock starts once there is a connection.
// It fails with ctx's error or an *Error.
func (c *Client) Ask(ctx context.Context, t *Template, q Question) (*Reply, error) {
	reply := &Reply{Engine: c.Engine, streamed: t.Request.Stream, traced: t.Traced, maxTokens: t.Request.MaxTokens}
	asking, cancel := context.WithCancelCause(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { reply.Started = time.Now() },
	}))
	defer cancel(nil)
	silence := time.AfterFunc(c.silence, func() { cancel(errSilence) })
	defer silence.Stop()

	response, err := c.post(asking, c.body(t, q))
	if err == nil {
		defer response.Body.Close()
		err = c.read(response, reply, silence)
	}
	failure, known := errors.AsType[*Error](err)
	switch {
	case err == nil:
		reply.settleTokens()
		reply.Fingerprint = c.quote(reply.Fingerprint)
		return reply, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(context.Cause(asking), errSilence):
		return nil, newError(Timeout, "the server sent no output for %s (--timeout)", c.silence)
	case known:
		return nil, failure
	}
	return nil, newError(Connection, "the connection broke during the reply: %s", c.quote(err.Error()))
}

// post is apart from Ask so that the SDK's large frames are off the stack while a reply streams.
//
//go:noinline
func (c *Client) post(ctx context.Context, body []byte) (response *http.Response, err error) {
	_, err = c.chat.New(ctx, noParams,
		option.WithRequestBody("application/json", body), option.WithResponseBodyInto(&response))
	return response, err
}

func (c *Client) read(response *http.Response, reply *Reply, silence *time.Timer) error {
	body := &boundedBody{ReadCloser: response.Body}
	response.Body = body
	contentType := response.Header.Get("Content-Type")
	var err error
	if reply.streamed && !strings.HasPrefix(contentType, "application/json") {
		err = c.readStream(response, body, reply, silence)
	} else {
		err = c.readWhole(body, reply)
	}
	switch {
	case err != nil:
		return err
	case reply.FinishReason == "":
		return newError(Incomplete, "the reply (%s) ended without a finish reason", c.quote(contentType))
	case slices.Contains([]string{"abort", "error", "canceled", "cancelled"}, reply.FinishReason):
		return newError(Incomplete, "the server ended the reply with %q", reply.FinishReason)
	}
	return nil
}

func (c *Client) readWhole(body io.Reader, reply *Reply) error {
	data, err := io.ReadAll(body)
	if err != nil {
		return err
	}
	reply.Elapsed = time.Since(reply.Started)
	return c.take(data, &event{}, reply)
}

func (c *Client) readStream(response *http.Response, body *boundedBody, reply *Reply, silence *time.Timer) error {
	events := ssestream.NewDecoder(response)
	var e event
	var heard time.Duration
	var count, received int
	for events.Next() {
		reply.Elapsed = time.Since(reply.Started)
		body.sinceEvent = 0
		if count++; reply.endless(count) {
			return newError(Malformed, "the reply went on far past --max-tokens %d", reply.maxTokens)
		}
		data := bytes.TrimSpace(events.Event().Data)
		if string(data) == "[DONE]" {
			// The connection is reused only if it is read to its end, which should follow at once.
			silence.Reset(time.Second)
			_, _ = io.Copy(io.Discard, body)
			return nil
		}
		if len(data) == 0 {
			continue
		}
		if err := c.take(data, &e, reply); err != nil {
			return err
		}
		// Keep-alives and empty events cannot hide a stall. A reset for every chunk costs too much.
		if reply.Elapsed-heard > c.silence/100 && reply.received() != received {
			silence.Reset(c.silence)
			heard, received = reply.Elapsed, reply.received()
		}
	}
	return events.Err()
}

// take decodes one event into e, whose memory is reused, and adds it to the reply.
func (c *Client) take(data []byte, e *event, reply *Reply) error {
	clear(e.Choices)
	*e = event{Choices: e.Choices[:0]}
	err := json.Unmarshal(data, e)
	switch {
	case isSet(e.Error) || !bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")):
		message, code := serverMessage(data)
		return &Error{StreamError, code, "the server sent an error in place of a reply: " + c.quote(message)}
	case err != nil:
		return newError(Malformed, "the server sent an event that cannot be read: %s", c.quote(string(data)))
	}
	if reply.traced && reply.firstEvent == nil {
		reply.firstEvent = bytes.Clone(data)
	}
	reply.add(e, reply.Elapsed)
	if reply.FinishReason != "" || len(e.Choices) == 0 { // no engine has its statistics in a chunk of text
		reply.AddStats(data)
	}
	return nil
}

// boundedBody stops a server that never ends an event or a reply.
type boundedBody struct {
	io.ReadCloser
	sinceEvent, total int
}

func (b *boundedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.sinceEvent += n
	b.total += n
	if b.sinceEvent > MaxEventBytes || b.total > MaxReplyBytes {
		return 0, errTooLarge
	}
	return n, err
}

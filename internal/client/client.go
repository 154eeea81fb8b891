// Package client talks to an LLM server: which models it has, how to ask it, and one timed reply.
package client

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	json "github.com/goccy/go-json"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"speceval/internal/access"
	"speceval/internal/engine"
)

const (
	// MaxEventBytes is the size of the largest stream event, or reply without a stream, that is read.
	MaxEventBytes = 16 << 20
	lookupTimeout = 15 * time.Second
)

// Client is a connection to one server. Once set up, it is safe for concurrent use.
type Client struct {
	Engine *engine.Engine
	Model  string

	modelRoot string
	root      *url.URL // what comes before /v1
	access    *access.Access
	http      *http.Client
	chat      openai.ChatCompletionService
	silence   time.Duration

	separatorOnce sync.Once
	separator     []int // tokens of a character that no reply holds
}

// New makes a client that gives up on a reply after the given silence. target may end in /v1.
func New(target *url.URL, credentials *access.Access, silence time.Duration) *Client {
	root := *target
	root.Path, root.RawPath = strings.TrimRight(root.Path, "/"), ""
	root.Path = strings.TrimSuffix(strings.TrimSuffix(root.Path, "/chat/completions"), "/v1")
	c := &Client{Engine: engine.Generic, root: &root, access: credentials, http: credentials.HTTP(), silence: silence}
	// Unlike openai.NewClient, this reads no OPENAI_* variable.
	c.chat = openai.NewChatCompletionService(
		option.WithBaseURL(access.Public(&root)+"/v1/"), option.WithHTTPClient(c), option.WithMaxRetries(0))
	return c
}

// Address is the server's URL without secrets.
func (c *Client) Address() string { return access.Public(c.root) }

// Route is the URL of one of the server's routes.
func (c *Client) Route(route string) *url.URL {
	path, query, _ := strings.Cut(route, "?")
	u := *c.root
	u.Path += "/" + path
	u.RawQuery = strings.Trim(u.RawQuery+"&"+query, "&")
	return &u
}

// Do sends a request for the SDK. Any answer but 200 is an *Error.
func (c *Client) Do(request *http.Request) (*http.Response, error) {
	if request.URL.RawQuery == "" {
		request.URL.RawQuery = c.root.RawQuery
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.connectionError(err)
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		return nil, c.statusError(response)
	}
	return response, nil
}

// lookUp calls a small JSON route: with a body by POST, otherwise by GET.
func lookUp[T any](ctx context.Context, c *Client, route string, body []byte) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, min(lookupTimeout, c.silence))
	defer cancel()
	return call[T](ctx, c, route, body)
}

// call is lookUp without its time limit.
func call[T any](ctx context.Context, c *Client, route string, body []byte) (answer T, err error) {
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, c.Route(route).String(), bytes.NewReader(body))
	if err != nil {
		return answer, c.connectionError(err)
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := c.Do(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, MaxEventBytes))
	if err != nil {
		return answer, c.connectionError(err)
	}
	if err := json.Unmarshal(data, &answer); err != nil {
		return answer, newError(Malformed, "/%s did not give the JSON that was expected", route)
	}
	return answer, nil
}

package client

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// Causes of failure. An HTTP error's cause is "http_" and its status.
const (
	Connection  = "connection"
	Timeout     = "timeout"
	StreamError = "stream_error" // an error inside a 200
	Incomplete  = "incomplete"   // no finish reason, or an abort
	Malformed   = "malformed"
	NoUsage     = "no_usage"
	BadSetting  = "bad_setting" // we can tell without asking that the server would refuse
)

// Error is a failed request. Its message holds no secret.
type Error struct {
	Cause   string
	Status  int // of the HTTP error, or the code in a stream's error
	Message string
}

func (e *Error) Error() string { return e.Message }

// Rejected reports whether err says that the request itself is wrong, so that repeating it is no use.
func Rejected(err error) bool {
	e, ok := errors.AsType[*Error](err)
	if !ok || e.Status == http.StatusRequestTimeout || e.Status == http.StatusTooManyRequests {
		return false
	}
	return e.Cause == BadSetting || (e.Status >= 300 && e.Status < 500)
}

// CauseOf names the kind of a failure.
func CauseOf(err error) string {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Cause
	}
	return "other"
}

func newError(cause, format string, args ...any) *Error {
	return &Error{Cause: cause, Message: fmt.Sprintf(format, args...)}
}

func (c *Client) connectionError(err error) *Error {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	return newError(Connection, "no answer from %s: %s", c.Address(), c.quote(err.Error()))
}

func (c *Client) statusError(response *http.Response) *Error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20)) // the status alone will do
	status := response.StatusCode
	said, _ := serverMessage(body)
	message := strings.TrimSuffix(fmt.Sprintf("HTTP %d from %s: %s", status, c.Address(), c.quote(said)), ": ")
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		message += "\n  Give the server's key with --api-key or SPECEVAL_API_KEY."
	case status >= 300 && status < 400:
		message += "\n  Redirects are not followed: give the final address as --target."
	}
	return &Error{fmt.Sprintf("http_%d", status), status, message}
}

// serverMessage finds the message and code in any engine's error: nested, flat, a string or plain text.
func serverMessage(body []byte) (message string, code int) {
	var shape struct {
		Error   json.RawMessage
		Message string
		Detail  string
		Code    int
	}
	if json.Unmarshal(body, &message) == nil {
		return message, 0
	}
	_ = json.Unmarshal(body, &shape) // fields of another type are left empty
	if isSet(shape.Error) {
		return serverMessage(shape.Error)
	}
	return cmp.Or(shape.Message, shape.Detail, string(body)), shape.Code
}

func isSet(value json.RawMessage) bool { return len(value) > 0 && string(value) != "null" }

// quote makes a server's words fit to print: masked first, so that the cut cannot halve a secret.
func (c *Client) quote(text string) string {
	const most = 400
	text = strings.Join(strings.Fields(c.access.Mask(text)), " ")
	if len(text) > most {
		text = text[:most] + "..."
	}
	return strings.ToValidUTF8(text, "?")
}

package access

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// plainHeaders are shown. Any other could be a credential.
var plainHeaders = []string{"Accept", "Content-Length", "Content-Type", "Date", "Server", "User-Agent"}

func (a *Access) debugRoundTrip(request *http.Request) (*http.Response, error) {
	text := fmt.Sprintf("> %s %s\n%s", request.Method, Public(request.URL), showHeaders("> ", request.Header))
	if request.GetBody != nil {
		if body, err := request.GetBody(); err == nil {
			sent, _ := io.ReadAll(body) // it is in memory
			text += fmt.Sprintf("> %s\n", sent)
		}
	}
	a.print(text)
	response, err := a.next.RoundTrip(request)
	if err != nil {
		a.print(fmt.Sprintf("< %v\n", err))
		return nil, err
	}
	a.print(fmt.Sprintf("< %s\n%s", response.Status, showHeaders("< ", response.Header)))
	// Other bodies are not shown: metrics pages are long, and a server's settings can hold its own keys.
	if request.Method == http.MethodPost || response.StatusCode != http.StatusOK ||
		strings.HasSuffix(request.URL.Path, "/models") {
		response.Body = &shownBody{ReadCloser: response.Body, access: a}
	}
	return response, nil
}

func (a *Access) print(text string) { fmt.Fprint(a.debug, a.Mask(text)) }

func showHeaders(prefix string, header http.Header) string {
	var out strings.Builder
	for _, name := range slices.Sorted(maps.Keys(header)) {
		value := mask
		if slices.Contains(plainHeaders, name) {
			value = header.Get(name)
		}
		fmt.Fprintf(&out, "%s%s: %s\n", prefix, name, value)
	}
	return out.String()
}

// shownBody prints whole lines, so that a secret is never split over two reads.
type shownBody struct {
	io.ReadCloser
	access  *Access
	pending []byte
}

func (b *shownBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	end := bytes.LastIndexByte(p[:n], '\n') + 1
	if end > 0 {
		b.show(append(b.pending, p[:end]...))
		b.pending = nil
	}
	b.pending = append(b.pending, p[end:n]...)
	return n, err
}

func (b *shownBody) Close() error {
	b.show(b.pending)
	b.pending = nil
	return b.ReadCloser.Close()
}

func (b *shownBody) show(text []byte) {
	for line := range bytes.Lines(text) {
		line = bytes.TrimSpace(line)
		if len(line) > 0 {
			b.access.print(fmt.Sprintf("< %s\n", line))
		}
	}
}

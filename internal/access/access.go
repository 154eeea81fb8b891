// Package access makes HTTP requests with the user's credentials, and keeps each credential to
// the origin that it was given for and out of all output.
package access

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/textproto"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Options is what a user gave to reach a server.
type Options struct {
	APIKey  string
	Headers []string  // "Name: value"
	CACert  string    // a PEM file, trusted beside the system's roots
	Debug   io.Writer // if set, gets each request and response
}

// Access holds credentials. Parse and Trust every URL before the first request.
type Access struct {
	given    http.Header
	byOrigin map[string]http.Header
	secrets  []string
	next     http.RoundTripper
	debug    io.Writer
}

var headerName = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")

// New checks the options.
func New(o Options) (*Access, error) {
	a := &Access{given: http.Header{}, byOrigin: map[string]http.Header{}, debug: o.Debug}
	if key := strings.TrimSpace(o.APIKey); key != "" {
		o.Headers = append([]string{"Authorization: Bearer " + key}, o.Headers...)
	}
	for _, header := range o.Headers {
		name, value, found := strings.Cut(header, ":")
		value = textproto.TrimString(value)
		if !found || !headerName.MatchString(name) {
			return nil, errors.New(`a --header is not of the form "Name: value"`)
		}
		if strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r == 0x7f }) {
			return nil, fmt.Errorf("the value for the header %s has a control character", name)
		}
		a.given.Set(name, value)
		a.hideHeader(name, value)
	}
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         dial,
		TLSHandshakeTimeout: 15 * time.Second,
		MaxIdleConnsPerHost: 1 << 16,
		// Small buffers save memory: each stream has its own, and a chunk is a few hundred bytes.
		ReadBufferSize:  1024,
		WriteBufferSize: 1024,
		// Servers close idle connections after 5 s, and a request that meets the close is lost.
		IdleConnTimeout:    4 * time.Second,
		DisableCompression: true, // a compressor holds chunks back
	}
	if o.CACert != "" {
		pem, err := os.ReadFile(o.CACert)
		if err != nil {
			return nil, fmt.Errorf("--ca-cert: %w", err)
		}
		roots, err := x509.SystemCertPool()
		if err != nil {
			return nil, err
		}
		if !roots.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--ca-cert: %s holds no PEM certificate", o.CACert)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	a.next = transport
	return a, nil
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: 15 * time.Second}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return withRawReads(conn.(*net.TCPConn))
}

// Parse reads an http or https address. A user and password in it are taken out and kept for its origin.
func (a *Access) Parse(address string) (*url.URL, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	// url.Parse's error is not passed on, since it quotes the address, password and all.
	// An "@" after the host means that a password holds an unescaped "/", "?" or "#".
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" ||
		strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return nil, errors.New("not an http or https URL (special characters in a password must be percent-encoded)")
	}
	if u.User != nil {
		password, _ := u.User.Password()
		basic := base64.StdEncoding.EncodeToString([]byte(u.User.Username() + ":" + password))
		a.hide(basic, cmp.Or(password, u.User.Username()))
		if headers := a.headersFor(u); headers.Get("Authorization") == "" { // a key for the same origin wins
			headers.Set("Authorization", "Basic "+basic)
		}
	}
	for _, values := range u.Query() {
		a.hide(values...)
	}
	u.User, u.Fragment = nil, ""
	return u, nil
}

// Trust sends the key and headers to u's origin.
func (a *Access) Trust(u *url.URL) { maps.Copy(a.headersFor(u), a.given) }

func (a *Access) headersFor(u *url.URL) http.Header {
	if a.byOrigin[origin(u)] == nil {
		a.byOrigin[origin(u)] = http.Header{}
	}
	return a.byOrigin[origin(u)]
}

func origin(u *url.URL) string {
	port := u.Port()
	if port == "" {
		port = map[string]string{"http": "80", "https": "443"}[u.Scheme]
	}
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), port)
}

// HTTP gives a client that adds credentials and follows no redirect.
func (a *Access) HTTP() *http.Client {
	return &http.Client{
		Transport:     a,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// RoundTrip adds the credentials of the request's origin.
func (a *Access) RoundTrip(request *http.Request) (*http.Response, error) {
	if headers := a.byOrigin[origin(request.URL)]; len(headers) > 0 {
		request = request.Clone(request.Context())
		maps.Copy(request.Header, headers)
		request.Host = cmp.Or(headers.Get("Host"), request.Host)
	}
	if a.debug != nil {
		return a.debugRoundTrip(request)
	}
	return a.next.RoundTrip(request)
}

// hideHeader also hides the parts that a server might quote alone.
func (a *Access) hideHeader(name, value string) {
	a.hide(value)
	if _, token, found := strings.Cut(value, " "); found {
		a.hide(token)
	}
	if strings.EqualFold(name, "Cookie") {
		cookies, _ := http.ParseCookie(value)
		for _, cookie := range cookies {
			a.hide(cookie.Value)
		}
	}
}

func (a *Access) hide(secrets ...string) {
	const shortest = 4 // masking "1" would garble every message and protect nothing
	for _, secret := range secrets {
		if len(secret) >= shortest {
			quoted, _ := json.Marshal(secret)
			a.secrets = append(a.secrets, secret, url.QueryEscape(secret), string(quoted[1:len(quoted)-1]))
		}
	}
	slices.SortFunc(a.secrets, func(x, y string) int { return len(y) - len(x) })
}

const mask = "***"

// Mask removes secrets from text that a server or a library wrote.
func (a *Access) Mask(text string) string {
	for _, secret := range a.secrets {
		text = strings.ReplaceAll(text, secret, mask)
	}
	return text
}

// Public is a URL without its query, which may hold a secret.
func Public(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

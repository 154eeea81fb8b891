package scrape

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// MaxPageBytes is the size of the largest metrics page that is read. vLLM's has 70 KB a rank.
	MaxPageBytes = 32 << 20
	readTimeout  = 30 * time.Second
)

// ErrReplicas means that one address answers for several processes.
var ErrReplicas = errors.New("several replicas answer in turn")

// Endpoint is one metrics URL.
type Endpoint struct {
	URL      *url.URL
	Client   *http.Client
	Dialects Dialects
	Mask     func(string) string // if set, removes secrets from errors, which can quote the page

	starts []float64 // of the processes that have answered, in order
}

// String is the URL without anything that may be a secret.
func (e *Endpoint) String() string {
	return (&url.URL{Scheme: e.URL.Scheme, Host: e.URL.Host, Path: e.URL.Path}).String()
}

type readError struct {
	endpoint *Endpoint
	cause    error
}

func (e readError) Unwrap() error { return e.cause }

func (e readError) Error() string {
	const most = 300
	text := e.cause.Error()
	if e.endpoint.Mask != nil {
		text = e.endpoint.Mask(text)
	}
	return fmt.Sprintf("%s: %.*s", e.endpoint, most, text)
}

// Read takes a snapshot.
func (e *Endpoint) Read(ctx context.Context) (Snapshot, error) {
	s, err := e.fetch(ctx)
	if err != nil {
		return Snapshot{}, readError{e, err}
	}
	// After a restart the old process never answers again.
	switch at := slices.Index(e.starts, s.Started); {
	case at < 0:
		e.starts = append(e.starts, s.Started)
	case at < len(e.starts)-1:
		return Snapshot{}, fmt.Errorf("%s: %w, so their counters cannot be subtracted: "+
			"give each replica's own address as a --metrics-url", e, ErrReplicas)
	}
	return s, nil
}

func (e *Endpoint) fetch(ctx context.Context) (Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, e.URL.String(), nil)
	if err != nil {
		return Snapshot{}, err
	}
	request.Header.Set("Accept", "text/plain;version=0.0.4")
	response, err := e.Client.Do(request)
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return Snapshot{}, urlErr.Err // its message has the whole URL
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status == http.StatusTooManyRequests,
		status >= http.StatusInternalServerError && status != http.StatusNotImplemented:
		return Snapshot{}, fmt.Errorf("HTTP %d", status)
	case status != http.StatusOK:
		return Snapshot{}, fmt.Errorf("%w: HTTP %d %s", ErrUnusable, status, http.StatusText(status))
	}
	s, err := e.Dialects.Parse(http.MaxBytesReader(nil, response.Body, MaxPageBytes), response.Header)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return Snapshot{}, fmt.Errorf("%w: the page is larger than %d MiB", ErrUnusable, MaxPageBytes>>20)
	}
	return s, err
}

// ReadAll takes a snapshot of each endpoint at once.
func ReadAll(ctx context.Context, endpoints []*Endpoint) ([]Snapshot, error) {
	snapshots := make([]Snapshot, len(endpoints))
	var group errgroup.Group
	for i, endpoint := range endpoints {
		group.Go(func() (err error) {
			snapshots[i], err = endpoint.Read(ctx)
			return err
		})
	}
	return snapshots, group.Wait()
}

// Distinct drops endpoints that are an earlier one under another name, as their snapshots show.
func Distinct(endpoints []*Endpoint, snapshots []Snapshot) []*Endpoint {
	var kept []*Endpoint
	for i, endpoint := range endpoints {
		repeated := false
		for j, earlier := range endpoints[:i] {
			a, b := endpoint.URL, earlier.URL
			repeated = repeated || *a == *b || (a.Port() == b.Port() && snapshots[i].isCopyOf(snapshots[j]))
		}
		if !repeated {
			kept = append(kept, endpoint)
		}
	}
	return kept
}

// isCopyOf asks for a start time finer than a second, which two replicas do not share.
func (s Snapshot) isCopyOf(other Snapshot) bool {
	return s.Started == other.Started && s.Started != float64(int64(s.Started)) && s.values == other.values
}

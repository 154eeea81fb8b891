package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	pushgateway "github.com/prometheus/client_golang/prometheus/push"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/urfave/cli/v2"

	"speceval/internal/access"
	"speceval/internal/report"
	"speceval/internal/result"
	"speceval/specdecode"
)

const (
	pushTimeout                 = 15 * time.Second
	pushFailed  specdecode.Code = "push_failed"
)

// pushOptions is a Pushgateway, with the credentials in its own URL and no others.
type pushOptions struct {
	rawURL  string
	address *url.URL // nil if none was asked for
	access  *access.Access
}

func (g *pushOptions) flag() cli.Flag {
	return &cli.StringFlag{Name: "pushgateway", Destination: &g.rawURL,
		Usage: "push the result to the Pushgateway at `URL`; tell checkpoints apart with --label"}
}

// open refuses a bad address before anything is measured.
func (g *pushOptions) open(call invocation, server serverOptions) (err error) {
	if !call.gave("pushgateway") {
		return nil
	}
	if g.access, err = server.withoutCredentials().open(call); err != nil {
		return err
	}
	if g.address, err = g.access.Parse(g.rawURL); err != nil {
		return fmt.Errorf("--pushgateway: %w", err)
	}
	path := strings.TrimSuffix(g.address.Path, "/")
	if strings.HasSuffix(path, "/metrics") || strings.Contains(path, "/metrics/job") {
		return errors.New("--pushgateway: give the address without /metrics and what follows, " +
			"and set labels with --label")
	}
	return nil
}

// send pushes a result, finished or not, if the user asked for that. A failure is only a warning.
func (g *pushOptions) send(ctx context.Context, call invocation, f *result.File) {
	if g.address == nil || f == nil {
		return
	}
	if err := g.push(context.WithoutCancel(ctx), f); err != nil { // an interrupted run is pushed too
		var warnings specdecode.Warnings
		warnings.Addf(pushFailed, "%.400s. The result itself is unaffected.", err)
		call.warn(warnings)
	}
}

func (g *pushOptions) push(ctx context.Context, f *result.File) error {
	ctx, cancel := context.WithTimeout(ctx, pushTimeout)
	defer cancel()
	families := func() ([]*dto.MetricFamily, error) { return report.PromFamilies(f), nil }
	pusher := pushgateway.New(access.Public(g.address), "speceval").
		Client(g).Format(expfmt.NewFormat(expfmt.TypeTextPlain)).Gatherer(prometheus.GathererFunc(families))
	for name, value := range report.PromIdentity(f) {
		pusher.Grouping(name, value)
	}
	// A complete run replaces its group, so that a figure it lacks does not linger. One that broke
	// off replaces only its status, and leaves the last complete run's time and figures.
	send := pusher.AddContext
	if f.RanToEnd() {
		send = pusher.PushContext
	}
	if err := send(ctx); err != nil {
		return fmt.Errorf("cannot push to %s: %s", g.address.Host, g.access.Mask(strings.TrimSpace(err.Error())))
	}
	return nil
}

// Do mends the address that the push library makes: it has no place for a query, and writes a
// space in a label as "+", which the Pushgateway would keep.
func (g *pushOptions) Do(request *http.Request) (*http.Response, error) {
	prefix, group, _ := strings.Cut(request.URL.EscapedPath(), "/metrics/job/")
	mended, err := url.Parse(prefix + "/metrics/job/" + strings.ReplaceAll(group, "+", "%20"))
	if err != nil {
		return nil, err
	}
	request.URL.Path, request.URL.RawPath, request.URL.RawQuery = mended.Path, mended.RawPath, g.address.RawQuery
	return g.access.RoundTrip(request)
}

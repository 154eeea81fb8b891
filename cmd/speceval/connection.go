package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/url"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"speceval/internal/access"
	"speceval/internal/bench"
)

const connectionGroup = "Connection:"

type accessOptions struct {
	apiKey, caCert string
	headers        cli.StringSlice
	debug          bool
}

func (o *accessOptions) flags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Category: connectionGroup, Name: "api-key", Destination: &o.apiKey,
			EnvVars: []string{"SPECEVAL_API_KEY"}, Usage: "bearer `KEY`, sent to the server's origin only"},
		&cli.StringSliceFlag{Category: connectionGroup, Name: "header", Destination: &o.headers,
			Usage: "extra `\"Name: value\"` for the server's origin"},
		&cli.StringFlag{Category: connectionGroup, Name: "ca-cert", Destination: &o.caCert, TakesFile: true,
			Usage: "PEM `FILE` of a private certificate authority"},
		&cli.BoolFlag{Category: connectionGroup, Name: "debug-http", Destination: &o.debug,
			Usage: "print each request and response, with secrets masked"},
	}
}

func (o accessOptions) open(call invocation) (*access.Access, error) {
	options := access.Options{APIKey: o.apiKey, Headers: o.headers.Value(), CACert: o.caCert}
	if o.debug {
		options.Debug = call.err
	}
	return access.New(options)
}

// withoutCredentials is for another host than the model's server.
func (o accessOptions) withoutCredentials() accessOptions {
	return accessOptions{caCert: o.caCert, debug: o.debug}
}

// serverOptions is how to reach a server that is to be measured.
type serverOptions struct {
	accessOptions
	targetFlag    string // if it is not --target
	prefix        string // of its flags' names
	target, model string
	port          int
	metricsURLs   cli.StringSlice
	wait, timeout time.Duration
}

func (o *serverOptions) flags() []cli.Flag {
	return append([]cli.Flag{
		&cli.StringFlag{Category: connectionGroup, Name: "target", Destination: &o.target,
			Value: "http://localhost:8000", Usage: "the server's `URL`, with or without /v1"},
		&cli.IntFlag{Category: connectionGroup, Name: "port", Destination: &o.port,
			Usage: "short for --target http://localhost:`N`", DefaultText: "8000"},
		&cli.StringFlag{Category: connectionGroup, Name: "model", Destination: &o.model,
			Usage: "the model's `NAME`", DefaultText: "the served one"},
		&cli.StringSliceFlag{Category: connectionGroup, Name: "metrics-url", Destination: &o.metricsURLs,
			Usage: "`URL` of each worker's or replica's metrics, or none"},
		&cli.DurationFlag{Category: connectionGroup, Name: "wait", Destination: &o.wait,
			Usage: "wait up to `DURATION` for a server that is starting or restarting"},
		&cli.DurationFlag{Category: connectionGroup, Name: "timeout", Destination: &o.timeout,
			Value: bench.DefaultPatience.Silence, Usage: "give a request up after `DURATION` without output"},
	}, o.accessOptions.flags()...)
}

// beside gives a second server the first one's waits and certificates, and none of its credentials.
func (o serverOptions) beside(first serverOptions, targetFlag, prefix string) serverOptions {
	o.targetFlag = targetFlag
	o.prefix = prefix
	o.wait, o.timeout = first.wait, first.timeout
	o.caCert, o.debug = first.caCert, first.debug
	return o
}

func (o serverOptions) address(call invocation) (a bench.Address, err error) {
	if call.gave(o.prefix + "port") {
		if call.gave("target") {
			return a, errors.New("give --target or --port, not both")
		}
		o.target = fmt.Sprintf("http://localhost:%d", o.port)
		err = inRange(call, "port", o.port, 1, math.MaxUint16)
	}
	if o.timeout <= 0 || o.wait < 0 {
		return a, errors.New("--timeout must be positive, and --wait cannot be negative")
	}
	credentials, accessErr := o.open(call)
	if err := cmp.Or(err, accessErr); err != nil {
		return a, err
	}
	if a, err = bench.NewAddress(o.target, credentials); err != nil {
		return a, fmt.Errorf("--%s: %w", cmp.Or(o.targetFlag, "target"), err)
	}
	a.Model = o.model
	a.Patience.Start, a.Patience.Silence = o.wait, o.timeout
	a.NoMetrics = slices.Contains(o.metricsURLs.Value(), "none")
	for _, raw := range o.metricsURLs.Value() {
		if (raw == "none") != a.NoMetrics {
			return a, fmt.Errorf("--%smetrics-url none cannot be given with other URLs", o.prefix)
		}
		u, err := parseMetricsURL(credentials, raw)
		if err != nil {
			return a, fmt.Errorf("--%smetrics-url: %w", o.prefix, err)
		}
		if !a.NoMetrics {
			a.MetricsURLs = append(a.MetricsURLs, u)
		}
	}
	return a, nil
}

// parseMetricsURL takes a bare address to mean its /metrics.
func parseMetricsURL(credentials *access.Access, address string) (*url.URL, error) {
	u, err := credentials.Parse(address)
	if err == nil && (u.Path == "" || u.Path == "/") {
		u.Path = "/metrics"
	}
	return u, err
}

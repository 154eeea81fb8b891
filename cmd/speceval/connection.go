package main

import (
	"errors"
	"fmt"
	"math"
	"net/url"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"speceval/internal/access"
	"speceval/internal/bench"
	"speceval/internal/client"
)

const connectionGroup = "Connection:"

func accessFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Category: connectionGroup, Name: "api-key", EnvVars: []string{"SPECEVAL_API_KEY"}, Usage: "bearer `KEY`, sent to the server's origin only"},
		&cli.StringSliceFlag{Category: connectionGroup, Name: "header", Usage: "extra `\"Name: value\"` for the server's origin"},
		&cli.StringFlag{Category: connectionGroup, Name: "ca-cert", TakesFile: true, Usage: "PEM `FILE` of a private certificate authority"},
		&cli.BoolFlag{Category: connectionGroup, Name: "debug-http", Usage: "print each request and response, with secrets masked"},
	}
}

func newAccess(c *cli.Context, con *console) (*access.Access, error) {
	return access.New(accessOptions(c, con))
}

func accessOptions(c *cli.Context, con *console) access.Options {
	options := access.Options{APIKey: c.String("api-key"), Headers: c.StringSlice("header"), CACert: c.String("ca-cert")}
	if c.Bool("debug-http") {
		options.Debug = con.err
	}
	return options
}

func connectionFlags() []cli.Flag {
	return append([]cli.Flag{
		&cli.StringFlag{Category: connectionGroup, Name: "target", Value: "http://localhost:8000", Usage: "the server's `URL`, with or without /v1"},
		&cli.IntFlag{Category: connectionGroup, Name: "port", Usage: "short for --target http://localhost:`N`", DefaultText: "8000"},
		&cli.StringFlag{Category: connectionGroup, Name: "model", Usage: "the model's `NAME`", DefaultText: "the served one"},
		&cli.StringSliceFlag{Category: connectionGroup, Name: "metrics-url", Usage: "`URL` of each worker's or replica's metrics, or none"},
		&cli.DurationFlag{Category: connectionGroup, Name: "wait", Usage: "wait up to `DURATION` for a server that is starting or restarting"},
		&cli.DurationFlag{Category: connectionGroup, Name: "timeout", Value: 5 * time.Minute, Usage: "give a request up after `DURATION` of silence"},
	}, accessFlags()...)
}

// patience is a variable so that tests of a server in trouble need not wait.
var patience = bench.DefaultPatience

// serverOptions reads the connection flags.
func serverOptions(c *cli.Context, con *console) (bench.Options, error) {
	target := c.String("target")
	if port := c.Int("port"); c.IsSet("port") {
		if c.IsSet("target") {
			return bench.Options{}, errors.New("give --target or --port, not both")
		}
		if port < 1 || port > math.MaxUint16 {
			return bench.Options{}, fmt.Errorf("--port %d is not from 1 to 65535", port)
		}
		target = fmt.Sprintf("http://localhost:%d", port)
	}
	return optionsFor(c, con, "", target, accessOptions(c, con))
}

// baselineOptions reads the flags of a second server. It gets none of the first one's credentials.
func baselineOptions(c *cli.Context, con *console) (bench.Options, error) {
	credentials := accessOptions(c, con)
	credentials.APIKey, credentials.Headers = c.String("baseline-api-key"), c.StringSlice("baseline-header")
	return optionsFor(c, con, "baseline-", c.String("baseline-target"), credentials)
}

func optionsFor(c *cli.Context, con *console, prefix, address string, given access.Options) (bench.Options, error) {
	if c.Duration("timeout") <= 0 || c.Duration("wait") < 0 {
		return bench.Options{}, errors.New("--timeout must be positive, and --wait cannot be negative")
	}
	credentials, err := access.New(given)
	if err != nil {
		return bench.Options{}, err
	}
	target, err := credentials.Parse(address)
	if err != nil {
		return bench.Options{}, fmt.Errorf("--%starget: %w", prefix, err)
	}
	credentials.Trust(target)
	options := bench.Options{
		Client: client.New(target, credentials, c.Duration("timeout")), HTTP: credentials.HTTP(), Mask: credentials.Mask,
		Model: c.String(prefix + "model"), Wait: c.Duration("wait"), Patience: patience,
		Notify: con.Note,
	}
	addresses := c.StringSlice(prefix + "metrics-url")
	if options.NoMetrics = slices.Equal(addresses, []string{"none"}); options.NoMetrics {
		return options, nil
	}
	for _, address := range addresses {
		if address == "none" {
			return options, fmt.Errorf("--%smetrics-url none cannot be given with other URLs", prefix)
		}
		u, err := parseMetricsURL(credentials, address)
		if err != nil {
			return options, fmt.Errorf("--%smetrics-url: %w", prefix, err)
		}
		options.MetricsURLs = append(options.MetricsURLs, u)
	}
	return options, nil
}

// parseMetricsURL takes a bare address to mean its /metrics.
func parseMetricsURL(credentials *access.Access, address string) (*url.URL, error) {
	u, err := credentials.Parse(address)
	if err == nil && (u.Path == "" || u.Path == "/") {
		u.Path = "/metrics"
	}
	return u, err
}

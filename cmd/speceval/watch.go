package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"speceval/internal/engine"
	"speceval/internal/report"
	"speceval/internal/watch"
	"speceval/scrape"
	"speceval/specdecode"
)

const (
	minWatchInterval = 100 * time.Millisecond
	// minScrapeTimeout lets a busy replica answer, however short the interval.
	minScrapeTimeout = 2 * time.Second
)

type watchOptions struct {
	accessOptions
	metricsURLs, by, match cli.StringSlice
	prometheus, window, at string
	interval               time.Duration
	count                  int
	json, plain            bool
}

func watchCommand(con *console) *cli.Command {
	const fleet = "With --prometheus:"
	var o watchOptions
	return &cli.Command{
		Name:      "watch",
		Usage:     "show acceptance on live traffic, without sending prompts",
		UsageText: "speceval watch (--metrics-url URL... | --prometheus URL) [options]",
		Description: `Examples:
  speceval watch --metrics-url http://a:8000/metrics --metrics-url http://b:8000/metrics
  speceval watch --prometheus http://prometheus:9090 --by model_name --match namespace=prod
  speceval watch --prometheus http://prometheus:9090 --window 1h --at 7d --json`,
		Flags: append([]cli.Flag{
			&cli.StringSliceFlag{Name: "metrics-url", Destination: &o.metricsURLs,
				Usage: "a replica's metrics `URL`; repeat it for each"},
			&cli.StringFlag{Name: "prometheus", Destination: &o.prometheus,
				Usage: "ask the Prometheus at `URL` about every replica that it scrapes"},
			&cli.DurationFlag{Name: "interval", Destination: &o.interval, Value: 10 * time.Second,
				Usage: "`TIME` between readings"},
			&cli.IntFlag{Name: "count", Destination: &o.count,
				Usage: "stop after `N` readings", DefaultText: "until interrupted"},
			&cli.BoolFlag{Name: "json", Destination: &o.json,
				Usage: "print one JSON object a reading"},
			&cli.BoolFlag{Name: "plain", Destination: &o.plain,
				Usage: "print log lines, even on a terminal"},
			&cli.StringSliceFlag{Name: "by", Destination: &o.by, Category: fleet,
				Value: cli.NewStringSlice(scrape.ModelLabel),
				Usage: "group by `LABELS`, such as job,model_name"},
			&cli.StringSliceFlag{Name: "match", Destination: &o.match, Category: fleet,
				Usage: "only series with `LABEL=VALUE` (or !=, =~, !~); repeatable"},
			&cli.StringFlag{Name: "window", Destination: &o.window, Category: fleet, Value: "5m",
				Usage: "the `TIME` that a reading covers; at least four scrapes is best"},
			&cli.StringFlag{Name: "at", Destination: &o.at, Category: fleet,
				Usage: "print the one window that ended at `WHEN`: 2026-01-31T09:00:00Z, or 7d for that long ago"},
		}, o.flags()...),
		Action: action(con, o.run),
	}
}

// readInterval gives the next reading.
type readInterval func(context.Context) (watch.Reading, error)

func (o *watchOptions) run(ctx context.Context, call invocation) error {
	if err := o.check(call); err != nil {
		return err
	}
	show := o.printer(call)
	count := o.count
	if call.gave("at") {
		count = 1
	}
	open := o.openReplicas
	if call.gave("prometheus") {
		open = o.openFleet
	}
	read, err := open(ctx, call)
	if err != nil {
		return err
	}
	ticker := time.NewTicker(o.interval)
	defer ticker.Stop()
	measured := false
	for n := 0; count == 0 || n < count; n++ {
		// Prometheus has the past already; a replica needs a second scrape.
		if n > 0 || !call.gave("prometheus") {
			select {
			case <-ticker.C:
			case <-ctx.Done():
			}
		}
		reading, err := read(ctx)
		switch {
		case ctx.Err() != nil:
			return nil //nolint:nilerr // an interrupt is how a watch ends
		case err != nil && n == 0:
			return failed(err)
		case err != nil:
			call.warn([]specdecode.Warning{{Code: specdecode.NoMetrics, Message: err.Error()}})
			continue
		}
		measured = measured || reading.Measured
		if err := show(reading); err != nil {
			return failed(err)
		}
	}
	if !measured {
		return failed(errors.New("no replica could be measured in any interval"))
	}
	return nil
}

func (o *watchOptions) check(call invocation) error {
	switch {
	case len(call.args) > 0:
		return errors.New("watch takes no arguments: give an address with --metrics-url or --prometheus")
	case call.gave("metrics-url") == call.gave("prometheus"):
		return errors.New("give either --metrics-url for each replica, or --prometheus for a fleet")
	case o.interval < minWatchInterval:
		return fmt.Errorf("--interval must be at least %s", minWatchInterval)
	case call.gave("count") && o.count < 1:
		return errors.New("--count must be at least 1: leave it out to watch until interrupted")
	case call.gave("at") && o.count > 1:
		return errors.New("--at gives one reading: leave out --count, and set its length with --window")
	case o.json && o.plain:
		return errors.New("give --json or --plain, not both")
	}
	if name := call.firstGiven("by", "match", "window", "at"); name != "" && !call.gave("prometheus") {
		return fmt.Errorf("--%s needs --prometheus", name)
	}
	return nil
}

func (o *watchOptions) openReplicas(ctx context.Context, call invocation) (readInterval, error) {
	acc, err := o.open(call)
	if err != nil {
		return nil, err
	}
	var endpoints []*scrape.Endpoint
	for _, raw := range o.metricsURLs.Value() {
		address, err := parseMetricsURL(acc, raw)
		if err != nil {
			return nil, fmt.Errorf("--metrics-url: %w", err)
		}
		acc.Trust(address)
		endpoints = append(endpoints, &scrape.Endpoint{Dialects: engine.Dialects(), URL: address, Client: acc.HTTP()})
	}
	scraper, err := watch.StartScraper(ctx, endpoints, max(o.interval/2, minScrapeTimeout), acc.Mask)
	if err != nil {
		return nil, failed(err)
	}
	if call.err.isTerminal() {
		fmt.Fprintf(call.err, "The first reading comes in %s.\n", o.interval)
	}
	return func(ctx context.Context) (watch.Reading, error) { return scraper.Read(ctx), nil }, nil
}

func (o *watchOptions) openFleet(_ context.Context, call invocation) (readInterval, error) {
	window, err := model.ParseDuration(o.window)
	if err != nil || time.Duration(window) < time.Second {
		return nil, fmt.Errorf("--window %q is not a time of a second or more, such as 90s, 1h or 7d", o.window)
	}
	end := time.Now
	if call.gave("at") {
		at, err := parsePast(o.at, time.Now())
		if err != nil {
			return nil, err
		}
		end = func() time.Time { return at }
	}
	by := strings.Split(strings.ReplaceAll(strings.Join(o.by.Value(), ","), " ", ""), ",")
	query, err := engine.Dialects().NewQuery(time.Duration(window), by, o.match.Value())
	if err != nil {
		return nil, err
	}
	if o.apiKey == os.Getenv("SPECEVAL_API_KEY") {
		o.apiKey = "" // that key is the model server's
	}
	acc, err := o.open(call)
	if err != nil {
		return nil, err
	}
	address, err := acc.Parse(o.prometheus)
	if err != nil {
		return nil, fmt.Errorf("--prometheus: %w", err)
	}
	acc.Trust(address)
	fleet, err := watch.NewFleet(address, acc.HTTP(), query, by)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) (watch.Reading, error) {
		reading, err := fleet.Read(ctx, end())
		if err != nil {
			return reading, fmt.Errorf("the Prometheus at %s: %s", address.Host, acc.Mask(err.Error()))
		}
		for i := range reading.Warnings {
			reading.Warnings[i].Message = acc.Mask(reading.Warnings[i].Message)
		}
		return reading, nil
	}, nil
}

func parsePast(text string, now time.Time) (time.Time, error) {
	if ago, err := model.ParseDuration(text); err == nil {
		return now.Add(-time.Duration(ago)), nil
	}
	at, err := time.Parse(time.RFC3339, text)
	if err != nil || at.After(now) {
		return at, fmt.Errorf("--at %q is not a past time: "+
			"write it as 2026-01-31T09:00:00Z, or as 7d for that long ago", text)
	}
	return at, nil
}

// printer chooses between JSON, a screen and log lines.
func (o *watchOptions) printer(call invocation) func(watch.Reading) error {
	switch {
	case o.json:
		return func(r watch.Reading) error { return call.printJSON(r) }
	case call.out.isTerminal() && !o.plain && os.Getenv("TERM") != "dumb":
		return screenPrinter(call, !call.gave("at") && o.count != 1)
	}
	warned := map[specdecode.Code]bool{}
	return func(r watch.Reading) error {
		for _, warning := range r.Warnings {
			if !warned[warning.Code] {
				warned[warning.Code] = true
				call.warn([]specdecode.Warning{warning})
			}
		}
		_, err := io.WriteString(call.out, report.WatchLines(r))
		return err
	}
}

func screenPrinter(call invocation, refresh bool) func(watch.Reading) error {
	const mostEarlier, clearScreen = 30, "\x1b[H\x1b[J"
	var earlier []watch.Reading
	return func(r watch.Reading) error {
		if !refresh {
			_, err := io.WriteString(call.out, report.WatchScreen(r, nil, math.MaxInt))
			return err
		}
		width, height, _ := term.GetSize(int(call.out.raw.(*os.File).Fd()))
		screen := report.WatchScreen(r, earlier, cmp.Or(height, 24))
		earlier = append(earlier[max(len(earlier)+1-mostEarlier, 0):], r)
		_, err := io.WriteString(call.out.raw, clearScreen+report.Clip(screen, cmp.Or(width, 80)))
		return err
	}
}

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

	"speceval/internal/access"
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

func watchCommand(con *console) *cli.Command {
	const fleet = "With --prometheus:"
	return &cli.Command{
		Name:      "watch",
		Usage:     "show acceptance on live traffic, without sending prompts",
		UsageText: "speceval watch (--metrics-url URL... | --prometheus URL) [options]",
		Description: `Examples:
  speceval watch --metrics-url http://a:8000/metrics --metrics-url http://b:8000/metrics
  speceval watch --prometheus http://prometheus:9090 --by model_name --match namespace=prod
  speceval watch --prometheus http://prometheus:9090 --window 1h --at 7d --json`,
		Flags: append([]cli.Flag{
			&cli.StringSliceFlag{Name: "metrics-url", Usage: "a replica's metrics `URL`; repeat it for each"},
			&cli.StringFlag{Name: "prometheus", Usage: "ask the Prometheus at `URL` about every replica that it scrapes"},
			&cli.DurationFlag{Name: "interval", Value: 10 * time.Second, Usage: "`TIME` between readings"},
			&cli.IntFlag{Name: "count", Usage: "stop after `N` readings", DefaultText: "until interrupted"},
			&cli.BoolFlag{Name: "json", Usage: "print one JSON object a reading"},
			&cli.BoolFlag{Name: "plain", Usage: "print log lines, even on a terminal"},
			&cli.StringSliceFlag{Name: "by", Category: fleet, Value: cli.NewStringSlice(scrape.ModelLabel), Usage: "group by `LABELS`, such as job,model_name"},
			&cli.StringSliceFlag{Name: "match", Category: fleet, Usage: "only series with `LABEL=VALUE` (or !=, =~, !~); repeatable"},
			&cli.StringFlag{Name: "window", Category: fleet, Value: "5m", Usage: "the `TIME` that a reading covers; at least four scrapes is best"},
			&cli.StringFlag{Name: "at", Category: fleet, Usage: "print the one window that ended at `WHEN`: 2026-01-31T09:00:00Z, or 7d for that long ago"},
		}, accessFlags()...),
		Action: func(c *cli.Context) error { return runWatch(c, con) },
	}
}

// readInterval gives the next reading.
type readInterval func(context.Context) (watch.Reading, error)

func runWatch(c *cli.Context, con *console) error {
	if err := checkWatchFlags(c); err != nil {
		return err
	}
	show, count := readingPrinter(c, con), c.Int("count")
	if c.IsSet("at") {
		count = 1
	}
	open := openReplicas
	if c.IsSet("prometheus") {
		open = openFleet
	}
	read, err := open(c, con)
	if err != nil {
		return err
	}
	ticker := time.NewTicker(c.Duration("interval"))
	defer ticker.Stop()
	measured := false
	for n := 0; count == 0 || n < count; n++ {
		// Prometheus has the past already; a replica needs a second scrape.
		if n > 0 || !c.IsSet("prometheus") {
			select {
			case <-ticker.C:
			case <-c.Done():
			}
		}
		reading, err := read(c.Context)
		switch {
		case c.Err() != nil:
			return nil //nolint:nilerr // an interrupt is how a watch ends
		case err != nil && n == 0:
			return failed(err)
		case err != nil:
			con.warn([]specdecode.Warning{{Code: specdecode.NoMetrics, Message: err.Error()}})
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

func checkWatchFlags(c *cli.Context) error {
	switch {
	case c.Args().Present():
		return errors.New("watch takes no arguments: give an address with --metrics-url or --prometheus")
	case c.IsSet("metrics-url") == c.IsSet("prometheus"):
		return errors.New("give either --metrics-url for each replica, or --prometheus for a fleet")
	case c.Duration("interval") < minWatchInterval:
		return fmt.Errorf("--interval must be at least %s", minWatchInterval)
	case c.IsSet("count") && c.Int("count") < 1:
		return errors.New("--count must be at least 1: leave it out to watch until interrupted")
	case c.IsSet("at") && c.Int("count") > 1:
		return errors.New("--at gives one reading: leave out --count, and set its length with --window")
	case c.Bool("json") && c.Bool("plain"):
		return errors.New("give --json or --plain, not both")
	}
	for _, name := range []string{"by", "match", "window", "at"} {
		if c.IsSet(name) && !c.IsSet("prometheus") {
			return fmt.Errorf("--%s needs --prometheus", name)
		}
	}
	return nil
}

func openReplicas(c *cli.Context, con *console) (readInterval, error) {
	acc, err := newAccess(c, con)
	if err != nil {
		return nil, err
	}
	var endpoints []*scrape.Endpoint
	for _, raw := range c.StringSlice("metrics-url") {
		address, err := parseMetricsURL(acc, raw)
		if err != nil {
			return nil, fmt.Errorf("--metrics-url: %w", err)
		}
		acc.Trust(address)
		endpoints = append(endpoints, &scrape.Endpoint{Dialects: engine.Dialects(), URL: address, Client: acc.HTTP()})
	}
	interval := c.Duration("interval")
	scraper, err := watch.StartScraper(c.Context, endpoints, max(interval/2, minScrapeTimeout), acc.Mask)
	if err != nil {
		return nil, failed(err)
	}
	if con.err.isTerminal() {
		fmt.Fprintf(con.err, "The first reading comes in %s.\n", interval)
	}
	return func(ctx context.Context) (watch.Reading, error) { return scraper.Read(ctx), nil }, nil
}

func openFleet(c *cli.Context, con *console) (readInterval, error) {
	window, err := model.ParseDuration(c.String("window"))
	if err != nil || time.Duration(window) < time.Second {
		return nil, fmt.Errorf("--window %q is not a time of a second or more, such as 90s, 1h or 7d", c.String("window"))
	}
	end := time.Now
	if c.IsSet("at") {
		at, err := parsePast(c.String("at"), time.Now())
		if err != nil {
			return nil, err
		}
		end = func() time.Time { return at }
	}
	by := strings.Split(strings.ReplaceAll(strings.Join(c.StringSlice("by"), ","), " ", ""), ",")
	query, err := engine.Dialects().NewQuery(time.Duration(window), by, c.StringSlice("match"))
	if err != nil {
		return nil, err
	}
	options := accessOptions(c, con)
	if options.APIKey == os.Getenv("SPECEVAL_API_KEY") {
		options.APIKey = "" // that key is the model server's
	}
	acc, err := access.New(options)
	if err != nil {
		return nil, err
	}
	address, err := acc.Parse(c.String("prometheus"))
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
		return at, fmt.Errorf("--at %q is not a past time: write it as 2026-01-31T09:00:00Z, or as 7d for that long ago", text)
	}
	return at, nil
}

// readingPrinter chooses between JSON, a screen and log lines.
func readingPrinter(c *cli.Context, con *console) func(watch.Reading) error {
	switch {
	case c.Bool("json"):
		return func(r watch.Reading) error { return printJSON(con, r) }
	case con.out.isTerminal() && !c.Bool("plain") && os.Getenv("TERM") != "dumb":
		return screenPrinter(con, !c.IsSet("at") && c.Int("count") != 1)
	}
	warned := map[specdecode.Code]bool{}
	return func(r watch.Reading) error {
		for _, warning := range r.Warnings {
			if !warned[warning.Code] {
				warned[warning.Code] = true
				con.warn([]specdecode.Warning{warning})
			}
		}
		_, err := io.WriteString(con.out, report.WatchLines(r))
		return err
	}
}

func screenPrinter(con *console, refresh bool) func(watch.Reading) error {
	const mostEarlier, clearScreen = 30, "\x1b[H\x1b[J"
	var earlier []watch.Reading
	return func(r watch.Reading) error {
		if !refresh {
			_, err := io.WriteString(con.out, report.WatchScreen(r, nil, math.MaxInt))
			return err
		}
		width, height, _ := term.GetSize(int(con.out.raw.(*os.File).Fd()))
		screen := report.WatchScreen(r, earlier, cmp.Or(height, 24))
		earlier = append(earlier[max(len(earlier)+1-mostEarlier, 0):], r)
		_, err := io.WriteString(con.out.raw, clearScreen+report.Clip(screen, cmp.Or(width, 80)))
		return err
	}
}

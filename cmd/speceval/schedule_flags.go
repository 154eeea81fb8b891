package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"speceval/internal/bench"
	"speceval/internal/result"
)

const scheduleGroup = "Schedule:"

// A level with no limit of the user's gets these.
const (
	defaultRequestsPerStream = 4
	defaultLeastRequests     = 16
	defaultRateSeconds       = 30
)

type scheduleOptions struct {
	concurrency, rate string
	result.Schedule
}

func (o *scheduleOptions) flags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Category: scheduleGroup, Name: "concurrency", Destination: &o.concurrency,
			DefaultText: "1,4,16",
			Usage:       "streams at each level, as `1,4,16`; with --rate, the most in flight"},
		&cli.StringFlag{Category: scheduleGroup, Name: "rate", Destination: &o.rate,
			Usage: "requests a second at each level, as `2,4`"},
		&cli.StringFlag{Category: scheduleGroup, Name: "arrival", Destination: &o.Arrival, Value: "constant",
			Usage: "`constant` or poisson"},
		&cli.IntFlag{Category: scheduleGroup, Name: "batch-size", Destination: &o.BatchSize, Value: 1,
			Usage: "with --rate, send `N` at the same moment"},
		&cli.IntFlag{Category: scheduleGroup, Name: "max-requests", Destination: &o.MaxRequests,
			Usage: "`N` requests a level; a conversation counts as one", DefaultText: "4 a stream, and at least 16"},
		&cli.Float64Flag{Category: scheduleGroup, Name: "max-seconds", Destination: &o.MaxSeconds,
			Usage: "start no request after `N` seconds of a level", DefaultText: "30 with --rate"},
	}
}

// levels also notes in settings what they share.
func (o *scheduleOptions) levels(call invocation, settings *result.Settings) ([]bench.Schedule, error) {
	const mostRate, mostSeconds = 1e5, 1e6
	var concurrencies, rates []float64
	var err, rateErr error
	if call.gave("concurrency") {
		concurrencies, err = parseList("concurrency", o.concurrency, 1, bench.MaxInFlight)
	}
	if call.gave("rate") {
		rates, rateErr = parseList("rate", o.rate, 1e-3, mostRate)
	}
	err = cmp.Or(err, rateErr, inRange(call, "batch-size", o.BatchSize, 1, bench.MaxInFlight),
		inRange(call, "max-requests", o.MaxRequests, 1, math.MaxInt32),
		inRange(call, "max-seconds", o.MaxSeconds, 1e-3, mostSeconds))
	switch {
	case err != nil:
		return nil, err
	case slices.ContainsFunc(concurrencies, func(n float64) bool { return n != math.Trunc(n) }):
		return nil, errors.New("--concurrency takes whole numbers")
	case o.Arrival != "constant" && o.Arrival != "poisson":
		return nil, fmt.Errorf("--arrival %q is not constant or poisson", o.Arrival)
	case rates == nil && call.firstGiven("arrival", "batch-size") != "":
		return nil, errors.New("--arrival and --batch-size need --rate")
	case rates != nil && len(concurrencies) > 1:
		return nil, errors.New("with --rate, --concurrency is one number: the most in flight")
	}

	shared := &result.Schedule{MaxRequests: o.MaxRequests, MaxSeconds: o.MaxSeconds}
	settings.Schedule = shared
	unlimited := shared.MaxRequests == 0 && shared.MaxSeconds == 0
	if rates != nil {
		shared.Arrivals = o.Arrivals
		if unlimited {
			shared.MaxSeconds = defaultRateSeconds
		}
	} else if concurrencies == nil {
		concurrencies = []float64{1, 4, 16}
	}
	level := bench.Schedule{Poisson: o.Arrival == "poisson", BatchSize: shared.BatchSize,
		MaxRequests: shared.MaxRequests, MaxDuration: time.Duration(shared.MaxSeconds * float64(time.Second))}
	var levels []bench.Schedule
	for _, concurrency := range concurrencies {
		level.Concurrency = int(concurrency)
		if rates != nil {
			break
		}
		if unlimited {
			level.MaxRequests = max(defaultRequestsPerStream*level.Concurrency, defaultLeastRequests)
		} else if level.MaxRequests > 0 && level.MaxRequests < level.Concurrency {
			return nil, fmt.Errorf("--max-requests %d cannot fill %d streams: raise it, or lower --concurrency",
				level.MaxRequests, level.Concurrency)
		}
		levels = append(levels, level)
	}
	for _, rate := range rates {
		level.Rate = rate
		levels = append(levels, level)
	}
	return levels, nil
}

func parseList(name, list string, low, high float64) (values []float64, err error) {
	for text := range strings.SplitSeq(list, ",") {
		value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if err != nil || !(low <= value && value <= high) {
			return nil, fmt.Errorf("--%s: %q is not a number from %.10g to %.10g", name, text, low, high)
		}
		if slices.Contains(values, value) {
			return nil, fmt.Errorf("--%s has %s twice", name, text)
		}
		values = append(values, value)
	}
	return values, nil
}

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

func scheduleFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Category: scheduleGroup, Name: "concurrency", Usage: "streams at each level, as `1,4,16`; with --rate, the most in flight", DefaultText: "1,4,16"},
		&cli.StringFlag{Category: scheduleGroup, Name: "rate", Usage: "requests a second at each level, as `2,4`"},
		&cli.StringFlag{Category: scheduleGroup, Name: "arrival", Value: "constant", Usage: "`constant` or poisson"},
		&cli.IntFlag{Category: scheduleGroup, Name: "batch-size", Value: 1, Usage: "with --rate, send `N` at the same moment"},
		&cli.IntFlag{Category: scheduleGroup, Name: "max-requests", Usage: "`N` requests a level", DefaultText: "4 a stream, and at least 16"},
		&cli.Float64Flag{Category: scheduleGroup, Name: "max-seconds", Usage: "start no request after `N` seconds of a level", DefaultText: "30 with --rate"},
	}
}

// readSchedule gives the levels, and notes in settings what they share.
func readSchedule(c *cli.Context, settings *result.Settings) ([]bench.Schedule, error) {
	const mostRate, mostSeconds = 1e5, 1e6
	concurrencies, err := readList(c, "concurrency", 1, bench.MaxInFlight)
	rates, rateErr := readList(c, "rate", 1e-3, mostRate)
	err = cmp.Or(err, rateErr, inRange(c, "batch-size", 1, bench.MaxInFlight), inRange(c, "max-requests", 1, math.MaxInt32), inRange(c, "max-seconds", 1e-3, mostSeconds))
	arrival := c.String("arrival")
	switch {
	case err != nil:
		return nil, err
	case slices.ContainsFunc(concurrencies, func(n float64) bool { return n != math.Trunc(n) }):
		return nil, errors.New("--concurrency takes whole numbers")
	case arrival != "constant" && arrival != "poisson":
		return nil, fmt.Errorf("--arrival %q is not constant or poisson", arrival)
	case rates == nil && (c.IsSet("arrival") || c.IsSet("batch-size")):
		return nil, errors.New("--arrival and --batch-size need --rate")
	case rates != nil && len(concurrencies) > 1:
		return nil, errors.New("with --rate, --concurrency is one number: the most in flight")
	}

	shared := &result.Schedule{MaxRequests: c.Int("max-requests"), MaxSeconds: c.Float64("max-seconds")}
	settings.Schedule = shared
	unlimited := shared.MaxRequests == 0 && shared.MaxSeconds == 0
	if rates != nil {
		shared.Arrival, shared.BatchSize = arrival, c.Int("batch-size")
		if unlimited {
			shared.MaxSeconds = defaultRateSeconds
		}
	} else if concurrencies == nil {
		concurrencies = []float64{1, 4, 16}
	}
	level := bench.Schedule{Poisson: arrival == "poisson", BatchSize: shared.BatchSize,
		MaxRequests: shared.MaxRequests, MaxDuration: time.Duration(shared.MaxSeconds * float64(time.Second))}
	var levels []bench.Schedule
	for _, concurrency := range concurrencies {
		level.Concurrency = int(concurrency)
		if rates != nil {
			break
		}
		if unlimited {
			// Whole rounds of the lightest level's prompts.
			round := max(defaultRequestsPerStream*int(slices.Min(concurrencies)), defaultLeastRequests)
			level.MaxRequests = (defaultRequestsPerStream*level.Concurrency + round - 1) / round * round
		} else if level.MaxRequests > 0 && level.MaxRequests < level.Concurrency {
			return nil, fmt.Errorf("--max-requests %d cannot fill %d streams: raise it, or lower --concurrency", level.MaxRequests, level.Concurrency)
		}
		levels = append(levels, level)
	}
	for _, level.Rate = range rates {
		levels = append(levels, level)
	}
	return levels, nil
}

func readList(c *cli.Context, name string, low, high float64) (values []float64, err error) {
	if !c.IsSet(name) {
		return nil, nil
	}
	for text := range strings.SplitSeq(c.String(name), ",") {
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

package main

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"speceval/internal/bench"
	"speceval/internal/experiment"
	"speceval/internal/result"
)

const (
	baselineGroup = "Second server:"
	baselineName  = "baseline"
)

// baselineOptions is a second server, which takes turns with the first.
type baselineOptions struct {
	server serverOptions
	out    string
}

// flags takes the words for how often the two take turns.
func (o *baselineOptions) flags(turns string) []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Category: baselineGroup, Name: "baseline-target", Destination: &o.server.target,
			Usage: "also measure the server at `URL`, " + turns + ", and compare"},
		&cli.StringFlag{Category: baselineGroup, Name: "baseline-out", Destination: &o.out, TakesFile: true,
			Usage: "its result `FILE`", DefaultText: "OUT with -baseline"},
		&cli.StringFlag{Category: baselineGroup, Name: "baseline-model", Destination: &o.server.model,
			Usage: "its model's `NAME`", DefaultText: "the served one"},
		&cli.StringFlag{Category: baselineGroup, Name: "baseline-api-key", Destination: &o.server.apiKey,
			EnvVars: []string{"SPECEVAL_BASELINE_API_KEY"}, Usage: "its `KEY`"},
		&cli.StringSliceFlag{Category: baselineGroup, Name: "baseline-header", Destination: &o.server.headers,
			Usage: "its extra `\"Name: value\"`"},
		&cli.StringSliceFlag{Category: baselineGroup, Name: "baseline-metrics-url",
			Destination: &o.server.metricsURLs, Usage: "its metrics `URL`, or none"},
	}
}

// targets is the candidate, after the baseline if one was given.
func (o *baselineOptions) targets(call invocation, candidate serverOptions, out string) ([]experiment.Target, error) {
	address, err := candidate.address(call)
	if err != nil {
		return nil, err
	}
	if !call.gave("baseline-target") {
		flag := call.firstGiven("baseline-out", "baseline-model", "baseline-header", "baseline-metrics-url")
		if flag != "" {
			return nil, fmt.Errorf("--%s needs --baseline-target", flag)
		}
		return []experiment.Target{{Address: address, Out: out}}, nil
	}
	if filepath.Clean(o.out) == filepath.Clean(out) {
		return nil, errors.New("--out and --baseline-out name the same file")
	}
	baseline, err := o.server.beside(candidate, "baseline-target", "baseline-").address(call)
	return inTurn(baseline, address, o.out, out), err
}

// inTurn names two servers. The baseline's file is beside the candidate's, unless it is given.
func inTurn(baseline, candidate bench.Address, baselineOut, out string) []experiment.Target {
	if baselineOut == "" && out != "" {
		baselineOut = result.BaselinePath(out)
	}
	return []experiment.Target{
		{Address: baseline, Name: baselineName, Out: baselineOut},
		{Address: candidate, Name: "candidate", Out: out},
	}
}

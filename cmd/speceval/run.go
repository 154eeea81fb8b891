package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"speceval/internal/bench"
	"speceval/internal/experiment"
	"speceval/internal/report"
	"speceval/internal/result"
	"speceval/specdecode"
)

const (
	baselineGroup = "Second server:"
	baselineName  = "baseline"
)

type runOptions struct {
	server, baseline serverOptions
	prompts          promptOptions
	request          requestOptions
	push             pushOptions
	out, baselineOut string
	resume           bool
}

func runCommand(con *console) *cli.Command {
	var o runOptions
	perCategory := strconv.Itoa(experiment.DefaultPerCategory)
	return &cli.Command{
		Name:  "run",
		Usage: "measure tau, acceptance by position and tokens/s by category",
		Description: `Sends prompts one at a time, and reads the server's counters around each.

   speceval run
   speceval run --port 8001 --per-cat 20 --out baseline.json
   speceval run --prompts spec-bench.jsonl --baseline-target localhost:8001`,
		Flags: slices.Concat(o.server.flags(), o.prompts.flags(perCategory), o.request.flags(), []cli.Flag{
			&cli.IntFlag{Category: requestGroup, Name: "repeats", Destination: &o.request.settings.Repeats, Value: 1,
				Usage: "send each prompt `N` times"},
			&cli.BoolFlag{Category: requestGroup, Name: "logprobs", Destination: &o.request.settings.Request.Logprobs,
				Usage: "store close rival tokens, so that compare and gate can class forks"},
			outFlag(&o.out), o.push.flag(),
			&cli.BoolFlag{Name: "resume", Destination: &o.resume, Usage: "finish the run that is in OUT.partial"},
			&cli.StringFlag{Category: baselineGroup, Name: "baseline-target", Destination: &o.baseline.target,
				Usage: "also measure the server at `URL`, prompt by prompt, and compare"},
			&cli.StringFlag{Category: baselineGroup, Name: "baseline-out", Destination: &o.baselineOut, TakesFile: true,
				Usage: "its result `FILE`", DefaultText: "OUT with -baseline"},
			&cli.StringFlag{Category: baselineGroup, Name: "baseline-model", Destination: &o.baseline.model,
				Usage: "its model's `NAME`", DefaultText: "the served one"},
			&cli.StringFlag{Category: baselineGroup, Name: "baseline-api-key", Destination: &o.baseline.apiKey,
				EnvVars: []string{"SPECEVAL_BASELINE_API_KEY"}, Usage: "its `KEY`"},
			&cli.StringSliceFlag{Category: baselineGroup, Name: "baseline-header", Destination: &o.baseline.headers,
				Usage: "its extra `\"Name: value\"`"},
			&cli.StringSliceFlag{Category: baselineGroup, Name: "baseline-metrics-url",
				Destination: &o.baseline.metricsURLs, Usage: "its metrics `URL`, or none"},
		}),
		Action: action(con, o.run),
	}
}

func (o *runOptions) run(ctx context.Context, call invocation) error {
	spec, err := o.spec(call)
	if err != nil {
		return err
	}
	measured, err := call.measure(ctx, spec)
	o.push.send(ctx, call, measured.Candidate())
	if failure, ok := errors.AsType[*experiment.Failure](err); ok && failure.Kept != "" {
		return fmt.Errorf("%w: run the same command with --resume --out %s", err, o.out)
	}
	if err != nil {
		return err
	}
	return printRun(call.console, measured.Files)
}

func (o *runOptions) spec(call invocation) (experiment.Spec, error) {
	const mostRepeats = 10000
	spec, err := o.request.spec(call)
	err = cmp.Or(err, inRange(call, "repeats", spec.Settings.Repeats, 1, mostRepeats), o.push.open(call, o.server))
	if err != nil {
		return spec, err
	}
	if o.resume && o.out == "" {
		return spec, errors.New("--resume needs the --out of the unfinished run")
	}
	o.out = outputPath(call, o.out)
	spec.Resume, spec.Inputs = o.resume, []string{o.server.caCert}
	if err := o.prompts.addTo(&spec, call); err != nil {
		return spec, err
	}
	address, err := o.server.address(call)
	if err != nil {
		return spec, err
	}
	if !call.gave("baseline-target") {
		flag := call.firstGiven("baseline-out", "baseline-model", "baseline-header", "baseline-metrics-url")
		if flag != "" {
			return spec, fmt.Errorf("--%s needs --baseline-target", flag)
		}
		spec.Targets = []experiment.Target{{Address: address, Out: o.out}}
		return spec, nil
	}
	if filepath.Clean(o.baselineOut) == filepath.Clean(o.out) {
		return spec, errors.New("--out and --baseline-out name the same file")
	}
	baseline, err := o.baseline.beside(o.server, "baseline-target", "baseline-").address(call)
	spec.Targets = inTurn(baseline, address, o.baselineOut, o.out)
	return spec, err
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

// printRun shows the last file, compared with the first if there are two, and ends in its RESULT line.
func printRun(con *console, files []*result.File) (err error) {
	candidate := files[len(files)-1]
	tables := []report.Table{report.RunTable(candidate)}
	warnings := candidate.Warnings
	if len(files) > 1 {
		var comparison report.Comparison
		if comparison, err = compareFiles(files); err == nil {
			tables[0].Notes = nil // the comparison has the better sentence
			tables = append(tables, comparison.Tables()...)
			// The comparison repeats, under a file's name, the warnings that bear on it.
			repeated := func(w specdecode.Warning) bool {
				return slices.ContainsFunc(comparison.Warnings, func(c specdecode.Warning) bool {
					return strings.HasSuffix(c.Message, w.Message)
				})
			}
			warnings = append(slices.DeleteFunc(slices.Clone(warnings), repeated), comparison.Warnings...)
		}
	}
	con.warn(warnings)
	fmt.Fprintln(con.err)
	con.printTables(tables)
	fmt.Fprintf(con.out, "\n%s\n", candidate.Line())
	return err
}

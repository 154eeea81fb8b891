package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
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

type runOptions struct {
	server             serverOptions
	baseline           baselineOptions
	concurrency, timed int
	prompts            promptOptions
	request            requestOptions
	push               pushOptions
	out                string
	resume             bool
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
   speceval run --per-cat all --concurrency 32
   speceval run --prompts spec-bench.jsonl --baseline-target localhost:8001`,
		Flags: slices.Concat(o.server.flags(), o.prompts.flags(perCategory), o.request.flags(), []cli.Flag{
			&cli.IntFlag{Category: requestGroup, Name: "repeats", Destination: &o.request.settings.Repeats, Value: 1,
				Usage: "send each prompt `N` times"},
			&cli.BoolFlag{Category: requestGroup, Name: "logprobs", Destination: &o.request.settings.Request.Logprobs,
				Usage: "store close rival tokens, so that compare and gate can class forks"},
			outFlag(&o.out), o.push.flag(),
			&cli.BoolFlag{Name: "resume", Destination: &o.resume, Usage: "finish the run that is in OUT.partial"},
			&cli.IntFlag{Category: scheduleGroup, Name: "concurrency", Destination: &o.concurrency, Value: 1,
				Usage: "send `N` at once, after the timed prompts: the same acceptance, much sooner"},
			&cli.IntFlag{Category: scheduleGroup, Name: "timed", Destination: &o.timed, Value: experiment.DefaultTimed,
				Usage: "with --concurrency, first send `N` prompts of each category alone, for the timings"},
		}, o.baseline.flags("prompt by prompt")),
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
	err = cmp.Or(err, inRange(call, "concurrency", o.concurrency, 1, bench.MaxInFlight),
		inRange(call, "timed", o.timed, 1, math.MaxInt32))
	switch {
	case err != nil:
		return spec, err
	case o.concurrency > 1:
		spec.Settings.Concurrency, spec.Settings.Timed = o.concurrency, o.timed
	case call.gave("timed") && !call.gave("concurrency"):
		return spec, errors.New("--timed needs --concurrency: without it, every prompt is timed")
	}
	if o.resume && o.out == "" {
		return spec, errors.New("--resume needs the --out of the unfinished run")
	}
	o.out = outputPath(call, o.out)
	spec.Resume, spec.Inputs = o.resume, []string{o.server.caCert}
	if err := o.prompts.addTo(&spec, call); err != nil {
		return spec, err
	}
	spec.Targets, err = o.baseline.targets(call, o.server, o.out)
	return spec, err
}

// printRun ends in the candidate's RESULT line.
func printRun(con *console, files []*result.File) error {
	candidate := files[len(files)-1]
	err := printMeasured(con, files, report.RunTable(candidate))
	fmt.Fprintf(con.out, "\n%s\n", candidate.Line())
	return err
}

// printMeasured shows the last file's tables, and compares it with the first if there are two.
func printMeasured(con *console, files []*result.File, tables ...report.Table) (err error) {
	warnings := files[len(files)-1].Warnings
	if len(files) > 1 {
		var comparison report.Comparison
		if comparison, err = compareFiles(files); err == nil {
			tables[len(tables)-1].Notes = nil // the comparison has the better sentence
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
	return err
}

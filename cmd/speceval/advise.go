package main

import (
	"context"
	"errors"
	"slices"

	"github.com/urfave/cli/v2"

	"speceval/internal/report"
	"speceval/internal/result"
	"speceval/specdecode"
	"speceval/specdecode/advise"
)

func adviseCommand(con *console) *cli.Command {
	var baselines cli.StringSlice
	var asJSON bool
	return &cli.Command{
		Name:      "advise",
		Usage:     "predict each draft length from one run, and say which to use",
		ArgsUsage: "RESULT...",
		Description: `The runs must differ only in the draft length, k. Examples:

   speceval advise --baseline plain.json k3.json   # speedup at each k, and the best
   speceval advise --baseline plain.json k2.json k6.json   # surer, from more step times
   speceval advise k3.json   # tokens per step and the break-even step cost
   speceval advise --baseline load-plain.json load-k3.json   # a k for each level of load`,
		Flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "baseline", Destination: &baselines, TakesFile: true,
				Usage: "result `FILE` of the same model without speculation"},
			jsonFlag(&asJSON),
		},
		Action: action(con, func(_ context.Context, call invocation) error {
			if len(call.args) == 0 {
				return errors.New("advise needs a run with speculation: speceval advise [--baseline FILE] RESULT")
			}
			files, err := openResults(slices.Concat(baselines.Value(), call.args))
			if err != nil {
				return err
			}
			runs := result.Runs(files)
			n := len(baselines.Value())
			if slices.ContainsFunc(runs, func(run specdecode.Run) bool { return run.Workload.Load }) {
				levels, err := advise.Levels(runs[:n], runs[n:])
				if err != nil {
					return err
				}
				advice := report.NewLoadAdvice(levels, files)
				con.warn(advice.Warnings)
				return con.print(advice, asJSON)
			}
			advice, err := advise.Runs(runs[:n], runs[n:])
			if err != nil {
				return err
			}
			con.warn(advice.Warnings)
			return con.print(report.NewAdvice(advice, files), asJSON)
		}),
	}
}

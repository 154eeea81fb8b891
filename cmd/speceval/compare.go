package main

import (
	"context"
	"errors"

	"github.com/urfave/cli/v2"

	"speceval/internal/report"
	"speceval/internal/result"
	"speceval/specdecode/compare"
)

func compareCommand(con *console) *cli.Command {
	var asJSON bool
	return &cli.Command{
		Name:      "compare",
		Usage:     "say whether a server is faster than a baseline, why, and whether its replies differ",
		ArgsUsage: "BASELINE CANDIDATE...",
		Description: `The files must have the same prompts and request settings. Examples:

   speceval compare plain.json speculating.json
   speceval compare plain.json k1.json k3.json k6.json   # ranked
   speceval compare load-plain.json load-speculating.json   # at each level of load`,
		Flags: []cli.Flag{jsonFlag(&asJSON)},
		Action: action(con, func(_ context.Context, call invocation) error {
			if len(call.args) < 2 {
				return errors.New("compare needs a baseline and a candidate: speceval compare BASELINE CANDIDATE")
			}
			files, err := openResults(call.args)
			if err != nil {
				return err
			}
			comparison, err := compareFiles(files)
			if err != nil {
				return err
			}
			con.warn(comparison.Warnings)
			return con.print(comparison, asJSON)
		}),
	}
}

// compareFiles takes the first for the baseline.
func compareFiles(files []*result.File) (report.Comparison, error) {
	runs := result.Runs(files)
	comparison, err := compare.Runs(runs[0], runs[1:]...)
	return report.NewComparison(comparison, files), err
}

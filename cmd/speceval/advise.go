package main

import (
	"errors"
	"slices"

	"github.com/urfave/cli/v2"

	"speceval/internal/report"
)

func adviseCommand(con *console) *cli.Command {
	return &cli.Command{
		Name:      "advise",
		Usage:     "predict each draft length from one run, and say which to use",
		ArgsUsage: "RESULT...",
		Description: `The runs must differ only in the draft length, k. Examples:

   speceval advise --baseline plain.json k3.json   # speedup at each k, and the best
   speceval advise --baseline plain.json k2.json k6.json   # surer, from more step times
   speceval advise k3.json   # tokens per step and the break-even step cost`,
		Flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "baseline", TakesFile: true, Usage: "result `FILE` of the same model without speculation"},
			&cli.BoolFlag{Name: "json", Usage: "print one JSON value"},
		},
		Action: func(c *cli.Context) error {
			if c.NArg() == 0 {
				return errors.New("advise needs a run with speculation: speceval advise [--baseline FILE] RESULT")
			}
			baselines := c.StringSlice("baseline")
			files, err := openResults(slices.Concat(baselines, c.Args().Slice()))
			if err != nil {
				return err
			}
			advice, err := report.Advise(files[:len(baselines)], files[len(baselines):])
			if err != nil {
				return err
			}
			con.warn(advice.Warnings)
			if c.Bool("json") {
				return printJSON(con, advice)
			}
			con.printTables(advice.Tables())
			return nil
		},
	}
}

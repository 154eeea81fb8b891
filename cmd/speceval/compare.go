package main

import (
	"errors"

	"github.com/urfave/cli/v2"

	"speceval/internal/report"
)

func compareCommand(con *console) *cli.Command {
	return &cli.Command{
		Name:      "compare",
		Usage:     "say whether a server is faster than a baseline, why, and whether its replies differ",
		ArgsUsage: "BASELINE CANDIDATE...",
		Description: `The files must have the same prompts and request settings. Examples:

   speceval compare plain.json speculating.json
   speceval compare plain.json k1.json k3.json k6.json   # ranked
   speceval compare load-plain.json load-speculating.json   # at each level of load`,
		Flags: []cli.Flag{&cli.BoolFlag{Name: "json", Usage: "print one JSON value"}},
		Action: func(c *cli.Context) error {
			if c.NArg() < 2 {
				return errors.New("compare needs a baseline and a candidate: speceval compare BASELINE CANDIDATE")
			}
			files, err := openResults(c.Args().Slice())
			if err != nil {
				return err
			}
			comparison, err := report.Compare(files[0], files[1:]...)
			if err != nil {
				return err
			}
			con.warn(comparison.Warnings)
			if c.Bool("json") {
				return printJSON(con, comparison)
			}
			con.printTables(comparison.Tables())
			return nil
		},
	}
}

package main

import "github.com/urfave/cli/v2"

func commands(con *console) []*cli.Command {
	return []*cli.Command{
		// demo

		runCommand(con),

		compareCommand(con),

		gateCommand(con),

		adviseCommand(con),

		// load

		reportCommand(con),

		watchCommand(con),

		// completion
	}
}

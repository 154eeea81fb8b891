package main

import (
	"github.com/urfave/cli/v2"

	"speceval/internal/access"
)

const connectionGroup = "Connection:"

func accessFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Category: connectionGroup, Name: "api-key", EnvVars: []string{"SPECEVAL_API_KEY"}, Usage: "bearer `KEY`, sent to the server's origin only"},
		&cli.StringSliceFlag{Category: connectionGroup, Name: "header", Usage: "extra `\"Name: value\"` for the server's origin"},
		&cli.StringFlag{Category: connectionGroup, Name: "ca-cert", TakesFile: true, Usage: "PEM `FILE` of a private certificate authority"},
		&cli.BoolFlag{Category: connectionGroup, Name: "debug-http", Usage: "print each request and response, with secrets masked"},
	}
}

func newAccess(c *cli.Context, con *console) (*access.Access, error) {
	return access.New(accessOptions(c, con))
}

func accessOptions(c *cli.Context, con *console) access.Options {
	options := access.Options{APIKey: c.String("api-key"), Headers: c.StringSlice("header"), CACert: c.String("ca-cert")}
	if c.Bool("debug-http") {
		options.Debug = con.err
	}
	return options
}

package main

import (
	"context"
	"slices"

	"github.com/urfave/cli/v2"
)

// invocation is what a command needs besides its flags' values, which the parser puts in its options.
type invocation struct {
	*console
	command string
	args    []string // the words that are not flags
	flags   []string // the names of those that the user gave
}

// action is as far as the parser's context goes.
func action(con *console, run func(context.Context, invocation) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		return run(c.Context, invocation{con, c.Command.Name, c.Args().Slice(), c.LocalFlagNames()})
	}
}

func (call invocation) gave(flag string) bool { return slices.Contains(call.flags, flag) }

// firstGiven is empty if the user gave none of the flags.
func (call invocation) firstGiven(flags ...string) string {
	if i := slices.IndexFunc(flags, call.gave); i >= 0 {
		return flags[i]
	}
	return ""
}

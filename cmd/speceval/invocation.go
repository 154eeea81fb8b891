package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"speceval/specdecode"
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

// optional is a flag's value if the user gave it, and otherwise nil.
func optional[T any](call invocation, flag string, value T) *T {
	if !call.gave(flag) {
		return nil
	}
	return &value
}

// inRange checks a numeric flag that the user gave.
func inRange[T int | float64](call invocation, flag string, value T, low, high float64) error {
	if call.gave(flag) && !(low <= float64(value) && float64(value) <= high) {
		return fmt.Errorf("--%s %v is not from %.10g to %.10g", flag, value, low, high)
	}
	return nil
}

// noArguments refuses a stray word, which is often a flag's second value.
func (call invocation) noArguments() error {
	if len(call.args) > 0 {
		return fmt.Errorf("%s takes only flags, and was given %s besides: see speceval %[1]s --help",
			call.command, specdecode.Plural(len(call.args), "word"))
	}
	return nil
}

// Command speceval tells whether speculative decoding pays, by how much, why, and whether it got worse.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"speceval/internal/experiment"
	"speceval/internal/result"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // the first interrupt ends cleanly, and the second at once
	os.Exit(execute(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// execute runs one command line and gives its exit code.
func execute(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	con := newConsole(stdin, stdout, stderr)
	app := &cli.App{
		Name:  "speceval",
		Usage: "measure speculative decoding on an LLM server",
		Description: "Start with `speceval demo`, which needs no server, " +
			"or `speceval run` beside a vLLM.",
		Version:                   buildProvenance().Version,
		Writer:                    con.out,
		ErrWriter:                 con.err,
		DisableSliceFlagSeparator: true,
		ExitErrHandler:            func(*cli.Context, error) {},
		OnUsageError:              usageError,
		Commands: []*cli.Command{
			demoCommand(con), runCommand(con), verifyCommand(con), compareCommand(con), gateCommand(con),
			adviseCommand(con), loadCommand(con), reportCommand(con), watchCommand(con), completionCommand(con),
		},
		Action: func(c *cli.Context) error {
			if c.Args().Present() {
				return fmt.Errorf("there is no command %q: see speceval --help", c.Args().First())
			}
			return cli.ShowAppHelp(c)
		},
	}
	for _, command := range app.Commands {
		command.OnUsageError, command.HideHelpCommand = usageError, true
	}
	err := app.RunContext(ctx, append([]string{app.Name}, flagsFirst(app, args)...))
	if err = cmp.Or(err, con.out.failed); err == nil {
		return 0
	}
	exit := exitError{exitUsage, err}
	if _, brokeOff := errors.AsType[*experiment.Failure](err); brokeOff {
		exit.code = exitFailed
	} else if own, ok := errors.AsType[exitError](err); ok {
		exit = own
	}
	if exit.err != nil {
		fmt.Fprintln(con.err, "speceval:", err)
	}
	return exit.code
}

func usageError(c *cli.Context, err error, _ bool) error {
	return fmt.Errorf("%w: see %s --help", err, c.Command.HelpName)
}

// flagsFirst moves a command's file names behind its flags, where the flag parser wants them.
func flagsFirst(app *cli.App, args []string) []string {
	if len(args) == 0 || app.Command(args[0]) == nil {
		return args
	}
	takesValue := map[string]bool{}
	for _, flag := range app.Command(args[0]).Flags {
		for _, name := range flag.Names() {
			documented, ok := flag.(cli.DocGenerationFlag)
			takesValue[name] = ok && documented.TakesValue()
		}
	}
	flags, names := args[:1:1], []string{}
	for i := 1; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--":
			return slices.Concat(flags, []string{"--"}, names, args[i+1:])
		case arg == "-" || !strings.HasPrefix(arg, "-"):
			names = append(names, arg)
		case !takesValue[strings.TrimLeft(arg, "-")]:
			flags = append(flags, arg)
		case i+1 == len(args):
			return append(flags, arg) // the parser says that its value is missing
		default:
			flags = append(flags, arg, args[i+1])
			i++
		}
	}
	return slices.Concat(flags, []string{"--"}, names)
}

// version is set by the release build.
var version string

func buildProvenance() result.Provenance {
	p := result.Provenance{Version: version, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok {
		p.Version = cmp.Or(p.Version, info.Main.Version)
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				p.Revision = setting.Value
			}
		}
	}
	p.Version = cmp.Or(p.Version, "(devel)")
	return p
}

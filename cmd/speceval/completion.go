package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"
)

func completionCommand(con *console) *cli.Command {
	return &cli.Command{
		Name:      "completion",
		Usage:     "print a completion script for bash, zsh or fish",
		ArgsUsage: "SHELL",
		Description: `Put one of these in the shell's start-up file:

   eval "$(speceval completion bash)"
   eval "$(speceval completion zsh)"
   speceval completion fish | source`,
		Action: func(c *cli.Context) (err error) {
			var script string
			switch c.Args().First() {
			case "bash":
				script = bashCompletion(c.App)
			case "zsh":
				script = "(( $+functions[compdef] )) || { autoload -Uz compinit && compinit; }\n" +
					"autoload -Uz bashcompinit && bashcompinit\n" + bashCompletion(c.App)
			case "fish":
				script, err = c.App.ToFishCompletion()
			default:
				err = errors.New("completion needs a shell: bash, zsh or fish")
			}
			fmt.Fprint(con.out, script)
			return err
		},
	}
}

// bashCompletion offers commands and flags, and leaves other words to the shell's file names.
func bashCompletion(app *cli.App) string {
	var names, cases []string
	for _, command := range app.Commands {
		flags := "--help"
		for _, flag := range command.Flags {
			flags += " --" + flag.Names()[0]
		}
		names = append(names, command.Name)
		cases = append(cases, fmt.Sprintf("    *:%s:-*) offer='%s' ;;", command.Name, flags))
	}
	return fmt.Sprintf(`_speceval() {
  local offer= word=${COMP_WORDS[COMP_CWORD]}
  case $COMP_CWORD:${COMP_WORDS[1]}:$word in
    1:*) offer='%s --help --version' ;;
%s
  esac
  COMPREPLY=($(compgen -W "$offer" -- "$word"))
}
complete -o default -F _speceval speceval
`, strings.Join(names, " "), strings.Join(cases, "\n"))
}

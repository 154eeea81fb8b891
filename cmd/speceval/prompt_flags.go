package main

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"speceval"
	"speceval/internal/experiment"
	"speceval/internal/result"
	"speceval/prompts"
)

const promptGroup = "Prompts:"

type promptOptions struct {
	path, categories, perCategory string
	offset                        int
	system, suffix                string
}

func (o *promptOptions) flags(perCategory string) []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Category: promptGroup, Name: "prompts", Destination: &o.path, TakesFile: true,
			Usage: "JSON, JSON Lines, CSV, TSV or text `FILE`; - is stdin", DefaultText: "the bundled set"},
		&cli.StringFlag{Category: promptGroup, Name: "categories", Destination: &o.categories,
			Usage: "only these, as `a,b`"},
		&cli.StringFlag{Category: promptGroup, Name: "per-cat", Destination: &o.perCategory, Value: perCategory,
			Usage: "`N` prompts from each category, or all"},
		&cli.IntFlag{Category: promptGroup, Name: "offset", Destination: &o.offset,
			Usage: "start at position `N` of each category", DefaultText: "40 if it has more than 40, else 0"},
		&cli.StringFlag{Category: promptGroup, Name: "system", Destination: &o.system,
			Usage: "system message `TEXT` for every prompt"},
	}
}

// addTo gives a Spec its prompts, and notes where they came from.
func (o *promptOptions) addTo(spec *experiment.Spec, call invocation) (err error) {
	selection := prompts.Selection{Offset: optional(call, "offset", o.offset)}
	if o.perCategory != "all" {
		if selection.PerCategory, err = strconv.Atoi(o.perCategory); err != nil || selection.PerCategory < 1 {
			return fmt.Errorf("--per-cat %q is not a positive number or all", o.perCategory)
		}
	}
	if err := inRange(call, "offset", o.offset, 0, math.MaxInt32); err != nil {
		return err
	}
	if call.gave("categories") {
		for name := range strings.SplitSeq(o.categories, ",") {
			selection.Categories = append(selection.Categories, strings.TrimSpace(name))
		}
	}
	if stdin, isFile := call.in.(*os.File); isFile && o.path == "-" {
		spec.Inputs = append(spec.Inputs, stdin.Name()) // it may be redirected from the output file
	}
	all, err := o.read(call, &spec.Settings)
	if err != nil {
		return err
	}
	spec.Settings.PromptsInFile = len(all)
	spec.Inputs = append(spec.Inputs, o.path)
	spec.Prompts, err = prompts.Select(all, selection)
	for i, p := range spec.Prompts {
		spec.Prompts[i] = p.WithSystem(o.system).WithSuffix(o.suffix)
	}
	return err
}

func (o *promptOptions) read(call invocation, settings *result.Settings) ([]prompts.Prompt, error) {
	switch {
	case !call.gave("prompts"):
		return prompts.Read(strings.NewReader(speceval.BundledPrompts), "the bundled prompts")
	case o.path == "-":
		settings.PromptFile = "stdin"
		return prompts.Read(call.in, settings.PromptFile)
	}
	file, err := os.Open(o.path)
	if err != nil {
		return nil, fmt.Errorf("--prompts: %w", err)
	}
	defer file.Close()
	settings.PromptFile = filepath.Base(o.path)
	return prompts.Read(file, o.path)
}

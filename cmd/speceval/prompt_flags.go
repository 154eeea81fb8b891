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
	"speceval/internal/result"
	"speceval/prompts"
)

const promptGroup = "Prompts:"

func promptFlags(perCategory string) []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Category: promptGroup, Name: "prompts", TakesFile: true, Usage: "JSON, JSON Lines, CSV, TSV or text `FILE`; - is stdin", DefaultText: "the bundled set"},
		&cli.StringFlag{Category: promptGroup, Name: "categories", Usage: "only these, as `a,b`"},
		&cli.StringFlag{Category: promptGroup, Name: "per-cat", Value: perCategory, Usage: "`N` prompts from each category, or all"},
		&cli.IntFlag{Category: promptGroup, Name: "offset", Usage: "start at position `N` of each category", DefaultText: "40 if it has more than 40, else 0"},
		&cli.StringFlag{Category: promptGroup, Name: "system", Usage: "system message `TEXT` for every prompt"},
	}
}

// selectPrompts reads the prompt flags, and notes in settings where the prompts came from.
func selectPrompts(c *cli.Context, con *console, settings *result.Settings) ([]prompts.Prompt, error) {
	var selection prompts.Selection
	if text := c.String("per-cat"); text != "all" {
		var err error
		if selection.PerCategory, err = strconv.Atoi(text); err != nil || selection.PerCategory < 1 {
			return nil, fmt.Errorf("--per-cat %q is not a positive number or all", text)
		}
	}
	if err := inRange(c, "offset", 0, math.MaxInt32); err != nil {
		return nil, err
	}
	if c.IsSet("offset") {
		selection.Offset = new(c.Int("offset"))
	}
	if c.IsSet("categories") {
		for name := range strings.SplitSeq(c.String("categories"), ",") {
			selection.Categories = append(selection.Categories, strings.TrimSpace(name))
		}
	}
	all, err := readPrompts(c, con, settings)
	if err != nil {
		return nil, err
	}
	settings.PromptsInFile = len(all)
	chosen, err := prompts.Select(all, selection)
	for i := range chosen {
		chosen[i] = dress(c, chosen[i])
	}
	return chosen, err
}

func readPrompts(c *cli.Context, con *console, settings *result.Settings) ([]prompts.Prompt, error) {
	path := c.String("prompts")
	switch {
	case !c.IsSet("prompts"):
		return prompts.Read(strings.NewReader(speceval.BundledPrompts), "the bundled prompts")
	case path == "-":
		settings.PromptFile = "stdin"
		return prompts.Read(con.in, settings.PromptFile)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("--prompts: %w", err)
	}
	defer file.Close()
	settings.PromptFile = filepath.Base(path)
	return prompts.Read(file, path)
}

// dress adds the user's system message and suffix to a prompt.
func dress(c *cli.Context, p prompts.Prompt) prompts.Prompt {
	if text := c.String("system"); text != "" {
		p = p.WithSystem(text)
	}
	if text := c.String("suffix"); text != "" {
		p = p.WithSuffix(text)
	}
	return p
}

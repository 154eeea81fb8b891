package main

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/urfave/cli/v2"

	"speceval/internal/client"
	"speceval/internal/result"
	"speceval/specdecode"
)

const requestGroup = "Request:"

func requestFlags() []cli.Flag {
	const unset = "the server's"
	return []cli.Flag{
		&cli.IntFlag{Category: requestGroup, Name: "max-tokens", Value: 1024, Usage: "at most `N` tokens a reply"},
		&cli.Float64Flag{Category: requestGroup, Name: "temperature", Usage: "sampling temperature `T`"},
		&cli.Float64Flag{Category: requestGroup, Name: "top-p", Usage: "nucleus sampling share `P`", DefaultText: unset},
		&cli.Float64Flag{Category: requestGroup, Name: "frequency-penalty", Usage: "penalty `X` on repeated tokens", DefaultText: unset},
		&cli.Int64Flag{Category: requestGroup, Name: "seed", Usage: "sampling seed `N`", DefaultText: "none"},
		&cli.StringFlag{Category: requestGroup, Name: "reasoning-effort", Value: "low", Usage: "`LEVEL` for the chat template; '' sends none"},
		&cli.BoolFlag{Category: requestGroup, Name: "ignore-eos", Usage: "run every reply to --max-tokens"},
		&cli.StringFlag{Category: requestGroup, Name: "extra-body", Usage: "more request fields, as a `JSON` object"},
		&cli.BoolFlag{Category: requestGroup, Name: "no-stream", Usage: "ask for whole replies"},
		&cli.IntFlag{Category: requestGroup, Name: "warmup", Value: 2, Usage: "`N` unmeasured requests first"},
		labelFlag(),
	}
}

func labelFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "label", Usage: "`KEY=VALUE` to store with the result"}
}

// readSettings reads the request flags.
func readSettings(c *cli.Context) (result.Settings, error) {
	const mostWarmups = 10000
	s := result.Settings{Warmup: c.Int("warmup"), Request: specdecode.Request{
		MaxTokens: c.Int("max-tokens"), Temperature: c.Float64("temperature"), ReasoningEffort: c.String("reasoning-effort"),
		IgnoreEOS: c.Bool("ignore-eos"), Stream: !c.Bool("no-stream"), Logprobs: c.Bool("logprobs"),
	}}
	err := errors.Join(inRange(c, "max-tokens", 1, math.MaxInt32), inRange(c, "warmup", 0, mostWarmups),
		inRange(c, "temperature", 0, 100), inRange(c, "top-p", 0, 1), inRange(c, "frequency-penalty", -2, 2))
	if err != nil {
		return s, err
	}
	if c.IsSet("top-p") {
		s.Request.TopP = new(c.Float64("top-p"))
	}
	if c.IsSet("frequency-penalty") {
		s.Request.FrequencyPenalty = new(c.Float64("frequency-penalty"))
	}
	if c.IsSet("seed") {
		s.Request.Seed = new(c.Int64("seed"))
	}
	if c.IsSet("extra-body") {
		if s.Request.ExtraBody, err = client.ParseExtraBody(c.String("extra-body")); err != nil {
			return s, err
		}
	}
	s.Labels, err = readLabels(c)
	return s, err
}

func readLabels(c *cli.Context) (map[string]string, error) {
	labels := map[string]string{}
	for _, label := range c.StringSlice("label") {
		key, value, found := strings.Cut(label, "=")
		if !found || key == "" {
			return nil, fmt.Errorf("--label %q is not of the form KEY=VALUE", label)
		}
		labels[key] = value
	}
	return labels, nil
}

// inRange checks a numeric flag that the user set.
func inRange(c *cli.Context, name string, low, high float64) error {
	if value := c.Float64(name); c.IsSet(name) && !(low <= value && value <= high) {
		return fmt.Errorf("--%s %s is not from %.10g to %.10g", name, c.String(name), low, high)
	}
	return nil
}

// noArguments refuses a stray word, which is often a flag's second value.
func noArguments(c *cli.Context) error {
	if c.Args().Present() {
		return fmt.Errorf("%s takes only flags, and was given %s besides: see %s --help",
			c.Command.Name, specdecode.Plural(c.NArg(), "word"), c.Command.HelpName)
	}
	return nil
}

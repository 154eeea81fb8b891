package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"speceval/internal/experiment"
	"speceval/internal/result"
)

const requestGroup = "Request:"

// requestOptions is how the model is asked. Flags that need no more than a range check go straight to settings.
type requestOptions struct {
	settings      result.Settings
	topP, penalty float64
	seed          int64
	extraBody     string
	noOutputCheck bool
	noStream      bool
	labels        cli.StringSlice
}

func (o *requestOptions) flags() []cli.Flag {
	const unset = "the server's"
	o.settings = experiment.DefaultSettings()
	r := &o.settings.Request
	return []cli.Flag{
		&cli.IntFlag{Category: requestGroup, Name: "max-tokens", Destination: &r.MaxTokens, Value: r.MaxTokens,
			Usage: "at most `N` tokens a reply"},
		&cli.Float64Flag{Category: requestGroup, Name: "temperature", Destination: &r.Temperature,
			Usage: "sampling temperature `T`"},
		&cli.Float64Flag{Category: requestGroup, Name: "top-p", Destination: &o.topP,
			Usage: "nucleus sampling share `P`", DefaultText: unset},
		&cli.Float64Flag{Category: requestGroup, Name: "frequency-penalty", Destination: &o.penalty,
			Usage: "penalty `X` on repeated tokens", DefaultText: unset},
		&cli.Int64Flag{Category: requestGroup, Name: "seed", Destination: &o.seed,
			Usage: "sampling seed `N`", DefaultText: "none"},
		&cli.StringFlag{Category: requestGroup, Name: "reasoning-effort", Destination: &r.ReasoningEffort,
			Value: r.ReasoningEffort, Usage: "`LEVEL` for the chat template; '' sends none"},
		&cli.BoolFlag{Category: requestGroup, Name: "ignore-eos", Destination: &r.IgnoreEOS,
			Usage: "run every reply to --max-tokens"},
		&cli.StringFlag{Category: requestGroup, Name: "extra-body", Destination: &o.extraBody,
			Usage: "more request fields, as a `JSON` object"},
		&cli.BoolFlag{Category: requestGroup, Name: "no-stream", Destination: &o.noStream,
			Usage: "ask for whole replies"},
		&cli.IntFlag{Category: requestGroup, Name: "warmup", Destination: &o.settings.Warmup,
			Value: o.settings.Warmup, Usage: "`N` unmeasured requests first"},
		noOutputCheckFlag(&o.noOutputCheck), labelFlag(&o.labels),
	}
}

func noOutputCheckFlag(into *bool) cli.Flag {
	return &cli.BoolFlag{Name: "no-output-check", Destination: into,
		Usage: "do not check afterwards that the output is the model's own"}
}

func labelFlag(into *cli.StringSlice) cli.Flag {
	return &cli.StringSliceFlag{Name: "label", Destination: into, Usage: "`KEY=VALUE` to store with the result"}
}

// spec begins a Spec, which has no prompts or targets yet.
func (o *requestOptions) spec(call invocation) (experiment.Spec, error) {
	const mostWarmups = 10000
	spec := experiment.Spec{
		Settings: o.settings, NeedsEffort: call.gave("reasoning-effort"), Provenance: buildProvenance(),
	}
	spec.SkipOutputCheck = o.noOutputCheck
	r := &spec.Settings.Request
	r.Stream, r.Seed = !o.noStream, optional(call, "seed", o.seed)
	r.TopP, r.FrequencyPenalty = optional(call, "top-p", o.topP), optional(call, "frequency-penalty", o.penalty)
	err := errors.Join(call.noArguments(),
		inRange(call, "max-tokens", r.MaxTokens, 1, math.MaxInt32),
		inRange(call, "warmup", o.settings.Warmup, 0, mostWarmups),
		inRange(call, "temperature", r.Temperature, 0, 100),
		inRange(call, "top-p", o.topP, 0, 1),
		inRange(call, "frequency-penalty", o.penalty, -2, 2))
	if err == nil && call.gave("extra-body") {
		r.ExtraBody, err = parseExtraBody(o.extraBody)
	}
	if err == nil {
		spec.Settings.Labels, err = parseLabels(o.labels.Value())
	}
	return spec, err
}

func parseLabels(pairs []string) (map[string]string, error) {
	labels := map[string]string{}
	for _, label := range pairs {
		key, value, found := strings.Cut(label, "=")
		if !found || key == "" {
			return nil, fmt.Errorf("--label %q is not of the form KEY=VALUE", label)
		}
		labels[key] = value
	}
	return labels, nil
}

// reservedFields says why --extra-body may not set a field.
var reservedFields = map[string]string{
	"model":                 "use --model",
	"messages":              "use --prompts",
	"tools":                 "put them in the prompt file",
	"tool_choice":           "put it in the prompt file",
	"max_tokens":            "use --max-tokens",
	"max_completion_tokens": "use --max-tokens",
	"temperature":           "use --temperature",
	"top_p":                 "use --top-p",
	"frequency_penalty":     "use --frequency-penalty",
	"seed":                  "use --seed",
	"ignore_eos":            "use --ignore-eos",
	"stream":                "use --no-stream",
	"logprobs":              "use --logprobs",
	"top_logprobs":          "use --logprobs",
	"stream_options":        "speceval needs its own",
	"cache_salt":            "each conversation gets a fresh one",
	"n":                     "several replies at once cannot be timed; use --repeats",
	"stop":                  "the server goes on drafting past a stop string, which spoils its counters",
}

// parseExtraBody reads the value of --extra-body.
func parseExtraBody(text string) (map[string]json.RawMessage, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal([]byte(text), &fields); err != nil {
		return nil, fmt.Errorf("--extra-body must be a JSON object: %w", err)
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if why, reserved := reservedFields[name]; reserved {
			return nil, fmt.Errorf("--extra-body cannot set %q: %s", name, why)
		}
	}
	return fields, nil
}

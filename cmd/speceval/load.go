package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"speceval/internal/experiment"
	"speceval/internal/report"
	"speceval/internal/result"
	"speceval/prompts"
)

type loadOptions struct {
	server                 serverOptions
	baseline               baselineOptions
	prompts                promptOptions
	request                requestOptions
	schedule               scheduleOptions
	prompt, synthetic, out string
	showReplies            bool
}

func loadCommand(con *console) *cli.Command {
	var o loadOptions
	shared := slices.Concat(o.server.flags(), o.prompts.flags("all"), o.request.flags(), o.schedule.flags())
	return &cli.Command{
		Name:  "load",
		Usage: "measure latency, throughput and acceptance under concurrency",
		Description: `Runs one level for each concurrency or rate. ` +
			`Compare two such files to see where speculation stops paying.

   speceval load --concurrency 1,4,16 --max-tokens 256 --out sweep.json
   speceval load --synthetic prompt_tokens=512,output_tokens=128 --rate 2 --max-seconds 100`,
		Flags: slices.Concat(shared, []cli.Flag{
			&cli.StringFlag{Category: promptGroup, Name: "prompt", Destination: &o.prompt,
				Usage: "send this `TEXT` in every request"},
			&cli.StringFlag{Category: promptGroup, Name: "suffix", Destination: &o.prompts.suffix,
				Usage: "`TEXT` to append to every prompt"},
			&cli.StringFlag{Category: promptGroup, Name: "synthetic", Destination: &o.synthetic,
				Usage: "made-up prompts, as `prompt_tokens=512,output_tokens=128`"},
			&cli.BoolFlag{Name: "show-replies", Destination: &o.showReplies, Usage: "print and store the replies"},
			outFlag(&o.out),
		}, o.baseline.flags("level by level")),
		Action: action(con, o.run),
	}
}

func (o *loadOptions) run(ctx context.Context, call invocation) error {
	spec, err := o.request.spec(call)
	if err != nil {
		return err
	}
	spec.Load = &experiment.Load{KeepReplies: o.showReplies, System: o.prompts.system, Suffix: o.prompts.suffix}
	if spec.Load.Levels, err = o.schedule.levels(call, &spec.Settings); err != nil {
		return err
	}
	spec.Targets, err = o.baseline.targets(call, o.server, outputPath(call, o.out))
	if err := cmp.Or(o.addPrompts(&spec, call), err); err != nil {
		return err
	}
	spec.Inputs = append(spec.Inputs, o.server.caCert)
	measured, err := call.measure(ctx, spec)
	if err != nil {
		return err
	}
	return printMeasured(call.console, measured.Files, report.LoadTables(measured.Candidate())...)
}

// addPrompts gives a Spec the prompts that the levels can reach, or none if they are to be made up.
func (o *loadOptions) addPrompts(spec *experiment.Spec, call invocation) error {
	sources := []string{"synthetic", "prompt", "prompts", "categories", "per-cat", "offset"}
	for i, source := range sources[:2] {
		if other := call.firstGiven(sources[i+1:]...); call.gave(source) && other != "" {
			return fmt.Errorf("give --%s or --%s, not both", source, other)
		}
	}
	switch {
	case call.gave("synthetic"):
		return o.parseSynthetic(call, &spec.Settings)
	case call.gave("prompt") && strings.TrimSpace(o.prompt) == "":
		return errors.New("--prompt is empty")
	case call.gave("prompt"):
		messages := []prompts.Message{prompts.NewMessage("user", o.prompt)}
		p := prompts.Prompt{ID: []byte(`"prompt"`), Category: "default", Messages: messages}
		spec.Prompts = []prompts.Prompt{p.WithSystem(o.prompts.system).WithSuffix(o.prompts.suffix)}
		return nil
	}
	err := o.prompts.addTo(spec, call)
	reach := 0 // if each level is to have prompts of its own
	for _, level := range spec.Load.Levels {
		reach += cmp.Or(level.MaxRequests, len(spec.Prompts))
	}
	spec.Prompts = prompts.Interleave(spec.Prompts)[:min(reach, len(spec.Prompts))]
	return err
}

func (o *loadOptions) parseSynthetic(call invocation, settings *result.Settings) error {
	const mostTokens = 1 << 22
	for part := range strings.SplitSeq(o.synthetic, ",") {
		key, value, _ := strings.Cut(strings.TrimSpace(part), "=")
		n, err := strconv.Atoi(value)
		switch {
		case err != nil || n < 1 || n > mostTokens || (key != "prompt_tokens" && key != "output_tokens"):
			return fmt.Errorf("--synthetic: %q is not prompt_tokens=N or output_tokens=N, with N from 1 to %d",
				part, mostTokens)
		case key == "prompt_tokens":
			settings.Schedule.SyntheticPromptTokens = n
		case call.gave("max-tokens"):
			return errors.New("give output_tokens or --max-tokens, not both")
		default:
			settings.Request.MaxTokens, settings.Request.IgnoreEOS = n, true
		}
	}
	if settings.Schedule.SyntheticPromptTokens == 0 {
		return errors.New("--synthetic needs prompt_tokens=N")
	}
	return nil
}

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/urfave/cli/v2"

	"speceval/internal/experiment"
	"speceval/internal/report"
	"speceval/internal/result"
	"speceval/specdecode"
)

type verifyOptions struct {
	server, reference serverOptions
	prompts           promptOptions
	verification      experiment.Verification
	temperatures, out string
	json              bool
}

func verifyCommand(con *console) *cli.Command {
	o := verifyOptions{verification: experiment.Verification{Request: experiment.DefaultSettings().Request}}
	v := &o.verification
	const referenceGroup = "Reference:"
	return &cli.Command{
		Name:  "verify",
		Usage: "check that a server's output is still its model's own",
		Description: `Judges every token of greedy and sampled replies, alone and in a batch,
and rescores them by prefill. Exit 0 is a pass, 1 corrupt output, and 4 unchecked. Examples:

   speceval verify
   speceval verify --temperature 1 --concurrency 64
   speceval verify --reference localhost:8001   # the same model without speculation`,
		Flags: slices.Concat(o.server.flags(), o.prompts.flags("all"), []cli.Flag{
			&cli.StringFlag{Category: requestGroup, Name: "temperature", Destination: &o.temperatures, Value: "0,0.7",
				Usage: "check at each of these, as `0,0.7`"},
			&cli.IntFlag{Category: requestGroup, Name: "concurrency", Destination: &v.Concurrency, Value: 16,
				Usage: "check with `N` requests at once, and with one"},
			&cli.IntFlag{Category: requestGroup, Name: "tokens", Destination: &v.Tokens, Value: 6144,
				Usage: "about `N` tokens for each temperature above 0 in a batch; more rule out a smaller bias"},
			&cli.IntFlag{Category: requestGroup, Name: "max-tokens", Destination: &v.Request.MaxTokens, Value: 128,
				Usage: "at most `N` tokens a reply"},
			&cli.StringFlag{Category: requestGroup, Name: "reasoning-effort", Destination: &v.Request.ReasoningEffort,
				Value: v.Request.ReasoningEffort, Usage: "`LEVEL` for the chat template; '' sends none"},
			&cli.StringFlag{Category: referenceGroup, Name: "reference", Destination: &o.reference.target,
				Usage: "rescore the replies on the server at `URL`", DefaultText: "the target itself"},
			&cli.StringFlag{Category: referenceGroup, Name: "reference-model", Destination: &o.reference.model,
				Usage: "its model's `NAME`", DefaultText: "the served one"},
			&cli.StringFlag{Category: referenceGroup, Name: "reference-api-key", Destination: &o.reference.apiKey,
				EnvVars: []string{"SPECEVAL_REFERENCE_API_KEY"}, Usage: "its `KEY`"},
			jsonFlag(&o.json),
			&cli.StringFlag{Name: "out", Destination: &o.out, TakesFile: true, Usage: "also write the JSON to `FILE`"},
		}),
		Action: action(con, o.run),
	}
}

func (o *verifyOptions) run(ctx context.Context, call invocation) error {
	v, err := o.complete(call)
	if err != nil {
		return err
	}
	p := &progress{console: call.console}
	verified, err := experiment.Verify(ctx, v, p.show)
	p.clearBar()
	if err != nil {
		return err
	}
	err = call.print(report.Verification(verified), o.json)
	if o.out != "" {
		write := func(w io.Writer) error { return json.NewEncoder(w).Encode(verified.OutputCheck) }
		err = errors.Join(err, result.Replace(o.out, write))
	}
	switch {
	case verified.IsCorrupt():
		return exitError{exitRegression, err}
	case err == nil && verified.Verdict != specdecode.Pass:
		return exitError{code: exitInconclusive}
	}
	return failed(err)
}

// complete adds what needs parsing or checking.
func (o *verifyOptions) complete(call invocation) (v experiment.Verification, err error) {
	const leastTokens, mostTokens, mostAtOnce = 256, 1 << 20, 4096
	v = o.verification
	v.Temperatures, err = parseList("temperature", o.temperatures, 0, 100)
	err = cmp.Or(call.noArguments(), err, inRange(call, "concurrency", v.Concurrency, 1, mostAtOnce),
		inRange(call, "tokens", v.Tokens, leastTokens, mostTokens),
		inRange(call, "max-tokens", v.Request.MaxTokens, 4, mostTokens))
	if err != nil {
		return v, err
	}
	spec := experiment.Spec{Inputs: []string{o.server.caCert}}
	if err := o.prompts.addTo(&spec, call); err != nil {
		return v, err
	}
	v.Prompts = spec.Prompts
	if o.out != "" {
		if err := result.CheckDerived(o.out, nil, spec.Inputs...); err != nil {
			return v, err
		}
	}
	if v.Target, err = o.server.address(call); err != nil {
		return v, err
	}
	if !call.gave("reference") {
		if call.gave("reference-model") {
			return v, errors.New("--reference-model needs --reference")
		}
		return v, nil
	}
	reference, err := o.reference.beside(o.server, "reference", "reference-").address(call)
	reference.NoMetrics = true
	v.Reference = &reference
	return v, err
}

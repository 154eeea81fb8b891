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
	"speceval/specdecode/gate"
)

type gateOptions struct {
	server                    serverOptions
	push                      pushOptions
	baselines, labels         cli.StringSlice
	tolerance, speedTolerance string
	out, junit, markdown      string
	json, noOutputCheck       bool
}

func gateCommand(con *console) *cli.Command {
	var o gateOptions
	return &cli.Command{
		Name:      "gate",
		Usage:     "fail if speculation has got worse than in a baseline",
		ArgsUsage: "[CANDIDATE]",
		Description: `Replays the baseline's prompts against a server until the answer is clear, or judges a file.
Exit 0 is a pass, 1 a regression, 2 runs that cannot be compared, 3 a failed measurement,
and 4 too few prompts to tell. Examples:

   speceval run --per-cat 20 --logprobs --out baseline.json   # once
   speceval gate --baseline baseline.json --junit gate.xml    # every night
   speceval gate --baseline baseline.json tonight.json`,
		Flags: slices.Concat([]cli.Flag{
			&cli.StringSliceFlag{Name: "baseline", Destination: &o.baselines,
				Usage: "a complete run in `FILE`; repeat it with other nights' runs to gate speed by their spread"},
			&cli.StringFlag{Name: "tolerance", Destination: &o.tolerance,
				Value: fmt.Sprintf("%g%%", 100*gate.DefaultTolerance),
				Usage: "the `PERCENT` that tokens per step may fall; a category may fall twice as far"},
			&cli.StringFlag{Name: "speed-tolerance", Destination: &o.speedTolerance,
				Usage: "the `PERCENT` that step time may rise, or off",
				DefaultText: fmt.Sprintf("%g%%, or the spread of three or more baselines",
					100*gate.DefaultSpeedTolerance)},
			jsonFlag(&o.json),
			&cli.StringFlag{Name: "junit", Destination: &o.junit, Usage: "write the checks to `FILE` as JUnit XML"},
			&cli.StringFlag{Name: "markdown", Destination: &o.markdown, EnvVars: []string{stepSummaryVariable},
				Usage: "write a summary to `FILE`"},
			&cli.StringFlag{Name: "out", Destination: &o.out, Usage: "save what was measured to `FILE`"},
			noOutputCheckFlag(&o.noOutputCheck), labelFlag(&o.labels), o.push.flag(),
		}, o.server.flags()),
		Action: action(con, o.run),
	}
}

func (o *gateOptions) run(ctx context.Context, call invocation) error {
	inputs := slices.Concat(o.baselines.Value(), call.args, []string{o.server.caCert})
	// Last night's files go first, so that no failure, not even a kill, can leave them to speak for tonight.
	err := o.checkOutputs(inputs)
	if err := o.writeFiles(report.NoGate("the gate did not finish"), false); err != nil {
		return err
	}
	labels, labelErr := parseLabels(o.labels.Value())
	err = cmp.Or(err, labelErr)
	var outcome report.Gate
	if err == nil {
		outcome, err = o.judge(ctx, call, labels, inputs)
	}
	if err != nil {
		return errors.Join(err, o.writeFiles(report.NoGate(err.Error()), true))
	}
	defer o.push.send(ctx, call, outcome.Judged(labels))
	return o.announce(call, outcome)
}

func (o *gateOptions) judge(
	ctx context.Context, call invocation, labels map[string]string, inputs []string,
) (none report.Gate, err error) {
	limits, err := o.limits(call)
	if err := cmp.Or(o.checkArguments(call), o.push.open(call, o.server), err); err != nil {
		return none, err
	}
	baselines, err := openResults(o.baselines.Value())
	if err != nil {
		return none, err
	}
	g, err := gate.New(result.Runs(baselines), limits)
	if err != nil {
		return none, err
	}
	if len(call.args) > 0 {
		return gateFile(g, baselines[0], call.args[0])
	}
	spec, err := experiment.Like(baselines[0])
	if err != nil {
		return none, err
	}
	spec.Gate, spec.Inputs, spec.SkipOutputCheck = g, inputs, o.noOutputCheck
	spec.Settings.Labels, spec.Provenance = labels, buildProvenance()
	return o.gateServer(ctx, call, spec, baselines[0])
}

func (o *gateOptions) checkArguments(call invocation) error {
	switch live := call.firstGiven("target", "port", "out"); {
	case len(o.baselines.Value()) == 0:
		return errors.New("gate needs --baseline FILE: " +
			"make one with `speceval run --per-cat 20 --out baseline.json`")
	case len(call.args) > 1:
		return fmt.Errorf("gate judges one file, not %d: put --baseline before each baseline", len(call.args))
	case len(call.args) == 1 && live != "":
		return fmt.Errorf("--%s is for measuring a server, and %s is already measured: give one or the other",
			live, call.args[0])
	}
	return nil
}

func (o *gateOptions) limits(call invocation) (limits gate.Limits, err error) {
	var ok bool
	limits.Tolerance, ok = parseShare(o.tolerance)
	if !ok || limits.Tolerance >= 0.5 {
		return limits, fmt.Errorf("--tolerance %s: give a percentage above 0%% and below 50%%, such as 3%%",
			o.tolerance)
	}
	limits.IgnoreSpeed = o.speedTolerance == "off"
	if limits.IgnoreSpeed || !call.gave("speed-tolerance") {
		return limits, nil
	}
	if limits.SpeedTolerance, ok = parseShare(o.speedTolerance); !ok {
		return limits, fmt.Errorf("--speed-tolerance %s: give a percentage above 0%%, such as 20%%, or off",
			o.speedTolerance)
	}
	return limits, nil
}

// parseShare reads "3%" or "0.03". A bare "3" could be meant either way, and is refused.
func parseShare(text string) (share float64, ok bool) {
	const most = 100 // times as slow
	number, percent := strings.CutSuffix(text, "%")
	share, err := strconv.ParseFloat(number, 64)
	if percent {
		share /= 100
	}
	return share, err == nil && share > 0 && share <= most && (percent || share < 1)
}

func gateFile(g *gate.Gate, baseline *result.File, path string) (report.Gate, error) {
	candidate, err := result.Open(path)
	if err != nil {
		return report.Gate{}, err
	}
	j, err := g.JudgeStored(candidate.Run())
	return report.NewGate(j, baseline, candidate), err
}

// gateServer replays the baseline until the answer is clear.
func (o *gateOptions) gateServer(
	ctx context.Context, call invocation, spec experiment.Spec, baseline *result.File,
) (outcome report.Gate, err error) {
	address, err := o.server.address(call)
	if err != nil {
		return outcome, err
	}
	address.Model = cmp.Or(address.Model, baseline.Model) // which may be an adapter, and not the served one
	spec.Targets = []experiment.Target{{Address: address, Out: o.out}}
	measured, err := call.measure(ctx, spec)
	if measured.Judgement == nil {
		return outcome, err
	}
	outcome = report.NewGate(*measured.Judgement, baseline, measured.Candidate())
	// The server is named, since the file that it was measured into may not be kept.
	outcome.Candidate = cmp.Or(cmp.Or(measured.Candidate(), &result.File{}).Server.URL, "the server")
	return outcome, nil
}

package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"speceval/internal/report"
	"speceval/internal/result"
	"speceval/specdecode"
	"speceval/specdecode/compare"
	"speceval/specdecode/gate"
)

func gateCommand(con *console) *cli.Command {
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
			&cli.StringSliceFlag{Name: "baseline", Usage: "a complete run in `FILE`; repeat it with other nights' runs to gate speed by their spread"},
			&cli.StringFlag{Name: "tolerance", Value: fmt.Sprintf("%g%%", 100*gate.DefaultTolerance),
				Usage: "the `PERCENT` that tokens per step may fall; a category may fall twice as far"},
			&cli.StringFlag{Name: "speed-tolerance", Usage: "the `PERCENT` that step time may rise, or off",
				DefaultText: fmt.Sprintf("%g%%, or the spread of three or more baselines", 100*gate.DefaultSpeedTolerance)},
			&cli.BoolFlag{Name: "json", Usage: "print one JSON value"},
			&cli.StringFlag{Name: "junit", Usage: "write the checks to `FILE` as JUnit XML"},
			&cli.StringFlag{Name: "markdown", EnvVars: []string{stepSummaryVariable}, Usage: "write a summary to `FILE`"},
			&cli.StringFlag{Name: "out", Usage: "save what was measured to `FILE`"},
			labelFlag(), pushFlag(),
		}, connectionFlags()),
		Action: func(c *cli.Context) error { return runGate(c, con) },
	}
}

func runGate(c *cli.Context, con *console) error {
	labels, err := readLabels(c)
	if err := cmp.Or(err, checkGateArguments(c), checkPush(c)); err != nil {
		return err
	}
	limits, err := gateLimits(c)
	if err != nil {
		return err
	}
	inputs := slices.Concat(c.StringSlice("baseline"), c.Args().Slice())
	if err := checkGateOutputs(c, inputs); err != nil {
		return err
	}
	baselines, err := openResults(c.StringSlice("baseline"))
	if err != nil {
		return err
	}
	g, err := newGate(baselines, limits)
	if err != nil {
		return err
	}
	var outcome report.Gate
	if c.Args().Present() {
		outcome, err = gateFile(g, baselines[0], c.Args().First())
	} else {
		outcome, err = gateServer(c, con, g, baselines[0], labels, inputs)
	}
	if err != nil {
		return err
	}
	defer push(c, con, outcome.Judged(labels))
	return announce(c, con, outcome)
}

func checkGateArguments(c *cli.Context) error {
	switch {
	case len(c.StringSlice("baseline")) == 0:
		return errors.New("gate needs --baseline FILE: make one with `speceval run --per-cat 20 --out baseline.json`")
	case c.NArg() > 1:
		return fmt.Errorf("gate judges one file, not %d: put --baseline before each baseline", c.NArg())
	case c.NArg() == 1:
		for _, live := range []string{"target", "port", "out"} {
			if c.IsSet(live) {
				return fmt.Errorf("--%s is for measuring a server, and %s is already measured: give one or the other", live, c.Args().First())
			}
		}
	}
	return nil
}

func gateLimits(c *cli.Context) (limits gate.Limits, err error) {
	var ok bool
	if limits.Tolerance, ok = parseShare(c.String("tolerance")); !ok || limits.Tolerance >= 0.5 {
		return limits, fmt.Errorf("--tolerance %s: give a percentage above 0%% and below 50%%, such as 3%%", c.String("tolerance"))
	}
	speed := c.String("speed-tolerance")
	if limits.IgnoreSpeed = speed == "off"; limits.IgnoreSpeed || !c.IsSet("speed-tolerance") {
		return limits, nil
	}
	if limits.SpeedTolerance, ok = parseShare(speed); !ok {
		return limits, fmt.Errorf("--speed-tolerance %s: give a percentage above 0%%, such as 20%%, or off", speed)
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

func newGate(baselines []*result.File, limits gate.Limits) (*gate.Gate, error) {
	runs := make([]specdecode.Run, len(baselines))
	for i, f := range baselines {
		problem := ""
		switch {
		case f.Kind != result.KindRun:
			problem = "it is a load test, which `speceval compare` can weigh"
		case f.Status == result.StoppedEarly:
			problem = "a gate stopped it early; make one with `speceval run`"
		case f.Status != result.Complete:
			problem = "it is unfinished; complete it with `speceval run --resume`"
		case f.Gate != nil && f.Gate.Verdict == string(specdecode.Regression):
			problem = "it failed a gate; to accept the change, make a new one with `speceval run`"
		case slices.ContainsFunc(baselines[:i], func(other *result.File) bool { return sameTimings(f, other) }):
			problem = "the same run is given twice, which would hide the spread between nights"
		}
		if problem != "" {
			return nil, fmt.Errorf("%s cannot be a baseline: %s", f.Path, problem)
		}
		if _, err := compare.Check(baselines[0].Run(), f.Run()); err != nil {
			return nil, err
		}
		runs[i] = f.Run()
	}
	g, err := gate.New(runs, limits)
	if err != nil {
		return nil, fmt.Errorf("cannot gate against %s: %w", baselines[0].Path, err)
	}
	return g, nil
}

func sameTimings(a, b *result.File) bool {
	return slices.EqualFunc(a.Records, b.Records, func(x, y specdecode.Record) bool { return x.Seconds == y.Seconds && x.Started.Equal(y.Started) })
}

func gateFile(g *gate.Gate, baseline *result.File, path string) (report.Gate, error) {
	candidate, err := result.Open(path)
	if err != nil {
		return report.Gate{}, err
	}
	if _, err := compare.Check(baseline.Run(), candidate.Run()); err != nil {
		return report.Gate{}, err
	}
	unfinished := gate.Unjudged(candidate.Records, fmt.Sprintf(
		"%s is unfinished, with %d of the baseline's %s", path, len(candidate.Records), specdecode.Plural(len(baseline.Records), "request")))
	j := &unfinished
	switch candidate.Status {
	case result.Complete:
		*j, err = g.Judge(candidate.Run())
	case result.StoppedEarly:
		// It counts only if it reaches a point at which this gate would have stopped too.
		var early *gate.Judgement
		if early, err = g.Look(candidate.Run()); early != nil {
			j = early
		}
	}
	return report.NewGate(*j, baseline, candidate), err
}

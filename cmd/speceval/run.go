package main

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"speceval/internal/bench"
	"speceval/internal/report"
	"speceval/internal/result"
	"speceval/prompts"
	"speceval/specdecode"
)

const (
	baselineGroup = "Second server:"
	baselineName  = "baseline " // as it begins a progress line
)

func runCommand(con *console) *cli.Command {
	return &cli.Command{
		Name:  "run",
		Usage: "measure tau, acceptance by position and tokens/s by category",
		Description: `Sends prompts one at a time, and reads the server's counters around each.

   speceval run
   speceval run --port 8001 --per-cat 20 --out baseline.json
   speceval run --prompts spec-bench.jsonl --baseline-target localhost:8001`,
		Flags: slices.Concat(connectionFlags(), promptFlags("6"), requestFlags(), []cli.Flag{
			&cli.IntFlag{Category: requestGroup, Name: "repeats", Value: 1, Usage: "send each prompt `N` times"},
			&cli.BoolFlag{Category: requestGroup, Name: "logprobs", Usage: "store close rival tokens, so that compare and gate can class forks"},
			outFlag(),
			pushFlag(),
			&cli.BoolFlag{Name: "resume", Usage: "finish the run that is in OUT.partial"},
			&cli.StringFlag{Category: baselineGroup, Name: "baseline-target", Usage: "also measure the server at `URL`, prompt by prompt, and compare"},
			&cli.StringFlag{Category: baselineGroup, Name: "baseline-out", TakesFile: true, Usage: "its result `FILE`", DefaultText: "OUT with -baseline"},
			&cli.StringFlag{Category: baselineGroup, Name: "baseline-model", Usage: "its model's `NAME`", DefaultText: "the served one"},
			&cli.StringFlag{Category: baselineGroup, Name: "baseline-api-key", EnvVars: []string{"SPECEVAL_BASELINE_API_KEY"}, Usage: "its `KEY`"},
			&cli.StringSliceFlag{Category: baselineGroup, Name: "baseline-header", Usage: "its extra `\"Name: value\"`"},
			&cli.StringSliceFlag{Category: baselineGroup, Name: "baseline-metrics-url", Usage: "its metrics `URL`, or none"},
		}),
		Action: func(c *cli.Context) error { return runTo(c, con, outputPath(c)) },
	}
}

func outFlag() cli.Flag {
	return &cli.StringFlag{Name: "out", TakesFile: true, Usage: "the result `FILE`", DefaultText: "a dated name"}
}

// side is one of the servers of a run.
type side struct {
	name, out string
	options   bench.Options
}

// runTo measures into the file out. With out empty nothing is kept.
func runTo(c *cli.Context, con *console, out string) error {
	const mostRepeats = 10000
	if err := cmp.Or(noArguments(c), inRange(c, "repeats", 1, mostRepeats), checkPush(c)); err != nil {
		return err
	}
	if c.Bool("resume") && c.String("out") == "" {
		return errors.New("--resume needs the --out of the unfinished run")
	}
	header := result.File{Kind: result.KindRun}
	var err error
	if header.Settings, err = readSettings(c); err != nil {
		return err
	}
	header.Settings.Repeats = c.Int("repeats")
	if header.Prompts, err = selectPrompts(c, con, &header.Settings); err != nil {
		return err
	}
	sides, err := runSides(c, con, out)
	if err != nil {
		return err
	}
	files, err := measureSides(c, con, header, sides)
	if err != nil {
		return err
	}
	return printRun(con, files)
}

// runSides gives the baseline, if there is one, and then the target.
func runSides(c *cli.Context, con *console, out string) ([]side, error) {
	options, err := serverOptions(c, con)
	if err != nil {
		return nil, err
	}
	if !c.IsSet("baseline-target") {
		for _, name := range []string{"baseline-out", "baseline-model", "baseline-header", "baseline-metrics-url"} {
			if c.IsSet(name) {
				return nil, fmt.Errorf("--%s needs --baseline-target", name)
			}
		}
		return []side{{"", out, options}}, nil
	}
	baseline, err := baselineOptions(c, con)
	baselineOut := c.String("baseline-out")
	if baselineOut == "" && out != "" {
		baselineOut = strings.TrimSuffix(out, filepath.Ext(out)) + "-baseline" + filepath.Ext(out)
	} else if baselineOut != "" && filepath.Clean(baselineOut) == filepath.Clean(out) {
		return nil, errors.New("--out and --baseline-out name the same file")
	}
	return []side{{baselineName, baselineOut, baseline}, {"candidate ", out, options}}, err
}

// measureSides runs header's prompts on each side, and saves each side's file.
func measureSides(c *cli.Context, con *console, header result.File, sides []side) ([]*result.File, error) {
	var measurements []*measurement
	var files []*result.File
	for _, s := range sides {
		m, err := claim(con, s.out, c.Bool("resume"), c.String("prompts"), c.String("ca-cert"))
		if err != nil {
			return nil, err
		}
		defer m.close()
		m.name, m.resumeHint = s.name, fmt.Sprintf(": run the same command with --resume --out %s", sides[len(sides)-1].out)
		measurements, files = append(measurements, m), append(files, m.file())
	}
	if len(sides) > 1 {
		// Two servers that take turns are never more than a request apart.
		if a, b := len(files[0].Records), len(files[1].Records); max(a-b, b-a) > 1 {
			return nil, fmt.Errorf("cannot resume: the baseline's journal has %d requests and the candidate's %d, so they would not be measured in turn", a, b)
		}
		header.Settings.Pairing = cmp.Or(files[0].Settings.Pairing, files[1].Settings.Pairing, rand.Text())
	}
	for i, m := range measurements {
		if err := m.connect(c.Context, sides[i].options, header); err != nil {
			return nil, err
		}
		if err := checkEffort(c, m); err != nil {
			return nil, err
		}
	}
	defer push(c, con, files[len(files)-1])
	plan := bench.Plan{Prompts: prompts.Interleave(header.Prompts), Repeats: header.Settings.Repeats}
	if err := sendPlan(c.Context, con, plan, measurements...); err != nil {
		return nil, err
	}
	for _, m := range measurements {
		if err := m.finish(result.Complete); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// checkEffort refuses to drop a setting that the user gave.
func checkEffort(c *cli.Context, m *measurement) error {
	if effort := c.String("reasoning-effort"); c.IsSet("reasoning-effort") && effort != m.header.Settings.Request.ReasoningEffort {
		return fmt.Errorf(`it is not known how this server (%s) takes --reasoning-effort: send its own field, as in --extra-body '{"reasoning_effort":%q}'`,
			m.target.Client.Engine.Name, effort)
	}
	return nil
}

// printRun shows the last file, compared with the first if there are two, and ends in its RESULT line.
func printRun(con *console, files []*result.File) (err error) {
	candidate := files[len(files)-1]
	tables := []report.Table{report.RunTable(candidate)}
	warnings := candidate.Warnings
	if len(files) > 1 {
		var comparison report.Comparison
		if comparison, err = compareFiles(files); err == nil {
			tables[0].Notes = nil // the comparison has the better sentence
			tables = append(tables, comparison.Tables()...)
			// It repeats those of each file's warnings that bear on it.
			warnings = slices.Concat(slices.DeleteFunc(slices.Clone(warnings), func(w specdecode.Warning) bool {
				return slices.ContainsFunc(comparison.Warnings, func(c specdecode.Warning) bool { return strings.HasSuffix(c.Message, w.Message) })
			}), comparison.Warnings)
		}
	}
	con.warn(warnings)
	fmt.Fprintln(con.err)
	con.printTables(tables)
	fmt.Fprintf(con.out, "\n%s\n", candidate.Line())
	return err
}

package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"speceval/internal/bench"
	"speceval/internal/report"
	"speceval/internal/result"
	"speceval/prompts"
	"speceval/specdecode"
)

func loadCommand(con *console) *cli.Command {
	return &cli.Command{
		Name:  "load",
		Usage: "measure latency, throughput and acceptance under concurrency",
		Description: `Runs one level for each concurrency or rate. Compare two such files to see where speculation stops paying.

   speceval load --concurrency 1,4,16 --max-tokens 256 --out sweep.json
   speceval load --synthetic prompt_tokens=512,output_tokens=128 --rate 2 --max-seconds 100`,
		Flags: slices.Concat(connectionFlags(), promptFlags("all"), requestFlags(), scheduleFlags(), []cli.Flag{
			&cli.StringFlag{Category: promptGroup, Name: "prompt", Usage: "send this `TEXT` in every request"},
			&cli.StringFlag{Category: promptGroup, Name: "suffix", Usage: "`TEXT` to append to every prompt"},
			&cli.StringFlag{Category: promptGroup, Name: "synthetic", Usage: "made-up prompts, as `prompt_tokens=512,output_tokens=128`"},
			&cli.BoolFlag{Name: "show-replies", Usage: "print and store the replies"},
			outFlag(),
		}),
		Action: func(c *cli.Context) error { return load(c, con) },
	}
}

func load(c *cli.Context, con *console) error {
	if err := noArguments(c); err != nil {
		return err
	}
	header := result.File{Kind: result.KindLoad}
	var err error
	if header.Settings, err = readSettings(c); err != nil {
		return err
	}
	levels, err := readSchedule(c, &header.Settings)
	if err != nil {
		return err
	}
	if header.Prompts, err = loadPrompts(c, con, &header.Settings, levels); err != nil {
		return err
	}
	options, err := serverOptions(c, con)
	if err != nil {
		return err
	}
	m, err := claim(con, outputPath(c), false, c.String("prompts"), c.String("ca-cert"))
	if err != nil {
		return err
	}
	defer m.close()
	if err := m.connect(c.Context, options, header); err != nil {
		return err
	}
	if err := checkEffort(c, m); err != nil {
		return err
	}
	if err := m.warm(c.Context, header.Prompts); err != nil {
		return err
	}
	if err := runLevels(c, m, levels); err != nil {
		return m.explain(err)
	}
	if err := m.finish(result.Complete); err != nil {
		return err
	}
	con.warn(m.file().Warnings)
	fmt.Fprintln(con.err)
	con.printTables(report.LoadTables(m.file()))
	return nil
}

func runLevels(c *cli.Context, m *measurement, levels []bench.Schedule) (err error) {
	con := m.con
	if tokens := m.header.Settings.Schedule.SyntheticPromptTokens; tokens > 0 {
		if m.header.Prompts, err = m.target.Synthesize(c.Context, tokens, func(p prompts.Prompt) prompts.Prompt { return dress(c, p) }); err != nil {
			return err
		}
		if err := m.journal.SetHeader(m.header); err != nil {
			return err
		}
	}
	workload := bench.Workload{Prompts: prompts.Interleave(m.header.Prompts), KeepReplies: c.Bool("show-replies"), OnDone: con.advanceBar}
	for _, schedule := range levels {
		name := specdecode.Load{Concurrency: schedule.Concurrency, Rate: schedule.Rate}.Name()
		con.startBar(cmp.Or(schedule.MaxRequests, -1), name)
		level, err := m.target.Load(c.Context, schedule, workload)
		con.stopBar()
		if err != nil {
			return err
		}
		if err := cmp.Or(m.journal.AddLevel(level), m.saveHeader()); err != nil {
			return err
		}
		con.Note(fmt.Sprintf("%s: %d completed, %d failed, %.1f tokens/s", name, level.Completed, level.Failed, *level.OutputTokensPerS))
		if workload.KeepReplies {
			for i, r := range level.Records {
				fmt.Fprintf(con.out, "--- reply %d, %s\n%s\n\n", i+1, report.RequestLine(r), r.Output())
			}
		}
	}
	return nil
}

// loadPrompts gives the prompts that every level will reach, or none if they are to be made up.
func loadPrompts(c *cli.Context, con *console, settings *result.Settings, levels []bench.Schedule) ([]prompts.Prompt, error) {
	for _, source := range []string{"prompt", "synthetic"} {
		for _, other := range []string{"prompt", "prompts", "categories", "per-cat", "offset"} {
			if source != other && c.IsSet(source) && c.IsSet(other) {
				return nil, fmt.Errorf("give --%s or --%s, not both", source, other)
			}
		}
	}
	if c.IsSet("synthetic") {
		return nil, readSynthetic(c, settings)
	}
	if c.IsSet("prompt") {
		if strings.TrimSpace(c.String("prompt")) == "" {
			return nil, errors.New("--prompt is empty")
		}
		p := prompts.Prompt{ID: []byte(`"prompt"`), Category: "default", Messages: []prompts.Message{prompts.NewMessage("user", c.String("prompt"))}}
		return []prompts.Prompt{dress(c, p)}, nil
	}
	chosen, err := selectPrompts(c, con, settings)
	if err != nil {
		return nil, err
	}
	// A level that sent other prompts than the rest would seem to change acceptance.
	reached := len(chosen)
	for _, level := range levels {
		reached = min(reached, cmp.Or(level.MaxRequests, reached))
	}
	return prompts.Interleave(chosen)[:reached], nil
}

func readSynthetic(c *cli.Context, settings *result.Settings) error {
	const mostTokens = 1 << 22
	for part := range strings.SplitSeq(c.String("synthetic"), ",") {
		key, value, _ := strings.Cut(strings.TrimSpace(part), "=")
		n, err := strconv.Atoi(value)
		switch {
		case err != nil || n < 1 || n > mostTokens || (key != "prompt_tokens" && key != "output_tokens"):
			return fmt.Errorf("--synthetic: %q is not prompt_tokens=N or output_tokens=N, with N from 1 to %d", part, mostTokens)
		case key == "prompt_tokens":
			settings.Schedule.SyntheticPromptTokens = n
		case c.IsSet("max-tokens"):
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

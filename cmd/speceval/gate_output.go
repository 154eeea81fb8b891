package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"speceval/internal/report"
	"speceval/internal/result"
	"speceval/specdecode"
)

// stepSummaryVariable names the file that GitHub Actions shows on a job's page.
const stepSummaryVariable = "GITHUB_STEP_SUMMARY"

// checkGateOutputs finds a bad path before any GPU time is spent.
func checkGateOutputs(c *cli.Context, inputs []string) error {
	writer := map[string]string{}
	for _, flag := range []string{"out", "junit", "markdown"} {
		if c.String(flag) == "" {
			continue
		}
		if err := result.CheckOutput(c.String(flag), inputs...); err != nil {
			return err
		}
		path, err := filepath.Abs(c.String(flag))
		if err != nil {
			return err
		}
		if other := writer[path]; other != "" {
			return fmt.Errorf("--%s and --%s both name %s: give each its own file", other, flag, c.String(flag))
		}
		writer[path] = flag
	}
	return nil
}

// announce gives the verdict in every format that was asked for, and as the exit code.
func announce(c *cli.Context, con *console, outcome report.Gate) error {
	con.warn(outcome.Warnings)
	var err error
	if c.Bool("json") {
		err = printJSON(con, outcome)
	} else {
		_, err = fmt.Fprint(con.out, outcome.Table().Text())
	}
	if path := c.String("junit"); path != "" {
		err = errors.Join(err, result.Replace(path, outcome.WriteJUnit))
	}
	if path := c.String("markdown"); path != "" {
		err = errors.Join(err, writeSummary(path, outcome.Markdown()))
	}
	switch {
	case outcome.Verdict == specdecode.Regression:
		return exitError{exitRegression, err}
	case outcome.Verdict == specdecode.Invalid || err != nil:
		return exitError{exitFailed, err}
	case outcome.Verdict == specdecode.Inconclusive:
		return exitError{code: exitInconclusive}
	}
	return nil
}

// writeSummary adds to GitHub's summary, which other commands share, and replaces any other file.
func writeSummary(path, text string) error {
	write := func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	}
	if path != os.Getenv(stepSummaryVariable) {
		return result.Replace(path, write)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}

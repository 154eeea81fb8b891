package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"speceval/internal/report"
	"speceval/internal/result"
	"speceval/specdecode"
)

// stepSummaryVariable names the file that GitHub Actions shows on a job's page.
const stepSummaryVariable = "GITHUB_STEP_SUMMARY"

// checkOutputs finds bad paths before any GPU time is spent. It drops them, so that the other files can say so.
func (o *gateOptions) checkOutputs(inputs []string) (problems error) {
	writer := map[string]string{}
	for _, output := range []struct {
		flag string
		path *string
	}{{"junit", &o.junit}, {"markdown", &o.markdown}, {"out", &o.out}} {
		if *output.path == "" {
			continue
		}
		path, err := filepath.Abs(*output.path)
		isMeasurement := func(*result.File) bool { return output.flag == "out" }
		err = cmp.Or(result.CheckDerived(*output.path, isMeasurement, inputs...), err)
		if other := writer[path]; other != "" {
			err = fmt.Errorf("--%s and --%s both name %s: give each its own file", other, output.flag, *output.path)
		}
		writer[path] = output.flag
		if err != nil {
			problems, *output.path = cmp.Or(problems, err), ""
		}
	}
	return problems
}

// announce gives the verdict in every format that was asked for, and as the exit code.
func (o *gateOptions) announce(call invocation, outcome report.Gate) error {
	err := o.writeFiles(outcome, true) // first, since a closed stdout ends the program
	call.warn(outcome.Warnings)
	err = errors.Join(err, call.print(outcome, o.json))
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

// writeFiles gives GitHub's summary only the final outcome, since what is added to it stays.
func (o *gateOptions) writeFiles(outcome report.Gate, final bool) (err error) {
	if o.junit != "" {
		err = result.Replace(o.junit, outcome.WriteJUnit)
	}
	if o.markdown != "" && (final || o.markdown != os.Getenv(stepSummaryVariable)) {
		err = errors.Join(err, writeSummary(o.markdown, outcome.Markdown()))
	}
	return err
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

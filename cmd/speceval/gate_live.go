package main

import (
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"speceval/internal/report"
	"speceval/internal/result"
	"speceval/specdecode"
	"speceval/specdecode/gate"
)

// gateServer replays the baseline until the answer is clear.
func gateServer(c *cli.Context, con *console, g *gate.Gate, baseline *result.File, labels map[string]string, inputs []string) (report.Gate, error) {
	if len(baseline.Prompts) == 0 {
		return report.Gate{}, fmt.Errorf("%s holds no prompts to replay: measure the server with `speceval run`, and give gate that file too", baseline.Path)
	}
	var j *gate.Judgement
	var candidate *result.File
	m, err := replay(c, con, baseline, labels, inputs, func(soFar *result.File) (stop bool, err error) {
		candidate = soFar
		j, err = g.Look(soFar.Run())
		return j != nil, err
	})
	if m != nil {
		defer m.close()
	}
	if exit, ok := errors.AsType[exitError](err); ok && exit.code == exitFailed {
		return unjudged(baseline, candidate, err), nil
	}
	if err != nil {
		return report.Gate{}, err
	}

	candidate = m.file()
	status := result.StoppedEarly
	if j == nil {
		status, j = result.Complete, new(gate.Judgement)
		if *j, err = g.Judge(candidate.Run()); err != nil {
			return report.Gate{}, err
		}
	}
	candidate.Gate = &result.Verdict{Verdict: string(j.Verdict)}
	if err := m.finish(status); err != nil {
		return unjudged(baseline, candidate, err), nil
	}
	return liveOutcome(*j, baseline, candidate), nil
}

// liveOutcome names the server, since the file that it was measured into may not be kept.
func liveOutcome(j gate.Judgement, baseline, candidate *result.File) report.Gate {
	outcome := report.NewGate(j, baseline, candidate)
	outcome.Candidate = "the server"
	if candidate != nil {
		outcome.Candidate = candidate.Server.URL
	}
	return outcome
}

func unjudged(baseline, candidate *result.File, cause error) report.Gate {
	var records []specdecode.Record
	if candidate != nil {
		records = candidate.Records
	}
	return liveOutcome(gate.Unjudged(records, cause.Error()), baseline, candidate)
}

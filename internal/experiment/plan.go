package experiment

import (
	"cmp"
	"context"
	"fmt"

	"speceval/internal/bench"
	"speceval/internal/result"
	"speceval/prompts"
	"speceval/specdecode/stats"
)

// measureRun sends the prompts. A gate has its first look before any GPU time is spent, and more as it goes.
func (e *experiment) measureRun(ctx context.Context) (result.Status, error) {
	var refusal error
	decided := func() bool {
		if e.Gate != nil {
			e.Judgement, refusal = e.Gate.Look(e.Candidate().Run())
		}
		return e.Judgement != nil || refusal != nil
	}
	if !decided() {
		plan := e.plan()
		plan.Enough = decided
		if err := e.sendPlan(ctx, plan); err != nil {
			return "", err
		}
		for _, r := range e.recorders {
			r.checkState(ctx)
		}
	}
	if e.Gate == nil || refusal != nil {
		return result.Complete, refusal
	}
	status := result.StoppedEarly
	if e.Judgement == nil {
		j, err := e.Gate.Judge(e.Candidate().Run())
		if err != nil {
			return "", err
		}
		status = result.Complete
		e.Judgement = &j
	}
	e.Judgement = cmp.Or(e.Gate.RefuseRemembered(e.Candidate().Run()), e.Judgement)
	e.Candidate().Gate = &result.Verdict{Verdict: e.Judgement.Verdict}
	return status, nil
}

// plan cuts the prompts by their depth in each category. A gate's batches go in rounds that double, and it looks
// after each: it never sees a reply before all that come earlier, or the short ones would decide.
func (e *experiment) plan() bench.Plan {
	plan := bench.Plan{Repeats: max(e.Settings.Repeats, 1), Replay: e.Replay, Concurrency: e.Settings.Concurrency}
	plan.InPasses = e.Gate == nil
	categories := stats.GroupBy(e.Prompts, func(p prompts.Prompt) string { return p.Category })
	between := func(from, to int) (part []prompts.Prompt) {
		for _, category := range categories {
			part = append(part, category[min(from, len(category)):min(to, len(category))]...)
		}
		return prompts.Interleave(part)
	}
	depth := len(e.Prompts)
	if plan.Concurrency > 1 {
		depth = e.Settings.Timed
	}
	plan.Alone = between(0, depth)
	for step := plan.Concurrency; len(between(depth, depth+1)) > 0; step *= 2 {
		if e.Gate == nil || len(between(depth+step+step/2, depth+step+step/2+1)) == 0 { // no round of a few stragglers
			step = len(e.Prompts)
		}
		plan.Rounds = append(plan.Rounds, between(depth, depth+step))
		depth += step
	}
	return plan
}

// sendPlan warms each server that has work left, and sends it the plan's requests.
func (e *experiment) sendPlan(ctx context.Context, plan bench.Plan) error {
	alone, batched := plan.Requests(plan.Alone), plan.Requests(plan.Rounds...)
	var lanes []bench.Lane
	var doneAlone, doneBatched int
	for _, r := range e.recorders {
		done := len(r.File.Records)
		doneAlone, doneBatched = doneAlone+min(done, alone), doneBatched+max(done-alone, 0)
		if done < alone+batched {
			if err := r.driver.Warm(ctx); err != nil {
				return r.explain(err)
			}
		}
		lanes = append(lanes, bench.Lane{
			Driver: r.driver, Done: r.File.Records, OnRecord: r.addRecord, OnBatch: r.addBatch,
			OnDiscard: r.addDiscarded, OnProgress: func(replies int) { e.notify(Event{Ticks: replies}) },
		})
	}
	runner, stage := bench.NewRunner(plan, lanes...), "measuring"
	if batched > 0 {
		stage = "one at a time"
	}
	e.notify(Event{Stage: stage, Done: doneAlone, Total: alone * len(lanes)})
	enough, err := runner.SendAlone(ctx)
	if err == nil && !enough && batched > 0 {
		stage = fmt.Sprintf("%d at once", plan.Concurrency)
		e.notify(Event{Stage: stage, Done: doneBatched, Total: batched * len(lanes)})
		err = runner.SendRounds(ctx)
	}
	return e.recorders[len(lanes)-1].explain(err)
}

package experiment

import (
	"context"
	"errors"
	"math"
	"reflect"
	"slices"

	"speceval/internal/result"
	"speceval/prompts"
	"speceval/specdecode"
	"speceval/specdecode/verify"
)

const checkInterrupted = "speceval was stopped before it had made the check"

// planOutputCheck reports whether a server's output is to be checked. Until it has been, its file says that it
// was not.
func (e *experiment) planOutputCheck(r *recorder) bool {
	switch {
	case r.File.Setup().Speculation == specdecode.SpeculationOff:
	case e.SkipOutputCheck:
		r.File.OutputCheck = specdecode.NotChecked("the check was turned off")
	case e.Settings.Warmup == 0:
		r.File.OutputCheck = specdecode.NotChecked("the check is skipped when there are no warm-ups")
	default:
		r.File.OutputCheck = specdecode.NotChecked(checkInterrupted)
		if r.File.Gate != nil && r.File.Gate.Verdict == specdecode.Pass {
			r.File.Gate.Verdict = specdecode.Invalid
		}
		return true
	}
	return false
}

// checkFinished resumes a run whose measurements are complete. All that can be left of it is the check.
func (e *experiment) checkFinished(ctx context.Context) error {
	due := slices.DeleteFunc(slices.Clone(e.recorders), func(r *recorder) bool {
		return e.SkipOutputCheck || !reflect.DeepEqual(r.File.OutputCheck, specdecode.NotChecked(checkInterrupted))
	})
	if len(due) == 0 {
		e.notify(Event{Note: e.Candidate().Path + " is complete already, so there is nothing to do"})
	}
	for _, r := range due {
		if err := r.driver.Warm(ctx); err != nil { // which shows that the drafter is still the same
			return r.explain(err)
		}
		if err := e.checkOutput(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

// checkOutput makes the quick check, and saves the finished file again with it. A server that fails now leaves
// the output unchecked, and the measurement good.
func (e *experiment) checkOutput(ctx context.Context, r *recorder) error {
	f := r.File
	c := checker{server: r.driver.Server, request: f.Settings.Request, prompts: prompts.ForOutputCheck()}
	condition := verify.Condition{Temperature: c.request.Temperature, Concurrency: f.Run().PeakInFlight()}
	// Longer replies give a drafter more to go on, and more replies vary more.
	const shortReply, shortestInBatch = 48, 24
	budget := checkBudget(f) - probeTokens
	requests := max(min(budget/shortReply, len(c.prompts)), condition.Concurrency)
	c.request.MaxTokens = max(budget/requests, 1)
	if condition.Concurrency > 1 {
		c.request.MaxTokens = max(c.request.MaxTokens, shortestInBatch)
	}

	checks, _ := c.check(ctx, condition, requests, math.MaxInt) // the checks have the error as their reason
	if ctx.Err() != nil {
		return &Failure{Err: errors.New("interrupted while checking the output, after the measurement had finished")}
	}
	f.OutputCheck = specdecode.NewOutputCheck(c.tokens, checks)
	if e.Judgement != nil {
		f.Gate.Verdict = e.Judgement.WithOutput(f.OutputCheck).Verdict
	}
	if err := r.Finish(f.Status); err != nil {
		return &Failure{Err: err}
	}
	return nil
}

// checkBudget is 5% of the tokens that were measured, up to a number that is plenty for a gross fault.
func checkBudget(f *result.File) int {
	const most, leastForSmallRuns = 1024, 192
	records, tokens := f.Run().AllRecords(), 0
	for i := range records {
		tokens += records[i].Tokens
	}
	budget := min(tokens/20, most)
	// A share of a run that is smaller than the default could be too little to show anything.
	const defaultRequests = 4 * DefaultPerCategory
	if len(records) < defaultRequests || f.Settings.Request.MaxTokens < DefaultSettings().Request.MaxTokens {
		return max(budget, leastForSmallRuns)
	}
	return budget
}

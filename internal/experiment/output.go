package experiment

import (
	"context"
	"errors"
	"math"

	"speceval/internal/result"
	"speceval/prompts"
	"speceval/specdecode"
	"speceval/specdecode/verify"
)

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
		r.File.OutputCheck = specdecode.NotChecked("speceval was stopped before it had made the check")
		if r.File.Gate != nil && r.File.Gate.Verdict == specdecode.Pass {
			r.File.Gate.Verdict = specdecode.Invalid
		}
		return true
	}
	return false
}

// checkOutput makes the quick check, and saves the finished file again with it. A server that fails now leaves
// the output unchecked, and the measurement good.
func (e *experiment) checkOutput(ctx context.Context, r *recorder) error {
	f := r.File
	c := checker{server: r.driver.Server, request: f.Settings.Request, prompts: prompts.ForOutputCheck()}
	condition := verify.Condition{Temperature: c.request.Temperature, Concurrency: 1}
	for _, level := range f.Levels {
		condition.Concurrency = max(condition.Concurrency, level.PeakInFlight)
	}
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

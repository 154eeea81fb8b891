package specdecode

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

// flagCheck fails when more prompts loop, or go blank, than in the baseline. A model that does so
// now and then does it on other prompts once replies fork, so the baseline's own rate sets an
// allowance. A clean baseline allows none.
func (g *Gate) flagCheck(p Pairing, code Code, did string) Check {
	const deviations = 2.6
	flagged := func(records []*Record) bool {
		return slices.ContainsFunc(records, func(r *Record) bool { return r.Has(code) })
	}
	all, rate := gatherPrompts(g.baseline.Records), 0.0
	for _, records := range all {
		if flagged(records) {
			rate++
		}
	}
	rate /= float64(len(all))

	var before, now int
	var fresh []string
	prompts := p.prompts()
	for _, prompt := range prompts {
		was, is := flagged(prompt.baseline), flagged(prompt.candidate)
		if was {
			before++
		}
		if is {
			now++
		}
		if is && !was {
			fresh = append(fresh, prompt.baseline[0].Name())
		}
	}
	limit := float64(before) + math.Floor(deviations*math.Sqrt(2*float64(len(prompts))*rate*(1-rate)))
	check := Check{Name: string(code), Verdict: Pass, Estimate: new(float64(now)), Limit: &limit, Prompts: len(prompts), IsCount: true,
		Message: fmt.Sprintf("%d of %s %s, against %d in the baseline", now, Plural(len(prompts), "prompt"), did, before)}
	if fresh != nil {
		check.Message += " (new: " + ListSome(fresh) + ")"
	}
	if float64(now) > limit {
		check.Verdict = Regression
	}
	return check
}

// forkCheck fails on more clear forks than rounding explains. In bf16 a gap passes NearTieGap now
// and then, so one such fork proves nothing; it hardly ever passes RivalGap.
func (g *Gate) forkCheck(p Pairing) Check {
	const (
		strayRate = 0.02 // of prompts, allowed to fork clearly on a healthy server
		mostWide  = 1
	)
	check := Check{Name: "clear_forks", Verdict: Skipped, IsCount: true}
	p = p.where(func(one pair) bool { return one.baseline.Rivals != nil && one.sameQuestion() })
	if !g.greedy || p.Requests() == 0 {
		check.Message = "it needs replies to compare, and a greedy baseline made with --logprobs"
		return check
	}
	clearForks, wide := map[promptKey]bool{}, map[promptKey]bool{}
	var first Fork
	for _, one := range p.pairs {
		if p.identical(one) {
			continue
		}
		if fork := one.fork(true); fork.Class == Clear {
			if len(clearForks) == 0 {
				first = fork
			}
			if clearForks[one.prompt] = true; fork.Gap == nil {
				wide[one.prompt] = true
			}
		}
	}
	check.Prompts = len(p.prompts())
	limit, strays := 0.0, distuv.Binomial{N: float64(check.Prompts), P: strayRate}
	for limit < strays.N && strays.CDF(limit) < failConfidence {
		limit++
	}
	check.Verdict, check.Estimate, check.Limit, check.uneasy = Pass, new(float64(len(clearForks))), &limit, len(wide) > 0
	check.Message = fmt.Sprintf("%d of %s forked on a token that the baseline's model clearly would not choose", len(clearForks), Plural(check.Prompts, "prompt"))
	if len(wide) > 0 {
		check.Message += fmt.Sprintf(", %d of them by over %g nat (%d is allowed)", len(wide), RivalGap, mostWide)
	}
	if len(clearForks) > 0 {
		check.Message += fmt.Sprintf("; the first is %s at byte %d, with %q for %q", first.Name(), first.At, first.CandidateText, first.BaselineText)
	}
	if *check.Estimate > limit || len(wide) > mostWide {
		check.Verdict = Regression
	}
	return check
}

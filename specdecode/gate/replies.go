package gate

import (
	"fmt"
	"slices"
	"strings"

	"speceval/specdecode"
	"speceval/specdecode/compare"
	"speceval/specdecode/stats"
)

// brokenChecks judges loops and blanks apart, and together too if both have risen.
func brokenChecks(p specdecode.Pairing, at stage) []finding {
	const loop, blank = specdecode.LoopingOutput, specdecode.BlankOutput
	checks := []finding{
		flagCheck(p, string(loop), "ended in a loop", at, loop), flagCheck(p, string(blank), "gave no text", at, blank),
	}
	if checks[0].suspect && checks[1].suspect {
		checks = append(checks, flagCheck(p, string(compare.BrokenReplies), "looped or gave no text", at, loop, blank))
	}
	return checks
}

// flagCheck fails when more prompts loop, or go blank, than in the baseline. A model that does so now and then does
// it on other prompts once replies fork, even after a clean baseline. So the prompts that began to are tested against
// those that ceased to.
func flagCheck(p specdecode.Pairing, name, did string, at stage, codes ...specdecode.Code) finding {
	flagged := func(records []*specdecode.Record) bool {
		return slices.ContainsFunc(records, func(r *specdecode.Record) bool {
			return slices.ContainsFunc(codes, r.Has)
		})
	}
	var both, ceased int
	var began []string
	prompts := p.Prompts()
	for _, prompt := range prompts {
		switch was, is := flagged(prompt.Baseline), flagged(prompt.Candidate); {
		case was && is:
			both++
		case was:
			ceased++
		case is:
			began = append(began, prompt.Baseline[0].Name())
		}
	}
	chance := 1 - failConfidence
	if at.last {
		chance = 0.008 // which seven prompts that all began reach
	}
	now, limit := both+len(began), both+stats.SignLimit(ceased, chance)
	check := newFinding(name, specdecode.Pass, fmt.Sprintf("%d of %s %s, against %d in the baseline",
		now, specdecode.Plural(len(prompts), "prompt"), did, both+ceased))
	check.Estimate, check.Limit = new(float64(now)), new(float64(limit))
	check.Prompts, check.IsCount, check.suspect = len(prompts), true, len(began) > ceased
	if began != nil {
		check.Message += " (new: " + specdecode.ListSome(began) + ")"
	}
	const doubtful = 0.07 // the chance of four prompts that all began
	many := 4*(len(began)-ceased) >= len(prompts)
	switch {
	case now > limit:
		check.Verdict = specdecode.Regression
	case check.suspect && (many || stats.SignTest(len(began), ceased) <= doubtful):
		check.Verdict, check.growth = specdecode.Inconclusive, float64(limit+1)/float64(now)
		check.Message += ", but these are too few to rule out chance"
	}
	return check
}

// forkCheck fails on more clear forks than rounding explains. In bf16 a gap passes NearTieGap now
// and then, so one such fork proves nothing; it hardly ever passes RivalGap.
func (g *Gate) forkCheck(p specdecode.Pairing) finding {
	const (
		strayRate = 0.02 // of prompts, allowed to fork clearly on a healthy server
		maxWide   = 1    // prompts that fork by more than RivalGap
	)
	check := finding{Check: specdecode.Check{Name: "clear_forks", Verdict: specdecode.Skipped, IsCount: true}}
	p = p.Where(func(one specdecode.Pair) bool { return one.Baseline.Rivals != nil && one.SameQuestion() })
	if !g.baseline.Workload.Greedy() || p.Requests() == 0 {
		check.Message = "it needs replies to compare, and a greedy baseline made with --logprobs"
		return check
	}
	clearForks, wide := map[specdecode.PromptKey]bool{}, map[specdecode.PromptKey]bool{}
	var first compare.Fork
	for _, one := range p.Pairs {
		if p.Identical(one) {
			continue
		}
		if fork := compare.FindFork(one, true); fork.Class == compare.Clear {
			if len(clearForks) == 0 {
				first = fork
			}
			clearForks[one.Prompt] = true
			if fork.Gap == nil {
				wide[one.Prompt] = true
			}
		}
	}
	check.Prompts = len(p.Prompts())
	limit := stats.BinomialLimit(check.Prompts, strayRate, failConfidence)
	check.Estimate, check.Limit = new(float64(len(clearForks))), &limit
	check.Verdict, check.suspect = specdecode.Pass, len(wide) > 0
	check.Message = fmt.Sprintf("%d of %s forked on a token that the baseline's model clearly would not choose",
		len(clearForks), specdecode.Plural(check.Prompts, "prompt"))
	if len(wide) > 0 {
		check.Message += fmt.Sprintf(", %d of them by over %g nat (%d is allowed)",
			len(wide), specdecode.RivalGap, maxWide)
	}
	if len(clearForks) > 0 {
		check.Message += fmt.Sprintf("; the first is %s at byte %d, with %q for %q",
			first.Name(), first.At, first.CandidateText, first.BaselineText)
	}
	if *check.Estimate > limit || len(wide) > maxWide {
		check.Verdict = specdecode.Regression
	}
	return check
}

// structureChecks is one check, or none if no reply had to fit a schema.
func (g *Gate) structureChecks(p specdecode.Pairing, at stage) []finding {
	s := compare.StructureOf(p, g.baseline.Workload.Greedy(), at.last)
	if s == nil {
		return nil
	}
	check := newFinding(string(specdecode.InvalidStructuredOutput), specdecode.Pass, s.Words())
	check.Estimate, check.Prompts, check.IsCount = new(float64(s.Worse)), s.Prompts, true
	check.suspect = s.Worse > s.Better
	if s.Fell {
		check.Verdict = specdecode.Regression
	}
	return []finding{check}
}

// WithOutput adds the candidate's output check, which is made after the rest. Corrupt output comes first among
// the reasons, since it makes the others moot.
func (j Judgement) WithOutput(o *specdecode.OutputCheck) Judgement {
	if o == nil {
		return j
	}
	check := specdecode.Check{Name: "output", Verdict: specdecode.Pass, Message: o.Reason(), Tokens: o.Tokens}
	switch o.Verdict {
	case specdecode.Corrupt:
		check.Verdict, check.Example = specdecode.Regression, o.Deciding().Example
		check.Message = strings.TrimSpace("the output is corrupt: " + check.Message + ". " + check.Example.Sentence())
		j.Verdict, j.PromptsNeeded = specdecode.Regression, 0
		j.Checks = append([]specdecode.Check{check}, j.Checks...)
		return j
	case specdecode.Pass:
	default:
		check.Verdict, check.Message = specdecode.Skipped, "it is unchecked: "+check.Message
	}
	j.Checks = append(slices.Clip(j.Checks), check)
	return j
}

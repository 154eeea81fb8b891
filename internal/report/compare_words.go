package report

import (
	"fmt"
	"math"
	"strings"

	"speceval/internal/result"
	"speceval/specdecode"
)

const measureInTurn = "Measure with `speceval run --baseline-target`."

// runSummary says whether the candidate is faster, and why.
func (c *Candidate) runSummary(baseline *result.File) string {
	o := c.Overall
	broken := brokenReplies(baseline, c.file)
	if o.Speedup == nil {
		return broken + "No speedup can be given: every request looped, was blank or overlapped another client's in one of the runs."
	}
	if c.Drifted {
		return broken + fmt.Sprintf("The speedup of %.2fx cannot be put down to speculation: a step with drafts took only %.2fx as long as one without, "+
			"so the machine or the set-up changed between the runs. %s", *o.Speedup, *o.StepTimeRatio, measureInTurn)
	}
	speed := fmt.Sprintf("%.2fx the baseline's speed", *o.Speedup)
	if i := o.CI.Speedup; i != nil {
		speed += fmt.Sprintf(" (%.2f to %.2f)", i[0], i[1])
	}
	var verdict string
	switch supported := specdecode.Supported(o.Speedup, o.CI.Speedup, c.noise()); {
	case o.CI.Speedup == nil:
		verdict = "One prompt cannot show a change, at " + speed
	case !supported && specdecode.Supported(o.Speedup, o.CI.Speedup, 0):
		verdict = "No clear change: " + speed + " is within the noise between separate runs"
	case !supported:
		verdict = "No clear change, at " + speed
	case *o.Speedup < 1:
		verdict = "Slower, at " + speed
	case broken != "":
		verdict = "The rest ran at " + speed
	default:
		verdict = "Faster, at " + speed
	}
	return broken + verdict + causes(*o) + "."
}

// brokenReplies is a sentence if the candidate has more loops and blanks than the baseline.
func brokenReplies(baseline, candidate *result.File) string {
	count := func(f *result.File) (n int) {
		for i := range f.Records {
			if f.Records[i].Has(specdecode.LoopingOutput) || f.Records[i].Has(specdecode.BlankOutput) {
				n++
			}
		}
		return n
	}
	before, now := count(baseline), count(candidate)
	if now*len(baseline.Records) <= before*len(candidate.Records) {
		return ""
	}
	return fmt.Sprintf("Loops and blanks rose from %d to %d of %s, which is no gain. ", before, now, specdecode.Plural(len(candidate.Records), "request"))
}

func causes(c specdecode.Change) string {
	var text string
	switch {
	case c.TokensPerStepRatio != nil && c.StepTimeRatio != nil:
		text = fmt.Sprintf(": each step gives %.2fx the tokens and takes %.2fx as long", *c.TokensPerStepRatio, *c.StepTimeRatio)
	case c.TokensPerStepRatio != nil:
		text = fmt.Sprintf(": each step gives %.2fx the tokens", *c.TokensPerStepRatio)
	case c.DecodeSpeedup != nil:
		text = fmt.Sprintf(": decoding runs at %.2fx", *c.DecodeSpeedup)
	case c.TauRatio != nil:
		text = fmt.Sprintf(": tau is %.2fx", *c.TauRatio)
	}
	if c.Causes == nil {
		return text
	}
	effect := func(what string, ratio *float64, factor float64) {
		const worthSaying = 0.02
		if ratio == nil || math.Abs(factor-1) < worthSaying {
			return
		}
		verb := "adds"
		if factor < 1 {
			verb = "costs"
		}
		text += fmt.Sprintf("; %s, which %s %.0f%%", fmt.Sprintf(what, *ratio), verb, 100*math.Abs(factor-1))
	}
	effect("the first token takes %.2fx as long", c.TTFTRatio, c.Causes.FirstToken)
	effect("replies are %.2fx as long", c.LengthRatio, c.Causes.ReplyLength)
	return text
}

func outputsSentence(o specdecode.Outputs, baseline *result.File) string {
	if o.Identical+o.Forked == 0 {
		return "Replies: not compared, since a file holds no text."
	}
	text := fmt.Sprintf("Replies: %d of %d identical", o.Identical, o.Identical+o.Forked)
	if o.NotCompared > 0 {
		text += fmt.Sprintf(" (%d more followed different earlier turns)", o.NotCompared)
	}
	unclassed := o.Forked - o.NearTies - o.Clear
	switch {
	case o.Forked == 0:
		return text + "."
	case !baseline.Settings.Request.Greedy():
		return text + ". They were sampled, so a difference says nothing."
	case unclassed == o.Forked && !baseline.Settings.Request.Logprobs:
		return text + ". Rounding alone can fork a greedy reply: run the baseline with --logprobs to tell that from a fault."
	}
	var kinds []string
	add := func(n int, noun, meaning string) {
		if n > 0 {
			kinds = append(kinds, specdecode.Plural(n, noun)+meaning)
		}
	}
	add(o.Clear, "clear fork", ", where the candidate chose what the baseline's model would not")
	add(o.NearTies, "near-tie", ", which rounding can explain")
	add(unclassed, "fork", " that logprobs cannot class")
	text += "; " + strings.Join(kinds, "; ") + "."
	if o.Clear == 0 && o.NearTies > 0 {
		text += " That is no proof of lossless decoding."
	}
	return text
}

func rankSentence(first, second *Candidate) string {
	best := first.Overall
	if best.Speedup == nil {
		return "No candidate has a speedup."
	}
	if first.Drifted {
		return fmt.Sprintf("This ranking cannot be trusted: the machine or the set-up was faster for %s than for the baseline. %s", first.Name, measureInTurn)
	}
	if *best.Speedup < 1 || !specdecode.Supported(best.Speedup, best.CI.Speedup, first.noise()) {
		return fmt.Sprintf("No candidate is clearly faster than the baseline. The best is %s, at %.2fx.", first.Name, *best.Speedup)
	}
	text := fmt.Sprintf("%s is the fastest, at %.2fx the baseline's speed", first.Name, *best.Speedup)
	lead := specdecode.Compare(second.file.Records, first.file.Records)
	if !specdecode.Supported(lead.Speedup, lead.CI.Speedup, specdecode.RunNoise) {
		text += ", but its lead over " + second.Name + " is within the noise"
	}
	return text + "."
}

package report

import (
	"fmt"
	"math"
	"strings"

	"speceval/internal/result"
	"speceval/specdecode"
	"speceval/specdecode/compare"
	"speceval/specdecode/stats"
)

// objections continue a sentence about the candidate.
var objections = map[compare.Objection]string{
	compare.CorruptOutput:    "its output is corrupt",
	compare.CorruptBaseline:  "the baseline's output is corrupt",
	compare.InvalidStructure: "fewer tool calls or structured answers are valid",
	compare.Drift:            "the machine or the set-up was faster than for a run that drafts less",
	compare.BrokenReplies:    "more replies looped or were blank",
	compare.ThinkingDiffers:  "the model reasoned in one run and not in the other",
	compare.CachedPrompts:    "one run's first tokens came much sooner, as they do when a prefix cache has the prompts",
	compare.Replayed: "one run's replies came faster than any drafter could make them, and no counter shows that a " +
		"server made them: a gateway may be replaying stored replies",
	compare.Unsteady:   "acceptance changed during a run",
	compare.Remembered: "the drafter remembered replies that it had seen before",
}

const corruptSummary = "The output is corrupt, so this server is not recommended, whatever its speed."

// remedy is for a candidate whose timings show drift.
func remedy(c *compare.Candidate) string {
	if c.Interleaved {
		return "Serve both on the same hardware, with the same settings."
	}
	return "Measure with `speceval run --baseline-target`."
}

// runSummary says whether the candidate is faster, and why.
func runSummary(baseline specdecode.Run, c *compare.Candidate) string {
	o := c.Overall
	switch {
	case c.Objection == compare.CorruptOutput:
		return corruptSummary
	case c.Objection == compare.CachedPrompts && o.DecodeSpeedup != nil:
		return fmt.Sprintf("No change in speed is claimed, since %s. Decoding alone ran at %.2fx. "+
			"Restart the server before each run, or turn its prefix cache off.",
			objections[c.Objection], *o.DecodeSpeedup)
	case c.Objection.Voids():
		return "No change in speed is claimed, since " + objections[c.Objection] + "."
	case c.Objection == compare.InvalidStructure:
		return "Not recommended, whatever its speed: " + c.Structure.Words() + "."
	}
	var broken string
	if before, now := compare.CountBroken(baseline), compare.CountBroken(c.Run); now.Share() > before.Share() {
		broken = fmt.Sprintf("Loops and blanks rose from %d to %d of %s, which is no gain. ",
			before.Count, now.Count, specdecode.Plural(now.Of, "request"))
	}
	if o.Speedup == nil {
		return broken + "No speedup can be given: " +
			"every request looped, was blank or overlapped another client's in one of the runs."
	}
	if c.Drifted {
		heavier, lighter := "a step with drafts", "one without"
		if baseline.Setup.K > 0 {
			heavier, lighter = "a step with longer drafts", "the baseline's"
		}
		return broken + fmt.Sprintf("The speedup of %.2fx cannot be put down to speculation: "+
			"%s took only %.2fx as long as %s, so the machine or the set-up changed between the runs. %s",
			*o.Speedup, heavier, *o.StepTimeRatio, lighter, remedy(c))
	}
	speed := fmt.Sprintf("%.2fx the baseline's speed", *o.Speedup)
	if i := o.CI.Speedup; i != nil {
		speed += fmt.Sprintf(" (%.2f to %.2f)", i[0], i[1])
	}
	var verdict string
	switch {
	case o.CI.Speedup == nil:
		verdict = "One prompt cannot show a change, at " + speed
	case c.Speed == compare.Unclear && stats.Significant(o.Speedup, o.CI.Speedup, 0):
		verdict = "No clear change: " + speed + " is within the noise between separate runs"
	case c.Speed == compare.Unclear:
		verdict = "No clear change, at " + speed
	case c.Speed == compare.Slower:
		verdict = "Slower, at " + speed
	case broken == "" && !c.Recommended():
		verdict = "Not recommended, since " + objections[c.Objection] + ". It ran at " + speed
	case broken != "":
		verdict = "The rest ran at " + speed
	default:
		verdict = "Faster, at " + speed
	}
	return broken + verdict + causes(*o) + "."
}

func causes(c compare.Change) string {
	var text string
	switch {
	case c.TimedPrompts != nil && c.DecodeSpeedup != nil && c.StepTimeRatio != nil:
		text = fmt.Sprintf(": on the timed prompts, each step gives %.2fx the tokens and takes %.2fx as long",
			*c.DecodeSpeedup**c.StepTimeRatio, *c.StepTimeRatio)
	case c.TokensPerStepRatio != nil && c.StepTimeRatio != nil:
		text = fmt.Sprintf(": each step gives %.2fx the tokens and takes %.2fx as long",
			*c.TokensPerStepRatio, *c.StepTimeRatio)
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

func outputsSentence(o compare.Outputs, baseline *result.File) string {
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
		return text + ". They were sampled, so a difference alone says nothing."
	case unclassed == o.Forked && !baseline.Settings.Request.Logprobs:
		return text + ". Rounding alone can fork a greedy reply: " +
			"run the baseline with --logprobs to tell that from a fault."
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

func rankSentence(ranking *compare.Ranking) string {
	first := ranking.Order[0]
	var text string
	switch speedup := first.Overall.Speedup; {
	case first.Excluded(), first.Objection == compare.CorruptBaseline:
		text = "No candidate can be recommended."
	case speedup == nil:
		text = "No candidate has a speedup."
	case ranking.DriftedFrom != "":
		text = fmt.Sprintf("This ranking cannot be trusted: "+
			"the machine or the set-up was faster for %s than for %s. %s", first.Name, ranking.DriftedFrom,
			remedy(first))
	case !first.Recommended():
		text = fmt.Sprintf("No candidate is clearly faster than the baseline. The best is %s, at %.2fx.",
			first.Name, *speedup)
	case ranking.ClearLead || ranking.Order[1].Excluded():
		text = fmt.Sprintf("%s is the fastest, at %.2fx the baseline's speed.", first.Name, *speedup)
	default:
		text = fmt.Sprintf("%s is the fastest, at %.2fx the baseline's speed, "+
			"but its lead over %s is within the noise.", first.Name, *speedup, ranking.Order[1].Name)
	}
	for _, c := range ranking.Order {
		if c.Excluded() {
			text += fmt.Sprintf(" %s is left out of that, since %s.", c.Name, objections[c.Objection])
		}
	}
	return text
}

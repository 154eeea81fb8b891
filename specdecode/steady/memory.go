package steady

import (
	"math"
	"slices"

	"speceval/specdecode"
	"speceval/specdecode/stats"
)

// asked has, for each question, its replies from the first to the last.
func asked(parts [][]specdecode.Record) [][]*specdecode.Record {
	var all []*specdecode.Record
	for _, part := range parts {
		for i := range part {
			all = append(all, &part[i])
		}
	}
	slices.SortStableFunc(all, byStart)
	type question struct {
		prompt specdecode.PromptKey
		turn   int
	}
	return stats.GroupBy(all, func(r *specdecode.Record) question { return question{r.PromptKey(), r.Turn} })
}

// Remembers reports whether a drafter does better on a question that the server has answered before, as suffix
// decoding does whatever the cache salt. The parts come from one process.
func Remembers(parts ...[]specdecode.Record) bool {
	const leastGain = 0.15
	var first, later []*specdecode.Record
	var rose, fell int
	var firstSteps, laterSteps float64 // in the replies whose text is the same
	for _, replies := range asked(parts) {
		gain := logAcceptance(replies[1:]...) - logAcceptance(replies[0])
		if !stats.Finite(gain) {
			continue
		}
		first, later = append(first, replies[0]), append(later, replies[1:]...)
		const rounding = 1e-9
		if gain > rounding {
			rose++
		} else if gain < -rounding {
			fell++
		}
		if replies[0].Text != "" && replies[0].Text == replies[1].Text {
			_, steps := acceptance(replies[0])
			firstSteps, laterSteps = firstSteps+steps, laterSteps+steps/math.Exp(gain)
		}
	}
	// Even a drafter that never repeats itself varies a count of steps by only half its square root.
	fewerSteps := firstSteps-laterSteps > 2*math.Sqrt(firstSteps+laterSteps)
	gained := logAcceptance(later...)-logAcceptance(first...) > math.Log1p(leastGain)
	return gained && (fewerSteps || stats.SignTest(rose, fell) <= falseAlarms)
}

// MarkRemembered flags each of records whose question had been answered before, in them or earlier.
func MarkRemembered(records []specdecode.Record, earlier ...[]specdecode.Record) {
	repeated := map[*specdecode.Record]bool{}
	for _, replies := range asked(append(earlier, records)) {
		for _, r := range replies[1:] {
			repeated[r] = true
		}
	}
	for i := range records {
		if r := &records[i]; repeated[r] && !r.Has(specdecode.DrafterRemembers) {
			r.Flags = append(slices.Clip(r.Flags), specdecode.DrafterRemembers)
		}
	}
}

// MemoryWarnings says what was left out for having been remembered.
func MemoryWarnings(records []specdecode.Record) (warnings specdecode.Warnings) {
	var c Change
	for i := range records {
		if r := &records[i]; r.Has(specdecode.DrafterRemembers) {
			c.After = append(c.After, r)
		} else {
			c.Before = append(c.Before, r)
		}
	}
	if c.After == nil {
		return nil
	}
	moved := ""
	if stats.Finite(logAcceptance(c.After...) - logAcceptance(c.Before...)) {
		moved = " (on them, " + c.Words() + ")"
	}
	warnings.Addf(specdecode.DrafterRemembers, "the drafter remembers earlier replies, so the %d of %d requests that "+
		"repeat a prompt are in no figure%s. Send each prompt once, to a server that has not seen it",
		len(c.After), len(records), moved)
	return warnings
}

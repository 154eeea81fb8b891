package steady

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"speceval/specdecode"
	"speceval/specdecode/stats"
)

// Cause is where a change along a run lies. It is empty if nothing was asked again, or the answer is not known.
type Cause string

const (
	InServer  Cause = "server"
	InPrompts Cause = "prompts"
)

// Recheck has prompts from both parts of any change along a run asked again, side by side, until it is clear whether
// they still differ. askAgain gives nil if it fails.
func Recheck(records []specdecode.Record, askAgain func(*specdecode.Record) *specdecode.Record) Cause {
	c := along(records, certain)
	sure := c != nil
	if c = cmp.Or(c, along(records, suspected)); c == nil {
		return ""
	}
	// They are picked at random: the most extreme would come back nearer the rest by chance alone.
	random := rand.New(rand.NewPCG(1, 1))
	sides := [2][]*specdecode.Record{c.Before, c.After}
	for i, side := range sides {
		side = slices.DeleteFunc(slices.Clone(side), func(r *specdecode.Record) bool {
			return r.Turn > 0 || !stats.Finite(logAcceptance(r))
		})
		random.Shuffle(len(side), func(a, b int) { side[a], side[b] = side[b], side[a] })
		if sides[i] = side; len(side) == 0 {
			return ""
		}
	}
	const fewestPairs, mostPairs, confidence = 3, 16, 0.995
	gap := logAcceptance(c.After...) - logAcceptance(c.Before...)
	var closed []stats.Sample // the share of the gap that each pair no longer shows
	var share stats.Estimate
	for pair := range mostPairs {
		var moved [2]float64
		for i, side := range sides {
			earlier := side[pair%len(side)]
			again := askAgain(earlier)
			if again == nil {
				return ""
			}
			moved[i] = logAcceptance(again) - logAcceptance(earlier)
		}
		if part := (moved[0] - moved[1]) / gap; stats.Finite(part) {
			closed = append(closed, stats.Sample{Sums: []float64{part, 1}})
		}
		if len(closed) < fewestPairs {
			continue
		}
		if share = stats.Jackknife(closed, stats.Quotient); math.Abs(share.Value-0.5) > share.Margin(confidence) {
			return causeOf(share.Value)
		}
	}
	if !sure || len(closed) < fewestPairs {
		return ""
	}
	return causeOf(share.Value)
}

func causeOf(closed float64) Cause {
	if closed < 0.5 {
		return InPrompts
	}
	return InServer
}

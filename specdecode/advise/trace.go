package advise

// A step trace says which tokens the drafter gets right. Every token of a step but the last is a
// hit. The last is a miss if the step was short, whether the draft was wrong or there was none.
// After a full draft it is a gap: the drafter was never asked.

// transitions counts what followed a hit, a miss and a gap. Index 0 is a miss and 1 a hit.
type transitions struct{ afterHit, afterMiss, afterGap [2]float64 }

// add counts the trace of a run with draft length k.
func (t *transitions) add(stepTokens []int, k int) {
	// The first step may have had no draft yet, and the end of the reply may have cut the last.
	for i := 2; i < len(stepTokens)-1; i++ {
		hits := stepTokens[i] - 1
		before := &t.afterMiss
		if stepTokens[i-1] > k {
			before = &t.afterGap
		}
		before[min(hits, 1)]++
		if hits > 0 {
			t.afterHit[1] += float64(hits - 1)
		}
		if hits > 0 && hits < k {
			t.afterHit[0]++
		}
	}
}

// chain is the chance of a hit after a hit, and after a miss. Hits come in runs, so the two differ.
type chain struct{ afterHit, afterMiss float64 }

// priorWeight is how many observations a run's own rate is worth in the estimate for one reply.
const priorWeight = 4

// fit finds the likeliest chain by expectation-maximisation. With k = 1 no hit is seen to follow
// another, and only what follows the gaps tells how long runs are.
func (t transitions) fit(prior chain) chain {
	const rounds = 100
	c := prior
	for range rounds {
		afterHit, afterMiss := t.afterHit, t.afterMiss
		for next, gaps := range t.afterGap {
			hits := gaps * c.gap(next == 1)
			afterHit[0] += gaps - hits
			afterHit[1] += hits
			afterHit[next] += hits
			afterMiss[next] += gaps - hits
		}
		c.afterHit = shrunk(afterHit[1], afterHit[0]+afterHit[1], prior.afterHit)
		c.afterMiss = shrunk(afterMiss[1], afterMiss[0]+afterMiss[1], prior.afterMiss)
	}
	return c
}

// shrunk is hits/trials drawn towards a prior rate, as if priorWeight more trials had shown that rate.
func shrunk(hits, trials, prior float64) float64 {
	return (hits + priorWeight*prior) / (trials + priorWeight)
}

// gap is the chance that a gap hides a hit, given the token that follows it, by Bayes' rule.
func (c chain) gap(nextIsHit bool) float64 {
	viaHit, viaMiss := c.afterHit, c.afterMiss
	if !nextIsHit {
		viaHit, viaMiss = 1-viaHit, 1-viaMiss
	}
	return c.afterHit * viaHit / (c.afterHit*viaHit + (1-c.afterHit)*viaMiss)
}

// hitChances gives, for each token of a trace, the chance that the drafter gets it right.
func hitChances(stepTokens []int, k int, c chain) []float64 {
	var chances []float64
	for i, tokens := range stepTokens {
		for range tokens - 1 {
			chances = append(chances, 1)
		}
		last := 0.0
		if tokens > k && i+1 < len(stepTokens) {
			last = c.gap(stepTokens[i+1] > 1)
		}
		chances = append(chances, last)
	}
	return chances
}

// expectedSteps gives the expected number of steps that a reply takes at each draft length.
func expectedSteps(chances []float64, ks []int) []float64 {
	steps := make([]float64, len(ks))
	from := make([]float64, len(chances)+1) // [i] is the steps left when one starts at token i
	for at, k := range ks {
		for i := len(chances) - 1; i >= 0; i-- {
			last := min(i+k, len(chances)-1)
			left, reached := 1.0, 1.0
			for j := i; j < last && reached > 0; j++ {
				left += reached * (1 - chances[j]) * from[j+1]
				reached *= chances[j]
			}
			from[i] = left + reached*from[last+1]
		}
		steps[at] = from[0]
	}
	return steps
}

// curve is the share of drafting steps that accept at least 0, 1, ... k draft tokens.
type curve []float64

// tau extends the curve where it must: each further position is accepted at the given rate.
func (c curve) tau(k int, further float64) float64 {
	total, share := 0.0, 0.0
	for drafts := range k + 1 {
		share *= further
		if drafts < len(c) {
			share = c[drafts]
		}
		total += share
	}
	return total
}

// lastRate is how often the last position is accepted once it is reached.
func (c curve) lastRate() float64 {
	if reached := c[len(c)-2]; reached > 0 {
		return c[len(c)-1] / reached
	}
	return 0
}

// steps stands in for expectedSteps where there is no trace. Steps without a draft stay as they are, and
// the tokens of the others are shared out again at each draft length's tau.
func (c curve) steps(undrafted, drafted, further float64, ks []int) []float64 {
	steps := make([]float64, len(ks))
	tokens := drafted * c.tau(len(c)-1, further)
	for at, k := range ks {
		steps[at] = undrafted + tokens/c.tau(k, further)
	}
	return steps
}

package steady

import (
	"math"
	"slices"

	"speceval/specdecode"
	"speceval/specdecode/stats"
)

// BatchEffect gives the tokens per step of the requests that ran alone, and what batches gave for the same mix of
// categories. Both are 0 unless they differ by more than the choice of prompts explains.
func BatchEffect(records []specdecode.Record, batches []specdecode.Batch) (alone, batched float64) {
	// A sample is a prompt that ran alone: its tokens, its steps, and its steps at the batches' pace.
	var samples []stats.Sample
	batchedPrompts := 0
	for _, category := range specdecode.ByCategory(records) {
		inBatches := slices.DeleteFunc(slices.Clone(category), func(r specdecode.Record) bool { return r.Batch == 0 })
		pace := paceOf(inBatches, batches)
		if !stats.Finite(pace) {
			continue
		}
		batchedPrompts += len(specdecode.ByPrompt(inBatches))
		for _, prompt := range specdecode.ByPrompt(category) {
			if tokens, steps := specdecode.Ratio(acceptance).Over(prompt); prompt[0].Batch == 0 && steps > 0 {
				samples = append(samples, stats.Sample{Sums: []float64{tokens, steps, tokens / pace}})
			}
		}
	}
	if len(samples) == 0 {
		return 0, 0
	}
	total := stats.Total(samples)
	alone, batched = total[0]/total[1], total[0]/total[2]
	gap := stats.Jackknife(samples, func(sums []float64) float64 { return math.Log(sums[2] / sums[1]) })
	gap.StdErr *= math.Sqrt(1 + float64(len(samples))/float64(batchedPrompts)) // the batches' pace has an error too
	const smallest, noGain, someGain, fewestToStop = 0.10, 1.01, 1.1, 4
	const confidence = 1 - falseAlarms/4 // it is two-sided, and a few prompts are far from normal
	stopped := batched < noGain && alone > someGain && batchedPrompts >= fewestToStop
	if stopped || (math.Abs(gap.Value) > gap.Margin(confidence) && stats.Exceeds(alone/batched, smallest)) {
		return alone, batched
	}
	return 0, 0
}

// paceOf is the tokens per step of some requests, from their batches' counters where they have no counts of their own.
func paceOf(records []specdecode.Record, batches []specdecode.Batch) float64 {
	own := math.Exp(logAcceptance(slices.Concat(specdecode.ByPrompt(records)...)...))
	if counted := specdecode.Summarize(records, batches...).TokensPerStep; !stats.Finite(own) && counted != nil {
		return *counted
	}
	return own
}

package toy

// Fault is a way in which a verifier can be broken. Each shows only where drafts are verified.
type Fault string

const (
	// Gibberish now and then writes any token at all, above temperature 0.
	Gibberish Fault = "gibberish"
	// InBatch does the same at any temperature, but only beside other requests.
	InBatch Fault = "batch"
	// Cold verifies at 0.8 times the temperature: the text is fluent, and more drafts are accepted.
	Cold Fault = "cold"
	// Lenient accepts a draft token that is within 2 nats of the likeliest.
	Lenient Fault = "lenient"
	// StaleState keeps a rejected draft token in the model's state. The replies' own logprobs look sound.
	StaleState Fault = "stale-state"
)

// Faults lists them all.
var Faults = []Fault{Gibberish, InBatch, Cold, Lenient, StaleState}

// verify is the target's choice at a position that has a draft token.
func (d *decoder) verify(candidates []candidate, drafted token) candidate {
	const faultRate = 0.05
	draw := d.noise(mix(d.promptSeed, d.sampleSeed), endToken)
	garbles := (d.fault == Gibberish && d.temperature > 0) || (d.fault == InBatch && d.crowded)
	switch {
	case garbles && draw < faultRate:
		return rate(candidates, breakToken+1+token(mix(d.sampleSeed, uint64(d.position))%256))
	case d.fault == Cold:
		return d.sample(candidates, 0.8*d.temperature)
	case d.fault == Lenient && rate(candidates, drafted).score > d.sample(candidates, 0).score-2:
		return rate(candidates, drafted)
	}
	return d.sample(candidates, d.temperature)
}

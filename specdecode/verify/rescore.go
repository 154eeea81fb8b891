package verify

import (
	"fmt"
	"math"

	"speceval/specdecode"
	"speceval/specdecode/compare"
	"speceval/specdecode/stats"
)

// mismatchSizes says how often a sound server's decoding and prefill may differ by each size, in nats. The two
// round differently, and more so with experts or quantised weights, so the rates are generous.
var mismatchSizes = [...]struct{ nats, rate float64 }{{1, 1e-2}, {4, 2e-4}, {10, 1e-6}}

// Rescoring holds replies against a prefill of the same tokens. A corrupt cache or recurrent state corrupts a
// reply's own logprobs too, and shows only here.
type Rescoring struct {
	Condition
	sampler   Sampler
	reference bool // the prefill is another server's

	tokens, replies int
	mismatches      [len(mismatchSizes)]int
	firstTokens     int  // replies whose first token is a mismatch
	derailed        bool // one reply alone has too many
	// The sums of the gaps of tokens that were clearly not the likeliest, by each account, and their number.
	ownGaps, prefillGaps float64
	gaps                 int
	worst                float64
	example              *specdecode.BadToken
}

// NewRescoring starts with no reply.
func NewRescoring(c Condition, s Sampler, reference bool) *Rescoring {
	return &Rescoring{Condition: c, sampler: s, reference: reference}
}

// Add takes a reply and the prefill's rating of each of its tokens. It compares gaps to the likeliest token,
// since those can be taken back to temperature 1 without the rest of the distribution.
func (r *Rescoring) Add(reply, prefill []Token) {
	scale := 1.0
	if r.sampler.Tempered && r.Temperature > 0 {
		scale = r.Temperature
	}
	before, tokens := r.mismatches[0], 0
	for at, token := range reply {
		if !token.rated() {
			continue
		}
		tokens++
		difference := prefill[at].gap() - scale*token.gap()
		for i, size := range mismatchSizes {
			if math.Abs(difference) > size.nats {
				r.mismatches[i]++
			}
		}
		if own := scale * token.gap(); own > 2*compare.NearTieGap {
			r.ownGaps, r.prefillGaps = r.ownGaps+own, r.prefillGaps+prefill[at].gap()
			r.gaps++
		}
		if at == 0 && r.mismatches[0] > before {
			r.firstTokens++
		}
		if difference > max(r.worst, mismatchSizes[0].nats) {
			r.worst, r.example = difference, badToken(reply, at, prefill[at], prefill[at].gap())
		}
	}
	r.tokens, r.replies = r.tokens+tokens, r.replies+1
	// A fault that strikes one reply in many would be lost in the total. There are many replies, so this is strict.
	limit := stats.BinomialLimit(tokens, mismatchSizes[0].rate, 1-1e-6)
	r.derailed = r.derailed || float64(r.mismatches[0]-before) > limit
}

// Tokens is how many have been compared.
func (r *Rescoring) Tokens() int { return r.tokens }

// scaleTolerance is how far rounding may move the ratio of two sums of many gaps.
const scaleTolerance = 0.07

// temperatureRatio is the temperature that tempered logprobs were really taken at, over the one asked for: the
// prefill's gaps are at temperature 1, and the reply's own are those over the temperature. It is 0 if unknown.
func (r *Rescoring) temperatureRatio() float64 {
	const fewestGaps = 50
	if !r.sampler.Tempered || r.gaps < fewestGaps {
		return 0
	}
	return r.prefillGaps / r.ownGaps
}

func (r *Rescoring) misscaled() bool {
	return r.temperatureRatio() > 0 && stats.Exceeds(r.temperatureRatio(), scaleTolerance)
}

// ScaleError bounds how far the temperature of tempered logprobs is from the one asked for. It is 0 if unknown.
func (r *Rescoring) ScaleError() float64 {
	if r.temperatureRatio() == 0 || r.misscaled() {
		return 0
	}
	return scaleTolerance
}

// Certain reports whether there are more mismatches than rounding explains, in enough replies to say whose they are.
func (r *Rescoring) Certain() bool { return r.replies >= 8 && r.fails() }

func (r *Rescoring) fails() bool {
	for i, size := range mismatchSizes {
		if float64(r.mismatches[i]) > stats.BinomialLimit(r.tokens, size.rate, 1-falseAlarm/2) {
			return true
		}
	}
	return r.derailed
}

const rescoringCheck = "rescoring"

// NotMade is the check when no reply could be rescored. That is no pass if the user named a reference.
func (r *Rescoring) NotMade(reason string) specdecode.Check {
	if r.reference {
		return r.check(rescoringCheck, specdecode.Unchecked, 0, "the reference could not rescore the replies: "+reason)
	}
	return r.check(rescoringCheck, specdecode.Skipped, 0, reason)
}

// Check gives the verdict. A reply's first token comes from a prefill too, so no cache can explain a mismatch there.
func (r *Rescoring) Check() specdecode.Check {
	c := r.check(rescoringCheck, specdecode.Corrupt, r.tokens, fmt.Sprintf(
		"%d of %d tokens are rated over %g nat differently by a prefill",
		r.mismatches[0], r.tokens, mismatchSizes[0].nats))
	c.Estimate, c.IsCount = new(float64(r.mismatches[0])), true
	fromTheStart := 4*r.firstTokens >= r.replies
	switch {
	case r.misscaled() && !fromTheStart:
		c.Message = fmt.Sprintf("a prefill shows that tokens were drawn as if at temperature %.2f, unless that is "+
			"the rescoring's own fault", r.Temperature*r.temperatureRatio())
		return c
	case !r.fails():
		c.Verdict = specdecode.Pass
		return c
	case r.reference && fromTheStart:
		c.Message += " on the reference, from the replies' first tokens on: the two servers do not run the same model"
	case r.reference:
		c.Message += " on the reference: the cache is corrupt, or the two servers do not run the same model"
	case fromTheStart:
		c.Verdict = specdecode.Unchecked
		c.Message += ", and so are first tokens, which come from a prefill themselves: that is likely the " +
			"rescoring's own fault, so give a server without speculation as --reference"
	default:
		c.Message += ", as after a corrupt cache. That could be the rescoring's own fault on a speculating server, " +
			"so confirm it with one without speculation as --reference"
	}
	c.Example = r.example
	return c
}

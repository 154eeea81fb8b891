package toy

import (
	"cmp"
	"math"
	"slices"
)

// A reply ends at the first passage break after a length that the prompt picks from
// [shortestReply, shortestReply+replySpread), and at longestReply tokens if none comes.
const (
	shortestReply = 60
	replySpread   = 90
	longestReply  = 200
)

// output is a token of a reply.
type output struct {
	id          token
	logprob     float64
	topLogprobs []candidate // the target's likeliest tokens there, best first, scored by log probability
}

// decoder writes one reply. The target's choice depends on the prompt, the position and the tokens
// before it, and never on the draft, which is why speculation cannot change the text, unless it has a fault.
type decoder struct {
	target      ngrams
	drafter     ngrams
	promptSeed  uint64
	temperature float64
	topK        int // 0 or less for all
	penalty     float64
	sampleSeed  uint64
	topLogprobs int // how many to report with each token
	fault       Fault
	crowded     bool // other requests are running

	seen     history
	used     []token // kept only with a penalty
	position int
	ended    bool // the end token has been written
}

// step drafts k tokens and verifies them. It returns those that the target agrees with, and then
// the target's own next token.
func (d *decoder) step(k int) []output {
	var outputs []output
	for _, drafted := range d.draft(k) {
		candidates := d.distribution()
		outputs = append(outputs, d.write(candidates, d.verify(candidates, drafted)))
		if d.seen[0] != drafted {
			if d.fault == StaleState {
				d.seen[1] = drafted
			}
			return outputs
		}
	}
	return append(outputs, d.next())
}

func (d *decoder) draft(k int) []token {
	draft, seen := make([]token, k), d.seen
	for i := range draft {
		draft[i] = d.drafter.likeliest(seen)
		seen = seen.then(draft[i])
	}
	return draft
}

// next has the target write one token.
func (d *decoder) next() output {
	candidates := d.distribution()
	return d.write(candidates, d.sample(candidates, d.temperature))
}

// rate gives any token with its log probability. Those that the target never saw here share a tail of no weight.
func rate(candidates []candidate, id token) candidate {
	const unseen = -40
	if i := slices.IndexFunc(candidates, func(c candidate) bool { return c.id == id }); i >= 0 {
		return candidates[i]
	}
	return candidate{id, unseen}
}

// write adds a token to the reply.
func (d *decoder) write(candidates []candidate, chosen candidate) output {
	out := output{id: d.written(chosen.id), logprob: chosen.score}
	if d.topLogprobs > 0 {
		sortBestFirst(candidates)
		for _, c := range candidates[:min(d.topLogprobs, len(candidates))] {
			out.topLogprobs = append(out.topLogprobs, candidate{d.written(c.id), c.score})
		}
	}
	d.seen = d.seen.then(chosen.id)
	d.position++
	if d.penalty > 0 {
		d.used = append(d.used, chosen.id)
	}
	d.ended = d.ended || out.id == endToken
	return out
}

// written turns a passage break into the end token once the reply is long enough.
func (d *decoder) written(id token) token {
	if id == breakToken && !d.ended && d.position >= shortestReply+int(d.promptSeed%replySpread) {
		return endToken
	}
	return id
}

// distribution gives the target's log probabilities for the next token. They include noise, seeded by the
// prompt and the position, which keeps greedy replies distinct and free of loops.
func (d *decoder) distribution() []candidate {
	if !d.ended && d.position == longestReply-1 {
		return []candidate{{id: breakToken}, rate(nil, ' ')}
	}
	candidates := d.target.blend(d.seen)
	total := 0.0
	for i, c := range candidates {
		candidates[i].score /= d.noise(d.promptSeed, c.id)
		total += candidates[i].score
	}
	for i, c := range candidates {
		candidates[i].score = math.Log(c.score / total)
	}
	return candidates
}

// sample draws a token by the Gumbel-max trick, which at temperature 0 takes the likeliest.
func (d *decoder) sample(candidates []candidate, temperature float64) candidate {
	if d.topK > 0 {
		sortBestFirst(candidates)
		candidates = candidates[:min(d.topK, len(candidates))]
	}
	best, highest := candidates[0], math.Inf(-1)
	for _, c := range candidates {
		score := c.score
		if slices.Contains(d.used, c.id) {
			score -= d.penalty
		}
		if temperature > 0 {
			score -= temperature * math.Log(d.noise(mix(d.promptSeed, d.sampleSeed), c.id))
		}
		if score > highest {
			best, highest = c, score
		}
	}
	return best
}

// noise is a standard exponential variate, fixed by the seed, the position and the token.
func (d *decoder) noise(seed uint64, id token) float64 {
	bits := mix(mix(seed, uint64(d.position)), uint64(id))
	return -math.Log((float64(bits>>12) + 0.5) / (1 << 52))
}

func hashTokens(tokens []token) uint64 {
	var hash uint64
	for _, id := range tokens {
		hash = mix(hash, uint64(id))
	}
	return hash
}

// mix folds a value into a hash, with the SplitMix64 finaliser.
func mix(hash, value uint64) uint64 {
	hash += (value + 1) * 0x9e3779b97f4a7c15
	hash = (hash ^ hash>>30) * 0xbf58476d1ce4e5b9
	hash = (hash ^ hash>>27) * 0x94d049bb133111eb
	return hash ^ hash>>31
}

func sortBestFirst(candidates []candidate) {
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(b.score, a.score) })
}

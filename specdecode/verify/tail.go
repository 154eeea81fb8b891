package verify

import (
	"math"

	"speceval/specdecode"
	"speceval/specdecode/compare"
	"speceval/specdecode/stats"
)

// falseAlarm bounds how often each test of sampled tokens calls a sound server corrupt, however long it runs.
const falseAlarm = 1e-4

// faultRates are the shares of tokens that a fault may hit. Each is one alternative of the tail test.
var faultRates = [...]float64{0.001, 0.01, 0.1}

// tailTest looks for tokens that are too unlikely to have been drawn at all.
type tailTest struct {
	slack float64 // nats by which a token may be likelier than the server says

	evidence stats.Evidence
	count    int // tokens with a chance below unlikely
	worst    *specdecode.BadToken
	// Greedy tokens are not drawn, so they are counted by their gaps.
	near, far int
}

// unlikely is the chance below which a token is counted for the reader. The test itself has no such cut.
const unlikely = 1e-4

func newTailTest(slack float64) *tailTest {
	return &tailTest{slack: slack, evidence: stats.NewEvidence(len(faultRates))}
}

// addSampled weighs a token by its chance p. Where p is valid, 0.1·p^-0.9 has an expectation of at most 1, and
// it is the likelihood ratio of a fault that writes far-fetched tokens. An alternative mixes it in at its rate.
func (t *tailTest) addSampled(p float64) (bad bool) {
	ratio := 0.1 * math.Pow(max(p, 1e-100), -0.9)
	for i, rate := range faultRates {
		t.evidence.Add(i, 1-rate+rate*ratio)
	}
	return p < unlikely
}

// addGreedy counts a token that is not the likeliest by more than rounding explains.
func (t *tailTest) addGreedy(gap float64) (bad bool) {
	const precision = 1e-4 // logprobs are single precision
	switch beyond := gap - t.slack; {
	case beyond > specdecode.RivalGap-compare.NearTieGap+precision:
		t.far++
	case beyond > precision:
		t.near++
	default:
		return false
	}
	return true
}

// add takes a reply's token, which was drawn at the temperature from what its logprobs say.
func (t *tailTest) add(reply []Token, at int, temperature float64) {
	token, bad := reply[at], false
	if temperature == 0 {
		bad = t.addGreedy(token.gap())
	} else {
		bad = t.addSampled(tailChance(token, temperature, t.slack))
	}
	if !bad {
		return
	}
	t.count++
	if t.worst == nil || token.gap() > t.worst.Gap {
		t.worst = badToken(reply, at, token, token.gap())
	}
}

// fails needs one greedy token that is far off, or three that are a little off: a server chooses from the very
// logits that it reports, so rounding should explain none.
func (t *tailTest) fails() bool { return t.far > 0 || t.near >= 3 || t.evidence.Rejects(falseAlarm) }

// tailChance bounds the chance of drawing a token that is as unlikely as this one, or more so. That is the mass
// of a whole tail, of which the server shows little, so it takes the worst case.
//
// With p the token's probability, a token's weight at temperature T is p^(1/T). No vocabulary has many more
// than 2^18 tokens, so the tail weighs at most 2^18·p^(1/T). Its probabilities add up to at most 1, so at T ≤ 1
// it also weighs at most p^(1/T-1). All the weights add up to at least that of the likeliest token.
func tailChance(t Token, temperature, slack float64) float64 {
	const logVocabulary = 18 * math.Ln2
	logprob := t.Logprob + slack
	tail := logVocabulary + logprob/temperature
	if temperature <= 1 {
		tail = min(tail, logprob/temperature-logprob)
	}
	return math.Exp(min(tail-t.best().Logprob/temperature, 0))
}

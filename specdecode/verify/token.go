// Package verify says whether replies are the model's own, from the log probabilities that came with them and
// from those that a prefill gives the same tokens.
package verify

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"speceval/specdecode"
)

// Rivals is how many of the likeliest tokens are asked for at each position.
const Rivals = 10

// Token is a token of a reply as the server rated it, in the form of OpenAI's logprobs.
type Token struct {
	Text    string  `json:"token"`
	Logprob float64 `json:"logprob"`
	// Top is the likeliest tokens there, in any order. vLLM puts the chosen one in, in place of the last.
	Top []Token `json:"top_logprobs"`
}

// rated reports whether the server gave a distribution. Some give a drafted token the logprob 0 and no rivals,
// and some can be set to give logits.
func (t Token) rated() bool {
	const mostMass = 1.15 // rounding to bfloat16 can put the sum this far over 1
	mass, listed := 0.0, false
	for _, rival := range t.Top {
		mass += math.Exp(rival.Logprob)
		listed = listed || math.Abs(rival.Logprob-t.Logprob) <= -0.01*rival.Logprob // two roundings
	}
	// A token that is not among the likeliest cannot be likelier than one of them.
	return len(t.Top) > 1 && mass <= mostMass && (listed || t.Logprob < t.floor())
}

func byLogprob(a, b Token) int { return cmp.Compare(a.Logprob, b.Logprob) }

// best is the likeliest token there. Top must not be empty.
func (t Token) best() Token { return slices.MaxFunc(t.Top, byLogprob) }

// floor is the lowest logprob that is listed.
func (t Token) floor() float64 { return slices.MinFunc(t.Top, byLogprob).Logprob }

// gap is how far the token is below the likeliest, in nats.
func (t Token) gap() float64 { return max(t.best().Logprob-t.Logprob, 0) }

// badToken shows a reply's token at one position. rating is whoever disagrees with it.
func badToken(reply []Token, at int, rating Token, gap float64) *specdecode.BadToken {
	const contextTokens = 12
	var context strings.Builder
	for _, t := range reply[max(at-contextTokens, 0):at] {
		context.WriteString(t.Text)
	}
	return &specdecode.BadToken{
		Context: context.String(), Token: reply[at].Text, Wanted: rating.best().Text, Gap: math.Round(100*gap) / 100,
	}
}

// Tempered tells whether a server's logprobs are taken after the temperature, from the first token of one
// prompt at some temperature and at half of it. If they are, the gaps between the same rivals double.
func Tempered(full, half Token) (tempered, known bool) {
	if !full.rated() || !half.rated() {
		return false, false
	}
	// The last rival may be the chosen token, which differs between the two.
	rank := max(min(len(full.Top), len(half.Top))-2, 1)
	spread := func(t Token) float64 {
		top := slices.SortedFunc(slices.Values(t.Top), byLogprob)
		return top[len(top)-1].Logprob - top[len(top)-1-rank].Logprob
	}
	const slack = 0.2 // two prefills round differently
	ratio := spread(half) / spread(full)
	tempered = math.Abs(ratio/2-1) < slack
	return tempered, tempered || math.Abs(ratio-1) < slack
}

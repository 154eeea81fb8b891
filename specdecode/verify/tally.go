package verify

import (
	"crypto/sha256"
	"fmt"

	"speceval/specdecode"
	"speceval/specdecode/compare"
	"speceval/specdecode/stats"
)

// Condition is one way of asking, in which a server may be sound or not whatever it is in the others.
type Condition struct {
	Temperature float64
	Concurrency int
}

func (c Condition) check(name string, verdict specdecode.Verdict, tokens int, message string) specdecode.Check {
	return specdecode.Check{
		Name: name, Verdict: verdict, Message: message,
		Temperature: &c.Temperature, Concurrency: c.Concurrency, Tokens: tokens,
	}
}

// Unchecked is the check of a condition whose replies could not be judged.
func (c Condition) Unchecked(reason string) specdecode.Check {
	return c.check("output", specdecode.Unchecked, 0, reason)
}

// Sampler is what is known of how a server draws tokens and reports them.
type Sampler struct {
	Tempered bool // its logprobs are taken after the temperature
	Unsure   bool // Tempered is only the engine's default, since the server did not show it
	// Plain is set if the request turned off every penalty and cut-off. A model's own defaults look like a fault.
	Plain bool
}

// penaltySlack is how far a default penalty may move a token, in nats: a repetition penalty of 1.3 on a logit of 26.
const penaltySlack = 6

// Tally judges the replies of one condition by their own logprobs, as they arrive.
type Tally struct {
	Condition
	sampler         Sampler
	tail, farTail   *tailTest // the second allows for a penalty
	bias            *biasTest
	tokens, unrated int
	contradictory   int // of the unrated: they have rivals, with which their own logprob cannot be right
	// ScaleError is how far the temperature of tempered logprobs may be from the one asked for, once rescoring has
	// bounded that. A server that reports the distribution that it drew from shows no wrong temperature in it.
	ScaleError float64
	seen       map[string]bool // greedy replies
}

// NewTally starts with no reply.
func NewTally(c Condition, s Sampler) *Tally {
	return &Tally{
		Condition: c, sampler: s, seen: map[string]bool{},
		tail: newTailTest(compare.NearTieGap), farTail: newTailTest(penaltySlack), bias: newBiasTest(),
	}
}

// Add takes a reply of which the server counted so many tokens. It reports whether the reply is news: a greedy
// one that was seen before is not, and would count one rounding error many times.
func (t *Tally) Add(reply []Token, tokens int) (news bool) {
	if t.Temperature == 0 && len(reply) > 0 {
		key := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, reply)))
		if t.seen[key] {
			return false
		}
		t.seen[key] = true
	}
	temperature := t.Temperature
	if t.sampler.Tempered && temperature > 0 {
		temperature = 1
	}
	tailTemperature := temperature
	if t.sampler.Unsure && temperature > 0 {
		tailTemperature = max(t.Temperature, 1) // the reading that makes a token likeliest
	}
	// Some servers leave out the end token.
	t.tokens, t.unrated = t.tokens+max(tokens, len(reply)), t.unrated+max(tokens-1-len(reply), 0)
	for at, token := range reply {
		// OpenAI's form gives this to any token that is not listed. Engines that we know give it only for no chance.
		if token.Logprob == -9999 && !t.sampler.Plain && len(token.Top) > 0 {
			token.Logprob = token.floor()
			reply[at] = token
		}
		if !token.rated() {
			t.unrated++
			if len(token.Top) > 1 {
				t.contradictory++
			}
			t.tail.addSampled(1) // to leave out only likely tokens would make the rest seem too unlikely
			continue
		}
		t.tail.add(reply, at, tailTemperature)
		if !t.sampler.Plain {
			t.farTail.add(reply, at, tailTemperature)
		}
		if temperature > 0 {
			t.bias.add(token, temperature)
		}
	}
	return true
}

// Incomplete reports whether too many tokens came without a distribution. They are often the accepted drafts,
// and the rest are then no fair sample.
func (t *Tally) Incomplete() bool { return t.contradictory > 0 || 100*t.unrated > t.tokens }

// Hopeless reports whether so few tokens are rated that more replies are not worth their time.
func (t *Tally) Hopeless() bool { return t.tokens >= 256 && 10*t.unrated > t.tokens }

// Suspect reports whether a bias shows that is not yet certain, so that more replies are worth their time.
func (t *Tally) Suspect() bool {
	ratio, interval := t.bias.temperatureRatio()
	return specdecode.Check{Estimate: ratio, CI: interval}.Suspect()
}

// Certain reports whether a fault is proved, so that more replies would add nothing.
func (t *Tally) Certain() bool {
	if !t.sampler.Plain {
		return t.farTail.fails()
	}
	return t.tail.fails() || (!t.Incomplete() && !t.sampler.Unsure && t.bias.fails())
}

// Checks gives the verdicts so far. doubt, unless it is empty, is why the replies cannot earn a pass.
func (t *Tally) Checks(doubt string) []specdecode.Check {
	const fewestTokens = 16
	switch {
	case t.Certain():
	case doubt != "" && !t.Incomplete():
		return []specdecode.Check{t.Unchecked(doubt)}
	case t.Incomplete():
		return []specdecode.Check{t.Unchecked(fmt.Sprintf(
			"the server gave no usable logprobs for %d of %d tokens", t.unrated, t.tokens))}
	case t.tokens < fewestTokens:
		return []specdecode.Check{t.Unchecked("the replies had only " + specdecode.Plural(t.tokens, "token"))}
	}
	checks := []specdecode.Check{t.tailCheck()}
	// Where some tokens are wild, the rest are no fair sample either.
	if t.Temperature > 0 && checks[0].Verdict != specdecode.Corrupt {
		checks = append(checks, t.biasCheck())
	}
	return checks
}

const ownDefaults = ", but a default penalty or cut-off of this server's could explain that"

func (t *Tally) tailCheck() specdecode.Check {
	name, fault := "unlikely_tokens", "too unlikely to have been drawn"
	if t.Temperature == 0 {
		name, fault = "greedy_tokens", "clearly not the model's likeliest"
	}
	verb := "are"
	if t.tail.count == 1 {
		verb = "is"
	}
	found := fmt.Sprintf("%d of %d tokens %s", t.tail.count, t.tokens, verb)
	c := t.check(name, specdecode.Pass, t.tokens, found+" far from the likeliest, which is no sign of a fault")
	c.Estimate, c.IsCount = new(float64(t.tail.count)), true
	if !t.tail.fails() {
		return c
	}
	c.Verdict, c.Message, c.Example = specdecode.Corrupt, found+" "+fault, t.tail.worst
	if !t.Certain() {
		c.Verdict, c.Message = specdecode.Unchecked, c.Message+ownDefaults
	}
	return c
}

func (t *Tally) biasCheck() specdecode.Check {
	c := t.check(specdecode.BiasCheck, specdecode.Pass, t.tokens, "too few choices were close to bound a bias")
	if c.Estimate, c.CI = t.bias.temperatureRatio(); c.CI != nil {
		c.Message = fmt.Sprintf("tokens were drawn as if at temperature %.2f (%.2f to %.2f)",
			t.Temperature**c.Estimate, t.Temperature*c.CI[0], t.Temperature*c.CI[1])
	}
	if !t.bias.fails() {
		if t.sampler.Tempered && t.ScaleError == 0 && !c.Suspect() {
			c.Estimate, c.CI = nil, nil
			c.Message = "tokens were drawn as their logprobs say, which cannot show a wrong temperature on this server"
		} else if c.CI != nil {
			c.CI = &stats.Interval{c.CI[0] / (1 + t.ScaleError), c.CI[1] * (1 + t.ScaleError)}
		}
		return c
	}
	lean := "the likeliest tokens are chosen too seldom"
	if t.bias.score > 0 {
		lean = "the likeliest tokens are chosen too often"
	}
	if c.CI != nil {
		lean += ": " + c.Message
	}
	c.Verdict, c.Message = specdecode.Corrupt, lean
	if !t.sampler.Plain {
		c.Verdict, c.Message = specdecode.Unchecked, lean+ownDefaults
	} else if t.sampler.Unsure {
		c.Verdict = specdecode.Unchecked
		c.Message += ", but the server did not show whether its logprobs are taken before or after the temperature"
	}
	return c
}

package specdecode

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"speceval/specdecode/stats"
)

// The verdicts of an output check, besides Pass.
const (
	Corrupt   Verdict = "corrupt"
	Unchecked Verdict = "unchecked"
)

// OutputCheck says whether a server's output is still its model's own.
type OutputCheck struct {
	Verdict Verdict `json:"verdict"`
	Tokens  int     `json:"tokens"` // generated for the check
	Checks  []Check `json:"checks"`
}

// BadToken is a token that the model would not have written, in its place.
type BadToken struct {
	Context string  `json:"context"` // the end of the reply before it
	Token   string  `json:"token"`
	Wanted  string  `json:"wanted"` // the model's likeliest token there
	Gap     float64 `json:"gap"`    // between their log probabilities, in nats
}

// NewOutputCheck takes the worst verdict among the checks. One that was skipped counts for nothing.
func NewOutputCheck(tokens int, checks []Check) *OutputCheck {
	o := &OutputCheck{Tokens: tokens, Checks: checks}
	for _, o.Verdict = range []Verdict{Corrupt, Unchecked, Pass} {
		if o.Deciding().Verdict != "" {
			return o
		}
	}
	o.Verdict = Unchecked
	return o
}

// NotChecked is the result of a check that was not begun.
func NotChecked(reason string) *OutputCheck {
	return NewOutputCheck(0, []Check{{Name: "output", Verdict: Unchecked, Message: reason}})
}

// IsCorrupt is false where no check was made.
func (o *OutputCheck) IsCorrupt() bool { return o != nil && o.Verdict == Corrupt }

// Deciding is the first check with the overall verdict. It is empty if there is none.
func (o *OutputCheck) Deciding() Check {
	if i := slices.IndexFunc(o.Checks, func(c Check) bool { return c.Verdict == o.Verdict }); i >= 0 {
		return o.Checks[i]
	}
	return Check{}
}

// Reason words the verdict's grounds. It quotes no reply.
func (o *OutputCheck) Reason() string {
	c := o.Deciding()
	switch {
	case c.Verdict == "":
		return "the file does not say why"
	case o.Verdict == Pass:
		return o.passReason()
	}
	return strings.TrimPrefix(c.Condition()+", "+c.Message, ", ")
}

// Sentence shows the token beside what the model wanted. It is empty if there is no token.
func (b *BadToken) Sentence() string {
	if b == nil {
		return ""
	}
	return fmt.Sprintf("After %q it wrote %q, which is %.1f nats less likely than the model's choice, %q.",
		b.Context, b.Token, b.Gap, b.Wanted)
}

// passReason gives the widest bias that is left open, since a pass means no more than that.
func (o *OutputCheck) passReason() string {
	text := "no fault shows in " + Plural(o.Tokens, "token")
	widest, sampled := 0.0, false
	for _, c := range o.Checks {
		if c.Name == BiasCheck {
			if c.Suspect() {
				return text + ", but there may be a bias, which `speceval verify` with more tokens would settle: " +
					c.Message
			}
			bounds := cmp.Or(c.CI, &stats.Interval{0, math.Inf(1)})
			widest, sampled = max(widest, 1-bounds[0], bounds[1]-1), true
		}
	}
	switch {
	case !sampled:
		return text
	case widest >= 1:
		return text + ", though a bias in sampling is not ruled out"
	}
	return fmt.Sprintf("%s, and a bias of over %.0f%% in the temperature is ruled out", text, math.Ceil(100*widest))
}

// BiasCheck names the check whose estimate is the temperature that tokens were drawn at, over the one asked for.
const BiasCheck = "sampling_bias"

// Suspect reports whether a check's ratio is further from 1 than chance puts it once in a hundred.
func (c Check) Suspect() bool {
	const from95To99 = 1.32 // the ratio of the two normal quantiles
	return c.CI != nil && c.Estimate != nil &&
		math.Abs(math.Log(*c.Estimate)) > from95To99*math.Log(c.CI[1]/c.CI[0])/2
}

// Condition words the temperature and concurrency of an output check. It is empty for any other.
func (c Check) Condition() string {
	switch {
	case c.Temperature == nil:
		return ""
	case c.Concurrency > 1:
		return fmt.Sprintf("at temperature %g with %d requests at once", *c.Temperature, c.Concurrency)
	}
	return fmt.Sprintf("at temperature %g with one request at a time", *c.Temperature)
}

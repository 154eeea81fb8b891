// Package simulated makes runs whose truth is known, for the tests of the analyses.
package simulated

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"speceval/specdecode"
)

// The simulated workload: k=3, four categories, and replies of 256 to 768 tokens whose every step is drawn.
const (
	K           = 3
	PerCategory = 20
	simPromptSD = 0.06 // of a prompt's acceptance about its category's
	simForkSD   = 0.02 // of a forked reply's about its prompt's
	simForkRate = 0.8
)

var (
	Categories    = []string{"code", "math", "tool", "chat"}
	simAcceptance = []float64{0.82, 0.77, 0.71, 0.66}
)

type Prompt struct {
	number, Category, Tokens int
	acceptance               float64
}

// Prompts has its categories interleaved, as a gate sends them.
func Prompts(rng *rand.Rand, count, categories int) []Prompt {
	prompts := make([]Prompt, count)
	for i := range prompts {
		category := i % categories
		tokens := 256 + rng.IntN(513)
		prompts[i] = Prompt{i, category, tokens, min(0.99, simAcceptance[category]+simPromptSD*rng.NormFloat64())}
	}
	return prompts
}

func (p Prompt) Answer(rng *rand.Rand, text string) specdecode.Record {
	steps, accepted := 0, 0
	for steps+accepted < p.Tokens-1 {
		steps++
		for draw, chance, kept := rng.Float64(), p.acceptance, 0; kept < K && draw < chance; kept++ {
			accepted, chance = accepted+1, chance*p.acceptance
		}
	}
	name := strconv.Itoa(p.number)
	r := specdecode.Record{ID: []byte(name), Category: Categories[p.Category], PromptHash: name,
		Tokens: p.Tokens, Text: text}
	return WithSteps(r, steps, accepted)
}

func (p Prompt) Forked(rng *rand.Rand) specdecode.Record {
	p.acceptance += simForkSD * rng.NormFloat64()
	return p.Answer(rng, "another reply")
}

func WithSteps(r specdecode.Record, steps, accepted int) specdecode.Record {
	decode := 0.02 * float64(steps)
	r.Steps, r.StepsSource = &steps, specdecode.FromCounters
	r.DecodeTokens, r.DecodeSeconds = new(r.Tokens-1), &decode
	r.Seconds = decode + 0.1
	r.Spec = &specdecode.Counts{Drafts: &steps, DraftTokens: K * steps, Accepted: accepted}
	return r
}

// Scaled changes a reply's tokens per step by a factor.
func Scaled(r specdecode.Record, factor float64) specdecode.Record {
	steps := int(math.Round(float64(*r.Steps) / factor))
	return WithSteps(r, steps, max(0, r.Tokens-1-steps))
}

// Rerun is what an unchanged server answers on another night.
func (p Prompt) Rerun(rng *rand.Rand, baseline specdecode.Record) specdecode.Record {
	if rng.Float64() < simForkRate {
		return p.Forked(rng)
	}
	return baseline
}

// Run is a baseline with its categories interleaved.
func Run(prompts, categories int) []specdecode.Record {
	rng := rand.New(rand.NewPCG(3, 5))
	var records []specdecode.Record
	for _, p := range Prompts(rng, prompts, categories) {
		records = append(records, p.Answer(rng, "\x00a reply"))
	}
	return records
}

func Altered(records []specdecode.Record, alter func(i int, r *specdecode.Record)) []specdecode.Record {
	records = slices.Clone(records)
	for i := range records {
		alter(i, &records[i])
	}
	return records
}

func Slowed(r *specdecode.Record, factor float64) {
	r.DecodeSeconds, r.Seconds = new(*r.DecodeSeconds*factor), r.Seconds+*r.DecodeSeconds*(factor-1)
}

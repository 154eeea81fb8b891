package specdecode

import (
	"slices"

	"speceval/specdecode/stats"
)

// Pair is one request as two runs answered it.
type Pair struct {
	Baseline, Candidate           *Record
	BaselineIndex, CandidateIndex int
	Prompt                        PromptKey // the same for pairs that are one sample
}

// Pairing is the requests that two runs have in common.
type Pairing struct {
	Pairs []Pair
	byID  bool

	// OnlyBaseline and OnlyCandidate name the prompts that the other run lacks.
	OnlyBaseline, OnlyCandidate []string
}

// PairRecords matches records by prompt content, turn and repeat. Where either run has no prompt hashes
// it goes by category and id. Pairs keep the baseline's order and categories. A reply that the drafter remembered
// is in none.
func PairRecords(baseline, candidate []Record) Pairing {
	unhashed := func(r Record) bool { return r.PromptHash == "" }
	p := Pairing{byID: slices.ContainsFunc(baseline, unhashed) || slices.ContainsFunc(candidate, unhashed)}
	type requestKey struct {
		prompt       PromptKey
		turn, repeat int
		category, id string
	}
	partner := slices.Repeat([]int{-1}, len(baseline)) // an index into candidate
	taken := make([]bool, len(candidate))
	// The first pass also asks for the same category and id, so that copies of one prompt are not crossed.
	for _, byName := range []bool{true, false} {
		key := func(r *Record) requestKey {
			if byName {
				return requestKey{p.identify(r), r.Turn, r.Repeat, r.Category, string(r.ID)}
			}
			return requestKey{prompt: p.identify(r), turn: r.Turn, repeat: r.Repeat}
		}
		free := map[requestKey][]int{}
		for j := range candidate {
			if !taken[j] && !candidate[j].Has(DrafterRemembers) {
				k := key(&candidate[j])
				free[k] = append(free[k], j)
			}
		}
		for i := 0; i < len(baseline) && len(free) > 0; i++ {
			if k := key(&baseline[i]); partner[i] < 0 && len(free[k]) > 0 && !baseline[i].Has(DrafterRemembers) {
				partner[i], free[k] = free[k][0], free[k][1:]
				taken[partner[i]] = true
			}
		}
	}
	shared := map[PromptKey]bool{}
	for i, j := range partner {
		if j >= 0 {
			prompt := p.identify(&baseline[i])
			p.Pairs = append(p.Pairs, Pair{&baseline[i], &candidate[j], i, j, prompt})
			shared[prompt] = true
		}
	}
	p.OnlyBaseline, p.OnlyCandidate = p.unlisted(baseline, shared), p.unlisted(candidate, shared)
	return p
}

func (p Pairing) identify(r *Record) PromptKey {
	if p.byID {
		return PromptKey{r.Category, r.Name()}
	}
	return PromptKey{prompt: r.PromptHash}
}

// unlisted names each prompt that is not yet listed, and lists it.
func (p Pairing) unlisted(records []Record, listed map[PromptKey]bool) []string {
	var names []string
	for i := range records {
		if prompt := p.identify(&records[i]); !listed[prompt] && !records[i].Has(DrafterRemembers) {
			names = append(names, records[i].Name())
			listed[prompt] = true
		}
	}
	return names
}

// Requests is how many requests were paired.
func (p Pairing) Requests() int { return len(p.Pairs) }

// Where keeps some of the pairs.
func (p Pairing) Where(keep func(Pair) bool) Pairing {
	kept := Pairing{byID: p.byID, Pairs: make([]Pair, 0, len(p.Pairs))}
	for _, one := range p.Pairs {
		if keep(one) {
			kept.Pairs = append(kept.Pairs, one)
		}
	}
	return kept
}

// ByCategory splits the pairs by the baseline's categories, in their order.
func (p Pairing) ByCategory() []Pairing {
	var parts []Pairing
	for _, pairs := range stats.GroupBy(p.Pairs, func(one Pair) string { return one.Baseline.Category }) {
		parts = append(parts, Pairing{byID: p.byID, Pairs: pairs})
	}
	return parts
}

// Category is that of the first pair.
func (p Pairing) Category() string { return p.Pairs[0].Baseline.Category }

// PairedPrompt is one sample: all the turns, repeats and copies of a prompt, in both runs.
type PairedPrompt struct {
	Category            string
	Baseline, Candidate []*Record
}

// Prompts gathers the pairs into samples.
func (p Pairing) Prompts() []PairedPrompt {
	var prompts []PairedPrompt
	for _, pairs := range stats.GroupBy(p.Pairs, func(one Pair) PromptKey { return one.Prompt }) {
		prompt := PairedPrompt{Category: pairs[0].Baseline.Category}
		for _, one := range pairs {
			prompt.Baseline = append(prompt.Baseline, one.Baseline)
			prompt.Candidate = append(prompt.Candidate, one.Candidate)
		}
		prompts = append(prompts, prompt)
	}
	return prompts
}

// Alike is false where only one of the replies is a loop or a blank, which would pass for a
// change in the drafter.
func (p Pair) Alike() bool {
	return !p.onlyOneHas(LoopingOutput) && !p.onlyOneHas(BlankOutput)
}

func (p Pair) onlyOneHas(code Code) bool {
	return p.Baseline.Has(code) != p.Candidate.Has(code)
}

// Undisturbed reports whether both timings are the servers' own.
func (p Pair) Undisturbed() bool { return p.Baseline.Timed() && p.Candidate.Timed() }

// Timed keeps the pairs whose timings can be compared.
func (p Pairing) Timed() Pairing {
	return p.Where(func(one Pair) bool { return one.Alike() && one.Undisturbed() })
}

// Having keeps the pairs in which both runs support a figure.
func (p Pairing) Having(f Ratio) Pairing {
	return p.Where(func(one Pair) bool { return f.Known(one.Baseline) && f.Known(one.Candidate) })
}

// Warnings says which requests are left out of a comparison's figures.
func (p Pairing) Warnings() Warnings {
	var warnings Warnings
	add := func(code Code, why string, affected func(Pair) bool) {
		if names := p.Where(affected).Names(); len(names) > 0 {
			warnings.Addf(code, "%s (%s) %s", Plural(len(names), "prompt"), ListSome(names), why)
		}
	}
	add(LoopingOutput,
		"looped in only one of the runs: those replies are in no ratio, since any drafter predicts a loop",
		func(one Pair) bool { return one.onlyOneHas(LoopingOutput) })
	add(BlankOutput, "gave no text in only one of the runs: those replies are in no ratio",
		func(one Pair) bool { return one.onlyOneHas(BlankOutput) })
	add(ForeignTraffic, "overlapped another client's requests: those timings are in no ratio",
		func(one Pair) bool { return one.Baseline.Has(ForeignTraffic) || one.Candidate.Has(ForeignTraffic) })
	return warnings
}

// Names has one name for each prompt.
func (p Pairing) Names() []string {
	var names []string
	for _, prompt := range p.Prompts() {
		names = append(names, prompt.Baseline[0].Name())
	}
	return names
}

// SameQuestion reports whether both replies are known, and follow the same conversation.
func (p Pair) SameQuestion() bool {
	return p.Baseline.Text != "" && p.Candidate.Text != "" && slices.Equal(p.Baseline.History, p.Candidate.History)
}

// Identical reports whether the two replies are known to be the same.
func (p Pairing) Identical(one Pair) bool {
	baseReasoning, baseAnswer := one.Baseline.Parts()
	reasoning, answer := one.Candidate.Parts()
	// Records without a prompt hash come from a script that keeps no tool calls.
	return one.SameQuestion() && baseReasoning == reasoning && baseAnswer == answer &&
		(p.byID || slices.Equal(one.Baseline.ToolCalls, one.Candidate.ToolCalls))
}

// Samples gathers the pairs in which both runs support a figure.
func (p Pairing) Samples(f Ratio) []PairedPrompt { return p.Having(f).Prompts() }

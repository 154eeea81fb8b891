package specdecode

import "slices"

// pair is one request as two runs answered it.
type pair struct {
	baseline, candidate           *Record
	baselineIndex, candidateIndex int
	prompt                        promptKey // the same for pairs that are one sample
}

// Pairing is the requests that two runs have in common.
type Pairing struct {
	pairs []pair
	byID  bool

	// OnlyBaseline and OnlyCandidate name the prompts that the other run lacks.
	OnlyBaseline, OnlyCandidate []string
}

// Pair matches records by prompt content, turn and repeat. Where either run has no prompt hashes
// it goes by category and id. Pairs keep the baseline's order and categories.
func Pair(baseline, candidate []Record) Pairing {
	unhashed := func(r Record) bool { return r.PromptHash == "" }
	p := Pairing{byID: slices.ContainsFunc(baseline, unhashed) || slices.ContainsFunc(candidate, unhashed)}
	type requestKey struct {
		prompt       promptKey
		turn, repeat int
		category, id string
	}
	partner, taken := slices.Repeat([]int{-1}, len(baseline)), make([]bool, len(candidate))
	// Names go first, so that copies of one prompt meet their own namesakes.
	for _, byName := range []bool{true, false} {
		key := func(r *Record) requestKey {
			if byName {
				return requestKey{p.identify(r), r.Turn, r.Repeat, r.Category, string(r.ID)}
			}
			return requestKey{prompt: p.identify(r), turn: r.Turn, repeat: r.Repeat}
		}
		free := map[requestKey][]int{}
		for j := range candidate {
			if !taken[j] {
				k := key(&candidate[j])
				free[k] = append(free[k], j)
			}
		}
		for i := 0; i < len(baseline) && len(free) > 0; i++ {
			if k := key(&baseline[i]); partner[i] < 0 && len(free[k]) > 0 {
				partner[i], taken[free[k][0]], free[k] = free[k][0], true, free[k][1:]
			}
		}
	}
	shared := map[promptKey]bool{}
	for i, j := range partner {
		if j >= 0 {
			prompt := p.identify(&baseline[i])
			p.pairs, shared[prompt] = append(p.pairs, pair{&baseline[i], &candidate[j], i, j, prompt}), true
		}
	}
	p.OnlyBaseline, p.OnlyCandidate = p.unlisted(baseline, shared), p.unlisted(candidate, shared)
	return p
}

func (p Pairing) identify(r *Record) promptKey {
	if p.byID {
		return promptKey{r.Category, r.Name()}
	}
	return promptKey{prompt: r.PromptHash}
}

// unlisted names each prompt that is not yet listed, and lists it.
func (p Pairing) unlisted(records []Record, listed map[promptKey]bool) []string {
	var names []string
	for i := range records {
		if prompt := p.identify(&records[i]); !listed[prompt] {
			names, listed[prompt] = append(names, records[i].Name()), true
		}
	}
	return names
}

// Requests is how many requests were paired.
func (p Pairing) Requests() int { return len(p.pairs) }

func (p Pairing) where(keep func(pair) bool) Pairing {
	kept := Pairing{byID: p.byID, pairs: make([]pair, 0, len(p.pairs))}
	for _, one := range p.pairs {
		if keep(one) {
			kept.pairs = append(kept.pairs, one)
		}
	}
	return kept
}

// ByCategory splits the pairs by the baseline's categories, which it names in order.
func (p Pairing) ByCategory() (names []string, parts map[string]Pairing) {
	parts = map[string]Pairing{}
	for _, one := range p.pairs {
		name := one.baseline.Category
		part, seen := parts[name]
		if !seen {
			names = append(names, name)
		}
		parts[name] = Pairing{byID: p.byID, pairs: append(part.pairs, one)}
	}
	return names, parts
}

// pairedPrompt is one sample: all the turns, repeats and copies of a prompt, in both runs.
type pairedPrompt struct {
	category            string
	baseline, candidate []*Record
}

func (p Pairing) prompts() []pairedPrompt {
	prompts, index := make([]pairedPrompt, 0, len(p.pairs)), make(map[promptKey]int, len(p.pairs))
	for _, one := range p.pairs {
		i, seen := index[one.prompt]
		if !seen {
			i, index[one.prompt] = len(prompts), len(prompts)
			prompts = append(prompts, pairedPrompt{category: one.baseline.Category})
		}
		prompts[i].baseline = append(prompts[i].baseline, one.baseline)
		prompts[i].candidate = append(prompts[i].candidate, one.candidate)
	}
	return prompts
}

// alike is false where only one of the replies is a loop or a blank, which would pass for a
// change in the drafter.
func (p pair) alike() bool {
	return p.baseline.Has(LoopingOutput) == p.candidate.Has(LoopingOutput) && p.baseline.Has(BlankOutput) == p.candidate.Has(BlankOutput)
}

// undisturbed reports whether both timings are the servers' own.
func (p pair) undisturbed() bool {
	return !p.baseline.Has(ForeignTraffic) && !p.candidate.Has(ForeignTraffic)
}

// having keeps the pairs in which both runs support a figure.
func (p Pairing) having(f ratio) Pairing {
	return p.where(func(one pair) bool { return supports(f, one.baseline) && supports(f, one.candidate) })
}

func supports(f ratio, r *Record) bool {
	_, denominator := f(r)
	return denominator > 0
}

// Warnings says which requests are left out of a comparison's figures.
func (p Pairing) Warnings() []Warning {
	var warnings []Warning
	add := func(code Code, why string, affected func(pair) bool) {
		if names := p.where(affected).names(); len(names) > 0 {
			warnings = append(warnings, Warning{code, Plural(len(names), "prompt") + " (" + ListSome(names) + ") " + why})
		}
	}
	differs := func(code Code) func(pair) bool {
		return func(one pair) bool { return one.baseline.Has(code) != one.candidate.Has(code) }
	}
	add(LoopingOutput, "looped in only one of the runs: those replies are in no ratio, since any drafter predicts a loop", differs(LoopingOutput))
	add(BlankOutput, "gave no text in only one of the runs: those replies are in no ratio", differs(BlankOutput))
	add(ForeignTraffic, "overlapped another client's requests: those timings are in no ratio", func(one pair) bool { return !one.undisturbed() })
	return warnings
}

// names has one name for each prompt.
func (p Pairing) names() []string {
	var names []string
	for _, prompt := range p.prompts() {
		names = append(names, prompt.baseline[0].Name())
	}
	return names
}

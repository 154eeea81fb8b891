package specdecode

import (
	"math"
	"slices"
)

// Batch is some requests that shared the server, and what its counters showed over them all.
type Batch struct {
	Number       int     `json:"batch"` // as in its records
	Requests     int     `json:"requests"`
	PeakInFlight int     `json:"peak_in_flight"`
	Seconds      float64 `json:"s"`
	// Steps and Spec are absent unless the counters were proved to be the batch's alone.
	Steps *int    `json:"steps,omitempty"`
	Spec  *Counts `json:"spec,omitempty"`
}

// pool is a batch whose counts are not known request by request.
type pool struct {
	total   Record // the whole batch, as if it were one request
	members []*Record
	// likely has for each member the counts that its trace suggests. They shape intervals, and never a figure.
	likely []Record
}

type pools []pool

// pools finds the batches that lie wholly among the prompts. The counts of any other cannot be used.
func (prompts PromptGroups) pools(batches []Batch) (found pools) {
	if len(batches) == 0 {
		return nil
	}
	members := map[int][]*Record{}
	for _, r := range slices.Concat(prompts...) {
		members[r.Batch] = append(members[r.Batch], r)
	}
	for _, b := range batches {
		lacksCounts := func(r *Record) bool {
			return (b.Steps != nil && !r.countsSteps()) || (b.Spec != nil && !r.countsDrafts())
		}
		if own := members[b.Number]; len(own) == b.Requests && slices.ContainsFunc(own, lacksCounts) {
			found = append(found, newPool(b, own))
		}
	}
	return found
}

func newPool(b Batch, members []*Record) pool {
	p := pool{total: Record{Tokens: 1, Steps: b.Steps, Spec: b.Spec}, members: members}
	for _, r := range members {
		p.total.Tokens += max(r.Tokens-1, 0)
		likely := Record{Tokens: r.Tokens, Steps: r.Steps, Spec: r.Spec}
		if r.Spec == nil && r.StepTokens != nil && p.total.countsDrafts() && *b.Spec.Drafts > 0 && b.Steps != nil {
			likely.Spec = likelyCounts(r.StepTokens, *b.Spec, float64(*b.Spec.Drafts)/float64(*b.Steps))
		}
		p.likely = append(p.likely, likely)
	}
	return p
}

// likelyCounts reads a trace, which does not show whether a step that gave one token had a draft. Every reply is
// taken to have the batch's coverage. How coverage really varies then passes for a spread in tau, so an interval errs
// on the wide side, unless the prompts that get more drafts have fewer of them accepted.
func likelyCounts(stepTokens []int, batch Counts, coverage float64) *Counts {
	c := &Counts{AcceptedPerPos: make([]int, len(batch.AcceptedPerPos))}
	for _, tokens := range stepTokens {
		c.Accepted += tokens - 1
		for position := range min(tokens-1, len(c.AcceptedPerPos)) {
			c.AcceptedPerPos[position]++
		}
	}
	c.Drafts = new(int(math.Ceil(coverage * float64(len(stepTokens)))))
	c.DraftTokens = *c.Drafts * batch.DraftTokens / *batch.Drafts
	return c
}

// spread gives a ratio whose terms add up to each batch's own, so that a figure is exactly the counters'. How they
// fall on the requests matters only to an interval, and spreadKnown is false if nothing shows that.
func (all pools) spread(f Ratio) (spread Ratio, spreadKnown bool) {
	terms := map[*Record][2]float64{}
	spreadKnown = true
	for _, p := range all {
		numerator, denominator := f(&p.total)
		if denominator == 0 {
			continue
		}
		var numerators, denominators float64
		for i := range p.likely {
			n, d := f(&p.likely[i])
			numerators, denominators = numerators+n, denominators+d
		}
		spreadKnown = spreadKnown && denominators > 0
		for i, r := range p.members {
			n, d := f(&p.likely[i])
			switch even := 1 / float64(len(p.members)); {
			case denominators == 0:
				n, d = even, even
			case numerators == 0:
				n, d = d/denominators, d/denominators
			default:
				n, d = n/numerators, d/denominators
			}
			terms[r] = [2]float64{n * numerator, d * denominator}
		}
	}
	return func(r *Record) (float64, float64) {
		if term, pooled := terms[r]; pooled {
			return term[0], term[1]
		}
		return f(r)
	}, spreadKnown
}

// unknown counts the requests that shared the server, and for which neither they nor their batch have something.
func (all pools) unknown(prompts PromptGroups, has func(*Record) bool) (missing, of int) {
	covered := map[int]bool{}
	for _, p := range all {
		covered[p.members[0].Batch] = has(&p.total)
	}
	for _, r := range slices.Concat(prompts...) {
		shared := r.Batch > 0 || r.WaitSeconds != nil
		if of++; shared && !has(r) && !covered[r.Batch] {
			missing++
		}
	}
	return missing, of
}

// Sparse reports whether so many requests lack a count that the rest must not speak for them.
func Sparse(missing, of int) bool { return 10*missing > of }

func (r *Record) countsSteps() bool { return r.Steps != nil }

// BatchWarnings says which figures leave out requests that were sent in batches, or are absent for that reason.
func BatchWarnings(records []Record, batches []Batch) (warnings Warnings) {
	for _, figure := range []struct {
		name string
		has  func(*Record) bool
	}{{"tokens per step", (*Record).countsSteps}, {"tau", (*Record).countsDrafts}} {
		var missing int
		var categories []string
		for _, category := range ByCategory(records) {
			prompts := ByPrompt(category)
			if n, _ := prompts.pools(batches).unknown(prompts, figure.has); n > 0 {
				missing, categories = missing+n, append(categories, category[0].Category)
			}
		}
		if missing > 0 && slices.ContainsFunc(records, func(r Record) bool { return figure.has(&r) }) {
			warnings.Addf(FigureAbsent, "nothing counted the %s of %d of the %d requests, which were in batches (%s). "+
				"A figure leaves them out, and is absent where they are over a tenth: run without --concurrency",
				figure.name, missing, len(records), ListSome(categories))
		}
	}
	return warnings
}

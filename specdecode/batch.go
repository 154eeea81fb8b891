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
			return (b.Steps != nil && r.Steps == nil) || (b.Spec != nil && !r.countsDrafts())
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

// BatchWarnings says which figures leave out requests that were sent in batches.
func BatchWarnings(records []Record, batches []Batch) (warnings Warnings) {
	prompts := ByPrompt(records)
	totals := map[int]*Record{}
	for _, p := range prompts.pools(batches) {
		totals[p.members[0].Batch] = &p.total
	}
	counted := slices.Concat(prompts...)
	for _, figure := range []struct {
		name  string
		known func(*Record) bool
	}{{"tokens per step", func(r *Record) bool { return r.Steps != nil }}, {"tau", (*Record).countsDrafts}} {
		missing := 0
		for _, r := range counted {
			if total := totals[r.Batch]; r.Batch > 0 && !figure.known(r) && (total == nil || !figure.known(total)) {
				missing++
			}
		}
		if missing > 0 && slices.ContainsFunc(counted, figure.known) {
			warnings.Addf(FigureAbsent, "%s rests on %d of the %d requests, since nothing counted it for the rest, "+
				"which were in batches: run without --concurrency to have them all",
				figure.name, len(counted)-missing, len(counted))
		}
	}
	return warnings
}

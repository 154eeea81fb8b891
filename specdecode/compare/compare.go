// Package compare says how candidates differ from a baseline, and what may be claimed for each.
package compare

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"speceval/specdecode"
	"speceval/specdecode/stats"
)

// Comparison is one or more candidates against a baseline.
type Comparison struct {
	Baseline   specdecode.Run
	Candidates []*Candidate // in the order given
	Warnings   specdecode.Warnings
}

// Candidate is one run against the baseline. A load test has Levels in place of the rest.
type Candidate struct {
	Name string `json:"file"`
	Rank int    `json:"rank,omitempty"` // from 1, when there are several
	// Interleaved is false when the speed intervals leave out noise between runs.
	Interleaved bool `json:"interleaved"`
	// Drifted is set when the timings themselves show that the machine's speed changed between the runs.
	Drifted    bool              `json:"drifted,omitempty"`
	Overall    *Change           `json:"overall,omitempty"`
	Categories map[string]Change `json:"categories,omitempty"`
	Outputs    *Outputs          `json:"outputs,omitempty"`
	Structure  *Structure        `json:"structure,omitempty"`

	OutputCheck specdecode.Verdict `json:"output_check,omitempty"`

	Levels        []LevelChange `json:"levels,omitempty"`
	StopsPayingAt string        `json:"stops_paying_at,omitempty"` // the lightest level without a gain

	Judgement
	Run           specdecode.Run `json:"-"`
	CategoryNames []string       `json:"-"` // in the baseline's order
}

// Runs sets each candidate against the baseline. The error names what keeps two runs from being compared.
func Runs(baseline specdecode.Run, candidates ...specdecode.Run) (Comparison, error) {
	c := Comparison{Baseline: baseline, Warnings: specdecode.Warnings{}}
	c.Warnings.Add(baseline.Name, Caveats(baseline)...)
	for _, run := range candidates {
		warnings, err := Check(baseline, run)
		if err != nil {
			return Comparison{}, err
		}
		c.Warnings.Add("", warnings...)
		candidate := &Candidate{Name: run.Name, Run: run, Interleaved: specdecode.Interleaved(baseline, run)}
		fill := candidate.compareRecords
		remedy := ". `speceval run --baseline-target` gives an interval that can be trusted"
		if run.Workload.Load {
			fill, remedy = candidate.compareLevels, ""
		}
		if warnings, err = fill(baseline); err != nil {
			return Comparison{}, incomparable(baseline, run, err.Error())
		}
		c.Warnings.Add(run.Name, slices.Concat(Caveats(run), warnings)...)
		if !candidate.Interleaved {
			c.Warnings.Addf(specdecode.SeparateRuns,
				"separate runs of one server can differ in speed, so a change under %.0f%% is not marked as real%s",
				100*stats.RunNoise, remedy)
		}
		if run.OutputCheck != nil {
			candidate.OutputCheck = run.OutputCheck.Verdict
		}
		c.Candidates = append(c.Candidates, candidate)
	}
	if ranking := Rank(c.Candidates); ranking != nil {
		for place, candidate := range ranking.Order {
			candidate.Rank = place + 1
		}
	}
	return c, nil
}

func (c *Candidate) compareRecords(baseline specdecode.Run) (specdecode.Warnings, error) {
	p := specdecode.PairRecords(baseline.Records, c.Run.Records)
	if p.Requests() == 0 {
		return nil, errors.New("they have no finished request in common")
	}
	c.Overall = new(pairedChange(p))
	c.Outputs = new(outputsOf(p, baseline.Workload.Greedy()))
	// The Python script's files have only the overall tau.
	if baseline.Workload.Request == nil || c.Run.Workload.Request == nil {
		c.Overall.TauRatio = specdecode.RatioOf(c.Run.Overall.Tau, baseline.Overall.Tau)
	}
	c.Overall.addCounted(p, baseline, c.Run)
	c.Categories = map[string]Change{}
	for _, part := range p.ByCategory() {
		change := pairedChange(part)
		change.addCounted(part, baseline, c.Run)
		c.CategoryNames = append(c.CategoryNames, part.Category())
		c.Categories[part.Category()] = change
	}
	c.Structure = StructureOf(p, baseline.Workload.Greedy(), true)
	objection := Object(baseline, c.Run)
	c.Drifted = Drifted(baseline, c.Run) != nil
	significant := stats.Significant(c.Overall.Speedup, c.Overall.CI.Speedup, c.Noise())
	c.Judgement = judge(c.Overall.Speedup, significant, objection)

	warnings := p.Warnings()
	if most := max(len(baseline.Records), len(c.Run.Records)); p.Requests() < most {
		warnings.Addf(specdecode.PartlyCompared,
			"only %d of %d requests are in both runs, and the rest are in no ratio: "+
				"one run is unfinished, or has fewer repeats or turns", p.Requests(), most)
	}
	return warnings, nil
}

// addCounted takes from whole batches the ratios that their requests cannot give pair by pair. They have no interval.
func (c *Change) addCounted(p specdecode.Pairing, baseline, candidate specdecode.Run) {
	if c.TimedPrompts == nil {
		return
	}
	var before, now []specdecode.Record
	for _, one := range p.Pairs {
		before, now = append(before, *one.Baseline), append(now, *one.Candidate)
	}
	if p.Where(specdecode.Pair.Alike).Requests() == p.Requests() {
		a, b := specdecode.Summarize(before, baseline.Batches...), specdecode.Summarize(now, candidate.Batches...)
		c.TauRatio = cmp.Or(c.TauRatio, specdecode.RatioOf(b.Tau, a.Tau))
		c.TokensPerStepRatio = cmp.Or(c.TokensPerStepRatio, specdecode.RatioOf(b.TokensPerStep, a.TokensPerStep))
	}
}

// Noise is the change in a timing that the intervals cannot see.
func (c *Candidate) Noise() float64 {
	switch {
	case c.Drifted, c.Objection == CorruptOutput, c.Objection.Voids():
		return math.Inf(1)
	case c.Interleaved:
		return 0
	}
	return stats.RunNoise
}

// Ranking is the candidates of one baseline, from the best.
type Ranking struct {
	Order     []*Candidate
	ClearLead bool // the first is faster than the second by more than noise
	// DriftedFrom, unless it is empty, is what drafts less than the first and yet has the slower step.
	DriftedFrom string
}

// Rank goes by speedup, but puts the excluded last. It is nil unless there are several runs.
func Rank(candidates []*Candidate) *Ranking {
	if len(candidates) < 2 || candidates[0].Overall == nil {
		return nil
	}
	score := func(c *Candidate) float64 {
		speedup := *cmp.Or(c.Overall.Speedup, new(0.0))
		if c.Excluded() {
			return -1 / (1 + speedup) // below every other, and still in order of speed
		}
		return speedup
	}
	order := slices.Clone(candidates)
	slices.SortStableFunc(order, func(a, b *Candidate) int { return cmp.Compare(score(b), score(a)) })
	lead := Records(order[1].Run.Records, order[0].Run.Records)
	ranking := &Ranking{Order: order, ClearLead: stats.Significant(lead.Speedup, lead.CI.Speedup, stats.RunNoise)}
	for _, other := range order[1:] {
		if !other.Excluded() && Drifted(other.Run, order[0].Run) != nil {
			ranking.DriftedFrom = other.Name
		}
	}
	if order[0].Drifted {
		ranking.DriftedFrom = "the baseline"
	}
	return ranking
}

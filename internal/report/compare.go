package report

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"speceval/internal/result"
	"speceval/specdecode"
)

// Comparison is one or more candidates against a baseline. It is what `compare --json` prints.
type Comparison struct {
	Baseline   string               `json:"baseline"`
	Candidates []Candidate          `json:"candidates"` // in the order given
	Warnings   []specdecode.Warning `json:"warnings"`

	baseline *result.File
}

// Candidate is one file against the baseline. A load file has Levels in place of the rest.
type Candidate struct {
	Name string `json:"file"`
	Rank int    `json:"rank,omitempty"` // by speedup, from 1, when there are several
	// Interleaved is false when the speed intervals leave out noise between runs.
	Interleaved bool `json:"interleaved"`
	// Drifted is set when the timings themselves show that the machine's speed changed between the runs.
	Drifted    bool                         `json:"drifted,omitempty"`
	Overall    *specdecode.Change           `json:"overall,omitempty"`
	Categories map[string]specdecode.Change `json:"categories,omitempty"`
	Outputs    *specdecode.Outputs          `json:"outputs,omitempty"`

	Levels        []specdecode.LevelChange `json:"levels,omitempty"`
	StopsPayingAt string                   `json:"stops_paying_at,omitempty"` // the lightest level without a gain

	Summary string `json:"summary"` // the conclusion, in words

	file          *result.File
	categoryNames []string
}

// Compare measures each candidate against the baseline. The error names what keeps two files from
// being compared.
func Compare(baseline *result.File, candidates ...*result.File) (Comparison, error) {
	c := Comparison{Baseline: cmp.Or(baseline.Path, "baseline"), Warnings: []specdecode.Warning{}, baseline: baseline}
	c.warn(c.Baseline, spoilers(baseline))
	for i, f := range candidates {
		warnings, err := result.CheckComparable(baseline, f)
		if err != nil {
			return Comparison{}, err
		}
		c.warn("", warnings)
		candidate := Candidate{Name: cmp.Or(f.Path, fmt.Sprintf("candidate %d", i+1)), Interleaved: result.Interleaved(baseline, f), file: f}
		compare := candidate.compareRuns
		if f.Kind == result.KindLoad {
			compare = candidate.compareLoads
		}
		if warnings, err = compare(baseline); err != nil {
			return Comparison{}, fmt.Errorf("%s and %s cannot be compared: %w", c.Baseline, candidate.Name, err)
		}
		c.warn(candidate.Name, slices.Concat(spoilers(f), warnings))
		if !candidate.Interleaved {
			c.warn("", []specdecode.Warning{separateRuns(f.Kind)})
		}
		c.Candidates = append(c.Candidates, candidate)
	}
	if len(candidates) > 1 && baseline.Kind == result.KindRun {
		for place, candidate := range c.ranked() {
			candidate.Rank = place + 1
		}
	}
	return c, nil
}

func (c *Comparison) warn(about string, warnings []specdecode.Warning) {
	for _, w := range warnings {
		if about != "" {
			w.Message = about + ": " + w.Message
		}
		if !slices.Contains(c.Warnings, w) {
			c.Warnings = append(c.Warnings, w)
		}
	}
}

// spoilers are those of a file's own warnings that bear on a comparison.
func spoilers(f *result.File) []specdecode.Warning {
	bearing := []specdecode.Code{specdecode.LoopingOutput, specdecode.BlankOutput, specdecode.BufferedStream,
		specdecode.SyntheticWorkload, specdecode.ClientLag, specdecode.LossyAcceptance}
	return slices.DeleteFunc(slices.Clone(f.Warnings), func(w specdecode.Warning) bool { return !slices.Contains(bearing, w.Code) })
}

func separateRuns(kind result.Kind) specdecode.Warning {
	message := fmt.Sprintf("separate runs of one server can differ in speed, so a change under %.0f%% is not marked as real", 100*specdecode.RunNoise)
	if kind == result.KindRun {
		message += ". `speceval run --baseline-target` gives an interval that can be trusted"
	}
	return specdecode.Warning{Code: specdecode.SeparateRuns, Message: message}
}

func (c *Candidate) compareRuns(baseline *result.File) ([]specdecode.Warning, error) {
	p := specdecode.Pair(baseline.Records, c.file.Records)
	if p.Requests() == 0 {
		return nil, errors.New("they have no finished request in common")
	}
	c.Overall, c.Outputs = new(p.Change()), new(p.Outputs(baseline.Settings.Request.Greedy()))
	if baseline.FromScript() || c.file.FromScript() {
		c.Overall.TauRatio = specdecode.RatioOf(c.file.Tau, baseline.Tau)
	}
	names, parts := p.ByCategory()
	c.categoryNames, c.Categories = names, map[string]specdecode.Change{}
	for name, part := range parts {
		c.Categories[name] = part.Change()
	}
	// A step that drafts and verifies cannot be quicker than the same model's plain step.
	plain := baseline.Server.KnownOff()
	steps := c.Overall.CI.StepTimeRatio
	c.Drifted = !c.Interleaved && plain && speculates(c.file) && steps != nil && steps[1] < 1 &&
		baseline.Model == c.file.Model && baseline.Server.Engine == c.file.Server.Engine && baseline.Server.Version == c.file.Server.Version
	c.Summary = c.runSummary(baseline)

	warnings := p.Warnings()
	if most := max(len(baseline.Records), len(c.file.Records)); p.Requests() < most {
		warnings = append(warnings, specdecode.Warning{Code: specdecode.PartlyCompared, Message: fmt.Sprintf(
			"only %d of %d requests are in both runs, and the rest are in no ratio: one run is unfinished, or has fewer repeats or turns", p.Requests(), most)})
	}
	return warnings, nil
}

// noise is the change in a timing that the intervals cannot see.
func (c *Candidate) noise() float64 {
	switch {
	case c.Interleaved:
		return 0
	case c.Drifted:
		return math.Inf(1)
	}
	return specdecode.RunNoise
}

// ranked lists the candidates of a run from the fastest.
func (c Comparison) ranked() []*Candidate {
	ranked := make([]*Candidate, len(c.Candidates))
	for i := range c.Candidates {
		ranked[i] = &c.Candidates[i]
	}
	speedup := func(c *Candidate) float64 { return *cmp.Or(c.Overall.Speedup, new(0.0)) }
	slices.SortStableFunc(ranked, func(a, b *Candidate) int { return cmp.Compare(speedup(b), speedup(a)) })
	return ranked
}

// Tables ends in the conclusion: each candidate's, and then the ranking if there are several.
func (c Comparison) Tables() []Table {
	var tables []Table
	for i := range c.Candidates {
		candidate := &c.Candidates[i]
		if candidate.Levels != nil {
			tables = append(tables, c.loadTable(candidate))
			continue
		}
		if candidate.Outputs.Forked > 0 && c.baseline.Settings.Request.Greedy() {
			tables = append(tables, forkTable(candidate))
		}
		tables = append(tables, c.changeTable(candidate))
	}
	if len(c.Candidates) > 1 && c.baseline.Kind == result.KindRun {
		tables = append(tables, c.rankTable())
	}
	return tables
}

package report

import (
	"speceval/internal/result"
	"speceval/specdecode"
	"speceval/specdecode/compare"
)

// Comparison is one or more candidates against a baseline. It is what `compare --json` prints.
type Comparison struct {
	Baseline   string              `json:"baseline"`
	Candidates []Candidate         `json:"candidates"` // in the order given
	Warnings   specdecode.Warnings `json:"warnings"`

	baseline *result.File
	ranking  *compare.Ranking
}

// Candidate is one file against the baseline.
type Candidate struct {
	*compare.Candidate
	Summary string `json:"summary"` // the conclusion, in words

	file *result.File
}

// NewComparison puts a comparison into words. files are those that it came from, the baseline first.
func NewComparison(c compare.Comparison, files []*result.File) Comparison {
	shown := Comparison{
		Baseline: c.Baseline.Name, Warnings: c.Warnings, baseline: files[0], ranking: compare.Rank(c.Candidates),
	}
	for i, candidate := range c.Candidates {
		summary := runSummary
		if candidate.Levels != nil {
			summary = loadSummary
		}
		shown.Candidates = append(shown.Candidates, Candidate{candidate, summary(c.Baseline, candidate), files[i+1]})
	}
	return shown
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
	if c.ranking != nil {
		tables = append(tables, c.rankTable())
	}
	return tables
}

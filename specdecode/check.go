package specdecode

import "speceval/specdecode/stats"

// Verdict is what a gate, or one of its checks, concludes.
type Verdict string

const (
	Pass         Verdict = "pass"
	Regression   Verdict = "regression"
	Inconclusive Verdict = "inconclusive" // these prompts cannot tell
	Invalid      Verdict = "invalid"      // the measurement cannot be judged
	Skipped      Verdict = "skipped"      // of a check only: the runs lack what it needs
)

// Check is one thing that a gate or an output check looked at. A gate's figures are ratios of candidate over baseline,
// except in the checks that count replies.
type Check struct {
	Name     string          `json:"name"`
	Category string          `json:"category,omitempty"` // absent for all prompts together
	Verdict  Verdict         `json:"verdict"`
	Estimate *float64        `json:"estimate,omitempty"`
	CI       *stats.Interval `json:"ci,omitempty"`
	Limit    *float64        `json:"limit,omitempty"`
	Message  string          `json:"message"`
	Prompts  int             `json:"prompts,omitempty"`
	IsCount  bool            `json:"-"`

	// These are an output check's.
	Temperature *float64  `json:"temperature,omitempty"`
	Concurrency int       `json:"concurrency,omitempty"`
	Tokens      int       `json:"tokens,omitempty"`
	Example     *BadToken `json:"example,omitempty"`
}

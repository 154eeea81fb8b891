package specdecode

import (
	"errors"
	"fmt"
)

// Counts is what a server's drafter did over some span of work.
type Counts struct {
	Drafts         *int   `json:"drafts,omitempty"`           // verify steps; some engines do not say
	DraftTokens    int    `json:"draft_tokens"`               // draft tokens proposed
	Accepted       int    `json:"accepted"`                   // draft tokens kept; the target's own token is not one
	AcceptedPerPos []int  `json:"accepted_per_pos,omitempty"` // [i] is how many steps kept draft token i
	Source         Source `json:"source"`
}

// PositionsFromHistogram turns "histogram[j] steps accepted exactly j drafts" into AcceptedPerPos.
func PositionsFromHistogram(histogram []int) []int {
	if len(histogram) < 2 {
		return nil
	}
	positions := make([]int, len(histogram)-1)
	longer := 0
	for j := len(histogram) - 1; j > 0; j-- {
		longer += histogram[j]
		positions[j-1] = longer
	}
	return positions
}

// Histogram gives how many steps accepted exactly 0, 1, 2... drafts, or nil if that is unknown.
func (c Counts) Histogram() []int {
	if !c.HasPositions() {
		return nil
	}
	histogram := make([]int, len(c.AcceptedPerPos)+1)
	for drafts := range histogram {
		histogram[drafts] = c.Reached(drafts) - c.Reached(drafts+1)
	}
	return histogram
}

// HasPositions reports whether acceptance by position is known. It allows for engines
// that list a position only once it has counted something.
func (c Counts) HasPositions() bool {
	return c.Drafts != nil && (len(c.AcceptedPerPos) > 0 || c.Accepted == 0)
}

// Reached is how many steps accepted at least the given number of drafts.
func (c Counts) Reached(drafts int) int {
	switch {
	case drafts == 0:
		return *c.Drafts
	case drafts > len(c.AcceptedPerPos):
		return 0
	}
	return c.AcceptedPerPos[drafts-1]
}

// Check reports counts that no drafter could have produced.
func (c Counts) Check() error {
	if c.Accepted < 0 || (c.Drafts != nil && *c.Drafts < 0) {
		return errors.New("a count is negative")
	}
	if c.Accepted > c.DraftTokens {
		return fmt.Errorf("%d draft tokens were accepted but only %d proposed", c.Accepted, c.DraftTokens)
	}
	if c.Drafts != nil && *c.Drafts == 0 && c.Accepted > 0 {
		return fmt.Errorf("%d draft tokens were accepted in no steps", c.Accepted)
	}
	total := 0
	for length, steps := range c.Histogram() {
		if steps < 0 {
			return fmt.Errorf("draft position %d was accepted more often than it was reached", length)
		}
		total += length * steps
	}
	if c.HasPositions() && total != c.Accepted {
		return fmt.Errorf("the positions add up to %d accepted tokens, not %d", total, c.Accepted)
	}
	return nil
}

// ExplainsTrace reports whether the tokens in a stream's chunks are these counts' steps, one to a
// chunk. A step without a draft gives one token, and the reply's end may cut the last step short.
func (c Counts) ExplainsTrace(stepTokens []int) bool {
	unmatched := c.Histogram()
	if unmatched == nil || len(stepTokens) == 0 || len(stepTokens) < *c.Drafts {
		return false
	}
	last := len(stepTokens) - 1
	for _, tokens := range stepTokens[:last] {
		if tokens < 1 || tokens > len(unmatched) {
			return false
		}
		unmatched[tokens-1]--
	}
	// Of the steps that accepted a draft, only the last may be left over.
	leftOver, lastAccepted := 0, 0
	for accepted := 1; accepted < len(unmatched); accepted++ {
		if unmatched[accepted] < 0 {
			return false
		}
		if unmatched[accepted] > 0 {
			leftOver += unmatched[accepted]
			lastAccepted = accepted
		}
	}
	return leftOver <= 1 && stepTokens[last] <= lastAccepted+1
}

// Work is what a server did over a span of time, for all its clients. Only counters can tell.
type Work struct {
	Seconds       float64  `json:"s"`
	Requests      *int     `json:"requests,omitempty"`     // finished in the span
	Tokens        *int     `json:"tokens,omitempty"`       // generated in the span
	FirstTokens   *int     `json:"first_tokens,omitempty"` // those that came from prefill: one a request
	Steps         *int     `json:"steps,omitempty"`        // decode steps, counted for each request
	DecodeSeconds *float64 `json:"decode_s,omitempty"`     // added up over requests
	Spec          *Counts  `json:"spec,omitempty"`
}

// Figures gives what counters support. TokensPerS is the whole server's.
func (w Work) Figures() Figures {
	asOne := Record{Spec: w.Spec}
	decoded := 0
	if w.Tokens != nil && w.FirstTokens != nil && *w.Tokens > *w.FirstTokens {
		decoded = *w.Tokens - *w.FirstTokens
		asOne.Tokens = 1 + decoded
	}
	f := Summarize([]Record{asOne}).Figures
	f.TauMeanOfRequests = nil
	if w.Tokens != nil {
		f.TokensPerS = quotient(float64(*w.Tokens), w.Seconds)
	}
	f.DecodeTokensPerS = RatioOf(new(float64(decoded)), w.DecodeSeconds)
	if w.Steps == nil {
		return f
	}
	steps := float64(*w.Steps)
	f.TokensPerStep = RatioOf(new(float64(decoded)), &steps)
	if w.DecodeSeconds != nil {
		f.StepMS = quotient(1000**w.DecodeSeconds, steps)
	}
	if w.Spec != nil && w.Spec.Drafts != nil {
		f.DraftCoverage = quotient(float64(*w.Spec.Drafts), steps)
	}
	return f
}

func quotient(numerator, denominator float64) *float64 {
	if denominator <= 0 {
		return nil
	}
	return new(numerator / denominator)
}

// RatioOf divides two figures, and is unknown unless both are known and positive.
func RatioOf(candidate, baseline *float64) *float64 {
	if candidate == nil || baseline == nil || *candidate <= 0 {
		return nil
	}
	return quotient(*candidate, *baseline)
}

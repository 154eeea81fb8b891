package specdecode

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"speceval/specdecode/stats"
)

// Load is how hard a server is driven: one concurrency, or one arrival rate.
type Load struct {
	Concurrency int     `json:"concurrency,omitempty"` // with a rate, the cap on requests in flight
	Rate        float64 `json:"rate,omitempty"`        // requests a second, as asked for
}

// Level is what a load test measured at one load.
type Level struct {
	Load

	// Unfinished is set if the level broke off. Its figures are of the replies that had ended, which are the quicker.
	Unfinished bool `json:"unfinished,omitempty"`
	Prompts    int  `json:"prompts,omitempty"` // different ones, among the replies

	Completed int            `json:"completed"`
	Failed    int            `json:"failed"`
	Failures  map[string]int `json:"failures,omitempty"` // by cause
	Drained   int            `json:"drained,omitempty"`  // running at the time limit, and let finish
	Unsent    int            `json:"unsent,omitempty"`   // still waiting at the time limit

	Started          time.Time `json:"started"`
	Ended            time.Time `json:"ended"`
	DurationS        float64   `json:"duration_s"`
	PeakInFlight     int       `json:"peak_in_flight"`
	RequestsPerS     *float64  `json:"requests_per_s,omitempty"`
	OutputTokensPerS *float64  `json:"output_tokens_per_s,omitempty"` // the whole server
	Tokens           int       `json:"tokens"`
	Figures                    // TokensPerS is one stream's
	CI               Intervals `json:"ci,omitzero"`

	LatencyMS    *stats.Distribution `json:"latency_ms,omitempty"`
	FirstTokenMS *stats.Distribution `json:"ttft_ms,omitempty"`     // takes the key of Figures.TTFTMS
	TPOTMS       *stats.Distribution `json:"tpot_ms,omitempty"`     // each request's decode time a token
	StepGapMS    *stats.Distribution `json:"step_gap_ms,omitempty"` // between one chunk and the next
	WaitMS       *stats.Distribution `json:"wait_ms,omitempty"`     // from arrival to sending
	PromptTokens *stats.Distribution `json:"prompt_tokens,omitempty"`
	OutputTokens *stats.Distribution `json:"output_tokens,omitempty"`

	Categories map[string]Summary `json:"categories,omitempty"`
	Warnings   Warnings           `json:"warnings,omitempty"`
	Work       *Work              `json:"counters,omitempty"`  // absent unless the span was proved to be ours alone
	Discarded  []Attempt          `json:"discarded,omitempty"` // the requests that failed
	Records    []Record           `json:"per_request"`
}

// Name is how a level is called in a table or a sentence.
func (l Load) Name() string {
	if l.Rate > 0 {
		return fmt.Sprintf("%g requests/s", l.Rate)
	}
	return Plural(l.Concurrency, "stream")
}

// Compare orders loads from the lightest.
func (l Load) Compare(other Load) int {
	return cmp.Or(cmp.Compare(l.Rate, other.Rate), cmp.Compare(l.Concurrency, other.Concurrency))
}

// Summarize fills in the figures that follow from the level's records, counters and times.
func (l *Level) Summarize() {
	summary := Summarize(l.Records, l.Batches()...)
	l.Completed, l.Prompts = summary.Requests, summary.Prompts
	l.Tokens, l.Figures, l.CI = summary.Tokens, summary.Figures, summary.CI
	l.DurationS = l.Ended.Sub(l.Started).Seconds()
	if !l.Unfinished && !l.Remembered() {
		l.RequestsPerS = quotient(float64(l.Completed), l.DurationS)
		l.OutputTokensPerS = quotient(float64(l.Tokens), l.DurationS)
	}
	if l.Work != nil && !l.Remembered() {
		l.useCounters(l.Work.Figures())
	}

	l.Categories = SummarizeCategories(l.Records, l.Batches()...)

	distribution := func(f Ratio, scale float64) *stats.Distribution {
		values := make([]float64, 0, len(l.Records))
		for i := range l.Records {
			if numerator, denominator := f(&l.Records[i]); denominator > 0 && !l.Records[i].Has(DrafterRemembers) {
				values = append(values, scale*numerator/denominator)
			}
		}
		slices.Sort(values)
		return stats.Distribute(values, nil)
	}
	l.LatencyMS = distribution(func(r *Record) (float64, float64) { return r.Seconds, 1 }, 1000)
	l.FirstTokenMS = distribution(FirstTokenMS, 1)
	l.TPOTMS = distribution(func(r *Record) (float64, float64) {
		tokens, seconds := DecodeTokensPerSecond(r)
		return seconds, tokens
	}, 1000)
	l.WaitMS = distribution(func(r *Record) (float64, float64) {
		if r.WaitSeconds == nil {
			return 0, 0
		}
		return *r.WaitSeconds, 1
	}, 1000)
	l.PromptTokens = distribution(func(r *Record) (float64, float64) {
		return float64(r.PromptTokens), float64(min(r.PromptTokens, 1)) // 0 tokens means unknown
	}, 1)
	l.OutputTokens = distribution(func(r *Record) (float64, float64) { return float64(r.Tokens), 1 }, 1)
}

// Batches is the level as the one batch that it is, or nil if it has no counters.
func (l *Level) Batches() []Batch {
	if l.Work == nil {
		return nil
	}
	return []Batch{{Requests: len(l.Records), Steps: l.Work.Steps, Spec: l.Work.Spec}}
}

// Remembered reports whether the drafter knew some of the replies already, which flatters the whole level.
func (l *Level) Remembered() bool {
	return slices.ContainsFunc(l.Records, func(r Record) bool { return r.Has(DrafterRemembers) })
}

// useCounters prefers the server's counts for the whole level to what single replies showed.
func (l *Level) useCounters(counted Figures) {
	if counted.Tau != nil {
		l.Tau, l.AcceptRate, l.DraftLength = counted.Tau, counted.AcceptRate, counted.DraftLength
		l.maxCoverage, l.Drafts = counted.maxCoverage, counted.Drafts
		if counted.AcceptPerPos != nil {
			l.AcceptPerPos, l.AcceptPerPosConditional = counted.AcceptPerPos, counted.AcceptPerPosConditional
		}
	}
	if counted.TokensPerStep != nil {
		l.TokensPerStep, l.StepMS, l.DraftCoverage = counted.TokensPerStep, counted.StepMS, counted.DraftCoverage
		l.CI.StepMS = nil // it was of the client's clock
	}
}

package specdecode

import (
	"fmt"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"
)

// Level is one step of a load test: one concurrency, or one arrival rate.
type Level struct {
	Concurrency int     `json:"concurrency,omitempty"` // with a rate, the cap on requests in flight
	Rate        float64 `json:"rate,omitempty"`        // requests a second, as asked for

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

	LatencyMS    *Distribution `json:"latency_ms,omitempty"`
	FirstTokenMS *Distribution `json:"ttft_ms,omitempty"`     // takes the key of Figures.TTFTMS
	TPOTMS       *Distribution `json:"tpot_ms,omitempty"`     // each request's decode time a token
	StepGapMS    *Distribution `json:"step_gap_ms,omitempty"` // between one chunk and the next
	WaitMS       *Distribution `json:"wait_ms,omitempty"`     // from arrival to sending
	PromptTokens *Distribution `json:"prompt_tokens,omitempty"`
	OutputTokens *Distribution `json:"output_tokens,omitempty"`

	Categories map[string]Summary `json:"categories,omitempty"`
	Warnings   []Warning          `json:"warnings,omitempty"`
	Work       *Work              `json:"counters,omitempty"` // absent unless the span was proved to be ours alone
	Records    []Record           `json:"per_request"`
}

// Name is how a level is called in a table or a sentence.
func (l Level) Name() string {
	if l.Rate > 0 {
		return fmt.Sprintf("%g requests/s", l.Rate)
	}
	return Plural(l.Concurrency, "stream")
}

// Distribution has exact quantiles: each is a value that was seen.
type Distribution struct {
	Mean float64 `json:"mean"`
	P1   float64 `json:"p1"`
	P5   float64 `json:"p5"`
	P10  float64 `json:"p10"`
	P50  float64 `json:"p50"`
	P90  float64 `json:"p90"`
	P95  float64 `json:"p95"`
	P99  float64 `json:"p99"`
}

// Tally counts how often each whole number was seen. Unlike a list, it stops growing.
type Tally map[int]int

// Distribution describes the numbers times scale, and is nil if there are none.
func (t Tally) Distribution(scale float64) *Distribution {
	keys := make([]int, 0, len(t))
	for key := range t {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	values, weights := make([]float64, len(keys)), make([]float64, len(keys))
	for i, key := range keys {
		values[i], weights[i] = float64(key)*scale, float64(t[key])
	}
	return distribute(values, weights)
}

func distribute(sorted, weights []float64) *Distribution {
	if len(sorted) == 0 {
		return nil
	}
	at := func(p float64) float64 { return stat.Quantile(p, stat.Empirical, sorted, weights) }
	return &Distribution{stat.Mean(sorted, weights), at(.01), at(.05), at(.1), at(.5), at(.9), at(.95), at(.99)}
}

// Summarize fills in the figures that follow from the level's records, counters and times.
func (l *Level) Summarize() {
	summary := Summarize(l.Records)
	l.Completed, l.Tokens, l.Figures = len(l.Records), summary.Tokens, summary.Figures
	l.DurationS = l.Ended.Sub(l.Started).Seconds()
	l.RequestsPerS = quotient(float64(l.Completed), l.DurationS)
	l.OutputTokensPerS = quotient(float64(l.Tokens), l.DurationS)
	if l.Work != nil {
		l.useCounters(l.Work.Figures())
	}

	l.Categories = map[string]Summary{}
	for _, group := range ByCategory(l.Records) {
		l.Categories[group.Category] = Summarize(group.Records)
	}

	each := func(f ratio, scale float64) *Distribution {
		values := make([]float64, 0, len(l.Records))
		for i := range l.Records {
			if numerator, denominator := f(&l.Records[i]); denominator > 0 {
				values = append(values, scale*numerator/denominator)
			}
		}
		slices.Sort(values)
		return distribute(values, nil)
	}
	l.LatencyMS = each(func(r *Record) (float64, float64) { return r.Seconds, 1 }, 1000)
	l.FirstTokenMS = each(firstTokenMS, 1)
	l.TPOTMS = each(func(r *Record) (float64, float64) {
		tokens, seconds := decodeTokensPerSecond(r)
		return seconds, tokens
	}, 1000)
	l.WaitMS = each(func(r *Record) (float64, float64) {
		if r.WaitSeconds == nil {
			return 0, 0
		}
		return *r.WaitSeconds, 1
	}, 1000)
	l.PromptTokens = each(func(r *Record) (float64, float64) { return float64(r.PromptTokens), float64(min(r.PromptTokens, 1)) }, 1)
	l.OutputTokens = each(func(r *Record) (float64, float64) { return float64(r.Tokens), 1 }, 1)
}

// useCounters prefers the server's counts for the whole level to what single replies showed.
func (l *Level) useCounters(counted Figures) {
	if counted.Tau != nil {
		l.Tau, l.AcceptRate, l.DraftLength, l.mostCoverage = counted.Tau, counted.AcceptRate, counted.DraftLength, counted.mostCoverage
		if counted.AcceptPerPos != nil {
			l.AcceptPerPos, l.AcceptPerPosConditional = counted.AcceptPerPos, counted.AcceptPerPosConditional
		}
	}
	if counted.TokensPerStep != nil {
		l.TokensPerStep, l.StepMS, l.DraftCoverage = counted.TokensPerStep, counted.StepMS, counted.DraftCoverage
	}
}

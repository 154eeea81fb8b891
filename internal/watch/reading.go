// Package watch measures other people's traffic from counters alone, on replicas or through Prometheus.
package watch

import (
	"cmp"
	"slices"
	"time"

	"speceval/scrape"
	"speceval/specdecode"
)

// Reading is one interval. Its own figures are those of all replicas together.
type Reading struct {
	Time    time.Time `json:"time"` // the interval's end
	Seconds float64   `json:"duration_s"`
	Traffic
	Groups   []Group              `json:"groups,omitempty"`
	Replicas []Replica            `json:"replicas"`
	Warnings []specdecode.Warning `json:"warnings"`
}

// Traffic is what counters say of some replicas. TokensPerS is their whole output, not one stream's.
type Traffic struct {
	Measured bool `json:"measured"`
	Idle     bool `json:"idle,omitempty"`
	Requests *int `json:"requests,omitempty"` // finished
	Tokens   *int `json:"tokens,omitempty"`
	specdecode.Figures
}

// Group is the replicas that agree on the labels asked for.
type Group struct {
	Name     string            `json:"name"`
	Labels   map[string]string `json:"labels"`
	Replicas int               `json:"replicas"` // that were measured
	Traffic
}

// Replica is one server.
type Replica struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty"`
	Traffic
	Problem *specdecode.Warning `json:"problem,omitempty"` // why it lacks figures, or some of them
	Lag     string              `json:"lag,omitempty"`     // how it falls behind its peers

	work    specdecode.Work
	dialect *scrape.Dialect
}

// Trouble is what a reader must be told of the replica, if anything.
func (r Replica) Trouble() string {
	switch {
	case r.Problem != nil:
		return r.Problem.Message
	case r.Lag != "":
		return "lags: " + r.Lag
	}
	return ""
}

func (r *Replica) measure(delta scrape.Delta, seconds float64) {
	r.work, r.dialect = delta.Work(seconds), delta.Dialect
	r.Traffic = trafficOf(r.work)
	if delta.Rounded() {
		r.fail(specdecode.FigureAbsent,
			"prints large counters with too few digits to subtract, so lacks their figures until it restarts")
	}
}

func (r *Replica) fail(code specdecode.Code, message string) {
	r.Problem = &specdecode.Warning{Code: code, Message: message}
}

func trafficOf(w specdecode.Work) Traffic {
	counts := []*int{w.Tokens, w.Requests, w.Steps}
	if w.Spec != nil {
		counts = append(counts, &w.Spec.DraftTokens)
	}
	t := Traffic{Requests: w.Requests, Tokens: w.Tokens, Figures: w.Figures()}
	moved := false
	for _, count := range counts {
		t.Measured = t.Measured || count != nil
		moved = moved || (count != nil && *count > 0)
	}
	t.Idle = t.Measured && !moved
	return t
}

func newReading(end time.Time, seconds float64, replicas []Replica) Reading {
	markLaggards(replicas)
	r := Reading{Time: end.UTC().Truncate(time.Millisecond), Seconds: seconds,
		Traffic: total(replicas), Replicas: replicas}
	r.Warnings = append([]specdecode.Warning{}, specdecode.FigureWarnings(r.Figures, 0)...)
	// A lazy engine may only not have drafted yet.
	mayDraft := func(r Replica) bool { return r.Measured && (r.work.Spec != nil || r.dialect.Lazy) }
	if r.Measured && !slices.ContainsFunc(replicas, mayDraft) {
		r.Warnings = append(r.Warnings, specdecode.Warning{Code: specdecode.NoSpeculation,
			Message: "no replica has speculation counters, so none is set to speculate"})
	}
	return r
}

// total is a ratio of sums over the replicas that did anything.
func total(replicas []Replica) Traffic {
	var busy []Replica
	var idle Traffic
	for _, r := range replicas {
		if r.Idle {
			idle = r.Traffic
		} else if r.Measured {
			busy = append(busy, r)
		}
	}
	if busy == nil {
		return idle
	}
	work, speed := busy[0].work, busy[0].TokensPerS
	for _, r := range busy[1:] {
		work = specdecode.Work{
			Requests: plus(work.Requests, r.work.Requests), Tokens: plus(work.Tokens, r.work.Tokens),
			FirstTokens: plus(work.FirstTokens, r.work.FirstTokens), Steps: plus(work.Steps, r.work.Steps),
			DecodeSeconds: plus(work.DecodeSeconds, r.work.DecodeSeconds), Spec: plusSpec(work.Spec, r.work.Spec),
		}
		speed = plus(speed, r.TokensPerS) // each over its own span, since replicas answer at different times
	}
	t := trafficOf(work)
	t.Measured, t.Idle = true, false
	t.TokensPerS = speed
	// A replica may have drafted without saying so.
	if slices.ContainsFunc(busy, func(r Replica) bool { return r.work.Spec == nil && r.dialect.Lazy }) {
		t.DraftCoverage = nil
	}
	return t
}

// plus is unknown if either part is.
func plus[T int | float64](a, b *T) *T {
	if a == nil || b == nil {
		return nil
	}
	return new(*a + *b)
}

// plusSpec leaves out a replica that does not speculate.
func plusSpec(a, b *specdecode.Counts) *specdecode.Counts {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	sum := &specdecode.Counts{Drafts: plus(a.Drafts, b.Drafts),
		DraftTokens: a.DraftTokens + b.DraftTokens, Accepted: a.Accepted + b.Accepted}
	if a.Histogram() == nil || b.Histogram() == nil {
		return sum
	}
	sum.AcceptedPerPos = make([]int, max(len(a.AcceptedPerPos), len(b.AcceptedPerPos)))
	copy(sum.AcceptedPerPos, a.AcceptedPerPos)
	for position, accepted := range b.AcceptedPerPos {
		sum.AcceptedPerPos[position] += accepted
	}
	return sum
}

package toy

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	finishStop   = "stop"
	finishLength = "length"
)

// generation is one request's work and its progress.
type generation struct {
	decoder
	arrived   time.Time
	prompt    []token
	limit     int // on output tokens; at least 1
	ignoreEOS bool

	generated int
	accepted  []int  // draft tokens by decode step, including any past the reply's end
	finish    string // empty until the last step
}

// generate runs g, and hands emit each step's tokens when they are due and the metrics show them.
// It stops early if the client leaves.
func (e *Engine) generate(ctx context.Context, g *generation, emit func([]output)) error {
	e.running.Add(1)
	leave := sync.OnceFunc(func() { e.running.Add(-1) })
	defer leave()

	// Deadlines are absolute, so one late step does not delay the rest.
	due := g.arrived.Add(e.config.FirstToken)
	if err := sleepUntil(ctx, due); err != nil {
		return err
	}
	e.metrics.promptTokens.Add(float64(len(g.prompt)))
	outputs, previous := g.step(0), time.Now()
	for {
		outputs = g.keep(outputs)
		e.metrics.generationTokens.Add(float64(len(outputs)))
		if g.finish != "" {
			leave()
			e.metrics.finished.WithLabelValues(g.finish).Inc()
			emit(outputs)
			return nil
		}
		emit(outputs)

		due = due.Add(e.config.stepTime(e.running.Load() - 1))
		g.crowded = e.running.Load() > 1
		outputs = g.step(e.config.K)
		if err := sleepUntil(ctx, due); err != nil {
			return err
		}
		now, accepted := time.Now(), len(outputs)-1
		g.accepted = append(g.accepted, accepted)
		e.metrics.recordStep(now.Sub(previous), e.config.K, accepted)
		previous = now
	}
}

// keep adds a step's tokens to the reply, up to the token limit or the end token.
func (g *generation) keep(outputs []output) []output {
	if room := g.limit - g.generated; len(outputs) >= room {
		outputs, g.finish = outputs[:room], finishLength
	}
	if end := slices.IndexFunc(outputs, func(o output) bool { return o.id == endToken }); end >= 0 && !g.ignoreEOS {
		outputs, g.finish = outputs[:end+1], finishStop
	}
	g.generated += len(outputs)
	return outputs
}

// stepTime is how long a decode step takes beside so many other running requests.
func (c Config) stepTime(others int64) time.Duration {
	positions := float64(others) * float64(c.K+1)
	return c.Step + time.Duration(c.K)*c.DraftToken + time.Duration(c.Crowding*positions*float64(c.Step))
}

func sleepUntil(ctx context.Context, due time.Time) error {
	if wait := time.Until(due); wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (g *generation) usage(completionTokens int) *usage {
	return &usage{
		PromptTokens: len(g.prompt), CompletionTokens: completionTokens,
		TotalTokens: len(g.prompt) + completionTokens,
	}
}

// stats sums up the steps so far, each of which drafted k tokens.
func (g *generation) stats(k int) specStats {
	steps := len(g.accepted)
	stats := specStats{
		MeanAcceptanceLength: 1, AcceptanceHistogram: make([]int, k+1), Steps: steps, Drafted: steps * k, K: k,
		PerStepAccepted: g.accepted, PerStepDrafted: slices.Repeat([]int{k}, steps),
	}
	for _, accepted := range g.accepted {
		stats.AcceptanceHistogram[accepted]++
		stats.Accepted += accepted
	}
	if steps > 0 {
		stats.MeanAcceptanceLength += float64(stats.Accepted) / float64(steps)
		stats.DraftAcceptanceRate = float64(stats.Accepted) / float64(stats.Drafted)
	}
	return stats
}

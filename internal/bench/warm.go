package bench

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"

	"speceval/internal/client"
	"speceval/prompts"
	"speceval/scrape"
	"speceval/specdecode"
	"speceval/specdecode/steady"
)

// warmupTokens is enough for a server to compile and capture its decode path.
const warmupTokens = 64

func (d Driver) warmupRequest() specdecode.Request {
	request := d.Request
	request.MaxTokens = min(request.MaxTokens, warmupTokens)
	return request
}

func (d Driver) noteRepeat(spoilt ...specdecode.Attempt) error {
	d.Note("repeating a warm-up, because " + spoilt[0].Reason)
	return nil
}

// Warm sends the warm-ups, whose figures are not kept.
func (d Driver) Warm(ctx context.Context) error {
	if limit := d.Info.MaxModelLen; limit > 0 && d.Request.MaxTokens > limit {
		return &client.Error{Cause: client.BadSetting, Message: fmt.Sprintf(
			"--max-tokens %d is above the server's context length of %d", d.Request.MaxTokens, limit)}
	}
	for i, p := range d.Warmups {
		request := d.warmupRequest()
		if i == 0 && len(d.Warmups) > 1 {
			request.Temperature = 0 // only a reply that repeats can show that the drafter is still the same
		}
		template, err := d.Client.Template(request, d.Traced)
		if err != nil {
			return err
		}
		q := &client.Question{Prompt: p, Salt: rand.Text()}
		if _, err := d.retry(ctx, job{template: template, purpose: warming}, q, d.noteRepeat); err != nil {
			if _, changed := errors.AsType[ChangedError](err); changed {
				return err
			}
			return fmt.Errorf("warm-up: %w", err)
		}
	}
	if len(d.counters.endpoints) > 0 || !errors.Is(d.counters.absent, scrape.ErrNoCounters) || len(d.Warmups) == 0 {
		return nil
	}
	// Some pages list a counter only once it has counted. The engine stays, so that the requests do.
	if _, err := d.counters.find(ctx, d.Client); err != nil {
		return err
	}
	d.counters.awaitQuiet(ctx)
	return d.revise(d.counters.describe)
}

// warmLevel has as many requests in flight as a level will, since a server compiles kernels for a size of batch when
// it first meets it. A failure here is left for the level to meet and count.
func (d Driver) warmLevel(ctx context.Context, s Schedule) error {
	const mostAtARate = 64
	streams := s.Concurrency
	if s.Rate > 0 { // about a second's arrivals
		streams = min(max(s.BatchSize, min(int(s.Rate)+1, mostAtARate), 2), cmp.Or(s.Concurrency, MaxInFlight))
	}
	if streams == 1 || len(d.Warmups) == 0 {
		return nil
	}
	template, err := d.Client.Template(d.warmupRequest(), false)
	if err != nil {
		return err
	}
	j := job{template: template, purpose: inspecting, yield: func(outcome) error { return nil }}
	j.Concurrency, j.MaxRequests = streams, streams
	j.question = func(i int) client.Question { return d.uncached(d.Warmups[i%len(d.Warmups)]) }
	_, err = d.execute(ctx, j)
	return err
}

// Remembers asks for one new reply twice, and reports whether the drafter did better the second time.
func (d Driver) Remembers(ctx context.Context) (bool, error) {
	if d.Setup().Speculation != specdecode.SpeculationOn {
		return false, nil
	}
	request := d.Request
	const probeTokens = 192 // tokens, to tell a good drafter from a perfect one
	request.MaxTokens, request.Temperature = probeTokens, 0
	template, err := d.Client.Template(request, false)
	if err != nil {
		return false, err
	}
	const words = 8
	novel := prompts.Synthetic(mathrand.Uint64(), words).WithPrefix("Write a short story that uses these words: ")
	twice := make([]specdecode.Record, 2)
	for i := range twice {
		q := &client.Question{Prompt: novel, Salt: rand.Text()}
		if twice[i], err = d.retry(ctx, job{template: template, purpose: inspecting}, q, d.noteRepeat); err != nil {
			return false, fmt.Errorf("warm-up: %w", err)
		}
	}
	return steady.Remembers(twice), nil
}

// AskAgain gives a fresh reply to the first turn of a prompt that has been measured.
func (d Driver) AskAgain(ctx context.Context, p prompts.Prompt) (specdecode.Record, error) {
	return d.retry(ctx, job{template: d.Template}, &client.Question{Prompt: p, Salt: rand.Text()}, d.noteRepeat)
}

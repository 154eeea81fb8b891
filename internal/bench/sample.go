package bench

import (
	"context"
	"crypto/rand"
	mathrand "math/rand/v2"

	"speceval/internal/client"
	"speceval/internal/engine"
	"speceval/prompts"
	"speceval/specdecode"
)

// Sampling is untimed requests, whose replies come with logprobs and are only looked at.
type Sampling struct {
	Request      specdecode.Request
	ForRescoring bool
	NoLogprobs   bool             // send Request as it is
	Prompts      []prompts.Prompt // cycled, first turns only
	Concurrency  int
	MaxRequests  int
	// Each takes a reply, one call at a time, and says whether more are wanted.
	Each func(*client.Reply) (more bool)
}

// Sample reports whether the server was seen to draft for the requests. It stops at a failure, unless that
// is one of a few lost connections: a server may close one just as it is used again.
func (s *Server) Sample(ctx context.Context, sampling Sampling) (drafted bool, err error) {
	template, err := s.Client.RatingTemplate(sampling.Request, sampling.ForRescoring)
	if sampling.NoLogprobs {
		template, err = s.Client.Template(sampling.Request, true)
	}
	if err != nil {
		return false, err
	}
	const spareRequests = 3
	var replies, lost int
	var told, tokens, chunks int // draft tokens by the responses' own account; and what the streams showed
	enough := false
	j := job{template: template, purpose: inspecting, enough: func(int) bool { return enough }}
	j.Concurrency, j.MaxRequests = sampling.Concurrency, sampling.MaxRequests
	if sampling.Concurrency == 1 {
		j.MaxRequests += spareRequests
	}
	j.question = func(i int) client.Question {
		p := sampling.Prompts[i%len(sampling.Prompts)]
		p.Tools, p.ToolChoice = nil, nil // a grammar for them would look like a fault
		q := client.Question{Prompt: p, Salt: rand.Text()}
		// The tests take draws to be independent, so each request needs its own seed, if it has one at all.
		if sampling.Request.Seed != nil || !s.Client.Engine.FreshSeeds {
			q.Seed = new(int64(mathrand.Int32()))
		}
		return q
	}
	j.yield = func(o outcome) error {
		if client.CauseOf(o.err) == client.Connection && lost < min(spareRequests+replies/4, j.MaxRequests-1) {
			lost++
			return nil
		}
		if o.err != nil {
			return o.err
		}
		replies++
		if o.record.Spec != nil {
			told += o.record.Spec.DraftTokens
		}
		if len(o.reply.Chunks) > 1 && o.reply.Engine.Chunk != engine.Token {
			tokens += o.record.Tokens - 1 // the end token may have no chunk
			chunks += len(o.reply.Chunks)
		}
		if !sampling.Each(o.reply) || replies == sampling.MaxRequests {
			enough = true
		}
		return nil
	}
	whole, err := s.execute(ctx, j)
	if told > 0 || whole.counted == nil {
		// Merged chunks look like drafts, so the stream is believed only where nothing else can be.
		return told > 0 || 20*chunks < 19*tokens, err
	}
	work := whole.counted.Work(0)
	if work.Spec != nil {
		return work.Spec.DraftTokens > 0, err
	}
	return s.Client.Engine.EveryStepDrafts && work.Steps != nil && *work.Steps > 0, err
}

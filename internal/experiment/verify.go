package experiment

import (
	"context"
	"errors"
	"fmt"

	"speceval/internal/bench"
	"speceval/internal/client"
	"speceval/prompts"
	"speceval/specdecode"
	"speceval/specdecode/verify"
)

// Verification is the thorough check of one server's output. It measures nothing, so it has no journal.
type Verification struct {
	Target    bench.Address
	Reference *bench.Address // rescores the replies, in place of the target itself
	Request   specdecode.Request
	Prompts   []prompts.Prompt // by category

	Temperatures []float64
	Concurrency  int
	// Tokens is for each temperature above 0, at the full concurrency. The other conditions get a part of it.
	Tokens int
}

// stage is a condition with its share of the tokens.
type stage struct {
	verify.Condition
	tokens int
}

// stages puts a batch before single requests, since it gives its evidence sooner. A greedy fault shows in one
// token, and needs fewer than a bias does.
func (v Verification) stages() (stages []stage) {
	for _, temperature := range v.Temperatures {
		tokens := v.Tokens
		if temperature == 0 {
			tokens /= 4
		}
		stages = append(stages, stage{verify.Condition{Temperature: temperature, Concurrency: v.Concurrency}, tokens})
		if v.Concurrency > 1 {
			stages = append(stages, stage{verify.Condition{Temperature: temperature, Concurrency: 1}, tokens / 3})
		}
	}
	return stages
}

// Verified is an output check, and the set-up that it was of.
type Verified struct {
	*specdecode.OutputCheck
	Setup specdecode.Setup
}

// Verify checks every condition, so that it can say in which the server fails. Each stops once its own fault is
// certain, and after that the other temperatures get a short look only. Its errors are like Run's.
func Verify(ctx context.Context, v Verification, notify func(Event)) (Verified, error) {
	note := func(message string) { notify(Event{Note: message}) }
	server, err := bench.Connect(ctx, bench.Options{Address: v.Target, Request: v.Request, Note: note})
	if err != nil {
		return Verified{}, asFailure(err)
	}
	c := checker{server: server, request: v.Request, prompts: prompts.Interleave(v.Prompts), rescorer: server.Client}
	c.onReply = func(tokens int) { notify(Event{Ticks: tokens}) }
	if v.Reference != nil {
		reference, err := bench.Connect(ctx, bench.Options{Address: *v.Reference, Note: note})
		if err != nil {
			return Verified{}, asFailure(fmt.Errorf("the reference: %w", err))
		}
		c.rescorer = reference.Client
	}
	if err := c.learnSpeculation(ctx); err != nil {
		return Verified{}, asFailure(err)
	}
	var checks []specdecode.Check
	for _, s := range v.stages() {
		soFar := specdecode.NewOutputCheck(0, checks)
		if soFar.IsCorrupt() && *soFar.Deciding().Temperature != s.Temperature {
			s.tokens /= 8
		}
		notify(Event{Stage: "checking", Total: s.tokens})
		const shortestReply = 4 // bounds the requests, should the replies be empty
		found, err := c.check(ctx, s.Condition, max(s.tokens/shortestReply, s.Concurrency), s.tokens)
		checks = append(checks, found...)
		if err != nil && !refusesLogprobs(err) {
			if specdecode.NewOutputCheck(0, checks).IsCorrupt() {
				break // what is proved stands
			}
			return Verified{}, asFailure(err)
		}
		note(fmt.Sprintf("%s: %s", found[0].Condition(), specdecode.NewOutputCheck(0, found).Verdict))
	}
	if c.drafted {
		server.Info.Speculating = new(true)
	}
	return Verified{specdecode.NewOutputCheck(c.tokens, checks), server.Setup()}, nil
}

// learnSpeculation asks a server that does not say whether it speculates for one reply without logprobs. If it
// drafts only then, its replies with logprobs prove nothing.
func (c *checker) learnSpeculation(ctx context.Context) error {
	if c.server.Setup().Speculation != "" {
		return nil
	}
	drafted, err := c.server.Sample(ctx, bench.Sampling{
		Request: c.request, NoLogprobs: true, Prompts: prompts.ForOutputCheck(), Concurrency: 1, MaxRequests: 1,
		Each: func(reply *client.Reply) bool {
			c.count(*reply.Tokens)
			return false
		},
	})
	if drafted {
		c.server.Info.Speculating = new(true)
	}
	return err
}

// refusesLogprobs reports whether the server is up, but will not answer such a request.
func refusesLogprobs(err error) bool {
	cause := client.CauseOf(err)
	return cause != "http_401" && cause != "http_403" &&
		(client.Rejected(err) || cause == client.StreamError || cause == "http_500" || cause == "http_501")
}

// asFailure leaves an error that says that the request itself was wrong.
func asFailure(err error) error {
	switch {
	case client.Rejected(err):
		return err
	case errors.Is(err, context.Canceled):
		err = errors.New("interrupted")
	}
	return &Failure{Err: err}
}

package experiment

import (
	"cmp"
	"context"
	"fmt"

	"speceval/internal/bench"
	"speceval/internal/client"
	"speceval/prompts"
	"speceval/specdecode"
	"speceval/specdecode/verify"
)

// checker has a server's replies judged, in one condition after another.
type checker struct {
	server  *bench.Server
	request specdecode.Request
	prompts []prompts.Prompt
	// rescorer, if set, also rates the replies by a prefill. It may be the server's own client.
	rescorer *client.Client
	onReply  func(tokens int) // may be nil

	probed  *verify.Sampler // how the server reports logprobs, once it has been asked
	tokens  int             // generated so far
	drafted bool            // the server has been seen to
}

// probeTokens is what it costs to learn how a server reports logprobs.
const probeTokens = 2

// check samples until it has so many requests or tokens, or a fault is certain. Beside an error, the checks
// still say what was found, or why nothing was.
func (c *checker) check(
	ctx context.Context, condition verify.Condition, requests, tokens int,
) ([]specdecode.Check, error) {
	sampler, err := c.sampler(ctx, condition.Temperature)
	if err != nil {
		return []specdecode.Check{condition.Unchecked(unanswered(err))}, err
	}
	tally, request := verify.NewTally(condition, sampler), c.request
	request.Temperature = condition.Temperature
	planned := tokens
	var replies []*client.Reply
	drafted, err := c.server.Sample(ctx, bench.Sampling{
		Request: request, ForRescoring: c.rescorer != nil, Prompts: c.prompts,
		Concurrency: condition.Concurrency, MaxRequests: requests,
		Each: func(reply *client.Reply) bool {
			c.count(*reply.Tokens)
			tokens -= *reply.Tokens
			if tally.Add(reply.Rated, *reply.Tokens) && c.rescorer != nil {
				replies = append(replies, reply)
			}
			// A bias that is nearly certain may have as many tokens again, if the requests allow.
			wanted := tokens > 0 || (tokens > -planned && tally.Suspect())
			return wanted && !tally.Certain() && !tally.Hopeless()
		},
	})
	c.drafted = c.drafted || drafted
	var doubt string
	if err != nil {
		doubt = unanswered(err)
	} else if !drafted && c.server.Setup().Speculation == specdecode.SpeculationOn {
		doubt = "the server was not seen to draft for these requests: some do not with logprobs, or in a large batch"
	}
	checks := tally.Checks(doubt)
	if c.rescorer == nil || specdecode.NewOutputCheck(0, checks).Verdict != specdecode.Pass {
		return checks, err
	}
	rescoring := verify.NewRescoring(condition, sampler, c.rescorer != c.server.Client)
	rescored, err := c.rescore(ctx, rescoring, replies)
	tally.ScaleError = rescoring.ScaleError()
	return append(tally.Checks(doubt), rescored), err
}

func unanswered(err error) string { return "a request for logprobs failed: " + err.Error() }

func (c *checker) count(tokens int) {
	c.tokens += tokens
	if c.onReply != nil {
		c.onReply(tokens)
	}
}

// sampler asks the server how it reports logprobs, since that is an option which it does not reveal. At
// temperature 0 it makes no difference.
func (c *checker) sampler(ctx context.Context, temperature float64) (verify.Sampler, error) {
	e := c.server.Client.Engine
	if c.probed == nil && temperature != 0 {
		var first [probeTokens]verify.Token
		for i, temperature := range [probeTokens]float64{1, 0.5} {
			request := c.request
			request.MaxTokens, request.Temperature = 1, temperature
			_, err := c.server.Sample(ctx, bench.Sampling{
				Request: request, Prompts: prompts.ForOutputCheck()[:1], Concurrency: 1, MaxRequests: 1,
				Each: func(reply *client.Reply) bool {
					c.count(*reply.Tokens)
					copy(first[i:i+1], reply.Rated)
					return false
				},
			})
			if err != nil {
				return verify.Sampler{}, err
			}
		}
		tempered, known := verify.Tempered(first[0], first[1])
		c.probed = &verify.Sampler{Tempered: tempered || (!known && e.Tempered), Unsure: !known}
	}
	sampler := *cmp.Or(c.probed, &verify.Sampler{})
	sampler.Plain, sampler.Unsure = e.PlainSampling != nil, sampler.Unsure && temperature != 1
	return sampler, nil
}

// rescore goes one reply at a time, and cuts each short. The server holds a row of logits for every token of the
// sequence at once, which has run GPUs out of memory.
func (c *checker) rescore(
	ctx context.Context, rescoring *verify.Rescoring, replies []*client.Reply,
) (specdecode.Check, error) {
	const longestSequence = 512
	reason := "the server gave no token ids to rescore"
	for _, reply := range replies {
		prompt, ids, ok := reply.TokenIDs()
		if ok && len(prompt) >= longestSequence {
			reason = fmt.Sprintf("every prompt is too long to rescore, at over %d tokens", longestSequence)
		}
		if !ok || len(prompt) >= longestSequence || rescoring.Certain() {
			continue
		}
		n := min(len(ids), longestSequence-len(prompt))
		prefill, err := c.rescorer.Rescore(ctx, prompt, ids[:n])
		if err != nil {
			if rescoring.Tokens() == 0 && (client.Rejected(err) || client.CauseOf(err) == client.Malformed) {
				return rescoring.NotMade(err.Error()), nil
			}
			return rescoring.Unchecked("rescoring failed: " + err.Error()), err
		}
		rescoring.Add(reply.Rated[:n], prefill)
	}
	if rescoring.Tokens() == 0 {
		return rescoring.NotMade(reason), nil
	}
	return rescoring.Check(), nil
}

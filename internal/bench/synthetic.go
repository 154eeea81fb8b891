package bench

import (
	"context"
	"fmt"
	"math"

	"speceval/internal/client"
	"speceval/prompts"
)

// Synthesize makes prompts that have the given length within 1%, chat template included. extend
// adds what the user wants in each.
func (s *Server) Synthesize(
	ctx context.Context, tokens int, extend func(prompts.Prompt) prompts.Prompt,
) ([]prompts.Prompt, error) {
	probe := s.Request
	probe.MaxTokens = 1
	oneToken, err := s.Client.Template(probe, false)
	if err != nil {
		return nil, err
	}
	// Without a tokenizer each count costs a prefill, so fewer prompts are made.
	pool := 32
	count := func(p prompts.Prompt) (int, error) {
		if n := s.Client.CountTokens(ctx, s.Template, p); n > 0 {
			return n, nil
		}
		pool = 4
		o := s.askAlone(ctx, job{template: oneToken, purpose: inspecting}, s.uncached(p))
		return o.record.PromptTokens, o.err
	}
	var made []prompts.Prompt
	words := max(tokens*9/10, 1)
	for len(made) < pool {
		seed := len(made)
		build := func(words int) prompts.Prompt { return extend(prompts.Synthetic(uint64(seed), words)) }
		if words, err = fit(tokens, words, func(words int) (int, error) { return count(build(words)) }); err != nil {
			return nil, err
		}
		made = append(made, build(words))
	}
	return made, nil
}

// fit searches for a number of words whose count is within 1% of tokens, starting from words.
func fit(tokens, words int, count func(words int) (int, error)) (int, error) {
	const tries = 12
	perWord := 1.0
	var lastWords, lastCount int
	for range tries {
		counted, err := count(words)
		miss := tokens - counted
		switch {
		case err != nil:
			return 0, err
		case counted == 0:
			return 0, &client.Error{
				Cause:   client.NoUsage,
				Message: "the server counts no prompt tokens, so a synthetic prompt's length cannot be set",
			}
		case max(miss, -miss)*100 <= tokens:
			return words, nil
		case miss < 0 && words == 1:
			return 0, &client.Error{Cause: client.BadSetting, Message: fmt.Sprintf(
				"prompt_tokens=%d is too few: the shortest prompt has %d with its chat template", tokens, counted)}
		case lastWords != 0 && lastWords != words && lastCount != counted:
			perWord = math.Abs(float64(counted-lastCount) / float64(words-lastWords))
		}
		lastWords, lastCount = words, counted
		words = max(words+int(math.Round(float64(miss)/perWord)), 1)
	}
	return 0, fmt.Errorf("no prompt within 1%% of %d tokens was found in %d tries", tokens, tries)
}

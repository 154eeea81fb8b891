package toy

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
)

var topics = []string{"Tell a story", "Answer with a JSON tool call", "Write a Python function", "Solve the equation"}

func variants(topic string) (prompts []string) {
	for i := range 15 {
		prompts = append(prompts, fmt.Sprintf("%s, case %d.", topic, i))
	}
	return prompts
}

func TestSpeculationIsLossless(t *testing.T) {
	baseline := New(Config{})
	for _, config := range []Config{{K: 1}, {K: 3}, {K: 8, DraftOrder: 4}, {K: 2, DraftOrder: 1}} {
		e := New(config)
		for _, extra := range []fields{
			{}, {"max_tokens": 17}, {"temperature": 0.8, "seed": 7}, {"ignore_eos": true, "max_tokens": 300},
		} {
			extra["return_token_ids"] = true
			for _, prompt := range topics {
				got, want := ask(t, e, prompt, extra).Choices[0], ask(t, baseline, prompt, extra).Choices[0]
				if !slices.Equal(got.TokenIDs, want.TokenIDs) || *got.FinishReason != *want.FinishReason {
					t.Errorf("%+v, %v:\n%s\nwant\n%s", config, extra, got.Message.Content, want.Message.Content)
				}
			}
		}
	}
}

func TestRepliesAreDistinctFitThePromptAndEnd(t *testing.T) {
	e := New(Config{K: 3})
	seen := map[string]bool{}
	for i, mark := range []string{" the ", `"arguments"`, "def ", " = "} {
		for _, prompt := range variants(topics[i]) {
			reply := ask(t, e, prompt, fields{"return_token_ids": true})
			ids := reply.Choices[0].TokenIDs
			if *reply.Choices[0].FinishReason != finishStop ||
				slices.Index(ids, endToken) != reply.Usage.CompletionTokens-1 {
				t.Errorf("%q does not stop at a counted end token: %v", prompt, ids)
			}
			if len(ids) < shortestReply || len(ids) > longestReply ||
				seen[reply.text()] || !strings.Contains(reply.text(), mark) {
				t.Errorf("%q: want a new reply with %q, got %d tokens:\n%s", prompt, mark, len(ids), reply.text())
			}
			seen[reply.text()] = true
		}
	}
}

func TestAcceptanceIsRealisticAndFallsWithAWeakerDrafter(t *testing.T) {
	acceptance := func(order int, topic string) float64 {
		e := New(Config{K: 3, DraftOrder: order, ResponseStats: true})
		steps, rejected := 0, 0
		for _, prompt := range variants(topic) {
			stats := ask(t, e, prompt, nil).Metrics.SpeculativeDecoding
			steps, rejected = steps+stats.Steps, rejected+stats.AcceptanceHistogram[0]
		}
		return 1 - float64(rejected)/float64(steps)
	}
	for _, topic := range topics {
		usual, weaker, weakest := acceptance(0, topic), acceptance(2, topic), acceptance(1, topic)
		if usual < 0.6 || usual > 0.85 || weaker >= usual || weakest >= weaker {
			t.Errorf("%s: %.2f by default, %.2f at order 2, %.2f at order 1", topic, usual, weaker, weakest)
		}
	}
}

func TestSampling(t *testing.T) {
	e := New(Config{K: 2})
	for _, c := range []struct {
		name          string
		first, second fields
		same          bool
	}{
		{"greedy ignores the seed", fields{"seed": 1}, fields{"seed": 2}, true},
		{"one seed", fields{"temperature": 1, "seed": 1}, fields{"temperature": 1, "seed": 1}, true},
		{"two seeds", fields{"temperature": 1, "seed": 1}, fields{"temperature": 1, "seed": 2}, false},
		{"no seed", fields{"temperature": 2}, fields{"temperature": 2}, false},
	} {
		if same := ask(t, e, "Hello", c.first).text() == ask(t, e, "Hello", c.second).text(); same != c.same {
			t.Errorf("%s: same text is %v", c.name, same)
		}
	}
}

func TestGreedyTokenLeadsItsRivals(t *testing.T) {
	reply := ask(t, New(Config{K: 3}), "Hello", fields{"logprobs": true, "top_logprobs": 5})
	entries := reply.Choices[0].Logprobs.Content
	if len(entries) != reply.Usage.CompletionTokens {
		t.Fatalf("%d entries for %d tokens", len(entries), reply.Usage.CompletionTokens)
	}
	for i, entry := range entries {
		top, mass := entry.TopLogprobs, 0.0
		for _, rival := range top {
			mass += math.Exp(rival.Logprob)
		}
		if len(top) != 5 || top[0].Token != entry.Token || top[0].Logprob != entry.Logprob ||
			top[1].Logprob > entry.Logprob || mass > 1+1e-9 {
			t.Errorf("token %d: %+v", i, entry)
		}
	}
}

package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"speceval/internal/result"
	"speceval/prompts"
	"speceval/specdecode"
)

// tracedRun is a seeded run with prompts, text and step traces. With k = 0 it does not speculate.
// The text is the same for every k, and its first quarter is reasoning.
func tracedRun(k, perCategory, tokens int) *result.File {
	f := &result.File{SchemaVersion: result.SchemaVersion, Kind: result.KindRun, Status: result.Complete}
	f.Model, f.Settings.Request = "m", specdecode.Request{MaxTokens: tokens, Stream: true}
	f.Server.Server = specdecode.Server{Engine: "vllm", Version: "1.0", ModelRoot: "m", Speculating: new(k > 0), K: k}
	f.Server.URL = "http://private.example"
	for c, category := range []string{"code", "math", "chat", "tool"} {
		for i := range perCategory {
			p := prompts.Prompt{ID: fmt.Appendf(nil, `"%s-%d"`, category, i), Category: category,
				Messages: []prompts.Message{
					prompts.NewMessage("user", fmt.Sprintf("Secret question %d of %s", i, category)),
				}}
			r := specdecode.Record{ID: p.ID, Category: category, PromptHash: p.Hash(),
				Tokens: tokens, PromptTokens: 20 + 7*i + c, FinishReason: "length"}
			addWords(&r, rand.New(rand.NewPCG(uint64(c), uint64(i))))
			addTrace(&r, k, 0.9-0.1*float64(c), rand.New(rand.NewPCG(uint64(100*k+c), uint64(i))))
			f.Prompts, f.Records = append(f.Prompts, p), append(f.Records, r)
		}
	}
	return f
}

func addWords(r *specdecode.Record, random *rand.Rand) {
	vocabulary := []string{" the", " secret", " of", " a", " draft", ",", " is", " café", ".\n", " token"}
	words := make([]string, r.Tokens)
	for i := range words {
		words[i] = vocabulary[random.IntN(len(vocabulary))]
		r.TokenBytes = append(r.TokenBytes, len(words[i]))
	}
	r.Text = specdecode.JoinText(strings.Join(words[:r.Tokens/4], ""), strings.Join(words[r.Tokens/4:], ""))
}

func addTrace(r *specdecode.Record, k int, acceptance float64, random *rand.Rand) {
	spec := specdecode.Counts{AcceptedPerPos: make([]int, k), Source: specdecode.FromCounters}
	r.StepBytes = []int{r.TokenBytes[0]}
	for at := 1; at < r.Tokens; {
		accepted := 0
		for ; accepted < k && random.Float64() < acceptance; accepted++ {
			spec.AcceptedPerPos[accepted]++
		}
		gave, bytes := min(accepted+1, r.Tokens-at), 0
		for _, size := range r.TokenBytes[at : at+gave] {
			bytes += size
		}
		r.StepTokens, r.StepBytes = append(r.StepTokens, gave), append(r.StepBytes, bytes)
		spec.Accepted += accepted
		at += gave
	}
	steps := len(r.StepTokens)
	if k > 0 {
		spec.Drafts, spec.DraftTokens, r.Spec = &steps, k*steps, &spec
	}
	decode := float64(steps) * (0.025 + 0.008*float64(k)) * (0.98 + 0.04*random.Float64())
	r.Steps, r.StepsSource, r.Seconds = &steps, specdecode.FromCounters, 0.1+decode
	r.TTFTSeconds, r.DecodeSeconds, r.DecodeTokens = new(0.1), &decode, new(r.Tokens-1)
}

// tracedLoad is a load test in which a longer draft costs more as concurrency grows.
func tracedLoad(k int) *result.File {
	f := tracedRun(k, 2, 32)
	f.Kind, f.Records = result.KindLoad, nil
	for _, concurrency := range []int{1, 4, 16} {
		level := specdecode.Level{
			Load:    specdecode.Load{Concurrency: concurrency},
			Records: tracedRun(k, 2, 32).Records, Started: time.Unix(0, 0),
		}
		seconds := 0.0
		for i := range level.Records {
			level.Records[i].Seconds *= 1 + float64(concurrency*(k+1))/30
			seconds += level.Records[i].Seconds
		}
		level.Ended = level.Started.Add(time.Duration(seconds / float64(concurrency) * float64(time.Second)))
		level.Summarize()
		f.Levels = append(f.Levels, level)
	}
	return f
}

func onNight(day int) func(*result.File) {
	return func(f *result.File) { f.Provenance.Started = time.Date(2026, 3, day, 2, 0, 0, 0, time.UTC) }
}

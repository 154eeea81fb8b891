package toy

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"time"
)

const maxTopLogprobs = 20

func (e *Engine) chat(w http.ResponseWriter, r *http.Request, request chatRequest) *refusal {
	g, refused := e.newGeneration(request)
	if refused != nil {
		return refused
	}
	answer := &reply{engine: e, request: request, generation: g, id: fmt.Sprintf("chatcmpl-%016x", rand.Uint64())}
	if request.Stream {
		answer.stream(r.Context(), w)
	} else {
		answer.sendWhole(r.Context(), w)
	}
	return nil
}

// limit is the token limit that the request asks for, and the field that holds it.
func (r chatRequest) limit() (tokens int, field string) {
	if r.MaxCompletionTokens != nil {
		return *r.MaxCompletionTokens, "max_completion_tokens"
	}
	return *cmp.Or(r.MaxTokens, new(maxModelLen)), "max_tokens"
}

func (r chatRequest) check() *refusal {
	limit, field := r.limit()
	switch {
	case len(r.Messages) == 0:
		return badRequest("messages", "At least one message is required.")
	case limit < 1:
		return badRequest(field, "%s must be at least 1, got %d.", field, limit)
	case limit > maxModelLen:
		return badRequest(field, "%[1]s=%[2]d cannot be greater than max_model_len=%[3]d. "+
			"Please request fewer output tokens. (parameter=%[1]s, value=%[2]d)", field, limit, maxModelLen)
	case r.Temperature != nil && *r.Temperature < 0:
		return badRequest("temperature", "temperature must not be negative, got %g.", *r.Temperature)
	case r.N != nil && *r.N != 1:
		return badRequest("n", "n must be 1, got %d.", *r.N)
	case r.TopLogprobs < 0 || r.TopLogprobs > maxTopLogprobs:
		return badRequest("top_logprobs", "top_logprobs must be from 0 to %d, got %d.", maxTopLogprobs, r.TopLogprobs)
	case r.TopLogprobs > 0 && !r.Logprobs:
		return badRequest("top_logprobs", "top_logprobs needs logprobs to be true.")
	case r.StreamOptions != nil && !r.Stream:
		return badRequest("stream_options", "stream_options needs stream to be true.")
	}
	return nil
}

func (e *Engine) newGeneration(request chatRequest) (*generation, *refusal) {
	arrived := time.Now()
	if refused := request.check(); refused != nil {
		return nil, refused
	}
	prompt := e.language.chatPrompt(request.Messages)
	if len(prompt) >= maxModelLen {
		return nil, badRequest("messages", "This model's maximum context length is %d tokens, and the prompt has %d. "+
			"Please shorten the messages.", maxModelLen, len(prompt))
	}
	limit, _ := request.limit()
	penalty := e.config.DefaultPenalty
	if request.RepetitionPenalty != nil {
		penalty = math.Log(*request.RepetitionPenalty)
	}
	return &generation{
		decoder: decoder{
			target:  e.language.targetFor(request.Messages),
			drafter: e.drafter,
			fault:   e.config.Fault,
			topK:    *cmp.Or(request.TopK, &e.config.DefaultTopK), penalty: penalty,
			promptSeed:  hashTokens(prompt),
			temperature: *cmp.Or(request.Temperature, new(1.0)),
			sampleSeed:  uint64(*cmp.Or(request.Seed, new(rand.Int64()))),
			topLogprobs: request.TopLogprobs,
			seen:        passageStart(),
		},
		arrived:   arrived,
		prompt:    prompt,
		limit:     min(limit, maxModelLen-len(prompt)),
		ignoreEOS: request.IgnoreEOS,
	}, nil
}

// reply puts a generation into vLLM's response format.
type reply struct {
	*generation
	engine  *Engine
	request chatRequest
	id      string
}

func (r *reply) sendWhole(ctx context.Context, w http.ResponseWriter) {
	var outputs []output
	if r.engine.generate(ctx, r.generation, func(step []output) { outputs = append(outputs, step...) }) != nil {
		return
	}
	whole, text := r.choice(outputs)
	whole.Message = &message{Role: "assistant", Content: text}
	response := r.summary(whole)
	response.PromptTokenIDs = r.promptIDs()
	writeJSON(w, http.StatusOK, response)
}

// stream ignores write errors: they mean that the client has left, which also cancels ctx.
func (r *reply) stream(ctx context.Context, w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	control := http.NewResponseController(w)
	_ = control.Flush()
	send := func(chunk completion) {
		data, _ := json.Marshal(chunk) // every field is plain data, and every number finite
		_, _ = fmt.Fprintf(w, "data: %s\n\n", data)
	}
	options := cmp.Or(r.request.StreamOptions, &streamOptions{})
	chunkOf := func(c choice, tokensSoFar int) completion {
		chunk := r.envelope(c)
		if options.IncludeUsage && options.ContinuousUsageStats {
			chunk.Usage = r.usage(tokensSoFar)
		}
		return chunk
	}

	err := r.engine.generate(ctx, r.generation, func(outputs []output) {
		if r.generated == len(outputs) {
			opening := chunkOf(choice{Delta: &message{Role: "assistant"}}, 0)
			opening.PromptTokenIDs = r.promptIDs()
			send(opening)
		}
		step, text := r.choice(outputs)
		step.Delta = &message{Content: text}
		send(chunkOf(step, r.generated))
		_ = control.Flush()
	})
	if err != nil {
		return
	}
	if options.IncludeUsage {
		send(r.summary())
	}
	_, _ = fmt.Fprint(w, "data: [DONE]\n\n")
}

func (r *reply) envelope(choices ...choice) completion {
	object := "chat.completion"
	if r.request.Stream {
		object += ".chunk"
	}
	return completion{
		ID: r.id, Object: object, Created: r.arrived.Unix(), Model: r.engine.config.Model,
		Choices: append([]choice{}, choices...),
	}
}

// summary is an envelope with the figures of the finished reply.
func (r *reply) summary(choices ...choice) completion {
	config := r.engine.config
	summary := r.envelope(choices...)
	summary.Usage = r.usage(r.generated)
	// Like vLLM's, the fingerprint changes with the speculation settings.
	summary.SystemFingerprint = fmt.Sprintf("vllm-toy-%08x", mix(uint64(config.K), uint64(config.DraftOrder))>>32)
	if config.ResponseStats && config.K > 0 {
		summary.Metrics = &responseMetrics{r.stats(config.K)}
	}
	return summary
}

func (r *reply) promptIDs() []token {
	if !r.request.ReturnTokenIDs {
		return nil
	}
	return r.prompt
}

// choice describes outputs. The caller puts their text in a message or a delta.
func (r *reply) choice(outputs []output) (choice, content) {
	ids := make([]token, len(outputs))
	for i, out := range outputs {
		ids[i] = out.id
	}
	var c choice
	if r.finish != "" {
		c.FinishReason = &r.finish
	}
	if r.request.ReturnTokenIDs {
		c.TokenIDs = ids
	}
	if r.request.Logprobs {
		c.Logprobs = r.logprobs(outputs)
	}
	return c, content(r.engine.language.decode(ids...))
}

func (r *reply) logprobs(outputs []output) *logprobs {
	entries := make([]chosenLogprob, len(outputs))
	for i, out := range outputs {
		entries[i] = chosenLogprob{r.tokenLogprob(out.id, out.logprob), make([]tokenLogprob, len(out.topLogprobs))}
		for j, top := range out.topLogprobs {
			entries[i].TopLogprobs[j] = r.tokenLogprob(top.id, top.score)
		}
	}
	return &logprobs{entries}
}

func (r *reply) tokenLogprob(id token, logprob float64) tokenLogprob {
	entry := tokenLogprob{Token: r.engine.language.decode(id), Logprob: logprob}
	if id == endToken {
		entry.Token = "<|end|>"
	}
	for _, b := range []byte(entry.Token) {
		entry.Bytes = append(entry.Bytes, int(b))
	}
	return entry
}

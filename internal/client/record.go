package client

import (
	"slices"
	"strings"
	"time"

	"speceval/specdecode"
)

// Record gives what the reply alone shows. Tokens must be set. Its steps are the stream's estimate
// at best: the caller may know better.
func (r *Reply) Record() specdecode.Record {
	record := specdecode.Record{
		Tokens: *r.Tokens, Seconds: max(r.Elapsed, time.Microsecond).Seconds(), Started: r.Started.UTC().Truncate(time.Millisecond),
		Text:      strings.ToValidUTF8(specdecode.JoinText(r.reasoning.String(), r.answer.String()), "\uFFFD"),
		ToolCalls: r.ToolCalls, FinishReason: r.FinishReason, PromptTokens: r.PromptTokens, Spec: r.Spec,
	}
	record.Flags = specdecode.ReplyFlags(record)
	if len(r.Chunks) > 0 && r.engine.ChunkIsStep && (len(r.Chunks) > 1 || record.Tokens == 1) {
		record.Steps, record.StepsSource = new(len(r.Chunks)-1), specdecode.FromStream
	}
	switch {
	case !r.streamed && r.DecodeSeconds != nil && record.Tokens > 1:
		record.DecodeSeconds, record.DecodeTokens = r.DecodeSeconds, new(record.Tokens-1)
	case len(r.Chunks) == 0:
	case r.buffered():
		record.Flags = append(record.Flags, specdecode.BufferedStream)
	default:
		r.addTimes(&record)
	}
	return record
}

func (r *Reply) addTimes(record *specdecode.Record) {
	first, last := r.Chunks[0], r.Chunks[len(r.Chunks)-1]
	record.TTFTSeconds = new(first.At.Seconds())
	end := last.At
	if int(last.Total) != record.Tokens && len(r.Chunks) < record.Tokens && r.FinishReason != "length" {
		end = max(end, r.finishedAt) // the end token has no text, and comes with the finish reason
	}
	if end == first.At {
		return
	}
	record.DecodeSeconds = new((end - first.At).Seconds())
	if tokens := r.firstChunkTokens(); tokens > 0 && tokens < record.Tokens {
		record.DecodeTokens = new(record.Tokens - tokens)
	}
}

// firstChunkTokens is 0 if it cannot be told to within a token or 2% of the reply.
func (r *Reply) firstChunkTokens() int {
	first, tokens := r.Chunks[0], *r.Tokens
	if first.Total > 0 {
		return int(first.Total)
	}
	doubt := tokens - len(r.Chunks)
	if first.Bytes > 0 {
		doubt = min(doubt, int(first.Bytes)-1)
	}
	if r.engine.ChunkIsToken || r.engine.ChunkIsStep || doubt <= max(1, tokens/50) {
		return 1
	}
	return 0
}

// buffered reports whether something held the reply's start back. A first token comes from
// prefill alone, so a true stream pauses after it.
func (r *Reply) buffered() bool {
	const (
		pause = 200 * time.Microsecond // shorter than any model's step
		many  = 8
	)
	// One hiccup of our own may fall inside a burst, so the burst is judged by its mean gap too.
	burst := 1
	for burst < len(r.Chunks) && r.Chunks[burst].At-r.Chunks[burst-1].At < pause {
		burst++
	}
	span := r.Chunks[len(r.Chunks)-1].At - r.Chunks[0].At
	if span < pause*time.Duration(len(r.Chunks)-1)/2 {
		return true
	}
	return burst >= many || (burst == len(r.Chunks) && *r.Tokens >= many)
}

// StepTokens is how many tokens each chunk after the first held, or nil if that is not known or
// the first held more than the first token.
func (r *Reply) StepTokens() []int {
	if len(r.Chunks) < 2 || r.Chunks[0].Total != 1 || int(r.Chunks[len(r.Chunks)-1].Total) != *r.Tokens {
		return nil
	}
	tokens := make([]int, len(r.Chunks)-1)
	for i := range tokens {
		tokens[i] = int(r.Chunks[i+1].Total - r.Chunks[i].Total)
	}
	if slices.Min(tokens) < 1 {
		return nil
	}
	return tokens
}

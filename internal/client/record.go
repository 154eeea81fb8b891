package client

import (
	"math"
	"slices"
	"strings"
	"time"

	"speceval/internal/engine"
	"speceval/specdecode"
)

// Record gives what the reply alone shows. Tokens must be set. Its steps are the stream's estimate
// at best: the caller may know better.
func (r *Reply) Record() specdecode.Record {
	record := specdecode.Record{
		Tokens: *r.Tokens, Seconds: max(r.Elapsed, time.Microsecond).Seconds(),
		Started:   r.Started.UTC().Truncate(time.Microsecond),
		Text:      strings.ToValidUTF8(specdecode.JoinText(r.reasoning.String(), r.answer.String()), "\uFFFD"),
		ToolCalls: r.ToolCalls, FinishReason: r.FinishReason, PromptTokens: r.PromptTokens, Spec: r.Spec,
	}
	record.Flags = specdecode.ReplyFlags(record)
	showsSteps := len(r.Chunks) > 1 || (len(r.Chunks) == 1 && record.Tokens == 1)
	if r.Engine.Chunk == engine.Step && showsSteps && !r.hidesTokens() {
		record.Steps, record.StepsSource = new(len(r.Chunks)-1), specdecode.FromStream
	}
	switch {
	case !r.streamed && r.DecodeSeconds > 0 && record.Tokens > 1:
		record.DecodeSeconds, record.DecodeTokens = new(r.DecodeSeconds), new(record.Tokens-1)
	case len(r.Chunks) == 0:
	case r.buffered():
		record.Flags = append(record.Flags, specdecode.BufferedStream)
	case !r.hidesTokens():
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
	if tokens := r.FirstChunkTokens(); tokens > 0 && tokens < record.Tokens {
		record.DecodeTokens = new(record.Tokens - tokens)
	}
}

// textBytes is how much of the reply was streamed, tool calls included.
func (r *Reply) textBytes() int {
	size := r.reasoning.Len() + r.answer.Len()
	for _, call := range r.ToolCalls {
		size += len(call.Name) + len(call.Arguments)
	}
	return size
}

// hidesTokens reports whether usage counts tokens that never came in a chunk, such as reasoning
// that the server keeps to itself. Then the chunks time only a part of the reply.
func (r *Reply) hidesTokens() bool {
	const unshown = 16 // control tokens, and a tool call's frame
	if total := int(r.Chunks[len(r.Chunks)-1].Total); r.Chunks[0].Total > 0 && total > 0 {
		return total < *r.Tokens-1
	}
	return (r.reasoningTokens > unshown && r.reasoning.Len() == 0) || r.textBytes()+unshown < *r.Tokens
}

// FirstChunkTokens is 0 if it cannot be told to within a token or two, or 2% of the reply.
func (r *Reply) FirstChunkTokens() int {
	if len(r.Chunks) == 0 || r.Tokens == nil {
		return 0
	}
	first, tokens := r.Chunks[0], *r.Tokens
	if first.Total > 0 {
		return int(first.Total)
	}
	most := 1 + tokens - len(r.Chunks) // every other chunk has one at least
	bySize := int(math.Round(float64(first.Bytes) * float64(tokens) / float64(max(r.textBytes(), 1))))
	slack := max(1, tokens/50)
	switch {
	case most-1 <= slack, bySize < 3 && r.Engine.Chunk != 0: // such engines send the first token alone
		return 1
	case bySize >= most:
		return most
	case first.Bytes > 0 && bySize <= 2*slack:
		return max(bySize, 1)
	}
	return 0
}

// buffered reports whether something held the reply's start back. A first token comes from
// prefill alone, so a true stream pauses after it.
func (r *Reply) buffered() bool {
	const (
		pause     = 200 * time.Microsecond // shorter than any model's step
		quickStep = 2 * time.Millisecond   // shorter than most
		many      = 8
	)
	gaps := len(r.Chunks) - 1
	shortGaps := 0
	firstBurst := 1 // chunks that came before the first pause
	for i := range gaps {
		if r.Chunks[i+1].At-r.Chunks[i].At < pause {
			shortGaps++
		}
		if shortGaps == i+1 {
			firstBurst++
		}
	}
	start := r.Chunks[0].At
	span := r.Chunks[gaps].At - start
	switch {
	case span < time.Duration(0.9*r.DecodeSeconds*float64(time.Second))-50*time.Millisecond:
		return true // the server says that it took longer, by more than the 10% and 50 ms that clocks may differ
	case r.DecodeSeconds > 0 && span.Seconds() > r.DecodeSeconds/2 && firstBurst < 3:
		return false // however quick it was, the server agrees
	case firstBurst >= many, firstBurst >= 3 && 2*shortGaps > gaps:
		return true
	case !r.Unbuffered && *r.Tokens >= many && span <= quickStep*time.Duration(gaps) && span < start/4:
		return true // a long silence, and then all of it faster than a model could
	}
	return span < pause*time.Duration(gaps)/2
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

package bench

import (
	"speceval/internal/client"
	"speceval/scrape"
	"speceval/specdecode"
)

// newRecord joins a reply with the counters around it. counted is nil unless they are ours alone.
func newRecord(engine *client.Engine, q client.Question, reply *client.Reply, counted *scrape.Delta) specdecode.Record {
	record := reply.Record()
	record.ID, record.Category, record.Turn, record.History = q.Prompt.ID, q.Prompt.Category, len(q.History), q.History
	trace := reply.StepTokens()

	switch spec := record.Spec; {
	case spec == nil || spec.Drafts == nil:
	case engine.EveryStepDrafts:
		record.Steps, record.StepsSource = spec.Drafts, specdecode.FromResponse
	case spec.ExplainsTrace(trace):
		record.Steps, record.StepsSource = new(len(trace)), specdecode.FromResponse
	}
	if counted != nil {
		addCounters(&record, *counted, len(reply.Chunks) > 0)
	}
	if record.Steps != nil && *record.Steps == len(trace) {
		record.StepTokens = trace
	}
	return record
}

func addCounters(record *specdecode.Record, d scrape.Delta, streamed bool) {
	own := record.Spec
	switch counted := d.Spec(); {
	case counted == nil:
	case own == nil, own.Drafts == nil && own.DraftTokens == counted.DraftTokens && own.Accepted == counted.Accepted:
		record.Spec = counted
	}
	steps := d.Count(scrape.Steps)
	if passes := d.Count(scrape.ForwardPasses); passes != nil {
		steps = stepsFromPasses(*passes, record)
	}
	// A counter that stood still through a long reply is not counting steps.
	if steps != nil && (*steps > 0 || record.Tokens <= 1) {
		record.Steps, record.StepsSource = steps, specdecode.FromCounters
	}
	if seconds := d.Work(0).DecodeSeconds; !streamed && seconds != nil && *seconds > 0 && record.Tokens > 1 {
		record.DecodeSeconds, record.DecodeTokens = seconds, new(record.Tokens-1)
	}
}

// stepsFromPasses takes the prompt's batches out of llama.cpp's forward passes, where their number is certain.
func stepsFromPasses(passes int, record *specdecode.Record) *int {
	const smallestBatch = 512
	fewest := record.Tokens - 1
	if record.Spec != nil {
		fewest -= record.Spec.Accepted
	}
	switch {
	case passes-1 < fewest:
		return nil
	case record.Spec == nil:
		return &fewest
	case passes-1 == fewest || record.PromptTokens <= smallestBatch:
		return new(passes - 1)
	}
	return nil
}

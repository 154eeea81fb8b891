package bench

import (
	"time"

	"speceval/internal/client"
	"speceval/scrape"
	"speceval/specdecode"
)

// newRecord joins a reply with the counters around it. counted is nil unless they are ours alone.
func newRecord(q client.Question, reply *client.Reply, counted *scrape.Delta) specdecode.Record {
	if counted != nil {
		if seconds := counted.Work(0).DecodeSeconds; seconds != nil && *seconds > 0 {
			reply.DecodeSeconds = *seconds
		}
	}
	record := reply.Record()
	record.ID, record.Category = q.Prompt.ID, q.Prompt.Category
	record.Turn, record.History = len(q.History), q.History
	seen := streamOf(reply)

	switch spec := record.Spec; {
	case spec == nil || spec.Drafts == nil:
	case reply.Engine.EveryStepDrafts:
		record.Steps, record.StepsSource = spec.Drafts, specdecode.FromResponse
	case spec.ExplainsTrace(seen.trace):
		record.Steps, record.StepsSource = new(len(seen.trace)), specdecode.FromResponse
	}
	if counted != nil {
		addCounters(&record, *counted)
	}
	decoded := record.Tokens - max(reply.FirstChunkTokens(), 1)
	if record.StepsSource == specdecode.FromStream && record.Spec != nil &&
		*record.Steps+record.Spec.Accepted < decoded {
		record.Steps, record.StepsSource = nil, "" // too few to have given these tokens, so chunks were merged
	}
	seen.reconcile(&record)
	return record
}

func addCounters(record *specdecode.Record, d scrape.Delta) {
	own := record.Spec
	switch counted := d.Spec(); {
	case counted == nil:
	case own == nil, own.Drafts == nil && own.DraftTokens == counted.DraftTokens && own.Accepted == counted.Accepted:
		record.Spec = counted
	}
	steps := d.Count(scrape.Steps)
	if passes := d.Count(scrape.ForwardPasses); passes != nil {
		steps = stepsFromPasses(*passes, d.Dialect.SmallestBatch, record)
	}
	// A counter that stood still through a long reply is not counting steps.
	if steps != nil && (*steps > 0 || record.Tokens <= 1) {
		record.Steps, record.StepsSource = steps, specdecode.FromCounters
	}
}

// stepsFromPasses takes the prompt's batches out of a server's forward passes, where their number is certain.
func stepsFromPasses(passes, smallestBatch int, record *specdecode.Record) *int {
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

// adjustForLoad adapts the record of a request that shared the server.
func adjustForLoad(record *specdecode.Record, reply *client.Reply, arrival time.Time) {
	record.WaitSeconds = new(max(reply.Started.Sub(arrival), 0).Seconds())
	if record.StepsSource == specdecode.FromStream { // a busy server merges steps
		record.Steps, record.StepsSource, record.StepTokens = nil, "", nil
	}
	if record.Has(specdecode.BufferedStream) { // leaving it out would make the percentiles too low
		record.TTFTSeconds = new(reply.Chunks[0].At.Seconds())
	}
}

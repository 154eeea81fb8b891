package bench

import (
	"speceval/internal/client"
	"speceval/internal/engine"
	"speceval/specdecode"
)

// stream is what a reply's chunks showed of its steps.
type stream struct {
	chunks int
	trace  []int // the tokens in each chunk after the first, if that is known
	// stepwise is set if each chunk is known to hold one step or more, and never part of one.
	stepwise bool
	// stated is set if the response itself counted the steps. Otherwise its statistics can only fit a stream, and
	// now and then they fit one with a merged chunk.
	stated bool
}

func streamOf(reply *client.Reply) stream {
	counted := len(reply.Chunks) > 0 && reply.Chunks[0].Total > 0
	return stream{
		chunks: len(reply.Chunks), trace: reply.StepTokens(), stepwise: counted && reply.Engine.Chunk == engine.Step,
		stated: reply.Engine.EveryStepDrafts,
	}
}

// reconcile holds the stream against a record's count of steps. Where they agree, the stream is its trace.
func (s stream) reconcile(record *specdecode.Record) {
	switch {
	case record.Steps == nil:
	case *record.Steps == len(s.trace):
		record.StepTokens = s.trace
	case s.chunks > 0 && *record.Steps != s.chunks-1:
		record.StepsUntimed = record.DecodeSeconds != nil &&
			(record.DecodeTokens == nil || *record.DecodeTokens < record.Tokens-1)
		if *record.Steps > s.chunks-1 && *record.Steps < record.Tokens-1 {
			s.markMerged(record)
		}
	}
}

func (s stream) markMerged(record *specdecode.Record) {
	if s.stepwise && !record.Has(specdecode.MergedChunks) {
		record.Flags = append(record.Flags, specdecode.MergedChunks)
	}
}

// stepBounds gives the fewest and the most steps that a reply can have taken.
func (s stream) stepBounds(record *specdecode.Record) (fewest, most int) {
	if record.Steps != nil {
		return *record.Steps, *record.Steps
	}
	most = max(record.Tokens-1, 0)
	if s.stepwise {
		fewest = s.chunks - 1
	}
	if spec := record.Spec; spec != nil && spec.Drafts != nil {
		fewest = max(fewest, *spec.Drafts, most-spec.Accepted)
	}
	return fewest, most
}

// proveSteps gives replies that shared the server their own steps, if the server's count for them all leaves no
// choice: it is the sum of the fewest that each can have taken, or of the most. Otherwise chunks were merged, and
// nothing shows whose.
func proveSteps(records []specdecode.Record, streams []stream, counted *int) {
	if counted == nil {
		return
	}
	var allFewest, allMost int
	for i := range records {
		if r := &records[i]; !streams[i].stated {
			r.Steps, r.StepsSource, r.StepTokens = nil, "", nil
		}
		fewest, most := streams[i].stepBounds(&records[i])
		allFewest, allMost = allFewest+fewest, allMost+most
	}
	for i := range records {
		r := &records[i]
		switch fewest, most := streams[i].stepBounds(r); {
		case r.Steps != nil:
			continue
		case *counted == allFewest:
			r.Steps, r.StepsSource = &fewest, specdecode.FromCounters
		case *counted == allMost:
			r.Steps, r.StepsSource = &most, specdecode.FromCounters
		default:
			streams[i].markMerged(r)
		}
		streams[i].reconcile(r)
	}
}

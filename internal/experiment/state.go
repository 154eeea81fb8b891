package experiment

import (
	"context"
	"slices"

	"speceval/prompts"
	"speceval/specdecode"
	"speceval/specdecode/steady"
)

// checkState asks the server what a run's records leave in doubt. For most runs that is nothing.
func (r *recorder) checkState(ctx context.Context) {
	f := r.File
	if !steady.Remembers(f.Records) {
		f.ChangeCause = r.recheck(ctx, f.Records)
	} else if r.probeMemory(ctx) == nil && r.probed && !r.remembers {
		f.ChangeCause = steady.InServer
	}
	r.checkMemory(ctx, specdecode.Summarize(f.Records, f.Batches...).AcceptRate)
}

// recheck asks a few prompts again if acceptance changed along some records, to tell a server that changed from a
// file that is sorted by kind of text.
func (r *recorder) recheck(ctx context.Context, records []specdecode.Record) steady.Cause {
	noted := false
	return steady.Recheck(records, func(earlier *specdecode.Record) *specdecode.Record {
		if !noted {
			r.note("acceptance seems to have changed on the way: asking a few prompts again")
			noted = true
		}
		i := slices.IndexFunc(r.header.Prompts, func(p prompts.Prompt) bool {
			return p.Category == earlier.Category && p.Name() == earlier.Name()
		})
		if reply, err := r.driver.AskAgain(ctx, r.header.Prompts[i]); err == nil {
			return &reply
		}
		return nil
	})
}

// checkMemory finds out whether a server that was in use may have drafted from its memory of these prompts. Nearly
// all drafts would then have been accepted, so most runs need no probe.
func (r *recorder) checkMemory(ctx context.Context, acceptRate *float64) {
	const tooGood = 0.85
	if r.driver.Unused {
		return
	}
	suspect := (acceptRate != nil && *acceptRate > tooGood) || r.driver.Info.Method == "suffix"
	probeFailed := suspect && !r.probed && r.probeMemory(ctx) != nil
	r.File.MayHaveRemembered = r.remembers || probeFailed
}

// probeMemory does nothing for a user who wants no requests but the measured ones.
func (r *recorder) probeMemory(ctx context.Context) error {
	if len(r.driver.Warmups) == 0 {
		return nil
	}
	remembers, err := r.driver.Remembers(ctx)
	r.probed, r.remembers = err == nil, r.remembers || remembers
	return err
}

// markRemembered flags a level's repeated prompts, if the probe or the levels so far show that the drafter remembers.
func (r *recorder) markRemembered(load specdecode.Load, records []specdecode.Record) {
	var earlier, lighter [][]specdecode.Record
	for _, level := range r.File.Levels {
		earlier = append(earlier, level.Records)
		if level.Compare(load) < 0 { // a server may draft less under a heavier load
			lighter = append(lighter, level.Records)
		}
	}
	if r.remembers = r.remembers || steady.Remembers(append(lighter, records)...); r.remembers {
		steady.MarkRemembered(records, earlier...)
	}
}

package experiment

import (
	"context"
	"slices"

	"speceval/prompts"
	"speceval/specdecode"
	"speceval/specdecode/steady"
)

// recheck asks a few prompts again if acceptance changed along some records, to tell a server that changed from a
// file that is sorted by kind of text.
func (r *recorder) recheck(ctx context.Context, records []specdecode.Record) steady.Cause {
	noted := false
	return steady.Recheck(records, func(earlier *specdecode.Record) *specdecode.Record {
		if !noted {
			r.note(
				"acceptance seems to have changed on the way: asking a few prompts again, to see whether the server did",
			)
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
	if suspect && !r.probed {
		_ = r.probeMemory(ctx) // a server that fails now leaves the measurement as it is
	}
	r.File.MayHaveRemembered = r.remembers
}

func (r *recorder) probeMemory(ctx context.Context) error {
	remembers, err := r.driver.Remembers(ctx)
	r.probed, r.remembers = true, r.remembers || remembers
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

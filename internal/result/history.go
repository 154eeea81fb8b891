package result

import (
	"fmt"
	"slices"

	"speceval/specdecode"
)

// wholeTurns is how many turns of a conversation are stored with their whole history. A later one has only the last
// answer, if the others are the history of the turn before, so that a file grows linearly with the turns.
const wholeTurns = 8

type turnKey struct {
	prompt       specdecode.PromptKey
	name         string
	repeat, turn int
}

func keyOf(r specdecode.Record, turn int) turnKey {
	return turnKey{r.PromptKey(), r.Name(), r.Repeat, turn}
}

// histories has the whole history of each turn that a shortened one could continue.
type histories map[turnKey][]string

// add keeps the first of two records with one key, which older files can have.
func (h histories) add(r specdecode.Record) {
	if r.Turn < wholeTurns-1 || len(r.History) != r.Turn {
		return
	}
	if key := keyOf(r, r.Turn); h[key] == nil {
		h[key] = r.History
	}
}

// shorten gives the stored form of the next record to be written.
func (h histories) shorten(r specdecode.Record) specdecode.Record {
	h.add(r)
	if r.Turn >= wholeTurns && len(r.History) == r.Turn && slices.Equal(h[keyOf(r, r.Turn-1)], r.History[:r.Turn-1]) {
		r.History = r.History[r.Turn-1:]
	}
	return r
}

// restoreHistories undoes shorten, whatever order the records have been put in since.
func restoreHistories(records []specdecode.Record) error {
	var late []int
	for i, r := range records {
		if r.Turn >= wholeTurns-1 {
			late = append(late, i)
		}
	}
	slices.SortStableFunc(late, func(a, b int) int { return records[a].Turn - records[b].Turn })
	h := histories{}
	for _, i := range late {
		r := &records[i]
		if r.Turn >= wholeTurns && len(r.History) == 1 {
			earlier := h[keyOf(*r, r.Turn-1)]
			if earlier == nil {
				return fmt.Errorf(`per_request[%d] continues the "history" of turn %d of %s, which is missing: `+
					"keep a conversation's earlier turns", i, r.Turn-1, r.Name())
			}
			r.History = slices.Concat(earlier, r.History)
		}
		h.add(*r)
	}
	return nil
}

package compare

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"speceval/specdecode"
)

// replies has a letter for each prompt: v for a valid call, i for an invalid one, and - for none.
func replies(letters string) (records []specdecode.Record) {
	for i, letter := range letters {
		r := specdecode.Record{ID: fmt.Append(nil, i), PromptHash: fmt.Sprint(i)}
		if letter != '-' {
			r.ValidStructure = new(letter == 'v')
		}
		records = append(records, r)
	}
	return records
}

func TestStructureFalls(t *testing.T) {
	for _, c := range []struct {
		before, now         string
		greedy, final, fell bool
	}{
		{"vvvvvvvvvv", "iiiiiiiiiv", false, false, true},
		{"vvvv", "iiii", false, true, true},
		{"vvvv", "iiii", false, false, false},
		{"vvvv----", "--------", false, true, false},
		{"vvvv----", "--------", true, true, true},
		{"vvvvvvvvvv", "----------", false, false, true},
		{"vvvvvvvvvv", "vvvvvvvvii", true, true, false},
		{"vvvviiii", "iiiivvvv", true, true, false},
	} {
		got := StructureOf(specdecode.PairRecords(replies(c.before), replies(c.now)), c.greedy, c.final)
		if got.Fell != c.fell {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

// The model is as flaky as can be, and is looked at as a gate looks at one category.
func TestAFlakyModelSeldomFalls(t *testing.T) {
	const nights = 2000
	rng := rand.New(rand.NewPCG(1, 2))
	for _, outcomes := range []string{"vi", "v-", "vi-"} {
		night := func() []specdecode.Record {
			letters := make([]byte, 20)
			for i := range letters {
				letters[i] = outcomes[rng.IntN(len(outcomes))]
			}
			return replies(string(letters))
		}
		falls := 0
		for range nights {
			before, now := night(), night()
			if slices.ContainsFunc([]int{4, 6, 8, 11, 15, 20}, func(n int) bool {
				s := StructureOf(specdecode.PairRecords(before[:n], now[:n]), false, n == 20)
				return s != nil && s.Fell
			}) {
				falls++
			}
		}
		t.Logf("%s: %d of %d nights", outcomes, falls, nights)
		if falls >= nights/100 {
			t.Error("that is too many")
		}
	}
}

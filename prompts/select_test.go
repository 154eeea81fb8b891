package prompts

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// numbered makes categories a, b, c... of the given sizes.
func numbered(sizes ...int) []Prompt {
	var ps []Prompt
	for c, size := range sizes {
		category := string(rune('a' + c))
		for i := range size {
			ps = append(ps, ownPrompt(category, fmt.Sprint(category, i), "text"))
		}
	}
	return ps
}

func names(ps []Prompt) string {
	var out []string
	for _, p := range ps {
		out = append(out, p.Name())
	}
	return strings.Join(out, " ")
}

func TestSelect(t *testing.T) {
	all := Interleave(numbered(42, 40, 2))
	for _, c := range []struct {
		selection Selection
		want      string
	}{
		{Selection{PerCategory: 3}, "a40 a41 a0 b0 b1 b2 c0 c1"},
		{Selection{PerCategory: 1, Offset: new(0)}, "a0 b0 c0"},
		{Selection{PerCategory: 2, Offset: new(41)}, "a41 a0 b1 b2 c1 c0"},
		{Selection{PerCategory: 1, Categories: []string{"c", "a", "c"}}, "c0 a40"},
		{Selection{Categories: []string{"c"}}, "c0 c1"},
		{Selection{Categories: []string{"a", "A"}}, `no prompt has the category "A": the categories are "a", "b", "c"`},
		{Selection{Offset: new(-1)}, "the offset is -1: it cannot be negative"},
		{Selection{PerCategory: -1}, "the number of prompts per category is -1: it cannot be negative"},
	} {
		ps, err := Select(all, c.selection)
		got := names(ps)
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestSmallerSelectionIsAPrefixWithoutRepeats(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		size, count, offset := 1+random.IntN(60), 1+random.IntN(70), random.IntN(100)
		all := numbered(size)
		some, _ := Select(all, Selection{PerCategory: count, Offset: &offset})
		every, _ := Select(all, Selection{Offset: &offset})
		distinct := map[string]bool{}
		for _, p := range every {
			distinct[p.Name()] = true
		}
		if len(every) != size || len(distinct) != size || names(some) != names(every[:min(count, size)]) {
			t.Fatalf("%d of %d from %d: got %s out of %s", count, size, offset, names(some), names(every))
		}
	}
}

func TestInterleave(t *testing.T) {
	if got := names(Interleave(numbered(3, 1, 2))); got != "a0 b0 c0 a1 c1 a2" {
		t.Errorf("got %s", got)
	}
}

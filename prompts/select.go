package prompts

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"speceval/specdecode/stats"
)

// defaultOffset is where selection starts in a category that has more prompts than this.
const defaultOffset = 40

// Selection says which of a file's prompts to measure.
type Selection struct {
	Categories  []string // empty: every category
	PerCategory int      // 0: all
	Offset      *int     // nil: 40 in a category that has more than 40 prompts, else 0
}

// Select picks prompts, grouped by category in the order of s.Categories, or else of the file.
// It wraps round at the end of a category but never picks a prompt twice,
// so in each category a smaller selection is a prefix of a larger one.
func Select(all []Prompt, s Selection) ([]Prompt, error) {
	switch {
	case len(all) == 0:
		return nil, errors.New("there are no prompts to select from")
	case s.PerCategory < 0:
		return nil, fmt.Errorf("the number of prompts per category is %d: it cannot be negative", s.PerCategory)
	case s.Offset != nil && *s.Offset < 0:
		return nil, fmt.Errorf("the offset is %d: it cannot be negative", *s.Offset)
	}
	var existing []string
	groups := map[string][]Prompt{}
	for _, group := range byCategory(all) {
		existing = append(existing, group[0].Category)
		groups[group[0].Category] = group
	}
	wanted := s.Categories
	if len(wanted) == 0 {
		wanted = existing
	}
	var picked []Prompt
	done := map[string]bool{}
	for _, category := range wanted {
		group, ok := groups[category]
		if !ok {
			return nil, fmt.Errorf("no prompt has the category %s: the categories are %s",
				quote(category), quoteList(existing))
		}
		if !done[category] {
			done[category] = true
			picked = append(picked, s.pick(group)...)
		}
	}
	return picked, nil
}

func (s Selection) pick(group []Prompt) []Prompt {
	start := 0
	if s.Offset != nil {
		start = *s.Offset % len(group)
	} else if len(group) > defaultOffset {
		start = defaultOffset
	}
	rotated := slices.Concat(group[start:], group[:start])
	if s.PerCategory > 0 && s.PerCategory < len(rotated) {
		return rotated[:s.PerCategory]
	}
	return rotated
}

// Interleave takes one prompt from each category in turn, so that drift in the server
// falls on all categories alike. The order within a category is kept.
func Interleave(ps []Prompt) []Prompt {
	groups := byCategory(ps)
	mixed := make([]Prompt, 0, len(ps))
	for round := 0; len(groups) > 0; round++ {
		for _, group := range groups {
			mixed = append(mixed, group[round])
		}
		groups = slices.DeleteFunc(groups, func(group []Prompt) bool { return len(group) == round+1 })
	}
	return mixed
}

func byCategory(ps []Prompt) [][]Prompt {
	return stats.GroupBy(ps, func(p Prompt) string { return p.Category })
}

// quote makes a file's text safe and short enough for an error message.
func quote(text string) string {
	const most = 60
	if short := fmt.Sprintf("%.*s", most, text); len(short) < len(text) {
		return strconv.Quote(short) + "..."
	}
	return strconv.Quote(text)
}

func quoteList(texts []string) string {
	const most = 40
	var quoted []string
	for _, text := range texts[:min(len(texts), most)] {
		quoted = append(quoted, quote(text))
	}
	if len(texts) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(texts)-most))
	}
	return strings.Join(quoted, ", ")
}

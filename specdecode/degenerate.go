package specdecode

import (
	"slices"
	"strings"
)

// ReplyFlags finds replies whose acceptance says nothing about a drafter: loops and blanks.
func ReplyFlags(r Record) []Code {
	reasoning, answer := r.Parts()
	texts := []string{reasoning, answer}
	for _, call := range r.ToolCalls {
		texts = append(texts, call.Arguments)
	}
	if slices.ContainsFunc(texts, endsInLoop) {
		return []Code{LoopingOutput}
	}
	if len(r.ToolCalls) == 0 && strings.TrimSpace(reasoning+answer) == "" {
		return []Code{BlankOutput}
	}
	return nil
}

// endsInLoop reports whether text ends in one passage said over and over. Tables and code repeat
// their form but not their content, so only exact repeats count.
func endsInLoop(text string) bool {
	const (
		minBytes   = 160 // longer than a rule of dashes
		minRepeats = 3
	)
	// matched[p] is how far the text's end agrees with the text p bytes earlier (the Z algorithm, backwards).
	n := len(text)
	matched := make([]int, n/minRepeats+1)
	for period, from, to := 1, 0, 0; period < len(matched); period++ {
		length := 0
		if period < to {
			length = min(to-period, matched[period-from])
		}
		for period+length < n && text[n-1-length] == text[n-1-period-length] {
			length++
		}
		if period+length > to {
			from, to = period, period+length
		}
		matched[period] = length
		if period+length >= max(minBytes, minRepeats*period) {
			return true
		}
	}
	return false
}

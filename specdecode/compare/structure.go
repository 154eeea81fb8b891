package compare

import (
	"fmt"
	"slices"
	"strings"

	"speceval/specdecode"
	"speceval/specdecode/stats"
)

// Structure is how two runs' tool calls and structured answers compare, over the prompts that had to fit a
// schema in either.
type Structure struct {
	Prompts int `json:"prompts"`
	// Worse and Better count the prompts with fewer, and with more, usable replies in the candidate.
	Worse  int  `json:"worse"`
	Better int  `json:"better"`
	Fell   bool `json:"fell"` // by more than chance

	WorseNames []string `json:"-"`
}

// StructureOf is nil if no reply had to fit a schema.
func StructureOf(p specdecode.Pairing) *Structure {
	s, left := &Structure{}, 0
	p = p.Where(func(one specdecode.Pair) bool {
		return one.Baseline.ValidStructure != nil || one.Candidate.ValidStructure != nil
	})
	for _, prompt := range p.Prompts() {
		before, now := countUsable(prompt.Baseline, prompt.Candidate), countUsable(prompt.Candidate, prompt.Baseline)
		s.Prompts++
		left += now
		if now < before {
			s.WorseNames = append(s.WorseNames, prompt.Baseline[0].Name())
		} else if now > before {
			s.Better++
		}
	}
	if s.Prompts == 0 {
		return nil
	}
	// A sign test needs ten prompts to be this sure, so on fewer it counts that none at all is left.
	const chance, fewestForCollapse = 0.001, 3
	s.Worse = len(s.WorseNames)
	s.Fell = stats.SignTest(s.Worse, s.Better) <= chance || (left == 0 && s.Worse >= fewestForCollapse)
	return s
}

// countUsable counts the replies that are valid. A schema that requires nothing takes empty arguments, so a reply
// also fails if it has none where its counterpart has some.
func countUsable(replies, counterparts []*specdecode.Record) (usable int) {
	hasArguments := func(r *specdecode.Record) bool {
		return slices.ContainsFunc(r.ToolCalls, func(c specdecode.ToolCall) bool {
			return strings.Trim(c.Arguments, "{} \n") != ""
		})
	}
	for i, r := range replies {
		emptied := len(r.ToolCalls) > 0 && !hasArguments(r) && hasArguments(counterparts[i])
		if r.ValidStructure != nil && *r.ValidStructure && !emptied {
			usable++
		}
	}
	return usable
}

// Words says what changed.
func (s Structure) Words() string {
	text := fmt.Sprintf("tool calls or structured answers became invalid, empty or missing for %d of %s",
		s.Worse, specdecode.Plural(s.Prompts, "prompt"))
	if s.Worse > 0 {
		text += " (" + specdecode.ListSome(s.WorseNames) + ")"
	}
	return text + fmt.Sprintf(", and were mended for %d", s.Better)
}

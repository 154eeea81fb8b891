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

// StructureOf is nil if no reply had to fit a schema. final is false for a look at a run that is still going on,
// which must be surer, since there will be more.
func StructureOf(p specdecode.Pairing, greedy, final bool) *Structure {
	s := &Structure{}
	var answered, fall int // prompts at which both runs tried to fit the schema, and how many fewer now do
	p = p.Where(func(one specdecode.Pair) bool {
		return one.Baseline.ValidStructure != nil || one.Candidate.ValidStructure != nil
	})
	for _, prompt := range p.Prompts() {
		before, now := prompt.Baseline, prompt.Candidate
		s.Prompts++
		switch change := countUsable(now, before) - countUsable(before, now); {
		case change < 0:
			s.WorseNames = append(s.WorseNames, before[0].Name())
		case change > 0:
			s.Better++
		}
		if before[0].ValidStructure != nil && now[0].ValidStructure != nil {
			answered++
			fall += countUsable(before[:1], now) - countUsable(now[:1], before)
		}
	}
	if s.Prompts == 0 {
		return nil
	}
	s.Worse = len(s.WorseNames)
	chance := 0.001
	if final {
		chance = 0.005
	}
	// Greedy replies change only where they fork, which does not take the calls from half of the prompts.
	const fewestGreedy = 3
	net := s.Worse - s.Better
	s.Fell = stats.SignTest(s.Worse, s.Better) <= 0.001 || stats.NetFallTest(answered, fall) <= chance ||
		(greedy && final && net >= fewestGreedy && 2*net >= s.Prompts)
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

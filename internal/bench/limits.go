package bench

import (
	"cmp"
	"fmt"
	"strings"

	"speceval/specdecode"
)

// supplied is which kinds of figure the server's replies have had so far.
type supplied struct {
	replies, accepted, tau, positions, steps, rivals, decode, buffered bool
	ownCounts                                                          bool // in a response, down to its verify steps
	undrafted                                                          bool // a step without a draft
}

func (seen *supplied) add(r specdecode.Record) {
	seen.replies = true
	seen.steps = seen.steps || r.Steps != nil
	seen.decode = seen.decode || r.DecodeTokens != nil
	seen.buffered = seen.buffered || r.Has(specdecode.BufferedStream)
	seen.rivals = seen.rivals || r.Rivals != nil
	seen.ownCounts = seen.ownCounts ||
		(r.Spec != nil && r.Spec.Drafts != nil && r.Spec.Source == specdecode.FromResponse)
	if r.Steps != nil && r.Spec != nil && r.Spec.Drafts != nil && *r.Spec.Drafts < *r.Steps {
		seen.undrafted = true
	}
	if r.Drafted() {
		seen.accepted = true
		seen.tau = seen.tau || r.Spec.Drafts != nil
		seen.positions = seen.positions || r.Spec.Histogram() != nil
	}
}

// Limits says which figures the server has not supplied, why, and what would supply them.
func (s *Server) Limits() []specdecode.Warning {
	var limits specdecode.Warnings
	add := func(code specdecode.Code, parts ...string) {
		limits.Addf(code, "%s", strings.TrimSuffix(strings.Join(parts, ": "), ": "))
	}
	engine, seen := s.Client.Engine, s.seen
	off := s.Setup().Speculation == specdecode.SpeculationOff
	if len(s.counters.endpoints) == 0 {
		lost, hint := "other clients cannot be noticed", engine.MetricsHint
		if !seen.accepted && !off {
			lost = "there is no tau or acceptance, and " + lost
		}
		if s.NoMetrics {
			hint = ""
		}
		add(specdecode.NoMetrics, lost+" ("+s.counters.absent.Error()+")", hint)
	}
	switch {
	case off:
		add(specdecode.NoSpeculation, "the server does not speculate, so this is a baseline run")
	case !seen.replies:
	case s.counters.rounded && !seen.tau:
		add(specdecode.FigureAbsent, "there is no tau, because the server rounds totals past a million", "restart it")
	case seen.accepted && !seen.tau:
		add(specdecode.FigureAbsent,
			"there is no tau or acceptance by position, because the server does not count verify steps",
			engine.StatsHint)
	case seen.tau && !seen.positions:
		add(specdecode.FigureAbsent, "the server does not count acceptance by position", engine.StatsHint)
	case seen.accepted || len(s.counters.endpoints) == 0:
	case s.Setup().Speculation != specdecode.SpeculationOn:
		add(specdecode.NoSpeculation,
			"the server reported no drafts, so speculation is off or it does not count them", engine.StatsHint)
	default:
		add(specdecode.FigureAbsent,
			"there is no tau: the server is set to speculate, but reported no drafts",
			cmp.Or(stopsDrafting(s.Request), engine.StatsHint))
	}
	if seen.accepted && !seen.steps {
		add(specdecode.FigureAbsent,
			"there is no tokens per step or step time, because the server does not count decode steps",
			engine.StatsHint)
	}
	if s.counters.onlyDrafts {
		add(specdecode.NoMetrics, "the page has no token or request counter, so other clients cannot be noticed")
	}
	if seen.replies && s.Request.Stream && !seen.decode && !seen.buffered {
		add(specdecode.FigureAbsent,
			"there is no decode speed, because the stream does not show how many tokens came after its first chunk")
	}
	if seen.replies && s.Request.Logprobs && !seen.rivals {
		add(specdecode.FigureAbsent, "the server did not rate every token, so forks from this run cannot be classed")
	}
	if s.Request.IgnoreEOS && !s.Template.Request.IgnoreEOS {
		add(specdecode.FigureAbsent, engine.Name+" cannot ignore the end token, so replies may be shorter than asked")
	}
	if s.Traced && !engine.IsolatesCache() {
		add(specdecode.PrefixCache,
			"this engine takes no cache salt, so prompts that it has seen before may start faster",
			"restart it, or turn its prefix cache off")
	}
	if s.Info.Lossy != "" {
		add(specdecode.LossyAcceptance, "acceptance is faked or loosened, because the server's "+s.Info.Lossy)
	}
	return limits
}

// stopsDrafting names the setting for which a server may have made no drafts, or is empty.
func stopsDrafting(r specdecode.Request) string {
	const advice = "some servers, such as older vLLM, do not draft for a request with %s, so run without it"
	if r.Logprobs {
		return fmt.Sprintf(advice, "--logprobs")
	}
	if r.FrequencyPenalty != nil && *r.FrequencyPenalty != 0 {
		return fmt.Sprintf(advice, "--frequency-penalty")
	}
	for _, name := range []string{"presence_penalty", "repetition_penalty", "min_p"} {
		if r.ExtraBody[name] != nil {
			return fmt.Sprintf(advice, name)
		}
	}
	return ""
}

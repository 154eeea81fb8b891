package compare

import (
	"slices"
	"strings"

	"speceval/specdecode"
	"speceval/specdecode/stats"
)

// Objection is a reason not to recommend a candidate, however fast it was. It is empty if there is none.
type Objection string

const (
	CorruptOutput    Objection = "corrupt_output"
	CorruptBaseline  Objection = "corrupt_baseline"
	InvalidStructure Objection = "invalid_structured_output"
	Drift            Objection = "drift"
	BrokenReplies    Objection = "broken_replies"
	ThinkingDiffers  Objection = "thinking_differs"
	CachedPrompts    Objection = "prefix_cache"
	Replayed         Objection = "replayed"
	Remembered       Objection = "drafter_remembers"
	Unsteady         Objection = "acceptance_changed"
)

// Voids reports whether the two runs did such different work that no change in speed can be claimed.
func (o Objection) Voids() bool {
	return slices.Contains(
		[]Objection{CorruptBaseline, ThinkingDiffers, CachedPrompts, Replayed, Remembered, Unsteady},
		o,
	)
}

// Object is the one place that decides whether a candidate's speed may count in its favour.
// A fault of its own comes before drift.
func Object(baseline, candidate specdecode.Run) Objection {
	// Once replies fork, a model that loops now and then does so on other prompts, so a small rise is chance.
	const allowedRise = 0.05
	pairs := specdecode.PairRecords(baseline.AllRecords(), candidate.AllRecords())
	structure := StructureOf(pairs, baseline.Workload.Greedy(), true)
	switch {
	case ObjectAlone(candidate) != "":
		return ObjectAlone(candidate)
	case ObjectAlone(baseline) != "":
		return CorruptBaseline
	case structure != nil && structure.Fell:
		return InvalidStructure
	case CountBroken(candidate).Share() > CountBroken(baseline).Share()+allowedRise:
		return BrokenReplies
	case thinkingDiffers(pairs):
		return ThinkingDiffers
	case Remembers(baseline, candidate):
		return Remembered
	case baseline.ServerChanged || candidate.ServerChanged:
		return Unsteady
	case replayed(baseline, candidate, pairs):
		return Replayed
	case Drifted(baseline, candidate) != nil:
		return Drift
	case cached(baseline, candidate, pairs):
		return CachedPrompts
	}
	return ""
}

// thinkingDiffers reports whether one run reasons and the other mostly does not. They then wrote different kinds of
// text, and neither speed nor acceptance compares. A model that reasons when it likes differs in both directions.
func thinkingDiffers(p specdecode.Pairing) bool {
	var known, gained int
	for _, one := range p.Pairs {
		before, now := one.Baseline.Thought(), one.Candidate.Thought()
		if before == nil || now == nil {
			continue
		}
		known++
		// Replies that begin alike are the same work, whatever each server calls it.
		const enough = 32
		a, b := strings.TrimSpace(one.Baseline.Output()), strings.TrimSpace(one.Candidate.Output())
		switch {
		case *before == *now, a != "" && a[:min(len(a), enough)] == b[:min(len(b), enough)]:
		case *now:
			gained++
		default:
			gained--
		}
	}
	return 2*max(gained, -gained) > known
}

// ObjectAlone is the part of Object that needs no baseline.
func ObjectAlone(run specdecode.Run) Objection {
	if run.OutputCheck.IsCorrupt() {
		return CorruptOutput
	}
	return ""
}

// Drifted gives heavier's step time over lighter's if it shows that the machine changed between the runs, and
// otherwise nil. With one model and drafter, a step that drafts more cannot be the quicker. Drift the other
// way looks like the cost of drafting, and cannot be seen.
func Drifted(lighter, heavier specdecode.Run) *float64 {
	a, b := lighter.Setup, heavier.Setup
	plain := a.Speculation == specdecode.SpeculationOff
	draftsMore := b.Speculation == specdecode.SpeculationOn && (plain || (0 < a.K && a.K < b.K))
	if !draftsMore || a.Difference(b, specdecode.OfAllButK) != nil {
		return nil
	}
	// Load tests have no records here: under load, quicker replies mean smaller batches and so quicker steps.
	timed := specdecode.PairRecords(lighter.Records, heavier.Records).Timed()
	ratio, interval := ratioOf(timed.Samples, specdecode.StepMS)
	if ratio == nil || *ratio > 1 {
		return nil
	}
	// Two draft lengths can cost nearly the same, so between them only a large difference is a sign. Against a
	// plain step a small one is certain, but matters only if the gain is not clear without it.
	certain := plain && !specdecode.Interleaved(lighter, heavier) && stats.Significant(ratio, interval, 0)
	speedup, _ := ratioOf(timed.Samples, specdecode.TokensPerSecond)
	clearWithout := speedup != nil && stats.Exceeds(*speedup**ratio, stats.RunNoise)
	if (certain && !clearWithout) || stats.Exceeds(*ratio, stats.RunNoise) {
		return ratio
	}
	return nil
}

// Broken counts the requests that failed, looped or were blank.
type Broken struct{ Count, Of int }

// Share is Count over Of, or 0 if there were no requests.
func (b Broken) Share() float64 { return float64(b.Count) / float64(max(b.Of, 1)) }

// CountBroken goes through a run, or all the levels of a load test.
func CountBroken(run specdecode.Run) (b Broken) {
	for _, level := range append([]specdecode.Level{{Records: run.Records}}, run.Levels...) {
		b.Count += level.Failed
		b.Of += level.Failed + len(level.Records)
		for i := range level.Records {
			if level.Records[i].Degenerate() {
				b.Count++
			}
		}
	}
	return b
}

// Speed is how a candidate's speed stands to the baseline's.
type Speed int

const (
	Unclear Speed = iota // the data cannot tell it from no change
	Slower
	Faster
)

// Judgement is what may be claimed for a candidate.
type Judgement struct {
	Speed     Speed     `json:"-"`
	Objection Objection `json:"objection,omitempty"`
}

// Recommended reports whether the candidate may be called faster than the baseline.
func (j Judgement) Recommended() bool { return j.Speed == Faster && j.Objection == "" }

// Excluded reports whether the candidate's own replies keep it from winning. Drift, or a corrupt baseline, is no
// fault of its own.
func (j Judgement) Excluded() bool {
	return j.Objection != "" && j.Objection != Drift && j.Objection != CorruptBaseline
}

// Refused reports whether the speedup measures something other than the candidate, and so must not stand alone in a
// table or a figure.
func (j Judgement) Refused() bool { return j.Objection == Drift || j.Objection.Voids() }

// Clear reports whether the speedup may be shown as a real change, in either direction.
func (j Judgement) Clear() bool {
	return j.Recommended() || (j.Speed == Slower && !j.Objection.Voids())
}

func judge(speedup *float64, significant bool, objection Objection) Judgement {
	switch {
	case !significant:
		return Judgement{Unclear, objection}
	case *speedup < 1:
		return Judgement{Slower, objection}
	}
	return Judgement{Faster, objection}
}

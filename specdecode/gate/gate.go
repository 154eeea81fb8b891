// Package gate says whether speculation has got worse than in a baseline, as early as the answer is clear.
package gate

import (
	"cmp"
	"fmt"
	"slices"

	"speceval/specdecode"
	"speceval/specdecode/compare"
	"speceval/specdecode/stats"
)

// Judgement is a gate's verdict with its reasons.
type Judgement struct {
	Verdict       specdecode.Verdict `json:"verdict"`
	PromptsUsed   int                `json:"prompts_used"`
	TokensUsed    int                `json:"tokens_used"`
	PromptsNeeded int                `json:"prompts_needed,omitempty"` // roughly, to settle an inconclusive verdict
	Checks        []specdecode.Check `json:"checks"`

	suspect bool
}

// finding is a check, and what it says about going on.
type finding struct {
	specdecode.Check
	growth  float64 // how many times the prompts would settle an inconclusive check; 0 if unknown
	suspect bool    // it passes, but saw something that the remaining prompts may confirm
}

// Limits is how much worse a candidate may be. Each is a fraction.
type Limits struct {
	Tolerance      float64 // fall in tokens per step overall; a category may fall twice as far
	SpeedTolerance float64 // rise in step time; 0 leaves it to the gate
	IgnoreSpeed    bool
}

// DefaultTolerance is the usual Limits.Tolerance.
const DefaultTolerance = 0.03

const (
	failConfidence = 0.999 // one-sided, and strict because many checks are made at many looks
	passConfidence = stats.Confidence

	// Before the baseline's end a pass needs this many prompts in a category, and in all. Fewer
	// could well miss a fault that hits one prompt in ten.
	passDepth, passPrompts = 8, 32
)

// Gate judges one candidate against a baseline, as it is measured or afterwards.
type Gate struct {
	baseline       specdecode.Run
	otherBaselines [][]specdecode.Record // they show how speed varies
	limits         Limits
	looks          []look // those still to come
}

// look is a point at which the answer may be clear: every category has reached some depth.
type look struct {
	requests int
	mayPass  bool
}

func newFinding(name string, verdict specdecode.Verdict, message string) finding {
	return finding{Check: specdecode.Check{Name: name, Verdict: verdict, Message: message}}
}

// planLooks goes 4, 6, 8, 11, 15 and 20 prompts deep in each category, and so on by thirds.
func planLooks(baseline []specdecode.Record) []look {
	var requests, prompts []int // at each depth
	for _, group := range specdecode.ByCategory(baseline) {
		depthOf := map[string]int{}
		for i := range group {
			id := string(group[i].ID)
			if _, seen := depthOf[id]; !seen {
				depth := len(depthOf)
				depthOf[id] = depth
				if depth == len(requests) {
					requests = append(requests, 0)
					prompts = append(prompts, 0)
				}
				prompts[depth]++
			}
			requests[depthOf[id]]++
		}
	}
	var looks []look
	for depth, next := 1, 4; depth < len(requests); depth++ {
		if depth == next {
			looks = append(looks, look{requests[depth-1], depth >= passDepth && prompts[depth-1] >= passPrompts})
			next += (next + 2) / 3
		}
		requests[depth] += requests[depth-1]
		prompts[depth] += prompts[depth-1]
	}
	return looks
}

// Look takes a candidate that has answered the first so many prompts of each category, and no others. It gives a
// judgement once the answer is clear. Until then it gives nil. The error is for a candidate that
// is not this baseline's set-up.
func (g *Gate) Look(candidate specdecode.Run) (*Judgement, error) {
	if err := g.checkSetup(candidate.Setup); err != nil {
		return nil, err
	}
	if len(candidate.Records) == 0 { // a server may not take a setting that the baseline's took
		if _, err := compare.Check(g.baseline, candidate); err != nil {
			return nil, err
		}
	}
	before, now := g.baseline.Setup.Speculation, candidate.Setup.Speculation
	if before == specdecode.SpeculationOn && now == specdecode.SpeculationOff {
		return new(conclude(candidate.Records, g.speculationCheck(candidate.Setup, specdecode.Pairing{}))), nil
	}
	var due *look
	for len(g.looks) > 0 && g.looks[0].requests <= len(candidate.Records) {
		due, g.looks = &g.looks[0], g.looks[1:]
	}
	if due == nil || len(candidate.Records) >= len(g.baseline.Records) {
		return nil, nil
	}
	// Some faults show only in a batch.
	mayPass := due.mayPass && (len(g.baseline.Batches) == 0 || len(candidate.Batches) > 0)
	j := g.judge(candidate, stage{mayPass: mayPass})
	earlyPass := j.Verdict == specdecode.Pass && (!mayPass || j.suspect)
	if j.Verdict == specdecode.Inconclusive || earlyPass {
		return nil, nil
	}
	return &j, nil
}

// Judge gives the verdict on a candidate that has answered all of the baseline's prompts.
func (g *Gate) Judge(candidate specdecode.Run) (Judgement, error) {
	if err := g.checkSetup(candidate.Setup); err != nil {
		return Judgement{}, err
	}
	return g.judge(candidate, stage{mayPass: true, last: true}), nil
}

// JudgeStored judges a run that was measured earlier. One that a gate stopped early counts only if it reaches a
// point at which this gate would have stopped too.
func (g *Gate) JudgeStored(candidate specdecode.Run) (Judgement, error) {
	if _, err := compare.Check(g.baseline, candidate); err != nil {
		return Judgement{}, err
	}
	j := Unjudged(candidate.Records, fmt.Sprintf("%s is unfinished, with %d of the baseline's %s",
		candidate.Name, len(candidate.Records), specdecode.Plural(len(g.baseline.Records), "request")))
	var err error
	if !candidate.Workload.Unfinished {
		j, err = g.Judge(candidate)
	} else if candidate.StoppedEarly {
		var early *Judgement
		early, err = g.Look(candidate)
		j = *cmp.Or(early, &j)
	}
	return cmp.Or(g.RefuseRemembered(candidate), &j).WithOutput(candidate.OutputCheck), err
}

// RefuseRemembered overrides any verdict on a candidate whose drafter knew the replies already. For any other it is
// nil.
func (g *Gate) RefuseRemembered(candidate specdecode.Run) *Judgement {
	if !compare.Remembers(g.baseline, candidate) {
		return nil
	}
	return new(Unjudged(candidate.Records, "the drafter remembers earlier replies (drafter_remembers), which would "+
		"hide any fall: start the server afresh for each gate"))
}

// Unjudged is the judgement on a measurement that failed or is incomplete.
func Unjudged(records []specdecode.Record, reason string) Judgement {
	return conclude(records, newFinding("measurement", specdecode.Invalid, reason))
}

// stage is how far the measurement has come.
type stage struct{ mayPass, last bool }

func (g *Gate) judge(candidate specdecode.Run, at stage) Judgement {
	p := specdecode.PairRecords(g.baseline.Records, candidate.Records)
	checks := []finding{g.speculationCheck(candidate.Setup, p)}
	if checks[0].Verdict != specdecode.Regression {
		alike := p.Where(specdecode.Pair.Alike)
		acceptance := g.acceptanceChecks(alike, at)
		if err := checkBatches(candidate.Records); err != nil {
			reason := "the run cannot be judged: " + err.Error()
			acceptance = []finding{newFinding("tokens_per_step", specdecode.Invalid, reason)}
		}
		checks = slices.Concat(checks, acceptance, []finding{g.speedCheck(p, at)})
	}
	checks = slices.Concat(checks, brokenChecks(p, at), []finding{g.forkCheck(p)}, g.structureChecks(p, at))
	return conclude(candidate.Records, checks...)
}

func conclude(records []specdecode.Record, checks ...finding) Judgement {
	j := Judgement{Verdict: specdecode.Pass}
	prompts := map[string]bool{}
	for i := range records {
		j.TokensUsed += records[i].Tokens
		prompts[cmp.Or(records[i].PromptHash, string(records[i].ID))] = true
	}
	j.PromptsUsed = len(prompts)
	severity := []specdecode.Verdict{
		specdecode.Skipped, specdecode.Pass, specdecode.Inconclusive, specdecode.Invalid, specdecode.Regression,
	}
	growth := 0.0
	for _, check := range checks {
		if slices.Index(severity, check.Verdict) > slices.Index(severity, j.Verdict) {
			j.Verdict = check.Verdict
		}
		j.Checks = append(j.Checks, check.Check)
		growth = max(growth, check.growth)
		j.suspect = j.suspect || check.suspect
	}
	if j.Verdict == specdecode.Inconclusive {
		// The estimate is rough: it asks for a quarter more at least, and stops at what anyone would run.
		const minGrowth, maxGrowth, minPrompts = 1.25, 100, 8
		j.PromptsNeeded = max(minPrompts, int(float64(j.PromptsUsed)*min(max(growth, minGrowth), maxGrowth))+1)
	}
	return j
}

func (g *Gate) speculationCheck(setup specdecode.Setup, p specdecode.Pairing) finding {
	const name = "speculation"
	before := slices.ContainsFunc(p.Pairs, func(one specdecode.Pair) bool { return one.Baseline.Drafted() })
	now := slices.ContainsFunc(p.Pairs, func(one specdecode.Pair) bool { return one.Candidate.Drafted() })
	counted := slices.ContainsFunc(p.Pairs, func(one specdecode.Pair) bool { return one.Candidate.Spec != nil })
	switch {
	case g.baseline.Setup.Speculation != specdecode.SpeculationOn:
		return newFinding(name, specdecode.Skipped, "the baseline shows no drafts")
	case now:
		return newFinding(name, specdecode.Pass, "the server drafts")
	case setup.Speculation == specdecode.SpeculationOff:
		return newFinding(name, specdecode.Regression,
			"speculation is off: the baseline's server drafted, and this one does not")
	case !before:
		return newFinding(name, specdecode.Skipped, "the baseline shows no drafts")
	case counted:
		return newFinding(name, specdecode.Regression, "speculation is off: the server drafted nothing for "+
			specdecode.Plural(len(p.Names()), "prompt")+" on which the baseline's drafted")
	}
	return newFinding(name, specdecode.Skipped, "the server shows no drafts, and does not say whether it speculates")
}

// Warnings is what a reader of a judgement must know of the two runs.
func Warnings(baseline, candidate specdecode.Run) []specdecode.Warning {
	allowed, _ := compare.Check(baseline, candidate) // runs that cannot be compared get no judgement
	pairing := specdecode.PairRecords(baseline.Records, candidate.Records)
	return slices.Concat(allowed, compare.Caveats(candidate), pairing.Warnings())
}

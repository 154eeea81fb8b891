package specdecode

import (
	"errors"
	"fmt"
	"slices"
)

// Verdict is what a gate, or one of its checks, concludes.
type Verdict string

const (
	Pass         Verdict = "pass"
	Regression   Verdict = "regression"
	Inconclusive Verdict = "inconclusive" // these prompts cannot tell
	Invalid      Verdict = "invalid"      // the measurement cannot be judged
	Skipped      Verdict = "skipped"      // of a check only: the runs lack what it needs
)

// Check is one thing that a gate looked at. Its figures are ratios of candidate over baseline,
// except in the checks that count replies.
type Check struct {
	Name     string    `json:"name"`
	Category string    `json:"category,omitempty"` // absent for all prompts together
	Verdict  Verdict   `json:"verdict"`
	Estimate *float64  `json:"estimate,omitempty"`
	CI       *Interval `json:"ci,omitempty"`
	Limit    *float64  `json:"limit,omitempty"`
	Message  string    `json:"message"`
	Prompts  int       `json:"prompts,omitempty"`
	IsCount  bool      `json:"-"`

	growth float64 // how many times the prompts would settle an inconclusive check; 0 if unknown
	uneasy bool    // it passes, but saw something that the remaining prompts may confirm
}

// Judgement is a gate's verdict with its reasons.
type Judgement struct {
	Verdict       Verdict `json:"verdict"`
	PromptsUsed   int     `json:"prompts_used"`
	TokensUsed    int     `json:"tokens_used"`
	PromptsNeeded int     `json:"prompts_needed,omitempty"` // about how many would settle an inconclusive verdict
	Checks        []Check `json:"checks"`
}

// Run is a server and what it answered.
type Run struct {
	Server  Server
	Records []Record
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
	passConfidence = 0.975

	// Before the baseline's end a pass needs this many prompts in a category, and in all. Fewer
	// could well miss a fault that hits one prompt in ten.
	passDepth, passPrompts = 8, 32
)

// Gate judges one candidate against a baseline, as it is measured or afterwards.
type Gate struct {
	baseline Run
	nights   [][]Record // further baselines, which show how speed varies
	drafted  bool       // the baseline shows drafts
	greedy   bool
	limits   Limits
	looks    []look // those still to come
}

// look is a point at which the answer may be clear: every category has reached some depth.
type look struct {
	requests int
	mayPass  bool
}

// NewGate makes a gate whose reference is the first baseline. There must be at least one.
func NewGate(baselines []Run, greedy bool, limits Limits) (*Gate, error) {
	g := &Gate{baseline: baselines[0], greedy: greedy, limits: limits, looks: planLooks(baselines[0].Records)}
	if !slices.ContainsFunc(g.baseline.Records, func(r Record) bool { return supports(tokensPerStep, &r) || supports(tau, &r) }) {
		return nil, errors.New("its requests have neither steps nor tau, so there is no acceptance to judge by: " +
			"make the baseline with `speceval run` on a server that reports them, or use `speceval compare`")
	}
	g.drafted = slices.ContainsFunc(g.baseline.Records, Record.Drafted)
	for _, night := range baselines[1:] {
		if err := g.checkDraftLength(night.Server); err != nil {
			return nil, err
		}
		g.nights = append(g.nights, night.Records)
	}
	return g, nil
}

// planLooks goes 4, 6, 8, 11, 15 and 20 prompts deep in each category, and so on by thirds.
func planLooks(baseline []Record) []look {
	var requests, prompts []int // at each depth
	for _, group := range ByCategory(baseline) {
		depthOf := map[string]int{}
		for i := range group.Records {
			id := string(group.Records[i].ID)
			if _, seen := depthOf[id]; !seen {
				depth := len(depthOf)
				if depthOf[id] = depth; depth == len(requests) {
					requests, prompts = append(requests, 0), append(prompts, 0)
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

// Look takes a candidate that is being measured with its categories interleaved, and gives a
// judgement once the answer is clear. Until then it gives nil. The error is for a candidate that
// is not this baseline's set-up.
func (g *Gate) Look(candidate Run) (*Judgement, error) {
	if err := g.checkDraftLength(candidate.Server); err != nil {
		return nil, err
	}
	if g.drafted && candidate.Server.KnownOff() {
		if check := g.speculationCheck(candidate.Server, Pair(g.baseline.Records, candidate.Records)); check.Verdict == Regression {
			return new(conclude(candidate.Records, []Check{check})), nil
		}
	}
	var due *look
	for len(g.looks) > 0 && g.looks[0].requests <= len(candidate.Records) {
		due, g.looks = &g.looks[0], g.looks[1:]
	}
	if due == nil {
		return nil, nil
	}
	j := g.judge(candidate, stage{mayPass: due.mayPass})
	if j.Verdict == Inconclusive || j.Verdict == Pass && (!due.mayPass || slices.ContainsFunc(j.Checks, func(c Check) bool { return c.uneasy })) {
		return nil, nil
	}
	return &j, nil
}

// Judge gives the verdict on a candidate that has answered all of the baseline's prompts.
func (g *Gate) Judge(candidate Run) (Judgement, error) {
	if err := g.checkDraftLength(candidate.Server); err != nil {
		return Judgement{}, err
	}
	return g.judge(candidate, stage{mayPass: true, last: true}), nil
}

// Unjudged is the judgement on a measurement that failed or is incomplete.
func Unjudged(records []Record, reason string) Judgement {
	return conclude(records, []Check{{Name: "measurement", Verdict: Invalid, Message: reason}})
}

// stage is how far the measurement has come.
type stage struct{ mayPass, last bool }

func (g *Gate) judge(candidate Run, at stage) Judgement {
	p := Pair(g.baseline.Records, candidate.Records)
	checks := []Check{g.speculationCheck(candidate.Server, p)}
	if checks[0].Verdict != Regression {
		alike := p.where(pair.alike)
		checks = slices.Concat(checks, g.acceptanceChecks(alike, at), []Check{g.speedCheck(alike, at)})
	}
	return conclude(candidate.Records, append(checks,
		g.flagCheck(p, LoopingOutput, "ended in a loop"), g.flagCheck(p, BlankOutput, "gave no text"), g.forkCheck(p)))
}

func conclude(records []Record, checks []Check) Judgement {
	j := Judgement{Verdict: Pass, Checks: checks}
	prompts := map[string]bool{}
	for i := range records {
		j.TokensUsed += records[i].Tokens
		prompts[records[i].promptKey().prompt] = true
	}
	j.PromptsUsed = len(prompts)
	gravity := []Verdict{Skipped, Pass, Inconclusive, Invalid, Regression}
	growth := 0.0
	for _, check := range checks {
		if slices.Index(gravity, check.Verdict) > slices.Index(gravity, j.Verdict) {
			j.Verdict = check.Verdict
		}
		growth = max(growth, check.growth)
	}
	if j.Verdict == Inconclusive {
		const mostGrowth, fewest = 100, 8
		j.PromptsNeeded = max(fewest, int(float64(j.PromptsUsed)*min(max(growth, 1.25), mostGrowth))+1)
	}
	return j
}

func (g *Gate) checkDraftLength(other Server) error {
	ours := g.baseline.Server
	if other.K == 0 || other.K == ours.K || ours.K == 0 && !ours.KnownOff() {
		return nil
	}
	had := fmt.Sprintf("has k=%d", ours.K)
	if ours.K == 0 {
		had = "did not speculate"
	}
	return fmt.Errorf("the baseline %s, and this server has k=%d: a gate watches one set-up, and `speceval compare` weighs one against another", had, other.K)
}

func (g *Gate) speculationCheck(server Server, p Pairing) Check {
	var before, now, counted bool
	for _, one := range p.pairs {
		before, now, counted = before || one.baseline.Drafted(), now || one.candidate.Drafted(), counted || one.candidate.Spec != nil
	}
	check := Check{Name: "speculation", Verdict: Regression}
	switch {
	case !g.drafted:
		check.Verdict, check.Message = Skipped, "the baseline shows no drafts"
	case now:
		check.Verdict, check.Message = Pass, "the server drafts"
	case server.KnownOff():
		check.Message = "speculation is off: the baseline's server drafted, and this one does not"
	case before && counted:
		check.Message = "speculation is off: the server drafted nothing for " + Plural(len(p.names()), "prompt") + " on which the baseline's drafted"
	default:
		check.Verdict, check.Message = Skipped, "the server shows no drafts, and does not say whether it speculates"
	}
	return check
}

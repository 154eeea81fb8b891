package advise

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"speceval/specdecode"
)

// maxK is the longest draft that advice can start from.
const maxK = 256

// source is one run that advice rests on.
type source struct {
	K       int // 0 for a run without speculation
	Records []specdecode.Record
	// AcceptPerPos is the whole run's curve. It stands in if no record has counts of its own.
	AcceptPerPos []float64
	// Pairing is the same, and not empty, for runs that were measured in turn and so share their noise.
	Pairing   string
	UnderLoad bool
}

// chainLength gives the k of a speculating run, or the reason why no other k can be predicted from it.
func chainLength(server specdecode.Server, f specdecode.Figures) (int, error) {
	const tree = "acceptance along one branch does not say what a tree of another shape would give. " +
		"Measure each shape, and rank them with `speceval compare`"
	const rounding = 1e-9
	k := cmp.Or(server.K, len(f.AcceptPerPos))
	switch {
	case server.Tree:
		return 0, errors.New("it drafts a tree, and " + tree)
	case k <= 0:
		return 0, errNoPositions
	case k > maxK:
		return 0, fmt.Errorf("its draft length is %d, and advice stops at %d", k, maxK)
	case len(f.AcceptPerPos) > k:
		return 0, fmt.Errorf("its draft length is %d, yet it counts %d draft positions", k, len(f.AcceptPerPos))
	case f.DraftLength != nil && *f.DraftLength > float64(k)+rounding:
		return 0, fmt.Errorf("its drafts had %.1f tokens for %s, which means a tree, and %s",
			*f.DraftLength, specdecode.Plural(k, "position"), tree)
	}
	reached := 1.0
	for position, share := range f.AcceptPerPos {
		if share < 0 || share > reached+rounding {
			return 0, fmt.Errorf(
				`its "accept_per_pos" has %g at position %d, but must fall from at most 1 to at least 0`,
				share, position)
		}
		reached = share
	}
	return k, nil
}

var errNoPositions = errors.New("it has no acceptance by position, which this server did not report, " +
	"and totals alone do not say what another draft length would give. " +
	"Measure each k, and rank them with `speceval compare`")

var errNoTraces = errors.New("most of its requests shared the server, and have neither a step trace nor counts of " +
	"their own: see its warnings")

// Basis says how tokens per step at an unmeasured k was found.
type Basis string

const (
	FromTrace    Basis = "trace"     // most replies were replayed step by step
	FromCurve    Basis = "curve"     // each reply's acceptance by position was cut or extended
	FromRunCurve Basis = "run_curve" // the same, from one curve for the whole run
)

// predictor turns one run's records into their steps at other draft lengths.
type predictor struct {
	source
	basis Basis
	// draftingOnly counts only steps that had a draft, so that tokens over steps is tau.
	draftingOnly bool
	chain        chain
	curve        curve
}

func newPredictor(run source, draftingOnly bool) predictor {
	p := predictor{source: run, basis: FromCurve, draftingOnly: draftingOnly, curve: make(curve, run.K+1)}
	p.curve[0] = 1
	copy(p.curve[1:], run.AcceptPerPos)
	var pooled transitions
	counted := slices.ContainsFunc(run.Records, func(r specdecode.Record) bool { return r.Spec != nil })
	traces := 0
	for i := range run.Records {
		if r := &run.Records[i]; p.traced(r) {
			traces++
			pooled.add(r.StepTokens, run.K)
		}
	}
	p.chain = pooled.fit(chain{0.5, 0.5}) // even odds, until the traces say otherwise
	switch {
	case 2*traces > len(run.Records):
		p.basis = FromTrace
	case len(run.AcceptPerPos) > 0 && !counted:
		p.basis = FromRunCurve
	}
	return p
}

// traced is false for a trace with a step that is too long, as when a stream merged two.
func (p predictor) traced(r *specdecode.Record) bool {
	return !p.draftingOnly && p.K > 0 && len(r.StepTokens) > 0 && slices.Max(r.StepTokens) <= p.K+1
}

// steps gives a reply's decoded tokens and its steps at each of ks, or nil steps if it cannot.
func (p predictor) steps(r *specdecode.Record, ks []int) (tokens float64, steps []float64) {
	tokens = float64(max(r.Tokens-1, 0))
	noHits := r.Steps != nil && *r.Steps == r.Tokens-1 && !p.draftingOnly
	switch {
	case p.K == 0 || tokens == 0 || noHits:
		return tokens, slices.Repeat([]float64{tokens}, len(ks))
	case p.traced(r):
		var own transitions
		own.add(r.StepTokens, p.K)
		return tokens, expectedSteps(hitChances(r.StepTokens, p.K, own.fit(p.chain)), ks)
	case p.basis == FromRunCurve:
		return tokens, p.curve.steps(0, tokens/p.curve.tau(p.K, 0), p.curve.lastRate(), ks)
	case r.Spec == nil || !r.Spec.HasPositions() || *r.Spec.Drafts == 0 || (r.Steps == nil && !p.draftingOnly):
		return 0, nil
	}
	own := make(curve, p.K+1)
	drafted, undrafted := float64(*r.Spec.Drafts), 0.0
	for drafts := range own {
		own[drafts] = float64(r.Spec.Reached(drafts)) / drafted
	}
	if p.draftingOnly {
		tokens, _ = specdecode.Tau(r)
	} else {
		drafted = min(drafted, float64(*r.Steps))
		undrafted = float64(*r.Steps) - drafted
	}
	further := shrunk(float64(r.Spec.Reached(p.K)), float64(r.Spec.Reached(p.K-1)), p.curve.lastRate())
	return tokens, own.steps(undrafted, drafted, further, ks)
}

// sharedRequest is one request as each run answered it.
type sharedRequest []*specdecode.Record

// shareRequests keeps the requests that every run has, unless only some of the replies are loops or blanks.
func shareRequests(runs []source) []sharedRequest {
	first := runs[0].Records
	requests := make([]sharedRequest, len(first))
	for i := range first {
		requests[i] = sharedRequest{&first[i]}
	}
	for _, run := range runs[1:] {
		for _, one := range specdecode.PairRecords(first, run.Records).Where(specdecode.Pair.Alike).Pairs {
			requests[one.BaselineIndex] = append(requests[one.BaselineIndex], one.Candidate)
		}
	}
	return slices.DeleteFunc(requests, func(request sharedRequest) bool { return len(request) < len(runs) })
}

func (request sharedRequest) disturbed() bool {
	return slices.ContainsFunc(request, func(r *specdecode.Record) bool { return r.Has(specdecode.ForeignTraffic) })
}

func (request sharedRequest) batched() bool {
	return slices.ContainsFunc(request, func(r *specdecode.Record) bool { return r.Batch > 0 })
}

func (request sharedRequest) lacksDecodeTime() bool {
	return slices.ContainsFunc(request, func(r *specdecode.Record) bool {
		_, seconds := specdecode.DecodeTokensPerSecond(r)
		return seconds == 0
	})
}

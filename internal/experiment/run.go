package experiment

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"

	"speceval/internal/result"
	"speceval/specdecode"
	"speceval/specdecode/gate"
)

// experiment is a Spec that is being carried out.
type experiment struct {
	Spec
	Result
	notify    func(Event)
	recorders []*recorder // one for each target
}

// Run carries out a Spec, and tells notify how it is going, one call at a time.
// The result holds whatever was measured, even beside an error.
func Run(ctx context.Context, spec Spec, notify func(Event)) (Result, error) {
	e := &experiment{Spec: spec, notify: notify}
	err := e.run(ctx)
	if _, brokeOff := errors.AsType[*Failure](err); brokeOff && spec.Gate != nil {
		e.Judgement = new(gate.Unjudged(cmp.Or(e.Candidate(), &result.File{}).Records, err.Error()))
	}
	return e.Result, err
}

func (e *experiment) run(ctx context.Context) error {
	if len(e.Targets) == 0 || (e.Load != nil && e.Settings.Schedule == nil) {
		return errors.New("a Spec needs a target, and a load test a schedule")
	}
	// The files are reserved first, so that a bad path costs no GPU time.
	for _, target := range e.Targets {
		r, err := newRecorder(target, e.Spec, e.notify)
		if err != nil {
			return err
		}
		defer r.close()
		e.recorders = append(e.recorders, r)
	}
	if err := e.connect(ctx); err != nil {
		return err
	}
	if !slices.ContainsFunc(e.recorders, func(r *recorder) bool { return !r.Finished }) {
		return e.checkFinished(ctx)
	}
	status, err := e.measure(ctx)
	if err != nil {
		return err
	}
	// Every measurement is safe in its file before any output is checked.
	var due []*recorder
	for _, r := range e.recorders {
		if e.planOutputCheck(r) {
			due = append(due, r)
		}
		if err := r.finish(status); err != nil {
			return err
		}
	}
	for _, r := range due {
		if err := e.checkOutput(ctx, r); err != nil {
			return err
		}
	}
	if e.Judgement != nil {
		*e.Judgement = e.Judgement.WithOutput(e.Candidate().OutputCheck)
	}
	return nil
}

func (e *experiment) measure(ctx context.Context) (result.Status, error) {
	if e.Load == nil {
		return e.measureRun(ctx)
	}
	return result.Complete, e.measureLoad(ctx)
}

func (e *experiment) connect(ctx context.Context) error {
	header := result.File{
		SchemaVersion: result.SchemaVersion, Kind: result.KindRun,
		Settings: e.Settings, Prompts: e.Prompts, Provenance: e.Provenance,
	}
	if e.Load != nil {
		header.Kind = result.KindLoad
	}
	if e.Gate != nil {
		header.Gate = &result.Verdict{Verdict: specdecode.Invalid} // until it has judged
	}
	if len(e.recorders) > 1 {
		// A run that broke off before one server had answered has only the other's journal, beside an older result.
		for i, r := range e.recorders {
			other := e.recorders[1-i]
			older := r.Finished && r.File.Settings.Pairing != other.File.Settings.Pairing
			if older && !other.Finished && !other.Empty() {
				r.File, r.Finished = &result.File{}, false
			}
		}
		baseline, candidate := e.recorders[0].File, e.recorders[1].File
		// Two servers that take turns are never more than a timed request apart.
		if a, b := countAlone(baseline), countAlone(candidate); max(a-b, b-a) > 1 {
			return fmt.Errorf("cannot resume: the baseline's journal has %d requests and the candidate's %d, "+
				"so they would not be measured in turn", a, b)
		}
		header.Settings.Pairing = cmp.Or(baseline.Settings.Pairing, candidate.Settings.Pairing, rand.Text())
	}
	for _, r := range e.recorders {
		own := header
		if r != e.recorders[len(e.recorders)-1] { // the name is the candidate's
			own.Settings.Labels = maps.Clone(own.Settings.Labels)
			delete(own.Settings.Labels, "name")
		}
		if err := r.connect(ctx, own); err != nil {
			return err
		}
		effort := e.Settings.Request.ReasoningEffort
		if e.NeedsEffort && effort != r.header.Settings.Request.ReasoningEffort {
			return fmt.Errorf("it is not known how this server (%s) takes --reasoning-effort: send its own field, "+
				`as in --extra-body '{"reasoning_effort":%q}'`, r.driver.Info.Engine, effort)
		}
	}
	for _, r := range e.recorders {
		e.Files = append(e.Files, r.File)
	}
	return nil
}

func countAlone(f *result.File) int {
	count := len(f.Records)
	for _, b := range f.Batches {
		count -= b.Requests
	}
	return count
}

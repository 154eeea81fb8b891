package experiment_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"speceval"
	"speceval/internal/access"
	"speceval/internal/bench"
	"speceval/internal/experiment"
	"speceval/internal/result"
	"speceval/internal/toy"
	"speceval/prompts"
	"speceval/specdecode"
	"speceval/specdecode/gate"
)

// specFor is four bundled prompts for a handler, with no file kept.
func specFor(t *testing.T, engine http.Handler) experiment.Spec {
	t.Helper()
	server := httptest.NewServer(engine)
	t.Cleanup(server.Close)
	credentials, _ := access.New(access.Options{})
	address, err := bench.NewAddress(server.URL, credentials)
	all, readErr := prompts.Read(strings.NewReader(speceval.BundledPrompts), "bundled")
	chosen, selectErr := prompts.Select(all, prompts.Selection{PerCategory: 1})
	if err := errors.Join(err, readErr, selectErr); err != nil {
		t.Fatal(err)
	}
	return experiment.Spec{
		Settings: experiment.DefaultSettings(), Prompts: chosen, Targets: []experiment.Target{{Address: address}},
	}
}

func measure(t *testing.T, spec experiment.Spec) experiment.Result {
	t.Helper()
	measured, err := experiment.Run(t.Context(), spec, func(experiment.Event) {})
	if err != nil {
		t.Fatal(err)
	}
	return measured
}

// The toy's own statistics are the truth that the counters must give, on any schedule.
func TestRunAndLoadMeasureTheToy(t *testing.T) {
	truth := measure(t, specFor(t, toy.New(toy.Config{K: 3, ResponseStats: true}))).Candidate()
	spec := specFor(t, toy.New(toy.Config{K: 3}))
	run := measure(t, spec).Candidate()
	if run.Status != result.Complete || len(run.Records) != 4 || *run.Tau != *truth.Tau || *run.Tau < 1.5 ||
		run.Records[0].Spec.Source == truth.Records[0].Spec.Source {
		t.Errorf("a %s run of %d gave tau %v, want %v", run.Status, len(run.Records), *run.Tau, *truth.Tau)
	}
	spec.Settings.Schedule = &result.Schedule{}
	spec.Load = &experiment.Load{Levels: []bench.Schedule{{Load: specdecode.Load{Concurrency: 4}, MaxRequests: 8}}}
	if level := measure(t, spec).Candidate().Levels[0]; level.Completed != 8 || *level.Tau != *truth.Tau {
		t.Errorf("%d requests under load gave tau %v, want %v", level.Completed, *level.Tau, *truth.Tau)
	}
}

func TestGateReplaysARun(t *testing.T) {
	baseline := measure(t, specFor(t, toy.New(toy.Config{K: 3}))).Candidate()
	for config, want := range map[toy.Config]specdecode.Verdict{
		{K: 3}: specdecode.Pass, {K: 3, DraftOrder: 1}: specdecode.Regression, {}: specdecode.Regression,
	} {
		spec, err := experiment.Like(baseline)
		if err != nil {
			t.Fatal(err)
		}
		spec.Targets = specFor(t, toy.New(config)).Targets
		spec.Gate, _ = gate.New([]specdecode.Run{baseline.Run()}, gate.Limits{Tolerance: 0.03, IgnoreSpeed: true})
		if got := measure(t, spec); got.Judgement.Verdict != want || got.Candidate().Gate.Verdict != want {
			t.Errorf("%+v: got %+v, want %s", config, got.Judgement, want)
		}
	}
}

func TestAFailureSaysWhatWasKeptAndResumes(t *testing.T) {
	spec := specFor(t, toy.New(toy.Config{K: 3}))
	out := filepath.Join(t.TempDir(), "r.json")
	spec.Targets[0].Out = out
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	_, err := experiment.Run(ctx, spec, func(e experiment.Event) {
		if e.Request != nil {
			interrupt()
		}
	})
	if failure, ok := errors.AsType[*experiment.Failure](err); !ok || !strings.Contains(failure.Kept, "the 1 request") {
		t.Fatalf("got %v", err)
	}

	other := specFor(t, toy.New(toy.Config{K: 5}))
	other.Resume, other.Targets[0].Out = true, out
	_, err = experiment.Run(t.Context(), other, func(experiment.Event) {})
	_, brokeOff := errors.AsType[*experiment.Failure](err)
	if brokeOff || !strings.Contains(fmt.Sprint(err), "k was 3") {
		t.Errorf("another server gave %v", err)
	}
	spec.Resume = true
	if f := measure(t, spec).Candidate(); len(f.Records) != 4 || f.Provenance.Resumed != 1 {
		t.Errorf("got %d records, resumed %d times", len(f.Records), f.Provenance.Resumed)
	}
}

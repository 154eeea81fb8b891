package result

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"

	"speceval/specdecode"
)

// Run gives the file as the analyses see it. It shares the file's records.
func (f *File) Run() specdecode.Run {
	run := specdecode.Run{
		Name: f.Path, Started: f.Provenance.Started, Setup: f.Setup(), Workload: f.workload(),
		Pairing:      f.Settings.Pairing,
		StoppedEarly: f.Status == StoppedEarly, Verdict: cmp.Or(f.Gate, &Verdict{}).Verdict,
		Records: f.Records, Batches: f.Batches, Levels: f.Levels,
		Overall: *cmp.Or(f.Overall, &specdecode.Summary{}), Warnings: f.Warnings,
		OutputCheck: f.OutputCheck, MayHaveRemembered: f.MayHaveRemembered,
	}
	// A change that nobody asked the server about may lie in the order of the prompts.
	run.ServerChanged = run.Warned(specdecode.AcceptanceChanged) && (f.ChangeCause != "" || f.Settings.Repeats > 1)
	return run
}

// Runs gives each file's Run.
func Runs(files []*File) []specdecode.Run {
	runs := make([]specdecode.Run, len(files))
	for i, f := range files {
		runs[i] = f.Run()
	}
	return runs
}

// Setup is what the file measured.
func (f *File) Setup() specdecode.Setup {
	server := f.Server.Server
	if f.FromScript() { // it reads vLLM's counters, and writes a tau whenever they show drafts
		server.Speculating = new(f.Tau != nil)
	}
	setup := specdecode.NewSetup(f.Model, server, f.Records, f.Levels)
	setup.Name = f.Settings.Labels["name"]
	return setup
}

// workload is what the file's server has been asked.
func (f *File) workload() specdecode.Workload {
	if f.Kind == KindLoad { // every level draws on all the prompts
		return f.Plan()
	}
	w := f.settings()
	w.Prompts, w.Unfinished = f.Records, f.Status != Complete
	return w
}

// Plan is what the file's server was meant to be asked, however far it got.
func (f *File) Plan() specdecode.Workload {
	w := f.settings()
	for _, p := range f.Prompts {
		w.Prompts = append(w.Prompts, specdecode.Record{ID: p.ID, Category: p.Category, PromptHash: p.Hash()})
	}
	w.Procedure = map[string]json.RawMessage{
		"the number of repeats":        fmt.Append(nil, f.Settings.Repeats),
		"--concurrency":                fmt.Append(nil, max(f.Settings.Concurrency, 1)),
		"--timed":                      fmt.Append(nil, f.Settings.Timed),
		"the number of warm-ups":       fmt.Append(nil, f.Settings.Warmup),
		"measuring a baseline in turn": fmt.Append(nil, f.Settings.Pairing != ""),
	}
	w.Procedure["the server's address"], _ = json.Marshal(f.Server.URL) // text cannot fail to encode
	for key, value := range f.Settings.Labels {
		w.Procedure["the label "+key], _ = json.Marshal(value)
	}
	maps.Copy(w.Procedure, f.Settings.Template)
	return w
}

func (f *File) settings() specdecode.Workload {
	w := specdecode.Workload{Load: f.Kind == KindLoad, Arrivals: cmp.Or(f.Settings.Schedule, &Schedule{}).Arrivals}
	if !f.FromScript() {
		w.Request = &f.Settings.Request
	}
	return w
}

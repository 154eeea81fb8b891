package experiment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"time"

	"speceval/internal/bench"
	"speceval/internal/client"
	"speceval/internal/result"
	"speceval/prompts"
	"speceval/specdecode"
)

// recorder keeps what one server answers, first in a journal and at last in its result file.
type recorder struct {
	*result.Journal
	target  Target
	notify  func(Event)
	header  result.File
	driver  bench.Driver
	scratch string // a folder to remove, when the user wants no file

	probed, remembers bool // of its drafter's memory
}

func newRecorder(target Target, spec Spec, notify func(Event)) (r *recorder, err error) {
	r = &recorder{target: target, notify: notify}
	out := target.Out
	if out == "" {
		if r.scratch, err = os.MkdirTemp("", "speceval"); err != nil {
			return nil, err
		}
		out = filepath.Join(r.scratch, "result.json")
	}
	journal := out + result.JournalSuffix
	if err := cmp.Or(result.CheckOutput(out, spec.Inputs...), result.CheckOutput(journal, spec.Inputs...)); err != nil {
		return nil, err
	}
	r.Journal, err = result.OpenJournal(out, spec.Resume)
	return r, err
}

// connect learns what the server is, and starts the journal or takes it up. header has the kind, settings and prompts.
func (r *recorder) connect(ctx context.Context, header result.File) error {
	options := bench.Options{
		Address: r.target.Address, Request: header.Settings.Request,
		Traced: header.Kind == result.KindRun, Note: r.note,
	}
	if !r.Empty() {
		options.Earlier = []specdecode.Setup{r.File.Setup()}
	}
	server, err := bench.Connect(ctx, options)
	if err != nil {
		return r.explain(err)
	}
	r.driver = bench.Driver{Server: server, Warmups: prompts.Warmups(header.Prompts, header.Settings.Warmup)}
	header.Model = server.Client.Model
	header.Provenance.Started = now()
	header.Settings.Request, header.Settings.Template = server.Template.Request, server.Template.Fields
	r.header = header
	if r.Empty() {
		return r.explain(r.saveServer())
	}
	// The journal's header knows more of the server than we do yet, so it stays until the first new record.
	r.header.Provenance.Started = r.File.Provenance.Started
	r.header.Provenance.Resumed = r.File.Provenance.Resumed + 1
	if r.Finished && (r.File.Status != result.Complete || r.File.Gate != nil) {
		return fmt.Errorf("cannot resume %s: a gate made it", r.File.Path)
	}
	header.Server.URL = server.Client.Address()
	if change := r.File.Plan().Difference(header.Plan(), specdecode.Identical); change != "" {
		return fmt.Errorf("cannot resume %s: %s", r.resumedPath(), change)
	}
	return nil
}

func now() time.Time { return time.Now().UTC().Truncate(time.Second) }

// saveServer writes the header again if more has been learnt of the server.
func (r *recorder) saveServer() error {
	server := result.Server{URL: r.driver.Client.Address(), Server: r.driver.Info, Limits: r.driver.Limits()}
	if reflect.DeepEqual(server, r.header.Server) {
		return nil
	}
	r.header.Server = server
	return r.SetHeader(r.header)
}

func (r *recorder) addRecord(record specdecode.Record) error {
	if err := r.saveServer(); err != nil {
		return err
	}
	r.notify(Event{Request: &record, Target: r.target.Name})
	return r.AddRecord(record)
}

func (r *recorder) addBatch(batch specdecode.Batch, records []specdecode.Record) error {
	if err := r.saveServer(); err != nil {
		return err
	}
	return r.AddBatch(batch, records)
}

func (r *recorder) addDiscarded(spoilt ...specdecode.Attempt) error {
	if len(spoilt) == 0 {
		return nil
	}
	a, what := spoilt[0], "an attempt at "+specdecode.Record{ID: spoilt[0].ID}.Name()
	if len(spoilt) > 1 {
		what += fmt.Sprintf(" and %d more of its batch", len(spoilt)-1)
	}
	r.note(fmt.Sprintf("%s threw away %s (%s): %s", r.target.Name, what, a.Code, a.Reason))
	return r.AddDiscarded(spoilt...)
}

// explain makes a measurement's error a Failure that says what was kept, unless the Spec was at fault.
func (r *recorder) explain(err error) error {
	if changed, ok := errors.AsType[bench.ChangedError](err); ok && !changed.Restarted {
		return fmt.Errorf("cannot resume %s with this server: %w", r.resumedPath(), changed)
	}
	if err == nil || (r.Empty() && client.Rejected(err)) {
		return err
	}
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	if r.Empty() || r.Finished || r.scratch != "" {
		return &Failure{Err: err}
	}
	finished, more := specdecode.Plural(len(r.File.Records), "request"), ""
	if r.File.Kind == result.KindLoad {
		finished = specdecode.Plural(len(r.File.Levels), "level")
		if last := r.File.Levels[len(r.File.Levels)-1]; last.Unfinished {
			finished = specdecode.Plural(len(r.File.Levels)-1, "level")
			more = fmt.Sprintf(", and %s at %s", specdecode.Plural(last.Completed, "request"), last.Name())
		}
	}
	return &Failure{err, fmt.Sprintf("%s has the %s that finished%s", r.Path(), finished, more)}
}

// finish replaces the result file.
func (r *recorder) finish(status result.Status) error {
	r.File.Provenance.Ended = now()
	if err := r.Finish(status); err != nil {
		return r.explain(err)
	}
	if r.scratch == "" {
		r.note(r.target.Name + " saved in " + r.File.Path)
	}
	return nil
}

func (r *recorder) close() {
	r.Close()
	if r.scratch != "" {
		os.RemoveAll(r.scratch)
		r.File.Path = cmp.Or(r.target.Name, "the candidate")
	}
}

func (r *recorder) note(message string) { r.notify(Event{Note: message}) }

func (r *recorder) resumedPath() string {
	if r.Finished {
		return r.File.Path
	}
	return r.Path()
}

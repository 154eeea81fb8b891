package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"speceval/internal/bench"
	"speceval/internal/client"
	"speceval/internal/result"
	"speceval/prompts"
	"speceval/specdecode"
)

// measurement is one server being measured into one result file.
type measurement struct {
	con        *console
	name       string // tells two servers apart in progress lines
	journal    *result.Journal
	header     result.File
	target     *bench.Target
	scratch    string // a folder to remove, when the user wants no file
	resumeHint string // how to go on after a failure
}

// claim reserves the result file out, before any GPU time is spent. With out empty nothing is kept.
func claim(con *console, out string, resume bool, inputs ...string) (*measurement, error) {
	m := &measurement{con: con}
	var err error
	if out == "" {
		if m.scratch, err = os.MkdirTemp("", "speceval"); err != nil {
			return nil, err
		}
		out = filepath.Join(m.scratch, "result.json")
	}
	if err := result.CheckOutput(out, inputs...); err != nil {
		return nil, err
	}
	if err := result.CheckOutput(out+result.JournalSuffix, inputs...); err != nil {
		return nil, err
	}
	if m.journal, err = result.OpenJournal(out, resume); err != nil {
		return nil, err
	}
	return m, nil
}

// outputPath is --out, or a dated name that is not taken.
func outputPath(c *cli.Context) string {
	if out := c.String("out"); out != "" {
		return out
	}
	stem := fmt.Sprintf("speceval-%s-%s", c.Command.Name, time.Now().Format("20060102-150405"))
	for name, n := stem+".json", 2; ; name, n = fmt.Sprintf("%s-%d.json", stem, n), n+1 {
		if taken, _ := filepath.Glob(name + "*"); len(taken) == 0 {
			return name
		}
	}
}

func (m *measurement) file() *result.File { return m.journal.File }

// connect learns what the server is, and starts the journal. header has the kind, settings and prompts.
func (m *measurement) connect(ctx context.Context, options bench.Options, header result.File) (err error) {
	options.Request, options.Traced = header.Settings.Request, header.Kind == result.KindRun
	if m.target, err = bench.Connect(ctx, options); err != nil {
		return m.explain(err)
	}
	m.header = header
	m.header.SchemaVersion = result.SchemaVersion
	m.header.Model, m.header.Provenance = m.target.Client.Model, buildProvenance()
	m.header.Settings.Request, m.header.Settings.Template = m.target.Template.Request, m.target.Template.Fields
	m.header.Provenance.Started = time.Now().UTC().Truncate(time.Second)
	if earlier := m.file(); !m.journal.Empty() {
		if change := earlier.Plan().Difference(m.header.Plan(), specdecode.Identical); change != "" {
			return fmt.Errorf("cannot resume %s: %s", m.journal.Path(), change)
		}
		m.header.Provenance.Started, m.header.Provenance.Resumed = earlier.Provenance.Started, earlier.Provenance.Resumed+1
		return m.checkSameServer()
	}
	return m.saveHeader()
}

func (m *measurement) checkSameServer() error {
	if change := m.file().Setup().Difference(m.target.Setup(), specdecode.OfAnything); change != nil && !m.journal.Empty() {
		return fmt.Errorf("cannot resume %s with this server: its %s", m.journal.Path(), change.Change())
	}
	return nil
}

func (m *measurement) warm(ctx context.Context, measured []prompts.Prompt) error {
	if err := m.target.Warm(ctx, prompts.Warmups(measured, m.header.Settings.Warmup)); err != nil {
		return m.explain(err)
	}
	return m.checkSameServer()
}

// saveHeader writes the header again whenever more has been learnt of the server.
func (m *measurement) saveHeader() error {
	server := result.Server{URL: m.target.Client.Address(), Server: m.target.Server, Limits: m.target.Limits()}
	if reflect.DeepEqual(server, m.header.Server) {
		return nil
	}
	// Without warm-ups, a resumed run's first reply is the first to show the server's fingerprint.
	if m.header.Provenance.Resumed > 0 && m.header.Server.URL == "" {
		if err := m.checkSameServer(); err != nil {
			return exitError{exitUsage, err}
		}
	}
	m.header.Server = server
	return m.explain(m.journal.SetHeader(m.header))
}

// explain gives a measurement's error its exit code, and says what was kept.
func (m *measurement) explain(err error) error {
	if _, done := errors.AsType[exitError](err); err == nil || done {
		return err
	}
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	switch f := m.file(); {
	case m.journal.Empty() && client.Rejected(err):
		return exitError{exitUsage, err}
	case m.journal.Empty() || m.scratch != "":
	case f.Kind == result.KindLoad:
		err = fmt.Errorf("%w\n  %s has the %s that finished", err, m.journal.Path(), specdecode.Plural(len(f.Levels), "level"))
	default:
		err = fmt.Errorf("%w\n  %s has the %s that finished%s", err, m.journal.Path(), specdecode.Plural(len(f.Records), "request"), m.resumeHint)
	}
	return failed(err)
}

// finish replaces the result file.
func (m *measurement) finish(status result.Status) error {
	m.file().Provenance.Ended = time.Now().UTC().Truncate(time.Second)
	if err := m.journal.Finish(status); err != nil {
		return m.explain(err)
	}
	if m.scratch == "" {
		m.con.Note(m.name + "saved in " + m.file().Path)
	} else {
		m.file().Path = strings.TrimSpace(m.name)
	}
	return nil
}

func (m *measurement) close() {
	m.journal.Close()
	if m.scratch != "" {
		os.RemoveAll(m.scratch)
	}
}

// sendPlan warms each server that has work left, and sends it the plan's requests.
func sendPlan(ctx context.Context, con *console, plan bench.Plan, measurements ...*measurement) error {
	var lanes []bench.Lane
	progress := &runProgress{con: con, total: plan.Requests() * len(measurements)}
	for _, m := range measurements {
		progress.done += len(m.file().Records)
		if len(m.file().Records) < plan.Requests() {
			if err := m.warm(ctx, plan.Prompts); err != nil {
				return err
			}
		}
		lanes = append(lanes, bench.Lane{
			Target: m.target, Done: m.file().Records,
			OnRecord: func(r specdecode.Record) error {
				if err := m.saveHeader(); err != nil {
					return err
				}
				progress.add(m.name, r)
				return m.journal.AddRecord(r)
			},
			OnDiscard: func(a specdecode.Attempt) error {
				con.Note(fmt.Sprintf("%sthrew away an attempt at %s (%s): %s", m.name, specdecode.Record{ID: a.ID}.Name(), a.Code, a.Reason))
				return m.journal.AddDiscarded(a)
			},
		})
	}
	con.startBar(progress.total-progress.done, "measuring")
	defer con.stopBar()
	return measurements[len(measurements)-1].explain(bench.Run(ctx, plan, lanes...))
}

// replay asks the live server what the baseline was asked. It calls progress before any GPU time
// is spent, and after each prompt. The caller finishes and closes the measurement, which is nil
// only if nothing was claimed.
func replay(c *cli.Context, con *console, baseline *result.File, labels map[string]string, inputs []string, progress func(candidate *result.File) (stop bool, err error)) (*measurement, error) {
	options, err := serverOptions(c, con)
	if err != nil {
		return nil, err
	}
	m, err := claim(con, c.String("out"), false, inputs...)
	if err != nil {
		return nil, err
	}
	settings := baseline.Settings
	settings.Pairing, settings.Labels = "", labels
	if err := m.connect(c.Context, options, result.File{Kind: result.KindRun, Settings: settings, Prompts: baseline.Prompts}); err != nil {
		return m, err
	}
	if stop, err := progress(m.file()); stop || err != nil {
		return m, err
	}
	var refusal error
	plan := bench.Plan{Prompts: prompts.Interleave(baseline.Prompts), Repeats: max(settings.Repeats, 1), Replay: baseline.Records}
	plan.AfterPrompt = func() (stop bool, _ error) {
		stop, refusal = progress(m.file())
		return stop || refusal != nil, nil
	}
	if err := sendPlan(c.Context, con, plan, m); err != nil {
		return m, err
	}
	return m, refusal
}

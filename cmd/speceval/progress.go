package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"

	"speceval/internal/experiment"
	"speceval/internal/report"
	"speceval/specdecode"
)

// progress shows a bar on a terminal, and in a log a line for each request of a run.
type progress struct {
	*console
	showReplies      bool
	done, total      int
	drafts, accepted int // the candidate's
}

// measure carries out a Spec, and shows how it is going.
func (con *console) measure(ctx context.Context, spec experiment.Spec) (experiment.Result, error) {
	p := &progress{console: con, showReplies: spec.Load != nil && spec.Load.KeepReplies}
	defer p.clearBar()
	return experiment.Run(ctx, spec, p.show)
}

func (p *progress) show(e experiment.Event) {
	switch {
	case e.Stage != "":
		p.begin(e.Stage, e.Done, e.Total)
	case e.Request != nil:
		p.request(e.Target, *e.Request)
	case e.Level != nil:
		p.level(*e.Level)
	case e.Ticks > 0:
		p.advance(e.Ticks)
	case e.Note != "":
		p.note(e.Note)
	}
}

func (p *progress) begin(stage string, done, total int) {
	p.clearBar()
	p.done, p.total = done, total
	if !p.err.isTerminal() || done == total {
		return
	}
	p.bar = progressbar.NewOptions(total-done, progressbar.OptionSetWriter(p.err.raw),
		progressbar.OptionSetDescription(stage), progressbar.OptionShowCount(), progressbar.OptionSetWidth(30),
		progressbar.OptionSetRenderBlankState(true), progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionClearOnFinish(), progressbar.OptionSetSpinnerChangeInterval(0))
}

func (p *progress) request(target string, r specdecode.Record) {
	p.done++
	if p.bar == nil {
		fmt.Fprintf(p.err, "[%d/%d] %s\n", p.done, p.total, strings.TrimSpace(target+" "+report.RequestLine(r)))
		return
	}
	if target != baselineName && r.Spec != nil && r.Spec.Drafts != nil {
		p.drafts += *r.Spec.Drafts
		p.accepted += r.Spec.Accepted
	}
	soFar := specdecode.Work{Spec: &specdecode.Counts{Drafts: &p.drafts, Accepted: p.accepted}}.Figures()
	if soFar.Tau != nil {
		p.bar.Describe(fmt.Sprintf("tau so far %.2f", *soFar.Tau))
	}
	p.advance(1)
}

func (p *progress) level(l specdecode.Level) {
	p.clearBar()
	p.note(fmt.Sprintf("%s: %d completed, %d failed, %.1f tokens/s",
		l.Name(), l.Completed, l.Failed, *l.OutputTokensPerS))
	for i := 0; p.showReplies && i < len(l.Records); i++ {
		fmt.Fprintf(p.out, "--- reply %d, %s\n%s\n\n", i+1, report.RequestLine(l.Records[i]), l.Records[i].Output())
	}
}

func (p *progress) advance(n int) {
	if p.bar != nil {
		_ = p.bar.Add(n) // a bar that cannot be drawn stops no run
	}
}

func (p *progress) clearBar() {
	if p.bar != nil {
		_ = p.bar.Clear()
		p.bar = nil
	}
}

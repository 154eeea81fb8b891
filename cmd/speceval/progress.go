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

// progress shows a bar on a terminal, and in a log a line for each request that is alone, or else one now and then.
type progress struct {
	*console
	showReplies      bool
	stage            string
	done, total      int
	doneBefore       int // the stage began
	began, logged    time.Time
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
		p.level(e.Target, *e.Level)
	case e.Ticks != 0:
		p.tick(e.Ticks)
	case e.Note != "":
		p.note(e.Note)
	}
}

func (p *progress) begin(stage string, done, total int) {
	p.clearBar()
	p.stage, p.done, p.doneBefore, p.total = stage, done, done, total
	p.began, p.logged = time.Now(), time.Now()
	if !p.err.isTerminal() || done == total {
		return
	}
	p.bar = progressbar.NewOptions(total-done, progressbar.OptionSetWriter(p.err.raw),
		progressbar.OptionSetDescription(stage), progressbar.OptionShowCount(), progressbar.OptionSetWidth(30),
		progressbar.OptionSetRenderBlankState(true), progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionClearOnFinish(), progressbar.OptionSetSpinnerChangeInterval(0))
}

func (p *progress) request(target string, r specdecode.Record) {
	if p.bar == nil {
		p.advance(1)
		p.log(strings.TrimSpace(target + " " + report.RequestLine(r)))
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

func (p *progress) tick(n int) {
	const logEvery = 10 * time.Second
	p.advance(n)
	if p.bar == nil && p.total > 0 && time.Since(p.logged) >= logEvery {
		p.log(p.stage)
	}
}

// log adds the time that the stage has left, at its pace so far.
func (p *progress) log(text string) {
	p.logged = time.Now()
	if done := p.done - p.doneBefore; done > 0 && p.done < p.total {
		left := time.Since(p.began) / time.Duration(done) * time.Duration(p.total-p.done)
		text += fmt.Sprintf("; %s left", left.Truncate(time.Second)+time.Second)
	}
	fmt.Fprintf(p.err, "[%d/%d] %s\n", p.done, p.total, text)
}

func (p *progress) level(target string, l specdecode.Level) {
	p.clearBar()
	text := fmt.Sprintf("%s %s: %d completed, %d failed", target, l.Name(), l.Completed, l.Failed)
	if l.OutputTokensPerS != nil {
		text += fmt.Sprintf(", %.1f tokens/s", *l.OutputTokensPerS)
	}
	p.note(text)
	for i := 0; p.showReplies && i < len(l.Records); i++ {
		fmt.Fprintf(p.out, "--- reply %d, %s\n%s\n\n", i+1, report.RequestLine(l.Records[i]), l.Records[i].Output())
	}
}

func (p *progress) advance(n int) {
	if p.done += n; p.bar != nil {
		_ = p.bar.Set(p.done - p.doneBefore) // a bar that cannot be drawn stops no run
	}
}

func (p *progress) clearBar() {
	if p.bar != nil {
		_ = p.bar.Clear()
		p.bar = nil
	}
}

package main

import (
	"fmt"
	"time"

	"github.com/schollz/progressbar/v3"

	"speceval/internal/report"
	"speceval/specdecode"
)

// runProgress shows a bar on a terminal, and a line a request in a log.
type runProgress struct {
	con              *console
	done, total      int
	drafts, accepted int // the candidate's
}

func (p *runProgress) add(server string, r specdecode.Record) {
	p.done++
	if server != baselineName && r.Spec != nil && r.Spec.Drafts != nil {
		p.drafts, p.accepted = p.drafts+*r.Spec.Drafts, p.accepted+r.Spec.Accepted
	}
	if p.con.bar == nil {
		fmt.Fprintf(p.con.err, "[%d/%d] %s%s\n", p.done, p.total, server, report.RequestLine(r))
		return
	}
	soFar := specdecode.Work{Spec: &specdecode.Counts{Drafts: &p.drafts, Accepted: p.accepted}}.Figures()
	if soFar.Tau != nil {
		p.con.bar.Describe(fmt.Sprintf("tau so far %.2f", *soFar.Tau))
	}
	p.con.advanceBar()
}

// startBar shows a progress bar if stderr is a terminal. A total of -1 is unknown.
func (con *console) startBar(total int, description string) {
	if !con.err.isTerminal() || total == 0 {
		return
	}
	con.bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(con.err.raw), progressbar.OptionSetDescription(description),
		progressbar.OptionShowCount(), progressbar.OptionSetWidth(30), progressbar.OptionSetRenderBlankState(true),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(), progressbar.OptionSetSpinnerChangeInterval(0))
}

func (con *console) advanceBar() {
	if con.bar != nil {
		_ = con.bar.Add(1) // a bar that cannot be drawn stops no run
	}
}

func (con *console) stopBar() {
	if con.bar != nil {
		_ = con.bar.Clear()
		con.bar = nil
	}
}

package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mattn/go-runewidth"

	"speceval/internal/watch"
	"speceval/specdecode"
)

// mostTroubleNotes keeps an outage of many replicas from pushing the figures off the screen.
const mostTroubleNotes = 5

// watchRow is a group or a replica.
type watchRow struct {
	name string
	watch.Traffic
}

// watchParts is what the total is made of: groups if there are any, or else replicas.
func watchParts(r watch.Reading) (kind string, rows []watchRow) {
	for _, g := range r.Groups {
		rows = append(rows, watchRow{g.Name, g.Traffic})
	}
	if rows != nil {
		return "group", rows
	}
	for _, replica := range r.Replicas {
		rows = append(rows, watchRow{replica.Name, replica.Traffic})
	}
	return "replica", rows
}

func watchTable(kind string, rows []watchRow) Table {
	t := Table{Columns: []Column{
		{Title: kind, Words: true}, {Title: "tokens/s"}, {Title: "tau"}, {Title: "tokens/step"}, {Title: "step ms"},
		{Title: "accepted by position", Words: true}, {Words: true},
	}}
	for _, row := range rows {
		t.addRow(textCell(row.name), figureCell(row.TokensPerS, nil, 1), figureCell(row.Tau, nil, 2),
			figureCell(row.TokensPerStep, nil, 2), figureCell(row.StepMS, nil, 1),
			positionsCell(row.AcceptPerPos, nil), textCell(watchState(row.Traffic)))
	}
	return t
}

func watchState(t watch.Traffic) string {
	switch {
	case !t.Measured:
		return "unmeasured"
	case t.Idle:
		return "idle"
	}
	return ""
}

// WatchScreen shows the last reading, and under it as many totals of earlier ones as fit the height.
func WatchScreen(last watch.Reading, earlier []watch.Reading, height int) string {
	kind, parts := watchParts(last)
	var troubled []watchRow
	var notes []string
	for _, r := range last.Replicas {
		if r.Trouble() == "" {
			continue
		}
		parts = slices.DeleteFunc(parts, func(row watchRow) bool { return row.name == r.Name })
		troubled = append(troubled, watchRow{"! " + r.Name, r.Traffic})
		notes = append(notes, r.Name+" "+r.Trouble())
	}
	if more := len(notes) - mostTroubleNotes; more > 0 {
		notes = append(notes[:mostTroubleNotes], fmt.Sprintf("And %d more in trouble: --plain names them all.", more))
	}
	for _, warning := range last.Warnings {
		notes = append(notes, WarningLine(warning))
	}
	for i := range parts {
		parts[i].name = categoryLabel(parts[i].name)
	}
	rows := slices.Concat(troubled[:min(len(troubled), mostTroubleNotes)], parts)

	render := func(shown int) string {
		t := watchTable(kind, rows[:shown])
		if len(last.Replicas) > 1 {
			t = watchTable(kind, append(rows[:shown:shown], watchRow{overallLabel, last.Traffic}))
		}
		span := time.Duration(last.Seconds * float64(time.Second)).Round(100 * time.Millisecond)
		t.Title = fmt.Sprintf("%s, the %s to %s",
			specdecode.Plural(len(last.Replicas), "replica"), span, last.Time.Local().Format(time.DateTime))
		t.Notes = notes
		if shown < len(rows) {
			t.Title += fmt.Sprintf("; %d more rows need a taller window, or --plain", len(rows)-shown)
		}
		return t.Text()
	}
	spare := func(screen string) int { return height - 1 - strings.Count(screen, "\n") } // the cursor needs a line
	screen := render(len(rows))
	if spare(screen) < 0 {
		return render(max(len(rows)+spare(screen), min(len(rows), 1)))
	}

	var history []watchRow
	for _, r := range slices.Backward(earlier) {
		if len(history) < spare(screen)-2 {
			history = append(history, watchRow{r.Time.Local().Format(time.TimeOnly), r.Traffic})
		}
	}
	if history == nil {
		return screen
	}
	return screen + "\n" + watchTable("earlier", history).Text()
}

// Clip makes text printable and cuts its lines to a width, since one that wrapped would scroll a
// screen's top away. It cuts between words: part of a number is another number.
func Clip(text string, width int) string {
	lines := strings.Split(Printable(text), "\n")
	for i, line := range lines {
		if runewidth.StringWidth(line) > width {
			line = runewidth.Truncate(line, width, "")
			lines[i] = line[:strings.LastIndexByte(line, ' ')+1] + "…"
		}
	}
	return strings.Join(lines, "\n")
}

// WatchLines is a reading for a log, in logfmt with the JSON's keys: the total, its parts, and each replica in trouble.
func WatchLines(r watch.Reading) string {
	var out strings.Builder
	line := func(subject string, t watch.Traffic, trouble string) {
		fmt.Fprintf(&out, "time=%s %s", r.Time.Format(time.RFC3339), subject)
		writeTraffic(&out, t)
		if trouble != "" {
			fmt.Fprintf(&out, " trouble=%q", trouble)
		}
		out.WriteByte('\n')
	}
	line(fmt.Sprintf("replicas=%d", len(r.Replicas)), r.Traffic, "")
	for _, g := range r.Groups {
		line("group="+strconv.Quote(g.Name), g.Traffic, "")
	}
	for _, replica := range r.Replicas {
		if replica.Trouble() != "" || (r.Groups == nil && len(r.Replicas) > 1) {
			line("replica="+strconv.Quote(replica.Name), replica.Traffic, replica.Trouble())
		}
	}
	return out.String()
}

func writeTraffic(out *strings.Builder, t watch.Traffic) {
	if state := watchState(t); state != "" {
		out.WriteString(" state=" + state)
	}
	figure := func(key string, value *float64, decimals int) {
		if value != nil {
			fmt.Fprintf(out, " %s=%.*f", key, decimals, *value)
		}
	}
	figure("tokens_per_s", t.TokensPerS, 1)
	figure("tau", t.Tau, 2)
	figure("tokens_per_step", t.TokensPerStep, 2)
	figure("step_ms", t.StepMS, 1)
	separator := " accept_per_pos="
	for _, share := range t.AcceptPerPos {
		fmt.Fprintf(out, "%s%.2f", separator, share)
		separator = ","
	}
}

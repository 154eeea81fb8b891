//go:build e2e

// This file keeps the clock out of the docs' transcripts. Result files get modelled timings, so that whatever reads
// them is compared whole, speedups and advice included. What a command times as it runs is masked with "#".

package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"speceval/internal/result"
	"speceval/specdecode"
)

// modelTimings replaces the timings in a result file with those of a server whose step grows with k and with load.
func modelTimings(t *testing.T, path string) {
	t.Helper()
	f, err := result.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	stepSeconds := func(streams int) float64 {
		otherTokens := (streams - 1) * (f.Server.K + 1) // that a step verifies for other requests
		return 0.020 + 0.003*float64(f.Server.K) + 0.002*float64(otherTokens)
	}
	for i := range f.Records {
		setDecodeTime(&f.Records[i], float64(*f.Records[i].Steps)*stepSeconds(1))
	}
	for i := range f.Levels {
		level := &f.Levels[i]
		streams := max(level.Concurrency, 1)
		// Under load only the whole level's steps are counted, so requests share the time by their tokens.
		decode := float64(*level.Work.Steps) * stepSeconds(streams)
		for j := range level.Records {
			r := &level.Records[j]
			setDecodeTime(r, decode*float64(r.Tokens-1)/float64(level.Tokens-level.Completed))
		}
		level.Work.DecodeSeconds = &decode
		level.Ended = level.Started.Add(time.Duration(decode / float64(streams) * float64(time.Second)))
		level.Summarize()
	}
	if err := result.Replace(path, f.Encode); err != nil {
		t.Fatal(err)
	}
}

func setDecodeTime(r *specdecode.Record, seconds float64) {
	const firstToken = 0.05
	r.Seconds, r.TTFTSeconds = firstToken+seconds, new(firstToken)
	r.DecodeSeconds, r.DecodeTokens = &seconds, new(r.Tokens-1)
	r.Flags = slices.DeleteFunc(r.Flags, func(flag specdecode.Code) bool { return flag == specdecode.BufferedStream })
}

// The rows and columns that hold timings, by heading. Those that need a stream's chunks to arrive apart come and
// go with the machine's load, so they are dropped.
var (
	maskedHeadings = []string{"tokens/s", "speedup", "requests/s", "server tok/s", "stream tok/s",
		"stream tokens/s", "latency ms", "first token ms", "wait ms"}
	droppedHeadings = []string{"step ms", "step time", "first token", "per token ms", "step gap ms"}
)

// In these patterns a space also matches a line break, since the width of a timing decides where a line wraps.
var maskedPhrases = []struct{ pattern, replacement string }{
	{`127\.0\.0\.1:\d+`, "127.0.0.1:#"},
	{`\b(time|tokens_per_s|step_ms)=\S+`, "$1=#"},
	// An output check draws at random, and sends as many tokens as were in flight when it had enough.
	{`(?ms)^Output check passed: .*?\.$`, "Output check passed: #"},
	{`(?ms)The rest ran up to \d+ at once.*?\.$`, "The rest ran up to # at once."},
	{`(?m)^(toy on .*): \d+ tokens$`, "$1: # tokens"},
	{`(?m)^temperature  .*$`, "temperature, at once, check, verdict"},
	{`(?m)^ +([\d.]+) +(\d+) +([a-z_]+) .* (\w+)$`, "$1, $2, $3, $4"},
	{`"(code|math|chat|tool|all)":[\d.]+`, `"$1":#`},
	{`(?m)^--- reply \d+(,.* tokens,) .*`, "--- reply #$1 # tokens/s"},
	{`tokens in [\d.]+ s, \S+ \S+ to \S+ UTC(; \d+ still running at the time limit were let finish)?`, "tokens in # s"},
	{`(?ms)^(?:A step|Without speculation a step|The server gave|At \d+ \S+ the server gave) .*?\.$`,
		"# (a conclusion from the timings)"},
	{`(?ms)^(?:Faster|Slower|No clear change), at .*? each step gives (\S+) the tokens.*?\.$`,
		"# (a verdict on speed): each step gives $1 the tokens"},
}

var (
	table   = regexp.MustCompile(`(?m)^(?:category|level| +mean)  .*(?:\n.+)+`)
	cellGap = regexp.MustCompile(`  +`)
	replies = regexp.MustCompile(`(?s)^--- reply.*\n\n(\d+ streams?: )`)
)

// maskClock masks the timings, dates and ports in a command's output.
func maskClock(command, output string) string {
	if slices.Contains([]string{"compare", "advise", "report"}, command) {
		return output // they read only files
	}
	output = table.ReplaceAllStringFunc(output, maskTable)
	for _, phrase := range maskedPhrases {
		pattern := regexp.MustCompile(strings.ReplaceAll(phrase.pattern, " ", `\s`))
		output = pattern.ReplaceAllString(output, phrase.replacement)
	}
	// Replies are printed as they finish.
	if at := replies.FindStringSubmatchIndex(output); at != nil {
		each := strings.Split(output[:at[2]], "--- reply")
		slices.Sort(each)
		output = strings.Join(each, "--- reply") + output[at[2]:]
	}
	return output
}

// maskTable lays the table out afresh, since the width of a timing moves the columns after it.
func maskTable(text string) string {
	var out strings.Builder
	aligned := tabwriter.NewWriter(&out, 0, 0, 3, ' ', 0)
	lines := strings.Split(text, "\n")
	headings := cellGap.Split(lines[0], -1)
	for row, line := range lines {
		cells := cellGap.Split(line, len(headings))
		if slices.Contains(droppedHeadings, cells[0]) {
			continue
		}
		var kept []string
		for column, cell := range cells {
			timed := slices.Contains(maskedHeadings, headings[column]) || slices.Contains(maskedHeadings, cells[0])
			if timed && row > 0 && column > 0 {
				cell = "#"
			}
			if !slices.Contains(droppedHeadings, headings[column]) {
				kept = append(kept, cell)
			}
		}
		_, _ = aligned.Write([]byte(strings.Join(kept, "\t") + "\n")) // to memory
	}
	aligned.Flush()
	return strings.TrimSuffix(out.String(), "\n")
}

package main

import (
	"encoding/csv"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"speceval/internal/result"
)

// inReportFolder makes a baseline and two speculating runs in a new working directory.
func inReportFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, k := range map[string]int{"base.json": 0, "k1.json": 1, "k3.json": 3} {
		saveEdited(t, name, tracedRun(k, 3, 48))
	}
}

func (o outcome) lacks(t *testing.T, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(o.stdout, phrase) {
			t.Errorf("%q got into the output", phrase)
		}
	}
}

func (o outcome) csvRows(t *testing.T) []map[string]string {
	t.Helper()
	lines, err := csv.NewReader(strings.NewReader(o.stdout)).ReadAll()
	if err != nil || len(lines) == 0 {
		t.Fatalf("%v in:\n%s%s", err, o.stdout, o.stderr)
	}
	var rows []map[string]string
	for _, line := range lines[1:] {
		row := map[string]string{}
		for i, name := range lines[0] {
			row[name] = line[i]
		}
		rows = append(rows, row)
	}
	return rows
}

func TestReportGolden(t *testing.T) {
	for format, name := range map[string]string{"text": "report.txt", "latex": "report.tex"} {
		want, err := os.ReadFile("testdata/" + name)
		if err != nil {
			t.Fatal(err)
		}
		t.Run(format, func(t *testing.T) {
			inReportFolder(t)
			got := runCLI(t, "report", "--format", format, "k1.json", "base.json", "k3.json").expect(t, 0).stdout
			if got != string(want) {
				t.Errorf("the output is not testdata/%s:\n%s", name, got)
			}
		})
	}
}

func TestReportRefusals(t *testing.T) {
	inReportFolder(t)
	saveEdited(t, "load.json", tracedLoad(3))
	before, _ := os.ReadFile("k3.json")
	for args, phrase := range map[string]string{
		"":                                  "at least one result file",
		"missing.json":                      "missing.json",
		"--format docx k3.json":             `--format is "docx"`,
		"--out r.png k3.json":               "the extension .png",
		"--figure tau k3.json":              "--figure is for svg and pdf",
		"--format svg --figure pie k3.json": `--figure is "pie"`,
		"--format svg --figure k k3.json":   "needs a baseline, and runs at two draft lengths",
		"--by request k3.json":              "--by is for csv",
		"--format csv --by day k3.json":     `--by is "day"`,
		"--format json k1.json k3.json":     "one file",
		"--redact --out ./k3.json k3.json":  "would overwrite the input",
		"--baseline load.json k3.json":      "is a load file and no other is",
		"--out nowhere/r.md k3.json":        "cannot write nowhere/r.md",
		"--format md --baseline k3.json --out k3.json k1.json": "would overwrite the input",
	} {
		runCLI(t, append([]string{"report"}, strings.Fields(args)...)...).expect(t, exitUsage, phrase)
	}
	if after, _ := os.ReadFile("k3.json"); !slices.Equal(before, after) {
		t.Error("an input was changed")
	}
}

func TestReportFormatFollowsExtension(t *testing.T) {
	inReportFolder(t)
	for name, start := range map[string]string{
		"r.TEX": "% Made by", "r.pdf": "%PDF", "r.svg": "<?xml", "r.html": "<!doctype html>",
		"r.csv": "run,file,", "r.md": "**m on vllm", "r.txt": "m on vllm", "r": "m on vllm",
		"r.json": "{", "r.prom": "# HELP",
	} {
		runCLI(t, "report", "k3.json", "--out", name).expect(t, 0, "wrote "+name)
		if got, _ := os.ReadFile(name); !strings.HasPrefix(string(got), start) {
			t.Errorf("%s begins %.20q, want %q", name, got, start)
		}
	}
}

func TestReportBaseline(t *testing.T) {
	inReportFolder(t)
	saveEdited(t, "base2.json", tracedRun(0, 3, 48))
	saveEdited(t, "longer.json", tracedRun(6, 3, 64))
	saveEdited(t, "cut.json", tracedRun(2, 3, 48),
		func(f *result.File) { f.Status, f.Records = result.Partial, f.Records[:4] })
	runCLI(t, "report", "base.json", "base2.json", "k3.json").expect(t, 0, "name it with --baseline").lacks(t, "1.00x")
	runCLI(t, "report", "--baseline", "k1.json", "k1.json", "./k3.json", "k3.json").
		expect(t, 0, "k=1 12", "1.00x", "k=3: ").lacks(t, "k3 (")
	runCLI(t, "report", "base.json", "longer.json", "k3.json").
		expect(t, 0, "k=6 12", "k=6 has no speedup", "max_tokens is 48 in the first and 64", "k=3: Faster")
	other := func(f *result.File) { f.Model, f.Server.ModelRoot = "org/other", "org/other" }
	saveEdited(t, "other-base.json", tracedRun(0, 3, 48), other)
	saveEdited(t, "other-k1.json", tracedRun(1, 3, 48), other)
	runCLI(t, "report", "other-base.json", "k3.json").expect(t, 0, "name it with --baseline").lacks(t, "1.00x")
	runCLI(t, "report", "--format", "md", "k3.json", "other-k1.json", "other-base.json", "base.json").
		expect(t, 0, "m, k=3: Faster", "other, k=1: Faster", "**1.33x**", "**1.26x**").lacks(t, "measured the model")
	for _, format := range []string{"text", "latex", "csv", "svg", "html"} {
		runCLI(t, "report", "--format", format, "base.json", "cut.json").expect(t, 0, "k=2 (unfinished)")
	}
}

func TestReportOfScriptFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	const script = `{"model":"m",%s"per_request":[{"id":1,"cat":"code","n":100,"s":%d,"text":"\u0000a"},` +
		`{"id":2,"cat":"chat","n":100,"s":%[2]d,"text":"\u0000b"}]}`
	for name, text := range map[string]string{
		"off.json": fmt.Sprintf(script, "", 4),
		"on.json":  fmt.Sprintf(script, `"tau":2.5,"accept_per_pos":[0.9,0.6],`, 2),
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	runCLI(t, "report", "on.json", "off.json").expect(t, 0, "2.00x", "2.50", "0.60")
	runCLI(t, "report", "--format", "html", "on.json", "off.json").
		expect(t, 0, "2 of 2 replies are not shaded", "were not recorded")
	runCLI(t, "report", "--format", "json", "--redact", "on.json", "--out", "public.json").expect(t, 0)
	runCLI(t, "report", "public.json").expect(t, 0, "2.50")
}

func TestReportOfNothingFinished(t *testing.T) {
	inReportFolder(t)
	saveEdited(t, "empty.json", tracedRun(3, 0, 48), func(f *result.File) { f.Status = result.Partial })
	saveEdited(t, "load.json", tracedLoad(3), func(f *result.File) { f.Status, f.Levels = result.Partial, nil })
	for _, format := range []string{"text", "md", "latex", "csv", "html"} {
		runCLI(t, "report", "--format", format, "empty.json", "load.json").expect(t, 0).lacks(t, "NaN")
		runCLI(t, "report", "--format", format, "empty.json", "base.json").expect(t, 0).lacks(t, "NaN")
	}
	runCLI(t, "report", "--format", "pdf", "empty.json").expect(t, exitUsage, "no finished request")
}

func TestReportCSVAgreesWithItself(t *testing.T) {
	inReportFolder(t)
	number := func(text string) float64 {
		value, err := strconv.ParseFloat(text, 64)
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
	var drafts, accepted float64
	requests := runCLI(t, "report", "--format", "csv", "--by", "request", "k3.json").csvRows(t)
	for _, row := range requests {
		drafts, accepted = drafts+number(row["drafts"]), accepted+number(row["accepted"])
	}
	rows := runCLI(t, "report", "--format", "csv", "base.json", "k3.json").csvRows(t)
	if len(requests) != 12 || len(rows) != 10 || requests[0]["prompt"] != "Secret question 0 of code" {
		t.Fatalf("%d requests and %d rows: %v", len(requests), len(rows), requests[0])
	}
	base, spec := rows[4], rows[9]
	if base["tau"] != "" || spec["scope"] != "overall" || math.Abs(number(spec["tau"])-1-accepted/drafts) > 1e-9 ||
		math.Abs(number(spec["speedup"])-number(spec["tokens_per_s"])/number(base["tokens_per_s"])) > 1e-9 {
		t.Errorf("baseline %v\nrun %v", base, spec)
	}
}

func TestReportKeepsTextAsText(t *testing.T) {
	t.Chdir(t.TempDir())
	const attack = "=1+1 </script><b id=x> \\input{/etc/passwd} [a](b) \x1b[2J"
	for name, k := range map[string]int{"base.json": 0, "k3.json": 3} {
		saveEdited(t, name, tracedRun(k, 2, 48), func(f *result.File) {
			f.Model, f.Server.Method, f.Prompts = attack, attack, nil
			r := &f.Records[0]
			r.Category, r.ID, r.Text = attack, []byte(`"@<b id=x>"`), "\x00"+attack+name
			r.TokenBytes, r.StepBytes = nil, nil
		})
	}
	for format, markup := range map[string][]string{
		"text": nil, "md": {" <b id=x>", "><b", "[a](b)"}, "latex": {`\input{`},
		"html": {"<b id=x>"}, "svg": {"<b id=x>"},
	} {
		runCLI(t, "report", "--format", format, "base.json", "k3.json").
			expect(t, 0, "1+1").lacks(t, append(markup, "\x1b")...)
	}
	for _, by := range []string{"category", "request"} {
		row := runCLI(t, "report", "--format", "csv", "--by", by, "k3.json").csvRows(t)[0]
		for name, cell := range row {
			if strings.IndexAny(cell, "=@") == 0 || strings.Contains(cell, "\x1b") {
				t.Errorf("%s is %q", name, cell)
			}
		}
		if !strings.HasPrefix(row["category"], "'=1+1") {
			t.Errorf("the category is %q", row["category"])
		}
	}
}

func TestReportFigures(t *testing.T) {
	inReportFolder(t)
	saveEdited(t, "load0.json", tracedLoad(0))
	saveEdited(t, "load3.json", tracedLoad(3))
	for day := 1; day <= 3; day++ {
		saveEdited(t, fmt.Sprintf("night%d.json", day), tracedRun(3, 3, 48), onNight(day))
	}
	for files, figures := range map[string]string{
		"base.json": "speed.",
		"base.json k1.json k3.json": "speedup, k, tau, speed, position, conditional, lengths, " +
			"along-reply, prompt-length.",
		"load3.json load0.json":               "concurrency, throughput.",
		"night3.json night1.json night2.json": "trend, trend-speed, tau,",
	} {
		runCLI(t, strings.Fields("report --out f.pdf "+files)...).expect(t, 0, "each of: "+figures)
		svg := runCLI(t, strings.Fields("report --format svg "+files)...).expect(t, 0)
		svg.lacks(t, "NaN", "Inf")
		for decoder := xml.NewDecoder(strings.NewReader(svg.stdout)); ; {
			if _, err := decoder.Token(); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				t.Fatalf("%s: %v", files, err)
			}
		}
	}
	runCLI(t, "report", "--format", "svg", "--figure", "position", "k3.json").
		expect(t, 0, "Acceptance by position").lacks(t, "by category")
	runCLI(t, "report", "night3.json", "night1.json", "night2.json").
		expect(t, 0, "over 3 runs from 2026-03-01 to 2026-03-03")
	runCLI(t, "report", "load3.json", "load0.json").expect(t, 0, "stops paying at 4 streams")
}

// BenchmarkReport reads a run of 880 replies of 1,024 tokens, and its baseline, each time.
func BenchmarkReport(b *testing.B) {
	b.Chdir(b.TempDir())
	saveEdited(b, "base.json", tracedRun(0, 220, 1024))
	saveEdited(b, "k3.json", tracedRun(3, 220, 1024))
	for _, flags := range []string{"text", "latex", "csv --by request", "pdf", "html"} {
		b.Run(strings.Fields(flags)[0], func(b *testing.B) {
			for b.Loop() {
				args := strings.Fields("report base.json k3.json --format " + flags)
				if code := execute(b.Context(), args, nil, io.Discard, io.Discard); code != 0 {
					b.Fatalf("exit %d", code)
				}
			}
		})
	}
}

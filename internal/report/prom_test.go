package report

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"speceval/internal/result"
	"speceval/specdecode"
)

func promRun(change func(*result.File)) *result.File {
	record := func(id, category string, accepted int) specdecode.Record {
		return specdecode.Record{
			ID: json.RawMessage(id), Category: category, Text: "\x00x", Tokens: 11 + accepted, Seconds: 1,
			Steps: new(10), DecodeSeconds: new(0.5),
			Spec: &specdecode.Counts{
				Drafts: new(10), DraftTokens: 10, Accepted: accepted, AcceptedPerPos: []int{accepted},
			},
		}
	}
	f := &result.File{
		Headline: result.Headline{Model: "m"}, SchemaVersion: 1,
		Kind: result.KindRun, Status: result.Complete, Path: "a.json",
		Provenance: result.Provenance{Started: time.Unix(100, 0), Ended: time.Unix(160, 0)},
		Records:    []specdecode.Record{record("1", "all", 2), record("2", "code", 8), record("3", "code", 5)},
	}
	change(f)
	f.Summarize()
	return f
}

func TestWriteProm(t *testing.T) {
	plain := promRun(func(*result.File) {})
	for name, test := range map[string]struct {
		files      []*result.File
		has, lacks []string
	}{
		"a category named all is not the total": {
			files: []*result.File{plain},
			has: []string{
				`speceval_tau{command="run",model="m"} 1.5`,
				`speceval_category_tau{category="all",command="run",model="m"} 1.2`,
				`speceval_step_seconds{command="run",model="m"} 0.05`,
				`speceval_position_accept_ratio{command="run",model="m",position="0"} 0.5`,
				`speceval_last_complete_run_timestamp_seconds{command="run",model="m"} 160`,
			},
			lacks: []string{"first_token", "verdict"},
		},
		"one file twice": {files: []*result.File{plain, plain}, lacks: []string{"file="}},
		"two files of one server": {
			files: []*result.File{plain, promRun(func(f *result.File) { f.Path = "b.json" })},
			has: []string{
				`speceval_tau{command="run",file="a.json",model="m"} 1.5`,
				`speceval_tau{command="run",file="b.json",model="m"} 1.5`,
			},
		},
		"an unfinished run": {
			files: []*result.File{promRun(func(f *result.File) { f.Status = result.Partial })},
			has:   []string{`speceval_last_run_complete{command="run",model="m"} 0`},
			lacks: []string{"last_complete_run", "tau"},
		},
		"a gate that stopped at its verdict": {
			files: []*result.File{promRun(func(f *result.File) {
				f.Status, f.Gate = result.StoppedEarly, &result.Verdict{Verdict: "regression"}
			})},
			has: []string{
				`speceval_gate_verdict{command="gate",model="m",verdict="pass"} 0`,
				`speceval_gate_verdict{command="gate",model="m",verdict="regression"} 1`,
				`speceval_last_complete_run_timestamp_seconds{command="gate",model="m"} 160`,
			},
		},
		"an invalid gate": {
			files: []*result.File{promRun(func(f *result.File) { f.Gate = &result.Verdict{Verdict: "invalid"} })},
			has:   []string{`speceval_gate_verdict{command="gate",model="m",verdict="invalid"} 1`},
			lacks: []string{"last_complete_run", "tau"},
		},
		"awkward labels": {
			files: []*result.File{promRun(func(f *result.File) {
				f.Settings.Labels = map[string]string{
					"model": "x", "a-b": "1", "a.b": "2", "gpuType": "\"\n\x1b", "9": "n", "__name__": "u", "none": "",
				}
			})},
			has: []string{`speceval_tau{a_b="1",a_b_="2",command="run",gputype="\"\n\\u001b",` +
				`label_9="n",label___name__="u",label_model="x",model="m"} 1.5`},
		},
		"a load test that repeats a level": {
			files: []*result.File{promRun(func(f *result.File) {
				level := specdecode.Level{
					Load: specdecode.Load{Concurrency: 4}, Records: f.Records,
					Started: time.Unix(100, 0), Ended: time.Unix(102, 0),
				}
				level.Summarize()
				f.Kind, f.Records, f.Levels = result.KindLoad, nil, []specdecode.Level{level, level}
			})},
			has: []string{
				`speceval_load_output_tokens_per_second{command="load",concurrency="4",model="m"} 24`,
				`speceval_load_latency_seconds{command="load",concurrency="4",model="m",percentile="99",repeat="2"} 1`,
			},
			lacks: []string{"speceval_tau"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var out strings.Builder
			if err := WriteProm(&out, test.files); err != nil {
				t.Fatal(err)
			}
			text := out.String()
			for _, line := range test.has {
				if !strings.Contains(text, "\n"+line+"\n") {
					t.Errorf("no %s in:\n%s", line, text)
				}
			}
			for _, word := range test.lacks {
				if strings.Contains(text, word) {
					t.Errorf("%s in:\n%s", word, text)
				}
			}
			seen := map[string]bool{}
			for line := range strings.Lines(text) {
				series, _, _ := strings.Cut(line, "} ")
				if seen[series] {
					t.Errorf("%s comes twice", series)
				}
				seen[series] = true
			}
			if problems, err := promlint.New(strings.NewReader(text)).Lint(); err != nil || len(problems) > 0 {
				t.Errorf("lint: %v %v", problems, err)
			}
		})
	}
}

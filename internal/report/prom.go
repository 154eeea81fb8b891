package report

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"speceval/internal/result"
	"speceval/specdecode"
	"speceval/specdecode/stats"
)

// promVerdicts each get a series, so that an alert on one ends when another is reached.
var promVerdicts = []specdecode.Verdict{
	specdecode.Pass, specdecode.Regression, specdecode.Inconclusive, specdecode.Invalid,
}

// WriteProm writes results in Prometheus's text format, for node_exporter's textfile collector.
func WriteProm(w io.Writer, files []*result.File) error {
	paths := map[string][]string{} // of the files that have one identity
	var distinct []*result.File
	for _, f := range files {
		if key := PromIdentity(f).key(); !slices.Contains(paths[key], f.Path) {
			paths[key] = append(paths[key], f.Path)
			distinct = append(distinct, f)
		}
	}
	set := gauges{}
	for _, f := range distinct {
		labels := PromIdentity(f)
		if len(paths[labels.key()]) > 1 {
			labels = labels.with("file", f.Path)
		}
		set.addFile(f, labels)
	}
	for _, family := range set.families() {
		if _, err := expfmt.MetricFamilyToText(w, family); err != nil {
			return err
		}
	}
	return nil
}

// PromFamilies gives a result's series without its PromIdentity, which a Pushgateway adds.
func PromFamilies(f *result.File) []*dto.MetricFamily {
	set := gauges{}
	set.addFile(f, PromLabels{})
	return set.families()
}

// gauges are metric families by name.
type gauges map[string]*dto.MetricFamily

func (set gauges) add(name, help string, labels PromLabels, value float64) {
	name = "speceval_" + name
	if set[name] == nil {
		set[name] = &dto.MetricFamily{Name: &name, Help: &help, Type: dto.MetricType_GAUGE.Enum()}
	}
	metric := &dto.Metric{Gauge: &dto.Gauge{Value: &value}}
	for _, label := range slices.Sorted(maps.Keys(labels)) {
		metric.Label = append(metric.Label, &dto.LabelPair{Name: &label, Value: new(labels[label])})
	}
	set[name].Metric = append(set[name].Metric, metric)
}

func (set gauges) addKnown(name, help string, labels PromLabels, value *float64, divisor float64) {
	if value != nil {
		set.add(name, help, labels, *value/divisor)
	}
}

func (set gauges) addFlag(name, help string, labels PromLabels, on bool) {
	value := 0.0
	if on {
		value = 1
	}
	set.add(name, help, labels, value)
}

func (set gauges) addTime(name, help string, labels PromLabels, at time.Time) {
	if !at.IsZero() {
		set.add(name, help, labels, float64(at.Unix()))
	}
}

func (set gauges) families() []*dto.MetricFamily {
	var families []*dto.MetricFamily
	for _, name := range slices.Sorted(maps.Keys(set)) {
		families = append(families, set[name])
	}
	return families
}

func (set gauges) addFile(f *result.File, labels PromLabels) {
	set.addFlag("last_run_complete", "Whether the last run reached its end.", labels, f.RanToEnd())
	set.addTime("last_run_start_timestamp_seconds", "When the last run began, complete or not.",
		labels, f.Provenance.Started)
	if f.Gate != nil {
		for _, verdict := range promVerdicts {
			set.addFlag("gate_verdict", "1 for the last gate's verdict, and 0 for the others.",
				labels.with("verdict", string(verdict)), verdict == f.Gate.Verdict)
		}
	}
	if !f.RanToEnd() {
		return
	}
	set.addTime("last_complete_run_timestamp_seconds", "When the last complete run ended.", labels, f.Provenance.Ended)
	set.add("server_info", "The server that was measured.",
		labels.with("engine", f.Server.Engine).with("version", f.Server.Version).with("method", f.Server.Method), 1)
	if f.OutputCheck != nil {
		for _, verdict := range []specdecode.Verdict{specdecode.Pass, specdecode.Corrupt, specdecode.Unchecked} {
			set.addFlag("output_check", "1 for the verdict of the last output check, and 0 for the others.",
				labels.with("verdict", string(verdict)), verdict == f.OutputCheck.Verdict)
		}
	}
	if f.Server.K > 0 {
		set.add("draft_length_tokens", "The draft length k that the server is set to.", labels, float64(f.Server.K))
	}
	warnings := map[specdecode.Code]float64{}
	for _, warning := range f.Warnings {
		warnings[warning.Code]++
	}
	for _, code := range slices.Sorted(maps.Keys(warnings)) {
		set.add("warnings", "Warnings that came with the figures.", labels.with("code", string(code)), warnings[code])
	}
	set.addLevels(f.Levels, labels)
	if f.Overall == nil {
		return
	}
	// Categories have names of their own: a sum cannot count a request twice, and "all" is just a category.
	set.addSummary("", labels, *f.Overall)
	for _, name := range f.CategoryNames() {
		set.addSummary("category_", labels.with("category", name), f.Categories[name])
	}
}

func (set gauges) addSummary(scope string, labels PromLabels, s specdecode.Summary) {
	set.add(scope+"prompts", "Prompts measured.", labels, float64(s.Prompts))
	set.add(scope+"generated_tokens", "Tokens generated.", labels, float64(s.Tokens))
	set.addFigures(scope, labels, s.Figures, s.CI)
}

func (set gauges) addFigures(scope string, labels PromLabels, f specdecode.Figures, ci specdecode.Intervals) {
	for _, figure := range []struct {
		name, help string
		value      *float64
		interval   *stats.Interval
		divisor    float64
	}{
		{"tokens_per_second", "One stream's speed, the wait for the first token included.",
			f.TokensPerS, ci.TokensPerS, 1},
		{"decode_tokens_per_second", "One stream's speed after the first token.",
			f.DecodeTokensPerS, ci.DecodeTokensPerS, 1},
		{"first_token_seconds", "Mean time to the first token.", f.TTFTMS, ci.TTFTMS, 1000},
		{"tau", "Tokens that a step with a draft gives.", f.Tau, ci.Tau, 1},
		{"accept_ratio", "Share of draft tokens that were accepted.", f.AcceptRate, ci.AcceptRate, 1},
		{"tokens_per_step", "Tokens that a decode step gives, with or without a draft.",
			f.TokensPerStep, ci.TokensPerStep, 1},
		{"step_seconds", "Mean time of a decode step.", f.StepMS, ci.StepMS, 1000},
		{"draft_coverage_ratio", "Share of decode steps that had a draft.", f.DraftCoverage, ci.DraftCoverage, 1},
	} {
		set.addKnown(scope+figure.name, figure.help, labels, figure.value, figure.divisor)
		if figure.interval == nil {
			continue
		}
		for i, bound := range []string{"low", "high"} {
			set.add(scope+"ci_"+figure.name, "Ends of the 95% interval. "+figure.help,
				labels.with("bound", bound), figure.interval[i]/figure.divisor)
		}
	}
	set.addKnown(scope+"valid_structured_ratio", "Share of tool calls and structured answers that fit their schemas.",
		labels, f.ValidStructuredShare, 1)
	for position, share := range f.AcceptPerPos {
		set.add(scope+"position_accept_ratio", "Share of drafts whose token at this position was accepted.",
			labels.with("position", strconv.Itoa(position)), share)
	}
}

func (set gauges) addLevels(levels []specdecode.Level, fileLabels PromLabels) {
	seen := map[string]int{}
	for _, level := range levels {
		labels := fileLabels
		if level.Concurrency > 0 {
			labels = labels.with("concurrency", strconv.Itoa(level.Concurrency))
		}
		if level.Rate > 0 {
			labels = labels.with("rate", fmt.Sprint(level.Rate))
		}
		key := labels.key()
		seen[key]++
		if seen[key] > 1 {
			labels = labels.with("repeat", strconv.Itoa(seen[key]))
		}
		set.add("load_completed_requests", "Requests that finished.", labels, float64(level.Completed))
		set.add("load_failed_requests", "Requests that failed.", labels, float64(level.Failed))
		set.addKnown("load_requests_per_second", "Requests finished a second.", labels, level.RequestsPerS, 1)
		set.addKnown("load_output_tokens_per_second", "The whole server's speed.", labels, level.OutputTokensPerS, 1)
		set.addFigures("load_", labels, level.Figures, specdecode.Intervals{})
		set.addPercentiles("load_latency_seconds", "Time of a whole request.", labels, level.LatencyMS)
		set.addPercentiles("load_ttft_seconds", "Time to the first token.", labels, level.FirstTokenMS)
		set.addPercentiles("load_tpot_seconds", "A request's decode time a token.", labels, level.TPOTMS)
	}
}

func (set gauges) addPercentiles(name, help string, labels PromLabels, ms *stats.Distribution) {
	if ms == nil {
		return
	}
	set.add(name, help, labels.with("percentile", "50"), ms.P50/1000)
	set.add(name, help, labels.with("percentile", "90"), ms.P90/1000)
	set.add(name, help, labels.with("percentile", "99"), ms.P99/1000)
}

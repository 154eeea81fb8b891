package scrape

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// maxPositions bounds what a position label can make us allocate.
const maxPositions = 1024

// ErrUnusable marks an answer that holds no counters that we can use. Asking again will not help.
var ErrUnusable = errors.New("no usable metrics")

// ErrNoCounters is the ErrUnusable of a page that may have counters after the first request.
var ErrNoCounters = fmt.Errorf("%w: the page has no known engine's counters", ErrUnusable)

// totals has each quantity summed over its series.
type totals struct {
	values  [quantities]float64
	present [quantities]bool
	rounded [quantities]bool // printed with too few digits to subtract
	perPos  []float64        // AcceptedPerPos by draft position
}

// Snapshot is one reading of one endpoint.
type Snapshot struct {
	Dialect *Dialect
	// Started is when the process began, in Unix seconds, or 0 if it does not say.
	Started float64

	totals
	// counters has each series on its own: one rank's reset can hide in a sum.
	counters map[string]float64
}

// Value gives a quantity summed over ranks, and whether the server exposes it.
func (s Snapshot) Value(q Quantity) (float64, bool) { return s.values[q], s.present[q] }

// Positions is how many draft positions the server lists.
func (s Snapshot) Positions() int { return len(s.perPos) }

// Parse reads a metrics page. header is the response's, and may be nil.
func (all Dialects) Parse(body io.Reader, header http.Header) (Snapshot, error) {
	samples, err := decode(body, header)
	if err != nil {
		return Snapshot{}, err
	}
	dialect, err := all.recognise(samples)
	if err != nil {
		return Snapshot{}, err
	}
	s := Snapshot{Dialect: dialect, Started: startTime(samples, dialect, header), counters: map[string]float64{}}
	for q, series := range dialect.Series {
		counted := slices.DeleteFunc(slices.Clone(samples[series.Name]), all.repeated)
		if err := s.add(q, series, counted); err != nil {
			return Snapshot{}, fmt.Errorf("%w: %s %w", ErrUnusable, series.Name, err)
		}
	}
	return s, nil
}

// decode gives the samples under the names that they are exposed by.
func decode(body io.Reader, header http.Header) (map[string]model.Vector, error) {
	samples := map[string]model.Vector{}
	page, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}
	format := expfmt.ResponseFormat(header)
	if format.FormatType() == expfmt.TypeTextPlain {
		page = withoutBuckets(page)
	}
	decoder := expfmt.NewDecoder(bytes.NewReader(page), format)
	for {
		var family dto.MetricFamily
		if err := decoder.Decode(&family); errors.Is(err, io.EOF) {
			return samples, nil
		} else if _, syntax := errors.AsType[expfmt.ParseError](err); syntax {
			return nil, fmt.Errorf("%w: the answer (%s) is not in Prometheus's format: %w",
				ErrUnusable, header.Get("Content-Type"), err)
		} else if err != nil {
			return nil, err
		}
		for _, metric := range family.GetMetric() {
			if metric.Histogram != nil {
				metric.Histogram.Bucket = nil // the other formats still have them
			}
		}
		vector, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, &family)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrUnusable, err)
		}
		for _, sample := range vector {
			name := string(sample.Metric[model.MetricNameLabel])
			samples[name] = append(samples[name], sample)
		}
	}
}

// withoutBuckets blanks the lines of histograms' buckets, in place. They are most of a page and of no use here, and
// the server stands idle while a page is parsed.
func withoutBuckets(page []byte) []byte {
	kept := page[:0]
	for line := range bytes.Lines(page) {
		if name, _, labelled := bytes.Cut(line, []byte("{")); labelled && bytes.HasSuffix(name, []byte("_bucket")) {
			line = line[len(bytes.TrimSuffix(line, []byte("\n"))):]
		}
		kept = append(kept, line...)
	}
	return kept
}

func (all Dialects) recognise(samples map[string]model.Vector) (*Dialect, error) {
	names := slices.Collect(maps.Keys(samples))
	hasPrefix := func(d *Dialect) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, d.Prefix) })
	}
	err := ErrNoCounters
	for _, d := range all {
		if slices.ContainsFunc(d.ObsoleteMarks, func(mark string) bool { return samples[mark] != nil }) {
			return nil, d.obsoleteError()
		}
		for _, series := range d.Series {
			if samples[series.Name] != nil || (d.Lazy && hasPrefix(d)) {
				return d, nil
			}
		}
		if d.FrontEnd != "" && hasPrefix(d) {
			err = FrontEndError{d}
		}
	}
	return nil, err
}

// startTime takes the best sign of a process's age. A lazy counter's creation time is none.
func startTime(samples map[string]model.Vector, dialect *Dialect, header http.Header) float64 {
	signs := samples["process_start_time_seconds"]
	if signs == nil && !dialect.Lazy {
		signs = samples[strings.TrimSuffix(dialect.Series[Tokens].Name, "_total")+"_created"]
	}
	started, _ := strconv.ParseFloat(header.Get("Process-Start-Time-Unix"), 64)
	if signs != nil {
		started = float64(signs[0].Value)
	}
	if math.IsNaN(started) {
		return 0
	}
	return started
}

func (s *Snapshot) add(q Quantity, series Series, samples model.Vector) error {
	seen := map[string]bool{}
	ranks := map[model.LabelValue]float64{}
	for _, sample := range samples {
		labels, value := sample.Metric, float64(sample.Value)
		if series.Label != "" && string(labels[model.LabelName(series.Label)]) != series.Value {
			continue
		}
		key := labels.String()
		switch {
		case seen[key]:
			return errors.New("has the same series twice")
		case !isCount(value):
			return fmt.Errorf("is %v", value)
		}
		seen[key] = true
		s.rounded[q] = s.rounded[q] || (s.Dialect.RoundedFrom > 0 && value >= s.Dialect.RoundedFrom)
		if !q.IsGauge() {
			s.counters[key] = value
		}
		if series.RankLabel != "" {
			rank := labels[model.LabelName(series.RankLabel)]
			counted := ranks[rank] // only the largest of a worker's repeated counts is added
			ranks[rank] = max(value, counted)
			value = max(value-counted, 0)
		}
		if err := s.count(s.Dialect, q, labels, value); err != nil {
			return err
		}
	}
	return nil
}

// isCount rules out NaN, and values too large for a float64 to hold exactly.
func isCount(value float64) bool { return value >= 0 && value < 1<<53 }

// count adds one sample's value, for AcceptedPerPos also at the draft position that its labels name.
func (t *totals) count(d *Dialect, q Quantity, labels model.Metric, value float64) error {
	t.present[q] = true
	t.values[q] += value
	if q != AcceptedPerPos {
		return nil
	}
	label := labels[model.LabelName(d.PositionLabel)]
	position, err := strconv.Atoi(string(label))
	if err != nil || position < 0 || position >= maxPositions {
		return fmt.Errorf("has the position %q", label)
	}
	t.perPos = grown(t.perPos, position+1)
	t.perPos[position] += value
	return nil
}

func grown(values []float64, length int) []float64 {
	return slices.Concat(values, make([]float64, max(length-len(values), 0)))
}

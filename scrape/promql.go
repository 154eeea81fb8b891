package scrape

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

// ModelLabel is where engines put the name of the served model.
const ModelLabel = "model_name"

// One query asks for everything, so that all figures are of one instant. This label tells its
// parts apart, as "ENGINE/QUANTITY" or "ENGINE/MARK".
const partLabel = "speceval_part"

const (
	downMark     = "down"
	roundedMark  = "rounded"
	obsoleteMark = "obsolete"
	// downMemory is how long before the window a target that is down must have had an engine's counters.
	downMemory = time.Hour
)

// ErrDown means that Prometheus could not scrape a replica at the end of the window.
var ErrDown = errors.New("its last scrape by Prometheus failed")

// workQuantities are those that Delta.Work reads.
var workQuantities = []Quantity{
	Tokens, Requests, FirstTokens, Steps, DecodeSeconds, Drafts, DraftTokens, Accepted, AcceptedPerPos,
}

var matcherSyntax = regexp.MustCompile(`^\s*([a-zA-Z_][a-zA-Z0-9_]*)\s*(=~|!~|!=|=)\s*(.*)$`)

// Query asks a Prometheus how far each replica's counters moved in a window.
type Query struct {
	dialects Dialects
	window   time.Duration
	labels   []string // that tell replicas apart
	matchers []string
}

// NewQuery keeps the labels in by, and selects series with matchers such as namespace=prod or pod=~"a.*".
func (all Dialects) NewQuery(window time.Duration, by, matchers []string) (Query, error) {
	q := Query{dialects: all, window: window}
	q.labels = append([]string{model.JobLabel, model.InstanceLabel, ModelLabel}, by...)
	for _, d := range all {
		if d.RepeatLabel != "" {
			q.matchers = append(q.matchers, fmt.Sprintf("%s!=%q", d.RepeatLabel, d.RepeatValue))
		}
	}
	for _, label := range by {
		isPosition := slices.ContainsFunc(all, func(d *Dialect) bool { return d.PositionLabel == label })
		if !model.LegacyValidation.IsValidLabelName(label) || isPosition {
			return Query{}, fmt.Errorf("cannot group by %q: give the name of a label that replicas have, such as %s",
				label, ModelLabel)
		}
	}
	for _, matcher := range matchers {
		parts := matcherSyntax.FindStringSubmatch(matcher)
		if parts == nil {
			return Query{}, fmt.Errorf("cannot match %q: write LABEL=VALUE, or use !=, =~ or !~", matcher)
		}
		label, operator, value := parts[1], parts[2], parts[3]
		if unquoted, err := strconv.Unquote(value); err == nil {
			value = unquoted
		}
		if _, err := regexp.Compile(value); err != nil && strings.HasSuffix(operator, "~") {
			return Query{}, fmt.Errorf("cannot match %q: %w", matcher, err)
		}
		q.matchers = append(q.matchers, label+operator+strconv.Quote(value))
	}
	return q, nil
}

// Window is the span of time that the query covers.
func (q Query) Window() time.Duration { return q.window }

// String is the query in PromQL.
func (q Query) String() string {
	var parts []string
	add := func(d *Dialect, part, expression string, extraLabels ...string) {
		parts = append(parts, fmt.Sprintf(`label_replace(sum by (%s) (%s), %q, "%s/%s", "", "")`,
			strings.Join(slices.Concat(q.labels, extraLabels), ", "), expression, partLabel, d.Engine, part))
	}
	window := model.Duration(q.window)
	for _, d := range q.dialects {
		var counters []string
		for _, quantity := range workQuantities {
			series, ok := d.Series[quantity]
			if !ok {
				continue
			}
			selector, part := q.selector(series), strconv.Itoa(int(quantity))
			counters = append(counters, selector)
			var positionLabel []string
			if quantity == AcceptedPerPos {
				positionLabel = []string{d.PositionLabel}
			}
			add(d, part, fmt.Sprintf("increase(%s[%s])", selector, window), positionLabel...)
			if d.RoundedFrom > 0 {
				add(d, part+"/"+roundedMark,
					fmt.Sprintf("max_over_time(%s[%s]) >= %g", selector, window, d.RoundedFrom))
			}
		}
		if counters != nil {
			add(d, downMark, fmt.Sprintf("count_over_time(%s[%s]) and on (job, instance) up == 0",
				counters[0], model.Duration(q.window+downMemory)))
		}
		for _, mark := range d.ObsoleteMarks {
			add(d, obsoleteMark, fmt.Sprintf("count_over_time(%s[%s])", q.selector(Series{Name: mark}), window))
		}
	}
	return strings.Join(parts, "\nor ")
}

func (q Query) selector(series Series) string {
	matchers := q.matchers
	if series.Label != "" {
		matchers = append(slices.Clip(matchers), fmt.Sprintf("%s=%q", series.Label, series.Value))
	}
	return series.Name + "{" + strings.Join(matchers, ", ") + "}"
}

// Increase is one replica's part of the answer to a Query.
type Increase struct {
	Labels model.LabelSet
	Delta  Delta // it holds what was counted before an ErrDown, and nothing after another error
	Err    error
}

// Increases sorts the answer to the query by replica.
func (q Query) Increases(answer model.Vector) ([]Increase, error) {
	replicas := map[string]*Increase{}
	for _, sample := range answer {
		engine, part, _ := strings.Cut(string(sample.Metric[partLabel]), "/")
		at := slices.IndexFunc(q.dialects, func(d *Dialect) bool { return d.Engine == engine })
		if at < 0 || !isCount(float64(sample.Value)) {
			return nil, fmt.Errorf("the answer has a sample that no counter could give: %s", sample)
		}
		labels := model.LabelSet{}
		for _, name := range q.labels {
			if value := sample.Metric[model.LabelName(name)]; value != "" {
				labels[model.LabelName(name)] = value
			}
		}
		key := labels.String() + engine
		if replicas[key] == nil {
			replicas[key] = &Increase{Labels: labels, Delta: Delta{Dialect: q.dialects[at]}}
		}
		if err := replicas[key].add(part, sample); err != nil {
			return nil, fmt.Errorf("the answer's sample %s %w", sample, err)
		}
	}
	var increases []Increase
	for _, key := range slices.Sorted(maps.Keys(replicas)) {
		increase := *replicas[key]
		if errors.Is(increase.Err, ErrUnusable) {
			increase.Delta = Delta{Dialect: increase.Delta.Dialect}
		}
		increases = append(increases, increase)
	}
	return increases, nil
}

func (r *Increase) add(part string, sample *model.Sample) error {
	switch part {
	case obsoleteMark:
		r.Err = r.Delta.Dialect.obsoleteError()
		return nil
	case downMark:
		if r.Err == nil {
			r.Err = ErrDown
		}
		return nil
	}
	number, rounded := strings.CutSuffix(part, "/"+roundedMark)
	index, err := strconv.Atoi(number)
	q, d := Quantity(index), &r.Delta
	if err != nil || !slices.Contains(workQuantities, q) {
		return errors.New("was not asked for")
	}
	if rounded {
		d.rounded[q] = true
		return nil
	}
	return d.count(d.Dialect, q, sample.Metric, float64(sample.Value))
}

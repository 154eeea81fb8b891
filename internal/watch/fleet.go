package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"speceval/scrape"
	"speceval/specdecode"
)

const (
	queryTimeout = time.Minute
	// partialAnswer is the code of a warning that Prometheus gave with its answer.
	partialAnswer specdecode.Code = "partial_answer"
)

// Fleet reads replicas through the Prometheus that scrapes them.
type Fleet struct {
	api   promv1.API
	query scrape.Query
	by    []string
}

// NewFleet groups replicas by the labels in by, which query must keep.
func NewFleet(prometheus *url.URL, client *http.Client, query scrape.Query, by []string) (*Fleet, error) {
	c, err := api.NewClient(api.Config{Address: prometheus.String(), Client: client})
	if err != nil {
		return nil, err
	}
	return &Fleet{promv1.NewAPI(c), query, by}, nil
}

// Read gives the window that ends at the given time.
func (f *Fleet) Read(ctx context.Context, end time.Time) (Reading, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	answer, warnings, _, err := f.api.Query(ctx, f.query.String(), end)
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err // its message has the whole URL
	}
	if err != nil {
		return Reading{}, fmt.Errorf("the query failed: %w", err)
	}
	vector, _ := answer.(model.Vector)
	increases, err := f.query.Increases(vector)
	if err != nil {
		return Reading{}, err
	}
	if len(increases) == 0 {
		return Reading{}, fmt.Errorf("no known engine's counters were scraped twice in the %s before %s: "+
			"check the targets and --match, or widen --window",
			model.Duration(f.query.Window()), end.UTC().Format(time.RFC3339))
	}
	seconds := f.query.Window().Seconds()
	reading := newReading(end, seconds, replicasOf(increases, seconds))
	reading.Groups = group(reading.Replicas, f.by)
	for _, warning := range warnings {
		reading.Warnings = append(reading.Warnings,
			specdecode.Warning{Code: partialAnswer, Message: "Prometheus says: " + warning})
	}
	return reading, nil
}

func replicasOf(increases []scrape.Increase, seconds float64) []Replica {
	sharing := map[model.LabelValue]int{}
	for _, increase := range increases {
		sharing[increase.Labels[model.InstanceLabel]]++
	}
	replicas := make([]Replica, len(increases))
	for i, increase := range increases {
		instance := increase.Labels[model.InstanceLabel]
		r := Replica{Name: string(instance), Labels: map[string]string{}}
		if instance == "" || sharing[instance] > 1 {
			r.Name = increase.Labels.String()
		}
		for name, value := range increase.Labels {
			r.Labels[string(name)] = string(value)
		}
		r.measure(increase.Delta, seconds)
		if increase.Err != nil {
			r.fail(specdecode.NoMetrics, "cannot be read: "+increase.Err.Error())
		}
		replicas[i] = r
	}
	return replicas
}

func group(replicas []Replica, by []string) []Group {
	members := map[string][]Replica{}
	for _, r := range replicas {
		key := ""
		for _, label := range by {
			key += r.Labels[label] + "\x00"
		}
		members[key] = append(members[key], r)
	}
	var groups []Group
	for _, key := range slices.Sorted(maps.Keys(members)) {
		g := Group{Labels: map[string]string{}, Traffic: total(members[key])}
		var names []string
		for _, label := range by {
			g.Labels[label] = members[key][0].Labels[label]
			names = append(names, cmp.Or(g.Labels[label], "(no "+label+")"))
		}
		g.Name = strings.Join(names, ", ")
		for _, r := range members[key] {
			if r.Measured {
				g.Replicas++
			}
		}
		groups = append(groups, g)
	}
	return groups
}

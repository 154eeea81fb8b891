package scrape_test

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"speceval/internal/engine"
	"speceval/scrape"

	"github.com/prometheus/common/model"
)

func TestQueryQuotesMatchers(t *testing.T) {
	for matcher, want := range map[string]string{
		`pod=a"} or up{`: `pod="a\"} or up{"`, `pod != "a b"`: `pod!="a b"`,
		`pod=~a\d+`: `pod=~"a\\d+"`, `pod=`: `pod=""`,
	} {
		q, err := engine.Dialects().NewQuery(time.Minute, nil, []string{matcher})
		if err != nil || !strings.Contains(q.String(), want+"}[1m]") {
			t.Errorf("%s: no %s in the query (%v)", matcher, want, err)
		}
	}
}

func TestIncreases(t *testing.T) {
	sample := func(instance, part string, value float64) *model.Sample {
		labels := model.Metric{"instance": model.LabelValue(instance), "speceval_part": model.LabelValue(part)}
		return &model.Sample{Metric: labels, Value: model.SampleValue(value)}
	}
	q, _ := engine.Dialects().NewQuery(time.Minute, nil, nil)
	vllm, llama := fmt.Sprint("vllm/", int(scrape.Tokens)), fmt.Sprint("llamacpp/", int(scrape.Tokens))
	got, err := q.Increases(model.Vector{
		sample("a", vllm, 99.7), sample("a", "vllm/down", 1), sample("b", vllm, 5), sample("b", "vllm/obsolete", 1),
		sample("c", llama, 10), sample("c", llama+"/rounded", 2e6),
	})
	if err != nil || len(got) != 3 {
		t.Fatal(got, err)
	}
	if !errors.Is(got[0].Err, scrape.ErrDown) || *got[0].Delta.Count(scrape.Tokens) != 100 {
		t.Errorf("a replica that is down keeps what it did: %+v", got[0])
	}
	if !errors.Is(got[1].Err, scrape.ErrUnusable) ||
		got[1].Delta.Count(scrape.Tokens) != nil || got[2].Delta.Count(scrape.Tokens) != nil {
		t.Errorf("V0's and rounded counters are not used: %+v", got[1:])
	}
	for _, bad := range []*model.Sample{
		sample("a", vllm, math.NaN()), sample("a", "", 1), sample("a", "vllm/99", 1),
		sample("a", fmt.Sprint("vllm/", int(scrape.AcceptedPerPos)), 1),
	} {
		if _, err := q.Increases(model.Vector{bad}); err == nil {
			t.Errorf("%s was accepted", bad)
		}
	}
}

package bench

import (
	"fmt"
	"math"
	"runtime"
	"sync"
	"testing"
	"time"

	"speceval/internal/client"
	"speceval/internal/engine"
	"speceval/specdecode"
	"speceval/specdecode/stats"
)

func TestArrivals(t *testing.T) {
	for want, s := range map[string]Schedule{
		"[0s 0s 0s]":          {Load: specdecode.Load{Concurrency: 2}, MaxRequests: 3},
		"[0s 500ms 1s]":       {Load: specdecode.Load{Rate: 2}, MaxRequests: 3},
		"[0s 0s 1s 1s 2s 2s]": {Load: specdecode.Load{Rate: 2}, BatchSize: 2, MaxDuration: 3 * time.Second},
		"[0s 0s 0s 750ms]":    {Load: specdecode.Load{Rate: 4}, BatchSize: 3, MaxRequests: 4, MaxDuration: time.Minute},
	} {
		var got []time.Duration
		for _, at := range s.arrivals() {
			got = append(got, at)
		}
		if fmt.Sprint(got) != want {
			t.Errorf("%+v: got %v, want %s", s, got, want)
		}
	}
}

func TestPoissonArrivals(t *testing.T) {
	var last time.Duration
	var count, short float64
	poisson := Schedule{Load: specdecode.Load{Rate: 100}, Poisson: true, MaxDuration: 100 * time.Second}
	for _, at := range poisson.arrivals() {
		if count++; at-last < 10*time.Millisecond {
			short++
		}
		last = at
	}
	if math.Abs(count-10000) > 300 || math.Abs(short/count-(1-1/math.E)) > 0.02 {
		t.Errorf("%v arrivals, %v of them sooner than the mean gap", count, short)
	}
}

func TestLagIsJudgedByItsUsualSize(t *testing.T) {
	if got := lagWarnings(stats.Tally{0: 950, 30: 45, 400: 5}); got != nil {
		t.Errorf("a few hiccups: %v", got)
	}
	if got := lagWarnings(stats.Tally{0: 70, 30: 30}); len(got) != 1 || got[0].Code != specdecode.ClientLag {
		t.Errorf("late a third of the time: %v", got)
	}
}

func TestLagSeesAQueueOfOurOwn(t *testing.T) {
	got, err := watchLag(func() {
		var busy sync.WaitGroup
		for range 400 * runtime.GOMAXPROCS(0) {
			busy.Go(func() {
				for start := time.Now(); time.Since(start) < time.Millisecond; {
				}
			})
		}
		busy.Wait()
	})
	if len(got) != 1 {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestFitFindsALengthWithAnyTokenizer(t *testing.T) {
	for _, perWord := range []float64{0.8, 1, 1.3, 2.5} {
		count := func(words int) (int, error) { return 30 + int(perWord*float64(words)), nil }
		words, err := fit(512, 460, count)
		if got, _ := count(words); err != nil || got < 507 || got > 517 {
			t.Errorf("%v tokens a word: got %d, %v", perWord, got, err)
		}
	}
}

func TestStepsFromPasses(t *testing.T) {
	for _, c := range []struct {
		passes, promptTokens int
		spec                 *specdecode.Counts
		want                 int // -1: unknown
	}{
		{25, 51, &specdecode.Counts{Accepted: 39}, 24},
		{26, 51, &specdecode.Counts{Accepted: 39}, 25},   // an accepted draft was cut off
		{26, 3000, &specdecode.Counts{Accepted: 39}, -1}, // that, or a second prompt batch
		{66, 3000, nil, 63},
		{9, 51, nil, -1},
	} {
		record := &specdecode.Record{Tokens: 64, PromptTokens: c.promptTokens, Spec: c.spec}
		got := stepsFromPasses(c.passes, 512, record)
		if (got == nil) != (c.want < 0) || (got != nil && *got != c.want) {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

// A first chunk of five tokens, then ten of one, 10 ms apart.
func TestStepTimeNeedsEveryStepTimed(t *testing.T) {
	for steps, want := range map[int]string{10: "10", 11: "absent"} {
		reply := &client.Reply{Engine: engine.Named("sglang"), Tokens: new(15), FinishReason: "length"}
		reply.Spec = &specdecode.Counts{Drafts: &steps, DraftTokens: 30, Accepted: 4}
		for i := range int32(11) {
			chunk := client.Chunk{At: time.Duration(2+i) * 10 * time.Millisecond, Total: 5 + i}
			reply.Chunks = append(reply.Chunks, chunk)
		}
		s := specdecode.Summarize([]specdecode.Record{newRecord(client.Question{}, reply, nil)})
		got := "absent"
		if s.StepMS != nil {
			got = fmt.Sprintf("%.4g", *s.StepMS)
		}
		if got != want || math.Abs(*s.DecodeTokensPerS-100) > 1e-6 {
			t.Errorf("%d steps: got %s ms a step, want %s; and %v tokens/s", steps, got, want, *s.DecodeTokensPerS)
		}
	}
}

package bench

import (
	"iter"
	"math/rand/v2"
	"time"

	"speceval/specdecode"
)

// Schedule says when requests are sent.
type Schedule struct {
	specdecode.Load // without a rate, a request is sent whenever there is room
	Poisson         bool
	BatchSize       int           // with a rate, how many arrive together
	MaxRequests     int           // 0 is no limit
	MaxDuration     time.Duration // 0 is no limit
	Alone           bool          // there is one request, and the counters are its own
}

// oneAtATime is the schedule of each request of a run.
var oneAtATime = Schedule{Load: specdecode.Load{Concurrency: 1}, MaxRequests: 1, Alone: true}

// shortestSpan gives each request its share of a rate's time, or a short level would seem to beat its rate.
func (s Schedule) shortestSpan(sent int) time.Duration {
	if s.Rate == 0 {
		return 0
	}
	shares := time.Duration(float64(s.MaxRequests) / s.Rate * float64(time.Second))
	if sent != s.MaxRequests || (s.MaxDuration > 0 && s.MaxDuration < shares) {
		return s.MaxDuration
	}
	return shares
}

// arrivals gives each request's time from the start of the level, whatever the server does.
// Without a rate every request is there from the start.
func (s Schedule) arrivals() iter.Seq2[int, time.Duration] {
	return func(yield func(int, time.Duration) bool) {
		random := rand.New(rand.NewPCG(1, 1)) // two runs that are compared meet the same bursts
		batch, batches := max(s.BatchSize, 1), 0.0
		for i := 0; s.MaxRequests == 0 || i < s.MaxRequests; i++ {
			var at time.Duration
			if s.Rate > 0 {
				switch {
				case i == 0 || i%batch != 0:
				case s.Poisson:
					batches += random.ExpFloat64()
				default:
					batches++
				}
				at = time.Duration(batches * float64(batch) / s.Rate * float64(time.Second))
			}
			if (s.MaxDuration > 0 && at >= s.MaxDuration) || !yield(i, at) {
				return
			}
		}
	}
}

package bench

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"speceval/internal/client"
	"speceval/prompts"
	"speceval/scrape"
	"speceval/specdecode"
)

// MaxInFlight bounds a job whose server has stopped keeping up with its rate.
const MaxInFlight = 1 << 16

// job is some requests on a schedule. The counters are read before the first and after the last.
type job struct {
	Schedule
	template *client.Template
	question func(i int) client.Question
	// followUp, if set, gives what to ask after a reply, in the same stream. The schedule then counts conversations.
	followUp func(i int, asked client.Question, answer specdecode.Record) (next client.Question, more bool)
	purpose  purpose
	// yield takes each request's outcome, one call at a time. An error ends the job.
	yield func(outcome) error
	// enough, if set, is asked before each arrival, and never beside yield. Once it is true, what is in flight may
	// finish, and no more is sent.
	enough func(sent int) bool
}

// purpose is what a job's replies are for. Only those that are measured need clean counters.
type purpose int

const (
	measuring  purpose = iota
	warming            // the replies also show how the drafter drafts
	inspecting         // the replies are unlike the run's, and tell nothing of its set-up
)

// outcome is a request's record, or else its failure and the error behind that.
type outcome struct {
	index   int
	prompt  prompts.Prompt
	reply   *client.Reply
	record  specdecode.Record
	failure *specdecode.Attempt
	err     error
}

// span is what happened over a whole job.
type span struct {
	started, ended        time.Time
	sent                  int // arrivals
	peak, drained, unsent int // requests: the most in flight, running at the time limit, and waiting then
	lag                   []specdecode.Warning
	counted               *scrape.Delta // nil unless the counters were proved to be ours alone
	auditErr              error         // why they were not, if there are any
}

// execution is a job that is under way.
type execution struct {
	job
	server   *Server
	stop     context.CancelCauseFunc
	deadline time.Time // zero without a time limit
	// unbuffered stands in for the server's own decode time, which the counters give only for a lone request.
	unbuffered bool

	mu sync.Mutex
	span
	inFlight int
	used     usage
	held     func() // finishes a lone request, once its counters are known
}

// execute sends every request that speceval makes, whatever the schedule. Its error is the context's or the
// job's own, or says that the counters could not be read beforehand.
func (s *Server) execute(ctx context.Context, j job) (span, error) {
	before, err := s.counters.opening(ctx, j.Alone && j.purpose == measuring)
	if err != nil {
		return span{}, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	x := &execution{job: j, server: s, stop: stop, unbuffered: s.seen.decode && !s.seen.buffered}
	x.used.shared = !j.Alone && j.purpose == measuring
	if j.Alone {
		x.dispatch(ctx)
	} else if x.lag, err = watchLag(func() { x.dispatch(ctx) }); err != nil {
		return x.span, err
	}
	if x.used.requests > 0 && len(s.counters.endpoints) > 0 && ctx.Err() == nil {
		x.counted, x.auditErr = s.counters.settle(ctx, before, x.used)
	}
	if x.held != nil {
		x.held()
	}
	return x.span, context.Cause(ctx)
}

// dispatch sends each request at its arrival, or when there is room, and waits for them all.
func (x *execution) dispatch(ctx context.Context) {
	slots := make(chan struct{}, cmp.Or(x.Concurrency, MaxInFlight))
	var requests sync.WaitGroup
	start := time.Now()
	open := ctx
	if x.MaxDuration > 0 {
		x.deadline = start.Add(x.MaxDuration)
		var cancel context.CancelFunc
		open, cancel = context.WithDeadline(ctx, x.deadline)
		defer cancel()
	}
	for i, offset := range x.arrivals() {
		arrival := start.Add(offset)
		if wait := time.Until(arrival); wait > 0 && sleep(ctx, wait) != nil {
			break
		}
		// An arrival from before the time limit may still go just after it, unless others are waiting.
		mayGo := open.Err() == nil || (x.Rate > 0 && x.unsent == 0)
		if mayGo && acquire(open, slots) {
			if x.hasEnough() {
				break
			}
			if x.Rate == 0 {
				arrival = time.Now()
			}
			x.sent++
			requests.Go(func() {
				defer func() { <-slots }()
				x.converse(ctx, i, arrival)
			})
			continue
		}
		if x.Rate == 0 || ctx.Err() != nil {
			break
		}
		x.unsent++
	}
	requests.Wait()
	_ = sleep(ctx, time.Until(start.Add(x.shortestSpan(x.sent)))) // the caller sees ctx
	x.started, x.ended = start.UTC(), start.UTC().Add(time.Since(start))
}

// acquire takes a slot, waiting for one until open ends. A free slot is taken even after that.
func acquire(open context.Context, slots chan<- struct{}) bool {
	select {
	case slots <- struct{}{}:
		return true
	default:
	}
	select {
	case slots <- struct{}{}:
		return true
	case <-open.Done():
		return false
	}
}

func (x *execution) hasEnough() bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.enough != nil && x.enough(x.sent)
}

func (x *execution) pastDeadline() bool { return !x.deadline.IsZero() && time.Now().After(x.deadline) }

// converse sends one arrival's turns, each once the one before has been answered.
func (x *execution) converse(ctx context.Context, i int, arrival time.Time) {
	for q, more := x.question(i), true; more; arrival = time.Now() {
		answer := x.send(ctx, i, q, arrival)
		if answer == nil || x.followUp == nil || x.pastDeadline() {
			return
		}
		q, more = x.followUp(i, q, *answer)
	}
}

// send gives the record of a request that succeeded, unless it was alone.
func (x *execution) send(ctx context.Context, i int, q client.Question, arrival time.Time) *specdecode.Record {
	x.mu.Lock()
	x.inFlight++
	x.peak = max(x.peak, x.inFlight)
	x.mu.Unlock()

	reply, err := x.server.Client.Ask(ctx, x.template, q)
	if x.Alone && err == nil {
		x.used.add(reply, true)
		var naming sync.WaitGroup // beside the scrape, so that the server waits for only one of the two
		naming.Go(func() { x.server.nameTokens(ctx, x.template, reply) })
		x.held = func() {
			naming.Wait()
			x.deliver(x.loneOutcome(q, reply, arrival))
		}
		return nil
	}
	if err == nil {
		reply.Unbuffered = x.unbuffered
	}
	o := newOutcome(q, arrival, reply, nil, err)
	o.index = i
	if o.err == nil {
		adjustForLoad(&o.record, reply, arrival)
	}

	x.mu.Lock()
	defer x.mu.Unlock()
	x.inFlight--
	if x.pastDeadline() {
		x.drained++
	}
	x.deliver(o)
	if o.err != nil {
		return nil
	}
	x.used.add(reply, false)
	return &o.record
}

// nameTokens has the server spell out a speculating reply's tokens, for its trace.
func (s *Server) nameTokens(ctx context.Context, t *client.Template, reply *client.Reply) {
	if t.Traced && s.Setup().Speculation != specdecode.SpeculationOff && reply.Tokens != nil &&
		reply.StepTokens() != nil {
		s.Client.NameTokens(ctx, reply)
	}
}

// loneOutcome joins a reply with the counters around it.
func (x *execution) loneOutcome(q client.Question, reply *client.Reply, sent time.Time) outcome {
	err := x.auditErr
	_, foreign := errors.AsType[foreignError](err)
	// Beside another client, a reply's own statistics are still exact, and only its timings suffer.
	if x.purpose == inspecting || foreign && (reply.Spec != nil || x.purpose == warming) {
		err = nil
	}
	if reply.Tokens == nil && x.counted != nil && x.counted.Count(scrape.Requests) != nil {
		reply.Tokens = x.counted.Count(scrape.Tokens)
	}
	o := newOutcome(q, sent, reply, x.counted, err)
	if foreign {
		o.record.Flags = append(o.record.Flags, specdecode.ForeignTraffic)
	}
	if o.err == nil && x.template.Traced {
		reply.Trace(&o.record)
	}
	return o
}

func (x *execution) deliver(o outcome) {
	var err error
	if o.err == nil && x.purpose != inspecting {
		x.server.validator.Mark(&o.record, o.prompt.Tools, o.prompt.ToolChoice)
		err = x.server.learn(o.reply, o.record, x.purpose == warming && x.template.Request.Greedy())
	}
	if err = cmp.Or(err, x.yield(o)); err != nil {
		x.stop(err)
	}
}

var errNoUsage = &client.Error{Cause: client.NoUsage, Message: "the reply had no usage and no counter gave its " +
	"length, so its tokens cannot be counted (does a proxy drop stream_options? try --no-stream)"}

// newOutcome is a record if the reply can be believed, and otherwise a failure.
func newOutcome(q client.Question, sent time.Time, reply *client.Reply, counted *scrape.Delta, err error) outcome {
	if err == nil && reply.Tokens == nil {
		err = errNoUsage
	}
	if err == nil {
		record := newRecord(q, reply, counted)
		if err = record.Check(); err == nil {
			return outcome{prompt: q.Prompt, reply: reply, record: record}
		}
		err = &client.Error{
			Cause:   client.Malformed,
			Message: "the server's figures contradict each other: " + err.Error(),
		}
	}
	return outcome{prompt: q.Prompt, err: err, failure: &specdecode.Attempt{
		ID: q.Prompt.ID, Category: q.Prompt.Category, Turn: len(q.History),
		Started: sent.UTC().Truncate(time.Millisecond), Code: codeFor(err), Reason: err.Error(),
	}}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

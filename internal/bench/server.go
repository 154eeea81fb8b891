// Package bench sends prompts on a schedule, proves the counters around them clean, and hands
// each record to its caller.
package bench

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"time"

	"speceval/internal/access"
	"speceval/internal/client"
	"speceval/internal/engine"
	"speceval/scrape"
	"speceval/specdecode"
	"speceval/specdecode/structured"
)

// Address is how to reach a server, and how long to wait for it.
type Address struct {
	URL         *url.URL
	Access      *access.Access
	Model       string     // empty: the served one
	MetricsURLs []*url.URL // empty: the engine's own
	NoMetrics   bool
	Patience    Patience
}

// Patience is how long to wait for a server in each kind of trouble.
type Patience struct {
	Start   time.Duration // for a server that is starting or restarting
	Silence time.Duration // for the next part of a reply
	Lag     time.Duration // for counters to catch up with a reply
	Gauge   time.Duration // for our own request to leave the gauges
	Quiet   time.Duration // for other clients to finish, before a repeat
	Recover time.Duration // for a server that stopped answering, if that is longer than Start
}

// DefaultPatience suits a real server.
var DefaultPatience = Patience{
	Silence: 5 * time.Minute, Lag: 5 * time.Second, Gauge: 250 * time.Millisecond,
	Quiet: 15 * time.Second, Recover: 5 * time.Second,
}

// NewAddress gives a server's origin the credentials.
func NewAddress(rawURL string, credentials *access.Access) (Address, error) {
	u, err := credentials.Parse(rawURL)
	if err == nil {
		credentials.Trust(u)
	}
	return Address{URL: u, Access: credentials, Patience: DefaultPatience}, err
}

// Options says how to reach a server and what to ask it.
type Options struct {
	Address
	Request specdecode.Request
	Traced  bool // keep what each step gave
	// Earlier has the set-ups that earlier records came from, as far as each was known. The server must match all.
	Earlier []specdecode.Setup
	Note    func(message string) // says what a wait is for
}

// Server is what is known of a server. Each reply can add to that.
type Server struct {
	Options
	Client   *client.Client
	Template *client.Template
	Info     specdecode.Server
	Unused   bool // its counters showed that it had written nothing when we came

	counters  *auditor
	validator *structured.Validator
	seen      supplied
	restarted bool
	unheard   bool // it has restarted, and not replied since
}

// ChangedError means that the server is not the set-up that earlier records came from.
type ChangedError struct {
	Change    string
	Restarted bool // it changed while we measured it
}

func (e ChangedError) Error() string {
	if !e.Restarted {
		return "its " + e.Change
	}
	return fmt.Sprintf("%s: the server came back different (its %s), so its figures cannot join the earlier ones",
		specdecode.ServerRestarted, e.Change)
}

// Connect learns what the server is, without generating anything.
func Connect(ctx context.Context, o Options) (*Server, error) {
	s := &Server{Options: o, Client: client.New(o.URL, o.Access, o.Patience.Silence)}
	s.validator = structured.New(o.Request)
	s.counters = &auditor{Address: o.Address, note: o.Note, known: map[url.URL]*scrape.Endpoint{}}
	if o.Patience.Start > 0 {
		if err := s.await(ctx, o.Patience.Start); err != nil {
			return nil, err
		}
	}
	err := s.identify(ctx)
	s.Unused = s.counters.unused()
	if cause := client.CauseOf(err); cause == client.Connection || cause == "http_503" {
		err = fmt.Errorf("%w\n  Start the server or correct its address; --wait 5m waits for one that is starting", err)
	}
	if err == nil {
		s.Template, err = s.Client.Template(o.Request, o.Traced)
	}
	return s, err
}

// Setup is what is being measured.
func (s *Server) Setup() specdecode.Setup {
	return specdecode.NewSetup(s.Client.Model, s.Info, nil, nil)
}

// revise is the one way in which Info changes, so that nothing is learnt without being held against Earlier.
func (s *Server) revise(change func(*specdecode.Server)) error {
	change(&s.Info)
	aspects := specdecode.OfAnything
	if s.unheard { // drafts outrank a server's word, and there have been none yet
		aspects &^= specdecode.OfSpeculation
	}
	for _, earlier := range s.Earlier {
		if d := earlier.Difference(s.Setup(), aspects); d != nil {
			return ChangedError{d.Change(), s.restarted}
		}
	}
	return nil
}

func (s *Server) identify(ctx context.Context) error {
	models, err := s.Client.Identify(ctx)
	if err != nil {
		return err
	}
	if s.Client.Engine, err = s.counters.find(ctx, s.Client); err != nil {
		return err
	}
	info, err := s.Client.ChooseModel(models, s.Model)
	if err != nil {
		return err
	}
	s.Client.Describe(ctx, &info)
	s.counters.describe(&info)
	return s.revise(func(known *specdecode.Server) { *known = info })
}

// learn takes in what a reply reveals of the server. A probe is a greedy warm-up.
func (s *Server) learn(reply *client.Reply, record specdecode.Record, probe bool) error {
	if !s.Traced && record.StepsSource == specdecode.FromStream { // a load test's levels do not estimate steps
		record.Steps = nil
	}
	s.seen.add(record)
	s.unheard = false
	return s.revise(func(info *specdecode.Server) {
		if s.Client.Engine != engine.Generic { // hosted APIs change theirs from one reply to the next
			info.Fingerprint = cmp.Or(info.Fingerprint, reply.Fingerprint)
		}
		info.K = max(info.K, reply.K)
		if record.Drafted() {
			info.Speculating = new(true)
		}
		const mostProbes = 8
		repeatable := record.Spec != nil && !record.Has(specdecode.ForeignTraffic)
		if probe && repeatable && len(info.Probes) < mostProbes {
			info.Probes = append(info.Probes, specdecode.NewProbe(record))
		}
	})
}

// await polls until the server and the metrics that the user named answer.
func (s *Server) await(ctx context.Context, limit time.Duration) error {
	deadline := time.Now().Add(limit)
	for first := true; ; first = false {
		err := cmp.Or(s.Client.Ping(ctx), s.counters.ping(ctx))
		if err == nil || client.Rejected(err) {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%w (waited %s; see --wait)", err, limit)
		}
		if first {
			s.Note(fmt.Sprintf("waiting up to %s for %s", limit, s.Client.Address()))
		}
		if err := sleep(ctx, min(limit/10, 500*time.Millisecond)); err != nil {
			return err
		}
	}
}

package bench

import (
	"context"
	"net/url"
	"time"

	"speceval/internal/access"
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

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

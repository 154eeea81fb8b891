// Package scrape reads a server's Prometheus metrics, and turns two readings into the work between them.
package scrape

import (
	"fmt"
	"slices"

	"github.com/prometheus/common/model"
)

// Quantity is something that an engine may count.
type Quantity int

const (
	Drafts         Quantity = iota // verify steps
	DraftTokens                    // draft tokens proposed
	Accepted                       // draft tokens kept
	AcceptedPerPos                 // the same, with a position label
	Requests                       // finished requests
	Tokens                         // generated tokens
	FirstTokens                    // requests that have had their first token
	Steps                          // decode steps, with or without a draft, for each request
	DecodeSeconds                  // time in those steps
	ForwardPasses                  // steps and prompt batches, shared by running requests
	LiveTokens                     // decoded tokens, where Tokens moves only as a request ends
	Running                        // a gauge of requests
	Waiting                        // a gauge of requests
	quantities
)

// IsGauge reports whether the quantity may fall.
func (q Quantity) IsGauge() bool { return q == Running || q == Waiting }

// Series selects a quantity's samples, which are then summed.
type Series struct {
	Name         string // as exposed, with any _total, _count or _sum
	Label, Value string // if set, only samples with this label value
	RankLabel    string // if set, samples that agree on this label repeat one worker's count
}

// Dialect is one engine's metrics.
type Dialect struct {
	Engine        string
	Prefix        string
	PositionLabel string
	Series        map[Quantity]Series

	// Lazy engines expose a counter only once it has counted, so absence says nothing about speculation.
	Lazy bool
	// ExactGauges say truly whether a request is in flight. Other engines' gauges can be stale.
	ExactGauges bool
	// LateDrafts may be counted after the request is, so a reading must be seen twice.
	LateDrafts bool
	// RoundedFrom is the value from which the engine prints too few digits, or 0.
	RoundedFrom float64
	// SmallestBatch is how many prompt tokens are sure to take only one of ForwardPasses.
	SmallestBatch int

	// ObsoleteMarks are series that only an old engine has, whose counters have today's names and another
	// meaning. Obsolete is why such a page is refused.
	ObsoleteMarks []string
	Obsolete      string
	// FrontEnd, if set, says where the counters are: a page with this Prefix has none of its own.
	FrontEnd string
	// Samples with this label value, in any engine's series, count work that another worker counts too.
	RepeatLabel, RepeatValue string
}

// Dialects is the engines that a page may be of.
type Dialects []*Dialect

// repeated reports whether a sample's work is counted elsewhere too.
func (all Dialects) repeated(sample *model.Sample) bool {
	return slices.ContainsFunc(all, func(d *Dialect) bool {
		return d.RepeatLabel != "" && string(sample.Metric[model.LabelName(d.RepeatLabel)]) == d.RepeatValue
	})
}

func (d *Dialect) obsoleteError() error { return fmt.Errorf("%w: %s", ErrUnusable, d.Obsolete) }

// FrontEndError is the ErrUnusable of a page that belongs to a front end, whose workers have the counters.
type FrontEndError struct{ Dialect *Dialect }

func (e FrontEndError) Error() string { return fmt.Sprintf("%v: %s", ErrUnusable, e.Dialect.FrontEnd) }
func (e FrontEndError) Unwrap() error { return ErrUnusable }

// Package engine has a file for each kind of server: how it is recognised, what it is sent, how its statistics
// and counters are read, and what to tell a user who lacks them.
package engine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"speceval/scrape"
	"speceval/specdecode"
	"speceval/specdecode/verify"
)

// Engine is one kind of server's contract.
type Engine struct {
	Name string

	OwnedBy []string // in /v1/models
	// ListsLike, if set, recognises a server by the owners that it lists, when nothing else has.
	ListsLike    func(owners []string) bool
	DefaultModel string // what to ask for when the user names no model
	AnyModel     bool   // it may serve models that it does not list
	// Describe, if set, adds what the server says of itself. A route that is missing or closed gives no value.
	// It takes only the fields that it names, since the rest of such a page can hold the server's keys.
	Describe func(get func(route string) gjson.Result, server *specdecode.Server)

	Takes  Fields
	Always map[string]json.RawMessage // sent with every request
	// CacheOff is set if one of Always turns the prefix cache off.
	CacheOff bool
	Tokenize bool // /tokenize takes messages

	Chunk           Chunk
	EveryStepDrafts bool
	// ReadStats, if set, finds the response's own statistics in one of a reply's closing events.
	ReadStats func(event []byte) Stats

	// PlainSampling turns off the cut-offs and penalties beyond OpenAI's, for which a model can have defaults.
	// It is nil if that is not known.
	PlainSampling map[string]json.RawMessage
	Tempered      bool       // by default, its logprobs are taken after the temperature
	FreshSeeds    bool       // requests without a seed are known to draw different random numbers
	Rescoring     *Rescoring // nil if it cannot rate given tokens

	MetricsPath string          // empty if it has none
	Metrics     *scrape.Dialect // Engine is filled in

	MetricsHint string // how to turn metrics on
	StatsHint   string // how to get acceptance into each response
	// DraftSetting, if set, says how a drafter is given a draft length, and NoDraftSetting how it is turned off.
	DraftSetting   func(k int, method string) string
	NoDraftSetting string
}

// Fields are the request fields that an engine accepts beyond OpenAI's. It is sent no others.
type Fields struct{ TemplateKwargs, IgnoreEOS, CacheSalt, ContinuousUsage, TokenIDs bool }

// Rescoring is how an engine rates given tokens by a prefill.
type Rescoring struct {
	// PromptIDs and ReplyIDs are where a reply's first event has its token ids, with return_token_ids.
	// ReplyIDs is set only for an engine that has them there, and then the reply cannot be streamed.
	PromptIDs, ReplyIDs string

	Route   string
	Request func(model string, prompt, reply []int) (body string)
	// Read gives a rating for each token of the reply, with the likeliest token in its Top, or else nil.
	Read func(answer gjson.Result, reply []int) []verify.Token
}

// Chunk is what one chunk of a stream holds. It is 0 if that varies.
type Chunk int

const (
	Step Chunk = iota + 1 // unless the server lags, and merges some
	Token
)

// IsolatesCache reports whether a request can be kept from the prefix cache without changing its prompt.
func (e *Engine) IsolatesCache() bool { return e.Takes.CacheSalt || e.CacheOff }

// Setting says how the engine is given a draft length, or with k = 0 told not to speculate.
func (e *Engine) Setting(k int, method string) string {
	switch {
	case k == 0:
		return cmp.Or(e.NoDraftSetting, "speculation off")
	case e.DraftSetting == nil:
		return fmt.Sprintf("a draft length of %d", k)
	}
	return e.DraftSetting(k, method)
}

// Generic is any other server that speaks OpenAI's chat protocol. It gets ignore_eos only when the user asks.
var Generic = &Engine{
	Name: "openai-compatible", AnyModel: true, MetricsHint: "if its workers have metrics, give them as --metrics-url",
}

var engines []*Engine

// register is called by each engine's file as the program starts.
func register(e *Engine) {
	if e.Metrics != nil {
		e.Metrics.Engine = e.Name
	}
	engines = append(engines, e)
}

func find(match func(*Engine) bool) *Engine {
	if i := slices.IndexFunc(engines, match); i >= 0 {
		return engines[i]
	}
	return Generic
}

// Named gives the engine of that name, or Generic.
func Named(name string) *Engine { return find(func(e *Engine) bool { return e.Name == name }) }

// ByOwner gives the engine that lists its models under an owner, or Generic.
func ByOwner(owner string) *Engine {
	return find(func(e *Engine) bool { return slices.Contains(e.OwnedBy, owner) })
}

// ByList is the last resort, for a server that neither its owner nor its metrics have named.
func ByList(owners []string) *Engine {
	return find(func(e *Engine) bool { return e.ListsLike != nil && e.ListsLike(owners) })
}

// Dialects is every engine's metrics.
func Dialects() (all scrape.Dialects) {
	for _, e := range engines {
		if e.Metrics != nil {
			all = append(all, e.Metrics)
		}
	}
	return all
}

// MetricsPaths lists where the engine's counters may be. An unknown server is asked for /metrics last, since
// an engine that has its counters elsewhere may serve something there that must not be read.
func (e *Engine) MetricsPaths() []string {
	const usual = "metrics"
	var paths []string
	for _, other := range engines {
		if other.MetricsPath != "" && (other == e || (e == Generic && other.MetricsPath != usual)) {
			paths = append(paths, other.MetricsPath)
		}
	}
	if e == Generic {
		paths = append(paths, usual)
	}
	return paths
}

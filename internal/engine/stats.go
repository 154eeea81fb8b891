package engine

import (
	"cmp"
	"encoding/json"

	"github.com/tidwall/gjson"

	"speceval/specdecode"
)

// Stats is what a response says of its own decoding. What it does not say is zero.
type Stats struct {
	Spec          *specdecode.Counts
	K             int
	DecodeSeconds float64 // by the server's clock
}

// AddStats adds what one event says. It tries every engine's form, since a gateway can hide which is behind it.
func (s *Stats) AddStats(event []byte) {
	for _, e := range engines {
		if e.ReadStats != nil {
			found := e.ReadStats(event)
			*s = Stats{cmp.Or(found.Spec, s.Spec), cmp.Or(found.K, s.K), cmp.Or(found.DecodeSeconds, s.DecodeSeconds)}
		}
	}
}

// statsKeys says where an engine puts a request's counts: in which object, and under which names.
type statsKeys struct{ object, drafts, draftTokens, accepted, histogram, k string }

// read gives no counts if a name is missing: these shapes are experimental, and a renamed count is not 0.
func (keys statsKeys) read(event []byte) Stats {
	object := gjson.GetBytes(event, keys.object)
	stats := Stats{K: int(object.Get(keys.k).Int())}
	drafts, proposed, accepted := object.Get(keys.drafts), object.Get(keys.draftTokens), object.Get(keys.accepted)
	if drafts.Type != gjson.Number || proposed.Type != gjson.Number || accepted.Type != gjson.Number {
		return stats
	}
	var histogram []int
	for _, steps := range object.Get(keys.histogram).Array() {
		histogram = append(histogram, int(steps.Int()))
	}
	stats.Spec = &specdecode.Counts{
		Drafts: new(int(drafts.Int())), DraftTokens: int(proposed.Int()), Accepted: int(accepted.Int()),
		AcceptedPerPos: specdecode.PositionsFromHistogram(histogram), Source: specdecode.FromResponse,
	}
	return stats
}

// lastOf gives the last n items of a JSON list, or nil if it has fewer.
func lastOf(list gjson.Result, n int) []gjson.Result {
	if items := list.Array(); len(items) >= n {
		return items[len(items)-n:]
	}
	return nil
}

// jsonText is for values that cannot fail to encode.
func jsonText[T any](value T) []byte {
	text, _ := json.Marshal(value)
	return text
}

package engine

import (
	"github.com/tidwall/gjson"

	"speceval/specdecode"
)

func init() {
	register(&Engine{
		Name: "candle-vllm", OwnedBy: []string{"candle-vllm"},
		Describe: func(_ func(string) gjson.Result, s *specdecode.Server) { s.Speculating = new(false) },
		Takes:    Fields{IgnoreEOS: true}, Chunk: Token, MetricsHint: "it has none",
	})
}

package engine_test

import "testing"

func TestCandle(t *testing.T) {
	contract{
		routes: ownedBy("candle-vllm"), engine: "candle-vllm", fields: "ignore_eos", warning: "does not speculate",
	}.check(t)
}

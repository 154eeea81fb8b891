package engine_test

import "testing"

func TestMLX(t *testing.T) {
	contract{
		routes: map[string]string{"/v1/models": `{"data":[{"id":"cached"},{"id":"other"}]}`},
		engine: "mlx-lm", model: "default_model", warning: "reports nothing",
	}.check(t)
}

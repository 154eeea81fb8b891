package engine_test

import "testing"

func TestDynamo(t *testing.T) {
	c := contract{
		routes: ownedBy("x", "/metrics", "dynamo_frontend_requests_total 1\n"),
		engine: "dynamo", fields: "cache_salt ignore_eos", warning: "DYN_SYSTEM_PORT",
	}
	t.Run("the front end", c.check)

	c.metricsPath, c.metrics, c.spec, c.steps, c.warning = "/worker", vllmPage, fromCounters, "3", ""
	t.Run("its workers", c.check)
}

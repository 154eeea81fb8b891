package engine

import "speceval/scrape"

func init() {
	register(&Engine{
		Name: "dynamo", OwnedBy: []string{"nvidia"}, Takes: Fields{IgnoreEOS: true, CacheSalt: true},
		Metrics: &scrape.Dialect{
			Prefix:   "dynamo_frontend_",
			FrontEnd: "this is Dynamo's front end; give each worker's DYN_SYSTEM_PORT as a --metrics-url",
			// A prefill worker counts each request, and its first token, a second time.
			RepeatLabel: "dynamo_component", RepeatValue: "prefill",
		},
		MetricsHint: "start the workers with DYN_SYSTEM_PORT, and give each as a --metrics-url",
	})
}

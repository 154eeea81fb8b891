package toy

import (
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// metrics are one engine's series, under vLLM's names.
type metrics struct {
	handler          http.Handler
	promptTokens     prometheus.Counter
	generationTokens prometheus.Counter
	finished         *prometheus.CounterVec
	stepSeconds      prometheus.Histogram

	// These exist only with speculation.
	drafts      prometheus.Counter
	draftTokens prometheus.Counter
	accepted    prometheus.Counter
	acceptedAt  []prometheus.Counter // by draft position
}

func newMetrics(config Config, running *atomic.Int64) *metrics {
	registry := prometheus.NewRegistry()
	promauto.With(registry).NewGauge(prometheus.GaugeOpts{
		Name: "process_start_time_seconds", Help: "When the engine started, in Unix seconds.",
	}).SetToCurrentTime()

	labels := prometheus.Labels{"model_name": config.Model, "engine": "0"}
	vllm := promauto.With(prometheus.WrapRegistererWithPrefix("vllm:", prometheus.WrapRegistererWith(labels, registry)))
	counter := func(name, help string) prometheus.Counter {
		return vllm.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	vllm.NewGaugeFunc(prometheus.GaugeOpts{Name: "num_requests_running", Help: "Requests being answered."},
		func() float64 { return float64(running.Load()) })
	vllm.NewGauge(prometheus.GaugeOpts{Name: "num_requests_waiting", Help: "Always 0: the engine has no queue."})

	m := &metrics{
		handler:          promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true}),
		promptTokens:     counter("prompt_tokens_total", "Prompt tokens read."),
		generationTokens: counter("generation_tokens_total", "Tokens written."),
		finished: vllm.NewCounterVec(prometheus.CounterOpts{
			Name: "request_success_total", Help: "Finished requests.",
		}, []string{"finished_reason"}),
		stepSeconds: vllm.NewHistogram(prometheus.HistogramOpts{
			Name: "inter_token_latency_seconds", Help: "Time of each decode step.",
			Buckets: []float64{0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.75,
				1, 2.5, 5, 7.5, 10, 20, 40, 80},
		}),
	}
	for _, reason := range []string{finishStop, finishLength, "abort", "error", "repetition"} {
		m.finished.WithLabelValues(reason)
	}
	if config.K == 0 {
		return m
	}
	m.drafts = counter("spec_decode_num_drafts_total", "Drafts verified.")
	m.draftTokens = counter("spec_decode_num_draft_tokens_total", "Tokens drafted.")
	m.accepted = counter("spec_decode_num_accepted_tokens_total", "Draft tokens accepted.")
	byPosition := vllm.NewCounterVec(prometheus.CounterOpts{
		Name: "spec_decode_num_accepted_tokens_per_pos_total", Help: "Draft tokens accepted at each position.",
	}, []string{"position"})
	for position := range config.K {
		m.acceptedAt = append(m.acceptedAt, byPosition.WithLabelValues(strconv.Itoa(position)))
	}
	return m
}

// recordStep counts one decode step.
func (m *metrics) recordStep(took time.Duration, drafted, accepted int) {
	m.stepSeconds.Observe(took.Seconds())
	if drafted == 0 {
		return
	}
	m.drafts.Inc()
	m.draftTokens.Add(float64(drafted))
	m.accepted.Add(float64(accepted))
	for _, counter := range m.acceptedAt[:accepted] {
		counter.Inc()
	}
}

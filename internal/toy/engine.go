// Package toy is a small inference engine that speaks vLLM's chat and metrics protocol.
//
// It really speculates: a small n-gram model drafts tokens and a larger one verifies them. Only
// the time that a step takes is modelled. Its text has the look of its corpus and no meaning.
package toy

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"
)

const (
	maxModelLen       = 8192
	maxRequestBytes   = 4 << 20
	defaultDraftOrder = 3
)

// Config describes an engine. Zero durations mean no waiting.
type Config struct {
	Model      string        // served name; default "toy"
	K          int           // draft length; 0 is no speculation, and then no spec counters exist
	DraftOrder int           // the drafter's n-gram order, 1 to 4; 0 means 3, and lower is weaker
	FirstToken time.Duration // time to the first token
	Step       time.Duration // the target's time for a step
	DraftToken time.Duration // added to a step for each drafted token
	// Crowding is the fraction of Step that a step grows by for each token position verified for
	// other running requests, so that speculation stops paying under load.
	Crowding      float64
	ResponseStats bool  // like vLLM's --per-request-spec-decode-metrics detailed
	Fault         Fault // none if empty

	// The model's own sampling defaults, which apply unless a request gives top_k or repetition_penalty.
	DefaultTopK    int
	DefaultPenalty float64 // nats taken off a token that the reply has used
}

// Engine is an http.Handler that serves one model. It is safe for concurrent use.
type Engine struct {
	config   Config
	language *language
	drafter  ngrams
	metrics  *metrics
	routes   *http.ServeMux
	running  atomic.Int64
}

// New builds an engine. A K or DraftOrder out of range is moved to the nearest valid value.
func New(config Config) *Engine {
	config.Model = cmp.Or(config.Model, "toy")
	config.K = max(config.K, 0)
	config.DraftOrder = min(max(cmp.Or(config.DraftOrder, defaultDraftOrder), 1), targetOrder)

	e := &Engine{config: config, language: sharedLanguage(), routes: http.NewServeMux()}
	if config.K > 0 {
		e.drafter = e.language.newDrafter(config.DraftOrder)
	}
	e.metrics = newMetrics(config, &e.running)

	e.routes.Handle("GET /metrics", e.metrics.handler)
	e.routes.HandleFunc("GET /health", func(http.ResponseWriter, *http.Request) {})
	e.routes.HandleFunc("GET /version", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, map[string]string{"version": "(imitated)"})
	})
	e.routes.HandleFunc("GET /v1/models", e.listModels)
	e.routes.Handle("POST /v1/chat/completions", post(e, e.chat))
	e.routes.Handle("POST /v1/completions", post(e, e.rescore))
	e.routes.Handle("POST /tokenize", post(e, e.tokenize))
	e.routes.Handle("POST /detokenize", post(e, e.detokenize))
	return e
}

// ServeHTTP answers vLLM's routes.
func (e *Engine) ServeHTTP(w http.ResponseWriter, r *http.Request) { e.routes.ServeHTTP(w, r) }

func (e *Engine) listModels(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, modelList{Object: "list", Data: []modelCard{{
		ID: e.config.Model, Object: "model", Created: time.Now().Unix(), OwnedBy: "vllm",
		Root: e.config.Model, MaxModelLen: maxModelLen,
	}}})
}

// post reads a request, checks the model that it names and serves it, or writes the refusal.
func post[R interface{ model() string }](
	e *Engine, serve func(http.ResponseWriter, *http.Request, R) *refusal,
) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request R
		refused := readJSON(w, r, &request)
		if refused == nil {
			refused = e.checkModel(request.model())
		}
		if refused == nil {
			refused = serve(w, r, request)
		}
		if refused != nil {
			writeJSON(w, refused.Code, map[string]*refusal{"error": refused})
		}
	}
}

func (e *Engine) checkModel(name string) *refusal {
	if name == "" || name == e.config.Model {
		return nil
	}
	return &refusal{
		Message: fmt.Sprintf("The model `%s` does not exist. Valid aliases: %s.", name, e.config.Model),
		Type:    "NotFoundError", Param: new("model"), Code: http.StatusNotFound,
	}
}

func readJSON(w http.ResponseWriter, r *http.Request, into any) *refusal {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		refused := badRequest("", "The request is larger than %d bytes.", maxRequestBytes)
		refused.Code = http.StatusRequestEntityTooLarge
		return refused
	}
	if err == nil {
		err = json.Unmarshal(body, into)
	}
	if err != nil {
		return badRequest("", "The request cannot be read: %v.", err)
	}
	return nil
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // it fails only when the client has left
}

package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	json "github.com/goccy/go-json"

	"speceval/specdecode"
)

type listedModel struct {
	ID          string   `json:"id"`
	Aliases     []string `json:"aliases"`
	OwnedBy     string   `json:"owned_by"`
	Root        string   `json:"root"`
	Parent      string   `json:"parent"`
	MaxModelLen int      `json:"max_model_len"`
}

// Models is what a server lists.
type Models struct {
	Data []listedModel `json:"data"`
}

// listModels gives nothing, and no error, for a server that is up but has no list.
func (c *Client) listModels(ctx context.Context) (Models, error) {
	models, err := lookUp[Models](ctx, c, "v1/models", nil)
	if e, ok := errors.AsType[*Error](err); ok && (e.Cause == Malformed || e.Status == http.StatusInternalServerError ||
		e.Status == http.StatusNotImplemented || (Rejected(e) && e.Status != http.StatusUnauthorized)) {
		return Models{}, nil
	}
	return models, err
}

// Ping succeeds when the server is ready for requests.
func (c *Client) Ping(ctx context.Context) error {
	_, err := c.listModels(ctx)
	return err
}

// Identify sets Engine from the server's list of models.
func (c *Client) Identify(ctx context.Context) (Models, error) {
	models, err := c.listModels(ctx)
	if len(models.Data) > 0 {
		c.Engine = findEngine(func(e *Engine) bool { return slices.Contains(e.ownedBy, models.Data[0].OwnedBy) })
	}
	return models, err
}

// ChooseModel sets Model, once the metrics have had their say about Engine. wanted may be empty.
func (c *Client) ChooseModel(models Models, wanted string) (specdecode.Server, error) {
	// mlx-lm lists its whole download cache, without owners, and loads whichever model a request names.
	if c.Engine == Generic && len(models.Data) > 1 && models.Data[0].OwnedBy == "" {
		c.Engine, wanted = mlx, cmp.Or(wanted, "default_model")
	}
	model, err := c.choose(models.Data, wanted)
	c.Model, c.modelRoot = cmp.Or(wanted, model.ID), model.Root
	return specdecode.Server{ModelRoot: c.quote(model.Root), MaxModelLen: model.MaxModelLen}, err
}

func (c *Client) choose(models []listedModel, wanted string) (listedModel, error) {
	var names []string
	var served []listedModel // without adapters, aliases and mistral.rs's stand-in
	for _, m := range models {
		if wanted != "" && (m.ID == wanted || slices.Contains(m.Aliases, wanted)) {
			return m, nil
		}
		names = append(names, m.ID)
		isAlias := slices.ContainsFunc(served, func(first listedModel) bool { return m.Root != "" && m.Root == first.Root })
		if m.Parent == "" && !isAlias && (m.ID != "default" || len(models) == 1) {
			served = append(served, m)
		}
	}
	list := c.quote(strings.Join(names, ", "))
	switch {
	case wanted != "" && (c.Engine.anyModel || len(models) == 0):
		return listedModel{}, nil
	case wanted != "":
		return listedModel{}, badSetting(fmt.Sprintf("%s has no model %q; it serves %s", c.Address(), wanted, list))
	case len(served) == 0:
		return listedModel{}, badSetting(c.Address() + " does not list its models: check --target, or name the model with --model")
	case len(served) > 1:
		return listedModel{}, badSetting(fmt.Sprintf("%s serves several models: choose with --model from %s", c.Address(), list))
	}
	return served[0], nil
}

// serverInfo is all that is kept from the routes that describe a server. The rest can hold its keys.
type serverInfo struct {
	Version   string `json:"version"`
	BuildInfo string `json:"build_info"` // llama.cpp
	Build     struct {
		Version string `json:"version"` // mistral.rs
	} `json:"build"`

	VLLM struct {
		Speculation struct {
			Method    string `json:"method"`
			Model     string `json:"model"`
			K         int    `json:"num_speculative_tokens"`
			Rejection string `json:"rejection_sample_method"`
		} `json:"speculative_config"`
	} `json:"vllm_config"`

	Algorithm       json.RawMessage `json:"speculative_algorithm"` // SGLang; null without speculation
	DraftModel      string          `json:"speculative_draft_model_path"`
	DraftTokens     int             `json:"speculative_num_draft_tokens"`
	Depth           int             `json:"speculative_num_steps"`
	Branches        int             `json:"speculative_eagle_topk"`
	ThresholdSingle *float64        `json:"speculative_accept_threshold_single"`
	ThresholdSum    *float64        `json:"speculative_accept_threshold_acc"`
}

// Describe adds what the engine says of itself. A route that is missing or closed adds nothing.
func (c *Client) Describe(ctx context.Context, server *specdecode.Server) {
	server.Engine = c.Engine.Name
	if c.Engine.NeverSpeculates {
		server.Speculating = new(false)
	}
	for _, route := range c.Engine.infoPaths {
		if route == "slots" {
			slots, _ := lookUp[[]struct{ Speculative *bool }](ctx, c, route, nil)
			if len(slots) > 0 {
				server.Speculating = slots[0].Speculative
			}
		} else if info, err := lookUp[serverInfo](ctx, c, route, nil); err == nil {
			info.addTo(server)
		}
	}
	for _, text := range []*string{&server.Version, &server.Method, &server.DraftModel} {
		*text = c.quote(*text)
	}
}

func (info serverInfo) addTo(server *specdecode.Server) {
	server.Version = cmp.Or(server.Version, info.Version, info.BuildInfo, info.Build.Version)
	if spec := info.VLLM.Speculation; spec.Method != "" {
		server.Speculating, server.Method, server.K = new(true), spec.Method, spec.K
		if spec.Model != spec.Method {
			server.DraftModel = spec.Model
		}
		if spec.Rejection == "synthetic" || spec.Rejection == "fly" {
			server.Lossy = "rejection_sample_method is " + spec.Rejection
		}
	}
	if info.Algorithm != nil {
		server.Speculating = new(isSet(info.Algorithm))
	}
	if isSet(info.Algorithm) {
		server.Method, server.DraftModel = strings.ToLower(strings.Trim(string(info.Algorithm), `"`)), info.DraftModel
		server.K, server.Tree = max(info.DraftTokens-1, 0), info.Branches > 1
		if server.Tree {
			server.K = info.Depth
		}
		for _, threshold := range []*float64{info.ThresholdSingle, info.ThresholdSum} {
			if threshold != nil && *threshold < 1 {
				server.Lossy = "a speculative_accept_threshold is below 1"
			}
		}
	}
}

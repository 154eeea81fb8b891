package client

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	json "github.com/goccy/go-json"
	"github.com/tidwall/gjson"

	"speceval/internal/engine"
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
	if e, ok := errors.AsType[*Error](err); ok && e.meansNoSuchRoute() {
		return Models{}, nil
	}
	return models, err
}

func (e *Error) meansNoSuchRoute() bool {
	return e.Cause == Malformed || (Rejected(e) && e.Status != http.StatusUnauthorized) ||
		e.Status == http.StatusInternalServerError || e.Status == http.StatusNotImplemented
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
		c.Engine = engine.ByOwner(models.Data[0].OwnedBy)
	}
	return models, err
}

// ChooseModel sets Model, and is called after the metrics have been tried for Engine. wanted may be empty.
func (c *Client) ChooseModel(models Models, wanted string) (specdecode.Server, error) {
	var owners []string
	for _, m := range models.Data {
		owners = append(owners, m.OwnedBy)
	}
	if c.Engine == engine.Generic {
		c.Engine = engine.ByList(owners)
	}
	wanted = cmp.Or(wanted, c.Engine.DefaultModel)
	model, err := c.choose(models.Data, wanted)
	c.Model, c.modelRoot = cmp.Or(wanted, model.ID), model.Root
	root := c.quote(specdecode.WithoutCredentials(model.Root))
	return specdecode.Server{ModelRoot: root, MaxModelLen: model.MaxModelLen}, err
}

func (c *Client) choose(models []listedModel, wanted string) (listedModel, error) {
	var names []string
	var served []listedModel // without adapters, aliases, or a "default" that stands for another
	for _, m := range models {
		if wanted != "" && (m.ID == wanted || slices.Contains(m.Aliases, wanted)) {
			return m, nil
		}
		names = append(names, m.ID)
		sameRoot := func(earlier listedModel) bool { return m.Root != "" && m.Root == earlier.Root }
		if m.Parent == "" && !slices.ContainsFunc(served, sameRoot) && (m.ID != "default" || len(models) == 1) {
			served = append(served, m)
		}
	}
	list := c.quote(strings.Join(names, ", "))
	switch {
	case wanted != "" && (c.Engine.AnyModel || len(models) == 0):
		return listedModel{}, nil
	case wanted != "":
		return listedModel{}, newError(BadSetting, "%s has no model %q; it serves %s", c.Address(), wanted, list)
	case len(served) == 0:
		return listedModel{}, newError(BadSetting,
			"%s does not list its models: check --target, or name the model with --model", c.Address())
	case len(served) > 1:
		return listedModel{}, newError(BadSetting,
			"%s serves several models: choose with --model from %s", c.Address(), list)
	}
	return served[0], nil
}

// Describe adds what the engine says of itself.
func (c *Client) Describe(ctx context.Context, server *specdecode.Server) {
	server.Engine = c.Engine.Name
	if c.Engine.Describe == nil {
		return
	}
	c.Engine.Describe(func(route string) gjson.Result {
		page, _ := lookUp[json.RawMessage](ctx, c, route, nil) // many servers keep these routes closed
		return gjson.ParseBytes(page)
	}, server)
	for _, text := range []*string{&server.Version, &server.Method, &server.DraftModel} {
		*text = c.quote(specdecode.WithoutCredentials(*text))
	}
}

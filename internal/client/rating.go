package client

import (
	"context"
	"maps"

	json "github.com/goccy/go-json"
	"github.com/tidwall/gjson"

	"speceval/specdecode"
	"speceval/specdecode/verify"
)

// RatingTemplate asks for replies that are drawn from the model's own distribution, with their logprobs. It keeps
// only how r streams and thinks: any other setting could shape the distribution, and would look like a fault.
func (c *Client) RatingTemplate(r specdecode.Request, forRescoring bool) (*Template, error) {
	extra := map[string]json.RawMessage{
		"logprobs": encode(true), "top_logprobs": encode(verify.Rivals),
		"top_p": encode(1), "frequency_penalty": encode(0), "presence_penalty": encode(0),
	}
	maps.Copy(extra, c.Engine.PlainSampling)
	if kwargs, given := r.ExtraBody["chat_template_kwargs"]; given {
		extra["chat_template_kwargs"] = kwargs
	}
	if rescoring := c.Engine.Rescoring; forRescoring && rescoring != nil {
		extra["return_token_ids"] = encode(true)
		r.Stream = r.Stream && rescoring.ReplyIDs == ""
	}
	return c.Template(specdecode.Request{
		MaxTokens: r.MaxTokens, Temperature: r.Temperature, Stream: r.Stream,
		ReasoningEffort: r.ReasoningEffort, ExtraBody: extra,
	}, true)
}

// TokenIDs gives those of the prompt, chat template included, and of each rated token. It is false if the server
// did not send them all.
func (r *Reply) TokenIDs() (prompt, reply []int, ok bool) {
	rescoring := r.Engine.Rescoring
	if rescoring == nil {
		return nil, nil, false
	}
	read := func(path string) (ids []int) {
		_ = json.Unmarshal([]byte(gjson.GetBytes(r.firstEvent, path).Raw), &ids) // what is missing stays nil
		return ids
	}
	prompt, reply = read(rescoring.PromptIDs), r.ids
	if rescoring.ReplyIDs != "" {
		reply = read(rescoring.ReplyIDs)
	}
	return prompt, reply, len(prompt) > 0 && len(reply) > 0 && len(reply) == len(r.Rated)
}

// Rescore has the server rate a reply's tokens by a prefill of them and their prompt.
func (c *Client) Rescore(ctx context.Context, prompt, reply []int) ([]verify.Token, error) {
	rescoring := c.Engine.Rescoring
	if rescoring == nil {
		return nil, newError(BadSetting, "it is not known how to have %s rate given tokens", c.Engine.Name)
	}
	ctx, cancel := context.WithTimeout(ctx, c.silence)
	defer cancel()
	answer, err := call[json.RawMessage](ctx, c, rescoring.Route, []byte(rescoring.Request(c.Model, prompt, reply)))
	if err != nil {
		return nil, err
	}
	if ratings := rescoring.Read(gjson.ParseBytes(answer), reply); ratings != nil {
		return ratings, nil
	}
	return nil, newError(Malformed, "/%s did not rate every token", rescoring.Route)
}

package client

import (
	"context"
	"encoding/json"
	"math"
	"strings"
	"unicode/utf8"

	"speceval/prompts"
	"speceval/specdecode"
	"speceval/specdecode/verify"
)

// NameTokens asks the server for the text of each token, unless logprobs gave it. It belongs outside anything that
// is timed.
func (c *Client) NameTokens(ctx context.Context, reply *Reply) {
	if reply.Rated == nil {
		reply.pieces = c.detokenize(ctx, reply.ids)
	}
}

// Trace adds where each step and token lies in the record's text, and each token's close rivals.
func (r *Reply) Trace(record *specdecode.Record) {
	output := record.Output()
	if r.reasonedLate || output != r.reasoning.String()+r.answer.String() {
		return
	}
	if record.StepTokens != nil {
		for _, chunk := range r.Chunks {
			record.StepBytes = append(record.StepBytes, int(chunk.Bytes))
		}
	}
	pieces := r.pieces
	for _, token := range r.Rated {
		pieces = append(pieces, token.Text)
	}
	sizes := align(pieces, output)
	if sizes != nil && r.Rated != nil {
		record.Rivals = closeRivals(r.Rated, sizes)
	}
	if len(sizes) == record.Tokens && record.StepTokens != nil {
		record.TokenBytes = sizes
	}
}

// align finds how many bytes of text each token gave, or nil if the pieces are not the text. A piece
// that is not in the text is a control token or part of a character.
func align(pieces []string, text string) []int {
	if len(pieces) == 0 {
		return nil
	}
	sizes := make([]int, len(pieces))
	slack := 0 // bytes that the unplaced pieces before this one may have given
	for i, piece := range pieces {
		skipped := -1
		if piece != "" && !strings.ContainsRune(piece, utf8.RuneError) {
			skipped = strings.Index(text[:min(len(text), slack+len(piece))], piece)
		}
		if skipped < 0 {
			slack = min(slack+max(len(piece), utf8.UTFMax), maxSlack)
			continue
		}
		if skipped > 0 {
			sizes[i-1] += skipped
		}
		sizes[i] = len(piece)
		text, slack = text[skipped+len(piece):], 0
	}
	if len(text) > slack {
		return nil
	}
	sizes[len(sizes)-1] += len(text)
	return sizes
}

// maxSlack keeps align linear, and its matches near.
const maxSlack = 1024

// closeRivals is nil if the server left some tokens unrated, as llama.cpp does accepted drafts.
func closeRivals(tokens []verify.Token, sizes []int) []specdecode.Rival {
	rivals, at := []specdecode.Rival{}, 0
	for i, chosen := range tokens {
		if len(chosen.Top) == 0 {
			return nil
		}
		passedChosen := false
		for _, other := range chosen.Top {
			gap := max(chosen.Logprob-other.Logprob, 0)
			if !passedChosen && other.Text == chosen.Text {
				passedChosen = true
			} else if gap <= specdecode.RivalGap {
				gap = math.Round(gap*1e4) / 1e4 // log probabilities are single precision
				rivals = append(rivals, specdecode.Rival{At: at, Chosen: chosen.Text, Token: other.Text, Gap: gap})
			}
		}
		at += sizes[i]
	}
	return rivals
}

type tokenizeRequest struct {
	Model            string            `json:"model"`
	Prompt           string            `json:"prompt,omitempty"`
	Messages         []prompts.Message `json:"messages,omitempty"`
	Tokens           []int             `json:"tokens,omitempty"`
	AddSpecialTokens bool              `json:"add_special_tokens"`
	TemplateKwargs   json.RawMessage   `json:"chat_template_kwargs,omitempty"`
}

type tokenizeAnswer struct {
	Count  int    `json:"count"`
	Tokens []int  `json:"tokens"`
	Prompt string `json:"prompt"`
}

// detokenize gives each token's text in one call, by putting a separator between them. It is nil
// if the server will not.
func (c *Client) detokenize(ctx context.Context, ids []int) []string {
	const separator = "\x1e"
	if len(ids) == 0 {
		return nil
	}
	c.separatorOnce.Do(func() {
		c.separator = c.callTokenizer(ctx, "tokenize", tokenizeRequest{Prompt: separator}).Tokens
	})
	if len(c.separator) == 0 {
		return nil
	}
	spaced := make([]int, 0, 2*len(ids))
	for _, id := range ids {
		spaced = append(spaced, c.separator[len(c.separator)-1], id)
	}
	answer := c.callTokenizer(ctx, "detokenize", tokenizeRequest{Tokens: spaced})
	if pieces := strings.Split(answer.Prompt, separator)[1:]; len(pieces) == len(ids) {
		return pieces
	}
	return nil
}

// CountTokens is a prompt's length with its chat template, or 0 if the server has no route to tell.
func (c *Client) CountTokens(ctx context.Context, t *Template, p prompts.Prompt) int {
	if !c.Engine.Tokenize {
		return 0
	}
	request := tokenizeRequest{Messages: p.Messages, TemplateKwargs: t.Fields["chat_template_kwargs"]}
	return c.callTokenizer(ctx, "tokenize", request).Count
}

// callTokenizer gives an empty answer if the server will not say.
func (c *Client) callTokenizer(ctx context.Context, route string, request tokenizeRequest) tokenizeAnswer {
	request.Model = c.Model
	answer, _ := lookUp[tokenizeAnswer](ctx, c, route, encode(request))
	return answer
}

package toy

import (
	"net/http"
	"strings"
)

type rescoreRequest struct {
	addressed
	Prompt         []token `json:"prompt"`
	PromptLogprobs *int    `json:"prompt_logprobs"`
}

type promptLogprob struct {
	Logprob float64 `json:"logprob"`
	Text    string  `json:"decoded_token"`
}

type rescoredChoice struct {
	PromptLogprobs []map[token]promptLogprob `json:"prompt_logprobs"`
}

// rescore is the part of /v1/completions that rates given tokens. The toy has a model only of replies, so it
// rates those after the last turn's heading.
func (e *Engine) rescore(w http.ResponseWriter, _ *http.Request, request rescoreRequest) *refusal {
	messages, prompt := e.language.splitChat(request.Prompt)
	if request.PromptLogprobs == nil || prompt == nil || len(request.Prompt) > maxModelLen {
		return badRequest("prompt", "This engine only gives prompt_logprobs, for the ids of a chat and its reply.")
	}
	d := decoder{
		target: e.language.targetFor(messages), promptSeed: hashTokens(prompt), topLogprobs: 1, seen: passageStart(),
	}
	positions := make([]map[token]promptLogprob, len(prompt))
	for _, id := range request.Prompt[len(prompt):] {
		candidates, unwritten := d.distribution(), id
		if id == endToken {
			unwritten = breakToken
		}
		out := d.write(candidates, rate(candidates, unwritten))
		best := out.topLogprobs[0]
		positions = append(positions, map[token]promptLogprob{
			best.id: {best.score, e.language.decode(best.id)}, id: {out.logprob, e.language.decode(id)},
		})
	}
	writeJSON(w, http.StatusOK, map[string][]rescoredChoice{"choices": {{positions}}})
	return nil
}

// splitChat undoes chatPrompt. prompt is the tokens before the reply, or nil if they are no chat.
func (l *language) splitChat(tokens []token) (messages []message, prompt []token) {
	turn := 0
	for at, id := range tokens {
		if id == startToken && at > 0 {
			_, text, _ := strings.Cut(l.decode(tokens[turn:at]...), "\n")
			messages, turn = append(messages, message{Content: content(text)}), at
		}
	}
	if end := turn + len(l.chatPrompt(nil)); turn > 0 && end <= len(tokens) {
		return messages, tokens[:end]
	}
	return nil, nil
}

package toy

import "net/http"

func (e *Engine) tokenize(w http.ResponseWriter, _ *http.Request, request tokenizeRequest) *refusal {
	tokens := []token{}
	// As in vLLM, a plain prompt gets the start token by default, and a chat has only its template's.
	addStart := request.Prompt != nil
	if request.AddSpecialTokens != nil {
		addStart = *request.AddSpecialTokens
	}
	if addStart {
		tokens = append(tokens, startToken)
	}
	switch {
	case request.Prompt != nil:
		tokens = e.language.encode(tokens, *request.Prompt)
	case len(request.Messages) > 0:
		tokens = append(tokens, e.language.chatPrompt(request.Messages)...)
	default:
		return badRequest("prompt", "Either prompt or messages is required.")
	}
	writeJSON(w, http.StatusOK, tokenizeResponse{Count: len(tokens), MaxModelLen: maxModelLen, Tokens: tokens})
	return nil
}

func (e *Engine) detokenize(w http.ResponseWriter, _ *http.Request, request detokenizeRequest) *refusal {
	for _, id := range request.Tokens {
		if _, known := e.language.text(id); !known {
			return badRequest("tokens", "Token id %d is out of vocabulary.", id)
		}
	}
	writeJSON(w, http.StatusOK, map[string]string{"prompt": e.language.decode(request.Tokens...)})
	return nil
}

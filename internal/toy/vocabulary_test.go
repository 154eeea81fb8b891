package toy

import (
	"slices"
	"testing"
)

func FuzzRoundTrip(f *testing.F) {
	for _, text := range []string{
		"", " ", "a  b\n\n\n  c ", "\x00\xff\x1e", "héllo 世界 🙂", " Zyzzyvas quizzically_42", codeCorpus,
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		l := sharedLanguage()
		if got := l.decode(l.encode(nil, text)...); got != text {
			t.Errorf("%q came back as %q", text, got)
		}
	})
}

func TestTokenizeRoutes(t *testing.T) {
	e := New(Config{})
	for text, count := range map[string]int{
		"": 0, "\u001e": 1, " the people": 2, " zebra jazz": 2, " zeppelin": 2, "世": 3, "a\u001e\u001eb": 4,
	} {
		plain := call[tokenizeResponse](t, e, "/tokenize", fields{"prompt": text, "add_special_tokens": false})
		marked := call[tokenizeResponse](t, e, "/tokenize", fields{"prompt": text})
		if plain.Count != count || len(plain.Tokens) != count || marked.Count != count+1 {
			t.Errorf("%q: %+v, and by default %+v; want %d tokens and one more", text, plain, marked, count)
		}
		if got := call[map[string]string](t, e, "/detokenize", fields{"tokens": marked.Tokens})["prompt"]; got != text {
			t.Errorf("%q came back as %q", text, got)
		}
	}
	chat := call[tokenizeResponse](t, e, "/tokenize", asking("Hello there", nil))
	reply := ask(t, e, "Hello there", fields{"return_token_ids": true})
	if chat.Count != reply.Usage.PromptTokens || !slices.Equal(chat.Tokens, reply.PromptTokenIDs) {
		t.Errorf("/tokenize gives %v, and the chat used %v", chat.Tokens, reply.PromptTokenIDs)
	}
}

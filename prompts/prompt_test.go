package prompts

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
)

func TestHashIsPinned(t *testing.T) {
	const want = "66b476ee87657875"
	sum := sha256.Sum256([]byte(`[[{"content":"a\u003cé","role":"user"}],[],null,null]`))
	if got := fmt.Sprintf("%x", sum[:8]); got != want {
		t.Errorf("the canonical form hashes to %s", got)
	}
	for _, p := range []Prompt{
		ownPrompt("code", "x", "a<é"),
		{Messages: []Message{Message(` { "content" : "\u0061<\u00e9", "role":"user" }`)}, FollowUps: []string{}},
	} {
		if got := p.Hash(); got != want {
			t.Errorf("%s hashes to %s", p.Messages, got)
		}
	}
}

func TestHashCoversEverythingSent(t *testing.T) {
	seen := map[string]bool{}
	for _, p := range mustRead(t, "p", `{"turns":["a","b"]} {"system":"a","prompt":"b"}
		{"prompt":"a","tools":[{"n":9007199254740993}]} {"prompt":"a","tools":[{"n":9007199254740992}]}
		{"prompt":"a","tool_choice":"none"} "a" "b"`) {
		if seen[p.Hash()] {
			t.Errorf("prompt %s shares its hash", p.Name())
		}
		seen[p.Hash()] = true
	}
}

func TestEdits(t *testing.T) {
	const (
		user  = `{"role":"user","content":"u"}`
		image = `{"type":"image_url"}`
	)
	for _, c := range []struct {
		edit           func(Prompt, string) Prompt
		messages, want string
	}{
		{Prompt.WithSystem, user, `{"role":"system","content":"X"},` + user},
		{Prompt.WithSystem, `{"role":"system","content":"s"},` + user, `{"content":"X\n\ns","role":"system"},` + user},
		{Prompt.WithPrefix, user + "," + user, `{"content":"Xu","role":"user"},` + user},
		{Prompt.WithPrefix, `{"role":"user","content":[` + image + `]}`,
			`{"content":[{"text":"X","type":"text"},` + image + `],"role":"user"}`},
		{Prompt.WithSuffix, user + "," + user + `,{"role":"tool","content":"t"}`,
			user + `,{"content":"uX","role":"user"},{"role":"tool","content":"t"}`},
		{Prompt.WithSuffix, `{"role":"user","content":[` + image + `]}`,
			`{"content":[` + image + `,{"text":"X","type":"text"}],"role":"user"}`},
		{Prompt.WithSuffix, `{"role":"user","name":"n","content":[{"type":"text","text":"u"}]}`,
			`{"content":[{"text":"uX","type":"text"}],"name":"n","role":"user"}`},
	} {
		p := mustRead(t, "p", `{"messages":[`+c.messages+`]}`)[0]
		before := p.Hash()
		if got := string(encode(c.edit(p, "X").Messages)); got != "["+c.want+"]" {
			t.Errorf("got %s, want [%s]", got, c.want)
		}
		if p.Hash() != before || c.edit(p, "").Hash() != before {
			t.Errorf("%s was changed in place, or by empty text", c.messages)
		}
	}
}

func TestTranscript(t *testing.T) {
	p := mustRead(t, "p", `{"messages":[{"role":"user","content":[{"type":"text","text":"a"},{"type":"image_url"}]},
		{"role":"assistant","tool_calls":[{"id":"c"}]},{"role":"tool","content":"b"}]}`)[0]
	const want = "user: a\n[image_url]\n\nassistant: [tool_calls] [{\"id\":\"c\"}]\n\ntool: b"
	if got := p.Transcript(); got != want {
		t.Errorf("got %q", got)
	}
}

func TestWarmupsAvoidMeasuredPrompts(t *testing.T) {
	measured := Warmups(nil, len(warmupTexts))
	measured = append(measured, Warmups(measured, 1)...)
	warmups := Warmups(measured, 9)
	if len(warmups) != 9 {
		t.Fatalf("got %d warm-ups", len(warmups))
	}
	for _, w := range warmups {
		for _, m := range measured {
			if w.Transcript() == m.Transcript() {
				t.Errorf("%s is measured", w.Name())
			}
		}
	}
}

func TestSynthetic(t *testing.T) {
	short, long := Synthetic(1, 5).Transcript(), Synthetic(1, 500).Transcript()
	if short != "way morning fish window lose" {
		t.Errorf("seed 1 gives %q", short)
	}
	if !strings.HasPrefix(long, short+" ") || len(strings.Fields(long)) != 500 {
		t.Errorf("500 words do not extend 5: %q", long)
	}
	if Synthetic(2, 5).Transcript() == short {
		t.Error("the seed has no effect")
	}
}

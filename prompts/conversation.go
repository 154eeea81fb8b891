package prompts

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// speakerRoles gives the chat role of each name that files have for a speaker. Any other is
// refused, since a chat template may silently leave out a message whose role it does not know.
var speakerRoles = map[string]string{
	"system": roleSystem, "developer": "developer", "human": roleUser, "user": roleUser,
	"tool": "tool", "function": "function", "ipython": "ipython",
	"assistant": roleAssistant, "model": roleAssistant, "gpt": roleAssistant,
	"chatgpt": roleAssistant, "bard": roleAssistant, "bing": roleAssistant,
}

// turn is a message whose role and content are known to be valid.
type turn struct {
	role    string
	content gjson.Result
	message Message
}

func textTurn(role, text string) turn {
	return turn{role, gjson.Result{Type: gjson.String, Str: text}, NewMessage(role, text)}
}

func (t turn) isUser() bool { return t.role == roleUser }

func (t turn) isUserText() bool { return t.isUser() && t.content.Type == gjson.String }

func (t turn) isEmpty() bool {
	if t.content.IsArray() {
		return isBlank(openMessage(t.message).text())
	}
	return isBlank(t.content.Str)
}

// dialogue is what one prompt field holds.
type dialogue struct {
	turns     []turn
	followUps []string
}

// conversation gives a prompt its Messages and FollowUps.
func (r row) conversation() (Prompt, error) {
	d, err := r.soleDialogue()
	if err != nil {
		return Prompt{}, err
	}
	for len(d.turns) > 0 && d.turns[len(d.turns)-1].role == roleAssistant {
		d.turns = d.turns[:len(d.turns)-1] // a recorded answer: the model is to give its own
	}
	if !slices.ContainsFunc(d.turns, turn.isUser) {
		return Prompt{}, errors.New("the conversation has no user message: add one, or remove the row")
	}
	list, err := r.list("follow_ups")
	if err != nil {
		return Prompt{}, err
	}
	more, ok := stringsOf(list)
	if !ok {
		return Prompt{}, errors.New(`"follow_ups" must hold only strings`)
	}
	p := Prompt{Messages: make([]Message, len(d.turns))}
	for i, t := range d.turns {
		p.Messages[i] = t.message
	}
	for _, text := range slices.Concat(d.followUps, more) {
		p.FollowUps = append(p.FollowUps, strings.Clone(text))
	}
	if last := d.turns[len(d.turns)-1]; last.isUser() && last.isEmpty() || slices.ContainsFunc(p.FollowUps, isBlank) {
		return Prompt{}, errEmptyPrompt
	}
	return p, nil
}

// soleDialogue refuses a row with two prompts in it. A field that only repeats the other's
// first user message, as "prompt" does in many chat data sets, is no second prompt.
func (r row) soleDialogue() (dialogue, error) {
	var chosen dialogue
	var chosenKey string
	for _, key := range promptKeys {
		switch d, err := r.dialogue(key); {
		case err != nil:
			return d, err
		case len(d.turns) == 0:
		case chosenKey == "":
			chosen, chosenKey = d, key
		case !d.repeatsOpeningOf(chosen):
			return d, fmt.Errorf("%q and %q hold different prompts: keep one", chosenKey, key)
		}
	}
	if chosenKey != "" {
		return chosen, nil
	}
	if r.hasPrompt() || len(r) == 0 {
		return chosen, errEmptyPrompt
	}
	names := make([]string, len(r))
	for i, f := range r {
		names[i] = f.name
	}
	return chosen, fmt.Errorf("no %s (the row has %s)", promptKeysInWords, quoteList(names))
}

func (d dialogue) repeatsOpeningOf(other dialogue) bool {
	first := slices.IndexFunc(other.turns, turn.isUser)
	return first >= 0 && len(d.turns) == 1 && len(d.followUps) == 0 &&
		d.turns[0].isUserText() && d.turns[0].content.Str == other.turns[first].content.Str
}

// dialogue reads one prompt field: text, a list of user turns, or a list of messages.
func (r row) dialogue(key string) (dialogue, error) {
	value, err := r.get(key)
	if err != nil || !value.Exists() {
		return dialogue{}, err
	}
	if (key == "prompt" || key == "question") && !value.IsArray() {
		if value.Type != gjson.String {
			return dialogue{}, fmt.Errorf("%q must be text or an array of messages, not %s", key, quote(value.Raw))
		}
		return userTurns([]string{value.Str}), nil
	}
	list, err := r.list(key)
	if err != nil {
		return dialogue{}, err
	}
	if !list.Get("0").IsObject() {
		texts, ok := stringsOf(list)
		if !ok {
			return dialogue{}, fmt.Errorf("%q must hold only messages or only strings", key)
		}
		if key != "turns" && len(texts) > 1 {
			return dialogue{}, fmt.Errorf(
				`%q holds several strings: call it "turns" if they are one user's turns, or give each a row`, key)
		}
		return userTurns(texts), nil
	}
	var d dialogue
	for i, item := range list.Array() {
		t, err := parseTurn(item)
		if err != nil {
			return d, fmt.Errorf("message %d of %q: %w", i+1, key, err)
		}
		d.turns = append(d.turns, t)
	}
	// SPEED-Bench's preparation script writes a question's turns as user messages with no replies between.
	if r.has("question_id") && !slices.ContainsFunc(d.turns, func(t turn) bool { return !t.isUserText() }) {
		for _, t := range d.turns[1:] {
			d.followUps = append(d.followUps, t.content.Str)
		}
		d.turns = d.turns[:1]
	}
	return d, nil
}

func userTurns(texts []string) dialogue {
	if len(texts) == 0 {
		return dialogue{}
	}
	return dialogue{[]turn{textTurn(roleUser, texts[0])}, texts[1:]}
}

func stringsOf(list gjson.Result) (texts []string, ok bool) {
	for _, item := range list.Array() {
		if item.Type != gjson.String {
			return nil, false
		}
		texts = append(texts, item.Str)
	}
	return texts, true
}

// parseTurn reads a chat message, or a ShareGPT turn.
func parseTurn(item gjson.Result) (turn, error) {
	if !item.IsObject() {
		return turn{}, fmt.Errorf("a message must be an object, not %s", quote(item.Raw))
	}
	fields := objectRow(item)
	speaker, err := fields.text([]string{"role", "from"})
	if err != nil {
		return turn{}, err
	}
	if speaker == "" {
		return turn{}, errors.New(`no "role" or "from"`)
	}
	role, known := speakerRoles[foldKey(speaker)]
	if !known {
		return turn{}, fmt.Errorf("the speaker %s has no chat role: use system, user, assistant or tool",
			quote(speaker))
	}
	if !fields.has("role") {
		if !fields.has("value") && !fields.has("content") {
			return turn{}, errors.New(`no "value"`)
		}
		text, err := fields.text([]string{"value", "content"})
		return textTurn(role, text), err
	}
	content, err := fields.get("content")
	switch {
	case err != nil:
		return turn{}, err
	case !fields.has("content") && role != roleAssistant: // an assistant may only call tools
		return turn{}, errors.New(`no "content"`)
	case content.Exists() && content.Type != gjson.String && !content.IsArray():
		return turn{}, fmt.Errorf(`"content" must be text or an array of parts, not %s`, quote(content.Raw))
	}
	return turn{role, content, fields.message(role)}, nil
}

// message writes a chat message out again, changed only in the spelling of the role,
// and of the keys that every server requires in lower case.
func (r row) message(role string) Message {
	return r.object(func(f field) string {
		switch {
		case f.key == "role":
			return string(encode(role))
		case f.key == "content" && f.value.IsArray():
			return partsJSON(f.value)
		}
		return f.value.Raw
	})
}

func partsJSON(content gjson.Result) string {
	var parts []string
	for _, part := range content.Array() {
		if part.IsObject() {
			part.Raw = string(objectRow(part).object(func(f field) string { return f.value.Raw }))
		}
		parts = append(parts, part.Raw)
	}
	return "[" + strings.Join(parts, ",") + "]"
}

// protocolKeys are the chat protocol's keys in a message or a content part.
var protocolKeys = []string{"role", "content", "name", "tool_calls", "tool_call_id", "type", "text", "image_url"}

func (r row) object(valueJSON func(field) string) Message {
	members := make([]string, len(r))
	for i, f := range r {
		if slices.Contains(protocolKeys, f.key) {
			members[i] = `"` + f.key + `":` + valueJSON(f)
		} else {
			members[i] = string(encode(f.name)) + ":" + valueJSON(f)
		}
	}
	return compact("{" + strings.Join(members, ",") + "}")
}

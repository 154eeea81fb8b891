package prompts

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
)

func mustRead(t testing.TB, name, text string) []Prompt {
	t.Helper()
	ps, err := Read(strings.NewReader(text), name)
	if err != nil {
		t.Fatal(err)
	}
	return ps
}

// describe puts everything that was read on one line a prompt.
func describe(ps []Prompt) string {
	var lines []string
	for _, p := range ps {
		line := fmt.Sprintf("%s %s %s", p.ID, p.Category, strings.ReplaceAll(p.Transcript(), "\n\n", " / "))
		for _, turn := range p.FollowUps {
			line += " > " + turn
		}
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %s %s", line, p.Tools, p.ToolChoice)))
	}
	return strings.Join(lines, "\n")
}

func gzipped(t testing.TB, text string) string {
	t.Helper()
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	if _, err := io.WriteString(w, text); err != nil {
		t.Fatal(err)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

var goodFiles = []struct{ about, name, text, want string }{
	{"array", "p.json",
		`[{"id":"a","cat":"code","messages":[{"role":"user","content":"é"}]},` + "\n" + `{"id":7.50,"prompt":"b"}]`,
		"\"a\" code é\n7.50 default b"},
	{"Spec-Bench", "p", `{"question_id":81,"category":"writing","turns":["a","b"],"reference":["x"]}`,
		"81 writing a > b"},
	{"SPEED-Bench, prepared", "p", `{"question_id":"f0","category":"qa","multiturn":true,` +
		`"messages":[{"role":"user","content":"a"},{"role":"user","content":"b"}]}`,
		`"f0" qa a > b`},
	{"two user messages", "p", `{"messages":[{"role":"user","content":"a"},{"role":"user","content":"b"}]}`,
		"1 default user: a / user: b"},
	{"HumanEval", "p.txt", `{"task_id":"H/0","prompt":" def f():"}`, `"H/0" default  def f():`},
	{"GSM8K", "p.csv", "\n{\"question\":\"a\",\"answer\":\"x\"}\n\n{\"question\":\"b\"}\n", "1 default a\n2 default b"},
	{"ShareGPT", "p", `[{"conversations":[{"from":"human","value":"a"},{"from":"gpt","value":"b"},` +
		`{"from":"human","value":"c"},{"from":"gpt","value":"d"}]}]`,
		"1 default user: a / assistant: b / user: c"},
	{"batch", "p", `{"custom_id":"r","url":"/v1/chat/completions","body":{"temperature":1,` +
		`"messages":[{"role":"user","content":"a"}],"tools":[ {"b":1,"a":2} ],"tool_choice":"auto"}}`,
		`"r" default a [{"b":1,"a":2}] "auto"`},
	{"key case", "p", `{"ID":1,"Category":"C","MESSAGES":[{"Role":"User","Content":[{"Type":"text","Text":"a"}]}]}`,
		"1 C a"},
	{"nulls", "p", `{"id":null,"cat":null,"prompt":null,"question":"a","tools":[]}`, "1 default a"},
	{"repeated opening", "p",
		`{"prompt":"a","messages":[{"role":"user","content":"a"},{"role":"assistant","content":"b"}]}`,
		"1 default a"},
	{"system field", "p", `{"system_prompt":"s","question":"a"}`, "1 default system: s / user: a"},
	{"array of strings", "p", `["a", "b"]`, "1 default a\n2 default b"},
	{"lines of strings", "-", "\"a\\tb\"\n\"c\"", "1 default a\tb\n2 default c"},
	{"indented objects", "p", "{\n \"prompt\": \"a\"\n}\n{\n \"prompt\": \"b\"\n}", "1 default a\n2 default b"},
	{"result file", "r.json", `{"model":"m","prompts":[{"id":3,"cat":"c","prompt":"a","follow_ups":["b"]}]}`,
		"3 c a > b"},
	{"made-up id is taken", "p", `["a",{"id":"1","prompt":"b"},{"id":"row-1","prompt":"c"}]`,
		"\"row-row-1\" default a\n\"1\" default b\n\"row-1\" default c"},
	{"one id in two categories", "p", `[{"id":1,"cat":"=1+1","prompt":"a"},{"id":1,"cat":"all","prompt":"b"}]`,
		"1 =1+1 a\n1 all b"},
	{"csv", "p.csv", "id,Category,Prompt\n007,c,\"a, \"\"b\"\"\nc\"\n,,\n,,d\n", "\"007\" c a, \"b\"\nc\n2 default d"},
	{"semicolons under a title", "p.csv", "sep=;\nMy prompts;\n\nQuestion ID;prompt\n1;a, b\n", `"1" default a, b`},
	{"tsv by content", "p.txt", "prompt\tcat\nsay \"hi\"\tc\n", `1 c say "hi"`},
	{"typed csv", "-", "id, prompt\n1, \"a, b\"\n", `"1" default a, b`},
	{"one column", "p.csv", "prompt\na, b; c\n\"d, e\"\nprompt\nf", "1 default a, b; c\n2 default d, e\n3 default f"},
	{"JSON in a cell", "p.csv", "turns,x\n\"[\"\"a\"\",\"\"b\"\"]\",1", "1 default a > b"},
	{"text", "-", "[INST] a\n\n {name} b \n\"c\" d", "1 default [INST] a\n2 default {name} b\n3 default \"c\" d"},
	{"text with commas", "-", "Read the text, question, and answer that follow it\nHello, world",
		"1 default Read the text, question, and answer that follow it\n2 default Hello, world"},
	{"text with a number", "-", "What is 1,200 squared\nb", "1 default What is 1,200 squared\n2 default b"},
	{"text that quotes JSON", "p.txt", `Explain {"role": "user"}`, `1 default Explain {"role": "user"}`},
}

func TestReadFormats(t *testing.T) {
	for _, c := range goodFiles {
		t.Run(c.about, func(t *testing.T) {
			utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(c.text)
			if err != nil {
				t.Fatal(err)
			}
			for form, text := range map[string]string{
				"plain": c.text, "BOM": "\ufeff" + c.text, "UTF-16": utf16,
				"CRLF": strings.ReplaceAll(c.text, "\n", "\r\n"), "CR": strings.ReplaceAll(c.text, "\n", "\r"),
			} {
				if got := describe(mustRead(t, c.name, text)); got != c.want {
					t.Errorf("%s: got\n%s\nwant\n%s", form, got, c.want)
				}
				if got := describe(mustRead(t, c.name+".GZ", gzipped(t, text))); got != c.want {
					t.Errorf("%s, gzipped: got\n%s\nwant\n%s", form, got, c.want)
				}
			}
		})
	}
}

const goodRow = `{"prompt":"a"}` + "\n"

var badFiles = []struct{ name, text, want string }{
	{"p", "", "p: the file holds no prompts"},
	{"p", "[ ]", "p: the file holds no prompts"},
	{"p.csv", "id,prompt\n", "p.csv: the file holds no prompts"},
	{"p", goodRow + `{"text":"\u001b","\u001b[2J":1}`,
		`p:2: no "messages", "conversations", "turns", "prompt" or "question" (the row has "text", "\x1b[2J")`},
	{"p", goodRow + `{"prompt":" "}`, "p:2: the prompt is empty"},
	{"p", `{"turns":["a",""]}`, "p:1: the prompt is empty"},
	{"p", `{"messages":[{"role":"user","content":[]}]}`, "p:1: the prompt is empty"},
	{"p", `{"conversations":[{"from":"gpt","value":"a"}]}`, "p:1: the conversation has no user message"},
	{"p", `{"conversations":[{"from":"narrator","value":"a"}]}`,
		`p:1: message 1 of "conversations": the speaker "narrator"`},
	{"p", `{"messages":[{"content":"a"}]}`, `no "role"`},
	{"p", `{"messages":[{"role":"user","content":1}]}`, `"content" must be text`},
	{"p", `{"messages":"a"}`, `"messages" must be a JSON array`},
	{"p", `{"prompt":["a","b"]}`, "several strings"},
	{"p", `{"prompt":[1,2]}`, "only messages or only strings"},
	{"p", `{"prompt":"a","question":"b"}`, `p:1: "prompt" and "question" hold different prompts`},
	{"p", `{"prompt":"a","Prompt":"b"}`, `p:1: "prompt" and "Prompt" are the same key`},
	{"p", `{"prompt":"a","cat":"x","category":"y"}`, `"cat" and "category" disagree`},
	{"p", `{"prompt":"a","id":[1]}`, `"id" must be a string or a number`},
	{"p", "[\n{\"id\":1,\"prompt\":\"a\"},\n{\"id\":\"1\",\"prompt\":\"b\"}]",
		`p:3: the id "1" is already used in category "default", on line 2`},
	{"p", "\n{\"x\":1,\n\"prompts\":[\n\"a\",\n3]}", "p:5: a row must be an object or a string"},
	{"p", goodRow + "{\"prompt\":\"caf\xe9\"}", "p:2: not UTF-8"},
	{"p", "\ufeffa\ncaf\xe9", "p:2: not UTF-8"},
	{"p", "a\x00b\x00", "p:1: not UTF-8"},
	{"p", "\x1f\x8b\x08", "p: the gzip data is damaged"},
	{"p.txt", goodRow + `{"prompt":"b`, "p.txt:2: broken JSON: the file ends"},
	{"p", goodRow + "{\"prompt\":\"b\"\n" + goodRow, "p:2: broken JSON in the row that begins here: on line 3"},
	{"p", "[\n" + goodRow + goodRow + "]", "p:3: broken JSON"},
	{"p", "[\n" + goodRow, "p:2: broken JSON: the array is not closed"},
	{"p", `["a",]`, "p:1: broken JSON"},
	{"p", "[\"a\"]\n[\"b\"]", "p:2: broken JSON: unexpected"},
	{"p", goodRow + "]", "p:2: broken JSON: unexpected"},
	{"p.txt", "{'prompt': 'a'}", "p.txt:1: broken JSON"},
	{"p.txt", `{prompt: "a"}`, "p.txt:1: broken JSON"},
	{"p.jsonl", "404 page not found", "p.jsonl:1: a row must be"},
	{"p.txt", "# mine\n" + goodRow, "p.txt:2: this line looks like JSON"},
	{"-", `ompt":"a"}`, "-:1: this line looks like a piece of broken JSON"},
	{"p.csv", "Write a poem\nWrite a song", "p.csv:1: no column is named"},
	{"-", "id,text\n1,a", "-:1: no column is named"},
	{"-", "User input,Expected\na,b", "-:1: no column is named"},
	{"p", `{"messages":[{"role":"system.","content":"a"}]}`, `the speaker "system." has no chat role`},
	{"p.csv", "id,prompt\n\n1,a, b", "p.csv:3: the header has 2 cells and this row has 3"},
	{"p.csv", "id,prompt\n1,\"a\n2,b\n", "p.csv:2: a cell opens with a quote"},
	{"p.csv", "id,prompt\n1,\"a\n2,\"b\"\n", "p.csv:2: a cell opens with a quote"},
	{"p.csv", "prompt,PROMPT\na,b", "are the same key"},
	{"p", goodRow + `{"turns":["a","` + placeholder + `"]}` + "\n" + `{"prompt":"` + placeholder + ` FROM"}`,
		`p:2: SPEED-Bench's placeholder "` + placeholder + `" stands for the text in 2 of 3 rows`},
}

func TestReadRefuses(t *testing.T) {
	for _, c := range badFiles {
		ps, err := Read(strings.NewReader(c.text), c.name)
		if err == nil || ps != nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %d prompts and %v, want an error with %s", c.text, len(ps), err, c.want)
		}
	}
}

func TestMessagesPassThroughIntact(t *testing.T) {
	messages := `[{"content":[{"type":"image_url","image_url":{"url":"data:x"}}],"role":"user","vendorKey":1.0},` +
		`{"role":"assistant","content":null,"tool_calls":[{"id":"c","function":{"name":"f","arguments":"{}"}}]},` +
		`{"role":"tool","tool_call_id":"c","content":""}]`
	if got := encode(mustRead(t, "p", `{"messages":`+messages+`}`)[0].Messages); string(got) != messages {
		t.Errorf("got %s", got)
	}
}

func TestReadReportsAFailingReader(t *testing.T) {
	r := io.MultiReader(strings.NewReader(goodRow), iotest.ErrReader(io.ErrClosedPipe))
	if _, err := Read(r, "p"); err == nil || !strings.Contains(err.Error(), "closed pipe") {
		t.Errorf("got %v", err)
	}
}

// endless repeats its text for ever.
type endless struct {
	text string
	at   int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.at:])
	e.at = (e.at + n) % len(e.text)
	return n, nil
}

func TestSizeLimit(t *testing.T) {
	const limit = 1 << 20
	full := strings.Repeat("a", limit)
	for about, text := range map[string]string{
		"text": full, "gzip": gzipped(t, full), "empty gzip members": gzipped(t, ""),
	} {
		_, err := readAll(&endless{text: text}, limit)
		if err == nil || !strings.Contains(err.Error(), "limit of 1 MiB") {
			t.Errorf("endless %s: got %v", about, err)
		}
	}
	for _, text := range []string{full, gzipped(t, full)} {
		if data, err := readAll(strings.NewReader(text), limit); err != nil || string(data) != full {
			t.Errorf("at the limit: got %d bytes and %v", len(data), err)
		}
	}
}

func TestLimits(t *testing.T) {
	const mib = 1 << 20
	most := limits{fileBytes: 4 * mib, rowBytes: mib, rows: 5, messages: 8}
	a, repeat := func(n int) string { return strings.Repeat("a", n) }, strings.Repeat
	row := `{"prompt":"` + a(mib-len(`{"prompt":""}`)) + `"}`
	const tooLarge = "this row is larger than the limit of 1 MiB"
	for about, c := range map[string]struct {
		text    string
		prompts int
		refusal string
	}{
		"the most rows":        {text: repeat("a\n", 5), prompts: 5},
		"a row more":           {text: repeat("a\n", 6), refusal: "p:6: more than the limit of 5 prompts"},
		"the most turns":       {text: repeat(`{"turns":["a","b","c","d"]}`+"\n", 2), prompts: 2},
		"a turn more":          {text: repeat(`{"turns":["a","b","c"]}`+"\n", 3), refusal: "limit of 8 messages"},
		"escapes":              {text: repeat("<", mib), refusal: "p:1: more than the limit of 4 MiB of prompts"},
		"the longest lines":    {text: repeat(a(mib)+"\n", 3), prompts: 3},
		"a longer line":        {text: "a\n" + a(mib+1), refusal: "p:2: " + tooLarge},
		"the longest objects":  {text: "[" + row + "," + row + "]", prompts: 2},
		"a result's objects":   {text: `{"prompts":[` + row + "," + row + "]}", prompts: 2},
		"a longer object":      {text: row + "\n{ " + row[1:], refusal: "p:2: " + tooLarge},
		"a longer in a result": {text: `{"prompts":[{ ` + row[1:] + "]}", refusal: "p:1: " + tooLarge},
		"the longest cells":    {text: "prompt\n" + repeat(a(mib)+repeat("\n", 5000), 3), prompts: 3},
		"a longer cell":        {text: "prompt\na\n" + a(mib+1) + "\n", refusal: "p:3: " + tooLarge},
		"countless cells":      {text: "id,prompt\n1,a\n" + repeat(",", 2*mib) + "\n2,b", refusal: "p:3: " + tooLarge},
	} {
		ps, err := read(strings.NewReader(c.text), "p", most)
		if len(ps) != c.prompts || (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%s: got %d prompts and %v", about, len(ps), err)
		}
	}
}

// FuzzRead checks that whatever loads can be stored in a result file and read back the same.
func FuzzRead(f *testing.F) {
	for _, c := range goodFiles {
		f.Add(c.name, c.text)
	}
	for _, c := range badFiles {
		f.Add(c.name, c.text)
	}
	f.Add("p", `{"id":"<","messages":[{"role":"user","content":"a<b \u00e9"}],`+
		`"tools":[{"x":"&"}],"tool_choice":{"a": 1}}`)
	f.Fuzz(func(t *testing.T, name, text string) {
		ps, err := Read(strings.NewReader(text), name)
		if err != nil {
			if cause, ok := strings.CutPrefix(err.Error(), name+":"); !ok || strings.ContainsAny(cause, "\x1b\n") {
				t.Fatalf("the error %q lacks the name or holds control characters", err)
			}
			return
		}
		stored, err := json.MarshalIndent(ps, "", " ")
		if err != nil {
			t.Fatal(err)
		}
		if again := mustRead(t, "stored", string(stored)); !reflect.DeepEqual(ps, again) {
			t.Fatalf("read\n%s\nthen\n%s", encode(ps), encode(again))
		}
	})
}

func BenchmarkRead100000(b *testing.B) {
	text := Synthetic(1, 40).Transcript()
	for _, c := range []struct{ name, header, row string }{
		{"messages.jsonl", "", `{"id":%d,"cat":"chat","messages":[{"role":"user","content":"%s"}]}`},
		{"turns.jsonl", "", `{"question_id":%d,"category":"chat","turns":["%s"]}`},
		{"table.csv", "id,cat,prompt\n", "%d,chat,%s"},
		{"lines.txt", "", "%d %s"},
	} {
		data := []byte(c.header)
		for i := range 100_000 {
			data = fmt.Appendf(data, c.row+"\n", i, text)
		}
		b.Run(c.name, func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				if _, err := Read(bytes.NewReader(data), c.name); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkRefuseEndlessGzip(b *testing.B) {
	member := gzipped(b, strings.Repeat("a", 1<<24))
	for b.Loop() {
		if _, err := Read(&endless{text: member}, "p.gz"); err == nil {
			b.Fatal("it loaded")
		}
	}
}

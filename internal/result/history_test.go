package result

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"speceval/specdecode"
)

// conversation has a history that is not its own answers, as when a gate replays a baseline's.
func conversation(speaker string, turns int) (records []specdecode.Record) {
	var history []string
	for turn := range turns {
		records = append(records, specdecode.Record{ID: []byte("1"), Category: "chat", Tokens: 1, Seconds: 1,
			Text: "\x00its own", Turn: turn, History: history})
		history = append(slices.Clip(history), fmt.Sprintf("%s said %d.", speaker, turn))
	}
	return records
}

func fileOf(records []specdecode.Record) *File {
	return &File{SchemaVersion: SchemaVersion, Kind: KindRun, Records: records}
}

func TestALongConversationIsStoredLinearly(t *testing.T) {
	out, records := filepath.Join(t.TempDir(), "r.json"), conversation("a", 200)
	expect := func(path string) {
		// The first seven answers come again until the eighth turn, and the rest only once.
		if got, want := bytes.Count(must(os.ReadFile(path)), []byte("a said")), 7*8/2+192; got != want {
			t.Errorf("%s holds %d answers, want %d", path, got, want)
		}
		if !reflect.DeepEqual(must(Open(path)).Records, records) {
			t.Errorf("%s reads back differently", path)
		}
	}
	for part := range slices.Chunk(records, 50) {
		j := must(OpenJournal(out, true))
		check(t, j.SetHeader(File{Kind: KindRun}))
		for _, r := range part {
			check(t, j.AddRecord(r))
		}
		if len(j.File.Records) == len(records) {
			expect(j.Path())
			check(t, j.Finish(Complete))
		}
		j.Close()
	}
	expect(out)
}

func TestAShortConversationKeepsWholeHistories(t *testing.T) {
	var stored File
	check(t, json.Unmarshal(encoded(t, fileOf(conversation("a", 8))), &stored))
	if !reflect.DeepEqual(stored.Records, conversation("a", 8)) {
		t.Errorf("got %v", stored.Records)
	}
}

func TestAnyHistoryReadsBack(t *testing.T) {
	a := conversation("a", 12)
	other := func(edit func(*specdecode.Record)) []specdecode.Record {
		records := conversation("b", 12)
		for i := range records {
			edit(&records[i])
		}
		return records
	}
	backwards := slices.Clone(a)
	slices.Reverse(backwards)
	for about, records := range map[string][]specdecode.Record{
		"a change of speaker": slices.Concat(a[:10], conversation("b", 12)[10:]),
		"a missing turn":      slices.Concat(a[:9], a[10:]),
		"backwards":           backwards,
		"repeats":             slices.Concat(a, other(func(r *specdecode.Record) { r.Repeat = 1 })),
		"one id twice":        slices.Concat(a, other(func(r *specdecode.Record) { r.Seconds = 2 })),
		"redacted":            other(func(r *specdecode.Record) { r.History = nil }),
	} {
		older := must(json.Marshal(fileOf(records)))
		for _, text := range [][]byte{encoded(t, fileOf(records)), older} {
			if !reflect.DeepEqual(must(Decode(text)).Records, records) {
				t.Errorf("%s reads back differently from %s", about, text)
			}
		}
	}
}

func TestEditingShortenedHistories(t *testing.T) {
	var stored File
	check(t, json.Unmarshal(encoded(t, fileOf(conversation("a", 12))), &stored))
	slices.Reverse(stored.Records)
	if got := must(Decode(must(json.Marshal(stored)))).Records[0]; !reflect.DeepEqual(got, conversation("a", 12)[11]) {
		t.Errorf("reversed: got %v", got)
	}
	stored.Records = stored.Records[:2]
	_, err := Decode(must(json.Marshal(stored)))
	if !strings.Contains(fmt.Sprint(err), "turn 9 of 1, which is missing") {
		t.Errorf("cut: got %v", err)
	}
}

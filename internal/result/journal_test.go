package result

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"speceval/prompts"
)

func TestAJournalHoldsItsPromptsOnce(t *testing.T) {
	out := filepath.Join(t.TempDir(), "r.json")
	for _, r := range conversation("a", 3) {
		j := must(OpenJournal(out, true))
		header := File{Kind: KindRun, Prompts: []prompts.Prompt{prompts.Synthetic(1, 50), prompts.Synthetic(2, 50)}}
		for k := range 3 {
			header.Server.K = k
			check(t, j.SetHeader(header))
		}
		check(t, j.AddRecord(r))
		j.Close()
		f, copies := must(Open(j.Path())), bytes.Count(must(os.ReadFile(j.Path())), header.Prompts[0].Messages[0])
		if copies != 1 || !reflect.DeepEqual(f.Prompts, header.Prompts) || f.Server.K != 2 {
			t.Errorf("%d copies of a prompt; read %d prompts and k=%d", copies, len(f.Prompts), f.Server.K)
		}
	}

	j := must(OpenJournal(out, true))
	defer j.Close()
	other := []prompts.Prompt{prompts.Synthetic(3, 50)}
	check(t, j.SetHeader(File{Kind: KindRun, Prompts: other}))
	if f := must(Open(j.Path())); !reflect.DeepEqual(f.Prompts, other) || len(f.Records) != 3 {
		t.Errorf("after new prompts: %d prompts and %d records", len(f.Prompts), len(f.Records))
	}
}

func TestAJournalTornAnywhereKeepsItsWholeLines(t *testing.T) {
	j := must(OpenJournal(filepath.Join(t.TempDir(), "r.json"), false))
	defer j.Close()
	check(t, j.SetHeader(File{Kind: KindRun, Prompts: []prompts.Prompt{prompts.Synthetic(1, 3)}}))
	for _, r := range conversation("a", 2) {
		check(t, j.AddRecord(r))
	}
	text := must(os.ReadFile(j.Path()))
	for cut := range len(text) + 1 {
		left := text[:cut]
		f, whole, err := decodeJournal(newInput(bytes.NewReader(left), defaultLimits))
		records := max(bytes.Count(left, []byte("\n"))-1, 0)
		if err != nil || int(whole) != bytes.LastIndexByte(left, '\n')+1 || len(f.Records) != records {
			t.Fatalf("cut to %d bytes: %d whole, %d records, %v", cut, whole, len(f.Records), err)
		}
	}
}

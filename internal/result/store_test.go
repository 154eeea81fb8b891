package result

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestFailedWriteKeepsTheOlderFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "r.json")
	if err := os.WriteFile(path, []byte("older"), 0o600); err != nil {
		t.Fatal(err)
	}
	err := Replace(path, func(w io.Writer) error {
		_, _ = io.WriteString(w, "half of the newer")
		return errors.New("no space left on device")
	})
	kept, _ := os.ReadFile(path)
	if beside, _ := filepath.Glob(path + ".*"); err == nil || string(kept) != "older" || beside != nil {
		t.Errorf("got %v, %q and %v", err, kept, beside)
	}
}

func TestAStrangersPartialFileIsLeftAlone(t *testing.T) {
	out := filepath.Join(t.TempDir(), "r.json")
	if err := os.WriteFile(out+JournalSuffix, []byte("a download"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := OpenJournal(out, true)
	if kept, _ := os.ReadFile(out + JournalSuffix); err == nil || string(kept) != "a download" {
		t.Errorf("got %v and %q", err, kept)
	}
}

// Whatever opens can be written, and opens again with the same requests.
func FuzzDecode(f *testing.F) {
	const record = `{"id":1,"cat":"code","n":4,"s":0.5,"text":"a\u0000b","steps":2,"step_tokens":[2,1],` +
		`"spec":{"drafts":2,"draft_tokens":4,"accepted":1,"accepted_per_pos":[1,0]}}`
	f.Add([]byte(`{"model":"m","tau":2,"per_request":[` + record + `]}`))
	f.Add([]byte(`{"schema_version":1,"kind":"load","levels":[{"per_request":[` + record + `]}]}`))
	f.Add([]byte(`{"journal":{"schema_version":1,"kind":"run"}}` + "\n" + `{"record":` + record + "}\n" + `{"rec`))
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := Decode(data)
		if err != nil {
			return
		}
		var written bytes.Buffer
		if err := file.Encode(&written); err != nil {
			t.Fatal(err)
		}
		if again, err := Decode(written.Bytes()); err != nil || len(again.Records) != len(file.Records) {
			t.Fatalf("%v in %s", err, &written)
		}
	})
}

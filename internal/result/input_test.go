package result

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"speceval/prompts"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func encoded(t *testing.T, f *File) []byte {
	t.Helper()
	var text bytes.Buffer
	check(t, f.Encode(&text))
	return text.Bytes()
}

// endless gives start and then unit for ever, and counts what was read.
func endless(start, unit string, size *int) io.Reader {
	return io.MultiReader(strings.NewReader(start), readerFunc(func(p []byte) (int, error) {
		for i := range p {
			p[i] = unit[(*size+i)%len(unit)]
		}
		*size += len(p)
		return len(p), nil
	}))
}

func TestEndlessInputIsRefused(t *testing.T) {
	const mib, buffers = 1 << 20, 1 << 14
	for _, c := range []struct {
		start, unit, want string
		read              int
	}{
		{"", "y\n", "not a result file", 0},
		{"", "\x00", "not a result file", 0},
		{"\x1f\x8b", "\x08", "not a result file", 0},
		{"[", "1,", "not a JSON object", 0},
		{"", "{}\n", "more follows the end", 0},
		{"", "\n", "limit of 1 MiB", mib},
		{`{"model":"`, "a", "limit of 1 MiB", mib},
		{`{"model":"m","prompts":[`, `{"cat":"` + strings.Repeat("a", 999) + `"},`, "limit of 2 MiB", 2 * mib},
		{journalMark, "y", "limit of 2 MiB", 2 * mib},
	} {
		size := 0
		_, err := newInput(endless(c.start, c.unit, &size), limits{total: 2 * mib, value: mib}).decode()
		if !strings.Contains(fmt.Sprint(err), c.want) || size > c.read+buffers {
			t.Errorf("%q then %.9q: got %v after %d bytes", c.start, c.unit, err, size)
		}
	}
}

func TestDecodingByItemsLosesNothing(t *testing.T) {
	for _, path := range must(filepath.Glob("../../testdata/results/*/*.json")) {
		text, want := must(os.ReadFile(path)), &File{}
		check(t, json.Unmarshal(text, want))
		must(want.prepare(nil))
		utf16 := must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(text))
		for _, form := range [][]byte{text, utf16} {
			if !reflect.DeepEqual(must(Decode(form)), want) {
				t.Errorf("%s reads differently", path)
			}
		}
		for _, cut := range []int{0, 1, len(text) / 2, len(bytes.TrimSpace(text)) - 1} {
			if _, err := Decode(text[:cut]); err == nil {
				t.Errorf("%s opens when cut to %d bytes", path, cut)
			}
		}
	}
}

func TestWhatIsWrittenOpensWhateverItsSize(t *testing.T) {
	out, tiny := filepath.Join(t.TempDir(), "r.json"), limits{total: 5000, value: 500}
	j := must(OpenJournal(out, false))
	defer j.Close()
	header := File{Kind: KindRun, Prompts: []prompts.Prompt{prompts.Synthetic(1, 5000)}}
	check(t, j.SetHeader(header))
	journal := must(open(j.Path(), tiny))
	check(t, j.Finish(Complete))
	for _, f := range []*File{journal, must(open(out, tiny))} {
		if !reflect.DeepEqual(f.Prompts, header.Prompts) {
			t.Errorf("%s has other prompts", f.Path)
		}
	}
	check(t, os.WriteFile(out, []byte(`{"data":"`+strings.Repeat("a", 600)+`"}`), 0o600))
	if _, err := open(out, tiny); !strings.Contains(fmt.Sprint(err), "larger than the limit") {
		t.Errorf("a stranger's file: got %v", err)
	}
}

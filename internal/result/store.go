package result

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"speceval/prompts"
	"speceval/specdecode"
	"speceval/specdecode/structured"
)

// MaxFileBytes is the size of the largest result file that is read.
const MaxFileBytes = 1 << 30

// Open reads a result file, a journal or a file of the Python script's, and summarizes it.
func Open(path string) (*File, error) {
	data, err := readAll(path)
	if err != nil {
		return nil, err
	}
	f, err := Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	f.Path = path
	return f, nil
}

func readAll(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	tooLarge := fmt.Errorf("%s: a result file may have at most %d MiB", path, MaxFileBytes>>20)
	if info, err := file.Stat(); err == nil && info.Size() > MaxFileBytes {
		return nil, tooLarge
	}
	text := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	data, err := io.ReadAll(io.LimitReader(text, MaxFileBytes+1))
	if len(data) > MaxFileBytes {
		return nil, tooLarge
	}
	return data, err
}

// Decode is Open for the bytes of a file.
func Decode(data []byte) (*File, error) {
	f := &File{}
	var err error
	if bytes.HasPrefix(data, []byte(journalMark)) {
		f, _, err = decodeJournal(data)
	} else {
		err = json.Unmarshal(data, f)
	}
	// A newer format may not fit our types, so its version is the better explanation.
	if f != nil && f.SchemaVersion > SchemaVersion {
		return nil, fmt.Errorf("its schema_version is %d, and this speceval reads up to %d: upgrade speceval",
			f.SchemaVersion, SchemaVersion)
	}
	if err != nil {
		return nil, fmt.Errorf("not a result file: %w", err)
	}
	if f.FromScript() {
		if len(f.Records) == 0 {
			return nil, errors.New(`not a result file: it has no "schema_version" and no "per_request"`)
		}
		f.Kind, f.Status = KindRun, Complete
		for i := range f.Records {
			f.Records[i].Flags = specdecode.ReplyFlags(f.Records[i])
		}
	}
	if err := f.check(); err != nil {
		return nil, err
	}
	f.markStructure()
	f.Summarize()
	return f, nil
}

// markStructure validates the replies of a file that was written without doing so, where it has what that takes.
func (f *File) markStructure() {
	if f.Redacted || f.FromScript() {
		return
	}
	withTools := map[string]prompts.Prompt{}
	for _, p := range f.Prompts {
		if p.Tools != nil {
			withTools[p.Hash()] = p
		}
	}
	validator := structured.New(f.Settings.Request)
	for i := range f.Records {
		if r := &f.Records[i]; r.ValidStructure == nil {
			p := withTools[r.PromptHash]
			validator.Mark(r, p.Tools, p.ToolChoice)
		}
	}
}

func (f *File) check() error {
	if f.Kind != KindRun && f.Kind != KindLoad {
		return fmt.Errorf("its kind is %q, not %q or %q", f.Kind, KindRun, KindLoad)
	}
	// Older files can have one id twice, but not with the very same time.
	type request struct {
		category, id string
		turn, repeat int
		seconds      float64
	}
	seen := map[request]bool{}
	for i, r := range f.Records {
		key := request{r.Category, string(r.ID), r.Turn, r.Repeat, r.Seconds}
		if seen[key] && !f.FromScript() {
			return fmt.Errorf("per_request[%d] is a copy of an earlier request (%s)", i, r.Name())
		}
		seen[key] = true
	}
	lists := [][]specdecode.Record{f.Records}
	for _, level := range f.Levels {
		lists = append(lists, level.Records)
	}
	for _, records := range lists {
		for i := range records {
			if err := records[i].Check(); err != nil {
				return fmt.Errorf("per_request[%d] is damaged: %w", i, err)
			}
		}
	}
	return nil
}

// Encode writes the file as JSON, with a line for each top-level key, request and prompt.
func (f *File) Encode(w io.Writer) error {
	head := *f
	head.Records, head.Levels, head.Prompts = nil, nil, nil
	text, err := json.MarshalIndent(head, "", " ")
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	_, _ = out.Write(bytes.TrimSuffix(text, []byte("\n}"))) // Flush reports write errors
	err = errors.Join(
		encodeList(out, "per_request", f.Records),
		encodeList(out, "levels", f.Levels),
		encodeList(out, "prompts", f.Prompts))
	_, _ = out.WriteString("\n}\n")
	return errors.Join(err, out.Flush())
}

func encodeList[T any](out *bufio.Writer, key string, items []T) error {
	if len(items) == 0 {
		return nil
	}
	fmt.Fprintf(out, ",\n %q: [", key)
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	for i := range items {
		line.Reset()
		if i > 0 {
			line.WriteByte(',')
		}
		line.WriteString("\n  ")
		if err := encoder.Encode(&items[i]); err != nil {
			return err
		}
		_, _ = out.Write(line.Bytes()[:line.Len()-1])
	}
	_, _ = out.WriteString("\n ]")
	return nil
}

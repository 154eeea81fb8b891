package result

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"speceval/prompts"
	"speceval/specdecode"
	"speceval/specdecode/structured"
)

// Open reads a result file, a journal or a file of the Python script's, and summarizes it.
func Open(path string) (*File, error) { return open(path, defaultLimits) }

func open(path string, most limits) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	f, err := newInput(file, most).decode()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	f.Path = path
	return f, nil
}

// Decode is Open for the bytes of a file.
func Decode(data []byte) (*File, error) {
	return newInput(bytes.NewReader(data), defaultLimits).decode()
}

func (in *input) decode() (*File, error) {
	f := &File{}
	var err error
	if in.start(len(journalMark)) == journalMark {
		f, _, err = decodeJournal(in)
	} else {
		d := newDecoder(in, in.most.value)
		d.file(f)
		err = d.end()
	}
	if in.err != nil {
		return nil, in.err
	}
	return f.prepare(err)
}

// prepare checks and summarizes a file that was decoded with the error err.
func (f *File) prepare(err error) (*File, error) {
	// A newer format may not fit our types, so its version is the better explanation.
	if f.SchemaVersion > SchemaVersion {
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
	if err := cmp.Or(f.check(), restoreHistories(f.Records)); err != nil {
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
	for i, b := range f.Batches {
		if err := (specdecode.Record{Seconds: 1, Steps: b.Steps, Spec: b.Spec}).Check(); err != nil {
			return fmt.Errorf("batches[%d] is damaged: %w", i, err)
		}
		if b.Number < 1 || (i > 0 && b.Number <= f.Batches[i-1].Number) {
			return fmt.Errorf("batches[%d] is damaged: the numbers must rise from 1", i)
		}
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
		encodeList(out, indented, "per_request", f.Records, histories{}.shorten),
		encodeList(out, indented, "levels", f.Levels, nil),
		encodeList(out, indented, "prompts", f.Prompts, nil))
	_, _ = out.WriteString("\n}\n")
	return errors.Join(err, out.Flush())
}

// layout is the white space before a list's key and before each of its items.
type layout struct{ key, item string }

var indented, oneLine = layout{"\n ", "\n  "}, layout{}

// encodeList holds only one item's text at a time. stored, if it is not nil, gives an item's stored form.
func encodeList[T any](out *bufio.Writer, space layout, key string, items []T, stored func(T) T) error {
	if len(items) == 0 {
		return nil
	}
	fmt.Fprintf(out, ",%s%q: [", space.key, key)
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	for i, item := range items {
		line.Reset()
		if i > 0 {
			line.WriteByte(',')
		}
		line.WriteString(space.item)
		if stored != nil {
			item = stored(item)
		}
		if err := encoder.Encode(&item); err != nil {
			return err
		}
		_, _ = out.Write(line.Bytes()[:line.Len()-1])
	}
	_, _ = out.WriteString(space.key + "]")
	return nil
}

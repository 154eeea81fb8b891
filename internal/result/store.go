package result

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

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

// Replace writes a file whole or not at all, so that an older one survives any failure.
func Replace(path string, write func(io.Writer) error) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	mode := os.FileMode(0o666)
	if info, err := os.Stat(path); err == nil {
		if !info.Mode().IsRegular() {
			return fmt.Errorf("%s is not a regular file", path)
		}
		mode = info.Mode().Perm()
	}
	name := fmt.Sprintf("%s.%d.tmp", path, os.Getpid())
	temporary, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return cannotWrite(path, err)
	}
	defer os.Remove(name)
	if err := errors.Join(write(temporary), temporary.Sync(), temporary.Close()); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return os.Rename(name, path)
}

// CheckOutput refuses an output path that is one of the inputs, by any name, or cannot be a file.
func CheckOutput(out string, inputs ...string) error {
	outInfo, err := os.Stat(out)
	if errors.Is(err, os.ErrNotExist) {
		if _, err = os.Stat(filepath.Dir(out)); err == nil {
			return nil
		}
	}
	if err != nil {
		return cannotWrite(out, err)
	}
	if !outInfo.Mode().IsRegular() {
		return fmt.Errorf("cannot write %s: it is not a regular file", out)
	}
	for _, input := range inputs {
		if info, err := os.Stat(input); err == nil && os.SameFile(info, outInfo) {
			return fmt.Errorf("writing %s would overwrite the input %s: choose another name", out, input)
		}
	}
	return nil
}

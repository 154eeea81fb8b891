package result

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"

	"github.com/gofrs/flock"

	"speceval/prompts"
	"speceval/specdecode"
)

// JournalSuffix turns a result's path into its journal's.
const JournalSuffix = ".partial"

// journalMark begins every journal.
const journalMark = `{"journal":`

// entry is a line of a journal. A header comes first, and again whenever more is known of the server.
// One without prompts keeps those of the header before.
type entry struct {
	Header *File              `json:"journal,omitempty"`
	Record *specdecode.Record `json:"record,omitempty"`
	// Batch follows its records, and they count only with it.
	Batch     *specdecode.Batch   `json:"batch,omitempty"`
	Discarded *specdecode.Attempt `json:"discarded,omitempty"`
	Level     *specdecode.Level   `json:"level,omitempty"`
}

func (f *File) apply(e entry) {
	switch {
	case e.Header != nil:
		earlier := *f
		*f = *e.Header
		f.Records, f.Discarded, f.Levels = earlier.Records, earlier.Discarded, earlier.Levels
		f.Batches = earlier.Batches
		if f.Prompts == nil {
			f.Prompts = earlier.Prompts
		}
	case e.Record != nil:
		f.Records = append(f.Records, *e.Record)
	case e.Batch != nil:
		f.Batches = append(f.Batches, *e.Batch)
	case e.Discarded != nil:
		f.Discarded = append(f.Discarded, *e.Discarded)
	case e.Level != nil:
		f.Levels = append(f.Levels, *e.Level)
	}
}

// decodeJournal also says how many bytes are whole: a crash can tear the last line, or the last batch.
func decodeJournal(in *input) (f *File, whole int64, err error) {
	f = &File{}
	var read int64
	var wholeRecords int
	for number := 1; ; number++ {
		text := &line{from: in.Reader}
		d := newDecoder(text, in.most.value)
		e := d.entry()
		err := d.end()
		if _, failed := io.Copy(io.Discard, text); failed != nil || !text.ended {
			f.Status, f.Records = Partial, f.Records[:wholeRecords]
			return f, whole, failed
		}
		f.apply(e)
		if err != nil {
			return f, 0, fmt.Errorf("line %d of the journal is damaged: %w", number, err)
		}
		if read += text.size; e.Record == nil || e.Record.Batch == 0 {
			whole, wholeRecords = read, len(f.Records)
		}
	}
}

// Journal keeps a run's finished work on disk until the run is complete.
type Journal struct {
	File *File // all that has been written, and on resuming, what was there before
	// Finished is set if there was nothing to resume, and File is the result that was there.
	Finished bool

	out  string
	file *os.File
	lock *flock.Flock

	// What the journal holds already, and so need not be written again.
	prompts   []prompts.Prompt
	histories histories
}

// OpenJournal claims the journal of the result file out. Unless resume is set, it refuses one
// that holds finished work.
func OpenJournal(out string, resume bool) (*Journal, error) {
	path := out + JournalSuffix
	// The lock is a file of its own because Windows would bar even us from a locked file.
	j := &Journal{File: &File{}, out: out, lock: flock.New(path + ".lock"), histories: histories{}}
	locked, err := j.lock.TryLock()
	if err != nil {
		return nil, cannotWrite(out, err)
	}
	if !locked {
		return nil, fmt.Errorf("another speceval is writing %s: wait for it, or choose another --out", out)
	}
	if err := j.open(path, resume); err != nil {
		j.unlock()
		return nil, err
	}
	return j, nil
}

// cannotWrite names path in place of the error's own, which may be one of our scratch files.
func cannotWrite(path string, err error) error {
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}

// readJournal gives an empty file if there is no journal.
func readJournal(path string) (f *File, whole int64, err error) {
	file, err := os.Open(path)
	if errors.Is(err, os.ErrNotExist) {
		return &File{}, 0, nil
	}
	if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	in := newInput(file, defaultLimits)
	if !strings.HasPrefix(journalMark, in.start(len(journalMark))) {
		return nil, 0, fmt.Errorf("%s is in the way and is not a journal: move it, or choose another --out", path)
	}
	if f, whole, err = decodeJournal(in); err == nil && !f.empty() {
		f, err = f.prepare(nil)
	}
	if err != nil {
		return nil, 0, fmt.Errorf("%s: %w", path, err)
	}
	return f, whole, nil
}

func (j *Journal) open(path string, resume bool) error {
	earlier, whole, err := readJournal(path)
	switch {
	case err != nil:
		return err
	// A gate is not resumed: as with its result, the next takes its place.
	case earlier.empty(), earlier.Gate != nil && !resume:
		whole = 0
	case resume:
		j.File, j.prompts = earlier, earlier.Prompts
		for _, r := range earlier.Records {
			j.histories.add(r)
		}
	case earlier.Kind == KindLoad:
		return fmt.Errorf("%s holds %s of an unfinished load test: move or delete it, or choose another --out",
			path, specdecode.Plural(len(earlier.Levels), "level"))
	default:
		return fmt.Errorf("%s holds %s of an unfinished run: "+
			"continue it with --resume, delete it, or choose another --out",
			path, specdecode.Plural(len(earlier.Records), "request"))
	}
	mode := os.FileMode(0o666)
	if info, err := os.Stat(j.out); err == nil {
		mode = info.Mode().Perm() | 0o600 // no wider than the result, but ours to write
		if resume && earlier.empty() {
			if j.File, err = Open(j.out); err != nil {
				return fmt.Errorf("there is no journal to resume, and %w", err)
			}
			j.Finished = true
		}
	}
	if j.file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE, mode); err != nil {
		return cannotWrite(path, err)
	}
	if err = j.file.Truncate(whole); err == nil {
		_, err = j.file.Seek(0, io.SeekEnd)
	}
	return err
}

func (f *File) empty() bool { return len(f.Records) == 0 && len(f.Levels) == 0 }

// Path is where the journal is.
func (j *Journal) Path() string { return j.out + JournalSuffix }

// Empty reports whether the journal holds no finished work.
func (j *Journal) Empty() bool { return j.File.empty() }

// SetHeader stores everything in header but its records, batches, attempts and levels.
func (j *Journal) SetHeader(header File) error {
	header.Records, header.Batches, header.Discarded, header.Levels = nil, nil, nil, nil
	header.SchemaVersion, header.Status, header.Path = SchemaVersion, Partial, j.out
	unwritten := header.Prompts
	if reflect.DeepEqual(unwritten, j.prompts) {
		unwritten = nil
	}
	if err := encodeHeader(j.file, header, unwritten); err != nil {
		return cannotWrite(j.Path(), err)
	}
	j.File.apply(entry{Header: &header})
	j.prompts = j.File.Prompts
	return nil
}

// encodeHeader writes a header's line, with list in place of its prompts.
func encodeHeader(w io.Writer, header File, list []prompts.Prompt) error {
	header.Prompts = nil
	text, err := json.Marshal(entry{Header: &header})
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	_, _ = out.Write(bytes.TrimSuffix(text, []byte("}}"))) // Flush reports write errors
	err = encodeList(out, oneLine, "prompts", list, nil)
	_, _ = out.WriteString("}}\n")
	return errors.Join(err, out.Flush())
}

// AddRecord stores a finished request.
func (j *Journal) AddRecord(r specdecode.Record) error { return j.append(entry{Record: &r}) }

// AddBatch stores a finished batch.
func (j *Journal) AddBatch(b specdecode.Batch, records []specdecode.Record) error {
	var entries []entry
	for i := range records {
		entries = append(entries, entry{Record: &records[i]})
	}
	return j.append(append(entries, entry{Batch: &b})...)
}

// AddDiscarded stores attempts that were thrown away.
func (j *Journal) AddDiscarded(attempts ...specdecode.Attempt) error {
	var entries []entry
	for i := range attempts {
		entries = append(entries, entry{Discarded: &attempts[i]})
	}
	return j.append(entries...)
}

// AddLevel stores a finished level of a load test.
func (j *Journal) AddLevel(l specdecode.Level) error { return j.append(entry{Level: &l}) }

func (j *Journal) append(entries ...entry) error {
	for _, e := range entries {
		if e.Record != nil {
			e.Record = new(j.histories.shorten(*e.Record))
		}
		if err := json.NewEncoder(j.file).Encode(e); err != nil {
			return cannotWrite(j.Path(), err)
		}
	}
	if err := j.file.Sync(); err != nil {
		return cannotWrite(j.Path(), err)
	}
	for _, e := range entries {
		j.File.apply(e)
	}
	return nil
}

// Finish summarizes the file, replaces the result with it, and removes the journal. It may be called again after
// File has changed.
func (j *Journal) Finish(status Status) error {
	j.File.Status = status
	j.File.Summarize()
	if err := Replace(j.out, j.File.Encode); err != nil {
		return err
	}
	j.file.Close()
	os.Remove(j.Path())
	return nil
}

// Close releases the journal, and removes it if it holds no work.
func (j *Journal) Close() {
	j.file.Close()
	if j.Empty() || j.Finished {
		os.Remove(j.Path())
	}
	j.unlock()
}

func (j *Journal) unlock() {
	j.lock.Close()
	os.Remove(j.lock.Path())
}

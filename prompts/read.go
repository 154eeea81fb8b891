package prompts

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// placeholder begins each SPEED-Bench row whose text its publisher may not redistribute.
const placeholder = "FULL BENCHMARK DATA SHOULD BE FETCHED"

// Read loads every prompt of a file, or none: an error gives the name, the line and the cause.
// The format is detected from the content. The name's extension decides only where the content is ambiguous.
func Read(r io.Reader, name string) ([]Prompt, error) { return read(r, name, defaultLimits) }

func read(r io.Reader, name string, most limits) ([]Prompt, error) {
	data, err := readAll(r, int64(most.fileBytes))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	text, err := decodeText(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	f := &file{name: name, text: text, most: most}
	for _, step := range []func() error{f.checkText, f.parse, f.checkPlaceholders, f.assignIDs} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	if len(f.prompts) == 0 {
		return nil, fmt.Errorf("%s: the file holds no prompts", name)
	}
	return f.prompts, nil
}

// file is a prompt file being read. Places in it are byte offsets into text.
type file struct {
	name    string
	text    string
	prompts []Prompt
	starts  []int // where each prompt's row begins

	most            limits
	messages, bytes int // in prompts
}

func (f *file) line(offset int) int { return 1 + strings.Count(f.text[:offset], "\n") }

func (f *file) errorf(offset int, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", f.name, f.line(offset), fmt.Errorf(format, args...))
}

func (f *file) parse() error {
	if isBlank(f.text) {
		return nil
	}
	if startsAsJSON(f.text) {
		return f.parseJSON()
	}
	extension := filepath.Ext(strings.TrimSuffix(strings.ToLower(f.name), ".gz"))
	namedTable := extension == ".csv" || extension == ".tsv"
	if header, ok := findHeader(f.text, namedTable); ok {
		return f.parseTable(header)
	}
	switch {
	case namedTable || startsAsTable(f.text, f.most.rowBytes):
		return f.errorf(f.skipSpace(0),
			"no column is named %s (the first row is %s): name the column that holds the prompts",
			promptKeysInWords, quote(firstLine(f.text)))
	case slices.Contains([]string{".json", ".jsonl", ".ndjson"}, extension) || isJSONStrings(f.text):
		return f.parseJSON()
	}
	return f.parseLines(extension == ".txt")
}

// add turns the row that begins at offset into a prompt.
func (f *file) add(offset int, r row) error {
	p, err := r.prompt()
	if err == nil {
		err = f.count(p)
	}
	if err != nil {
		return f.errorf(offset, "%w", err)
	}
	f.prompts = append(f.prompts, p)
	f.starts = append(f.starts, offset)
	return nil
}

func (f *file) checkPlaceholders() error {
	inMessage := []byte(`:"` + placeholder) // the start of a string value in compact JSON
	var starts []int
	for i, p := range f.prompts {
		if slices.ContainsFunc(p.Messages, func(m Message) bool { return bytes.Contains(m, inMessage) }) ||
			slices.ContainsFunc(p.FollowUps, func(turn string) bool { return strings.HasPrefix(turn, placeholder) }) {
			starts = append(starts, f.starts[i])
		}
	}
	if len(starts) == 0 {
		return nil
	}
	return f.errorf(starts[0], "SPEED-Bench's placeholder %q stands for the text in %d of %d rows, "+
		"first on this line: fetch the text with SPEED-Bench's preparation script, or remove those rows",
		placeholder, len(starts), len(f.prompts))
}

// assignIDs refuses duplicate ids and fills in missing ones: records and resuming need category and id to be unique.
func (f *file) assignIDs() error {
	type key struct{ category, name string }
	owner := make(map[key]int, len(f.prompts))
	for i, p := range f.prompts {
		if p.ID == nil {
			continue
		}
		k := key{p.Category, p.Name()}
		if first, taken := owner[k]; taken {
			return f.errorf(f.starts[i], "the id %s is already used in category %s, on line %d: "+
				"make the ids distinct, or leave them out", quote(k.name), quote(k.category), f.line(f.starts[first]))
		}
		owner[k] = i
	}
	taken := func(p *Prompt) bool {
		_, ok := owner[key{p.Category, p.Name()}]
		return ok
	}
	for i := range f.prompts {
		p := &f.prompts[i]
		if p.ID != nil {
			continue
		}
		// Generated ids differ by their row number, so they can collide only with ids that the file gave.
		for p.ID = json.RawMessage(strconv.Itoa(i + 1)); taken(p); {
			p.ID = encode("row-" + p.Name())
		}
	}
	return nil
}

var errEmptyPrompt = errors.New("the prompt is empty: fill it in, or remove the row")

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

// firstLine is the first line that is not blank, trimmed.
func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return strings.TrimSpace(line)
}

func (f *file) skipSpace(offset int) int {
	return len(f.text) - len(strings.TrimLeft(f.text[offset:], " \t\n"))
}

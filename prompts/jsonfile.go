package prompts

import (
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

// jsonOpening matches a line that is meant to open JSON rows, broken or not. It does not match
// prose in brackets, such as "[INST] Hello" or "{name} is late".
var jsonOpening = regexp.MustCompile(`^(\{\s*(["'“]|\w+\s*:|\}?$)|\[\s*([\[{"'“]|\]?$))`)

func startsAsJSON(text string) bool { return jsonOpening.MatchString(firstLine(text)) }

// isJSONStrings tells JSON Lines of bare strings from plain text that begins with a quotation.
func isJSONStrings(text string) bool {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line != "" && (line[0] != '"' || !json.Valid([]byte(line))) {
			return false
		}
	}
	return true
}

// jsonSize decodes a value to its length in bytes, which spares a copy of what may be the whole file.
type jsonSize int

func (s *jsonSize) UnmarshalJSON(value []byte) error {
	*s = jsonSize(len(value))
	return nil
}

// parseJSON reads one array of rows, or rows one after another. encoding/json checks the
// syntax of each row; gjson then walks it without copying, and shows duplicate keys.
func (f *file) parseJSON() error {
	decoder := json.NewDecoder(strings.NewReader(f.text))
	position := func() int { return f.skipSpace(int(decoder.InputOffset())) }
	inArray := strings.HasPrefix(f.text[position():], "[")
	if inArray {
		if _, err := decoder.Token(); err != nil {
			return f.brokenJSON(0, err)
		}
	}
	var size jsonSize
	for decoder.More() {
		start := position()
		if inArray && f.text[start] == ',' {
			start = f.skipSpace(start + 1)
		}
		if err := decoder.Decode(&size); err != nil {
			return f.brokenJSON(start, err)
		}
		if err := f.addJSON(start, gjson.Parse(f.text[start:start+int(size)]), !inArray); err != nil {
			return err
		}
	}
	if inArray {
		if _, err := decoder.Token(); err != nil {
			return f.errorf(min(position(), len(f.text)-1), `broken JSON: the array is not closed with "]"`)
		}
	}
	if rest := position(); rest < len(f.text) {
		return f.errorf(rest, "broken JSON: unexpected %s; a file holds one array of rows, or one row a line",
			quote(firstLine(f.text[rest:])))
	}
	return nil
}

// addJSON adds one row or, at the top level, the "prompts" array of an object such as a result file.
func (f *file) addJSON(offset int, value gjson.Result, topLevel bool) error {
	if len(value.Raw) > f.most.rowBytes && (!topLevel || !value.Get("prompts").IsArray()) {
		return f.rowTooLarge(offset)
	}
	if value.Type == gjson.String {
		return f.add(offset, textRow(value.Str))
	}
	if !value.IsObject() {
		return f.errorf(offset, "a row must be an object or a string, not %s", quote(value.Raw))
	}
	r := objectRow(value)
	if !topLevel || r.hasPrompt() {
		return f.add(offset, r)
	}
	list, err := r.get("prompts")
	if err != nil {
		return f.errorf(offset, "%w", err)
	}
	if !list.IsArray() {
		return f.add(offset, r)
	}
	list.ForEach(func(_, item gjson.Result) bool {
		err = f.addJSON(offset+item.Index, item, false)
		return err == nil
	})
	return err
}

// brokenJSON names the line where the row begins, and the line of the fault if that is a later one.
func (f *file) brokenJSON(start int, err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return f.errorf(min(start, len(f.text)-1), "broken JSON: the file ends in the middle of this row")
	}
	// A Decoder's error offsets do not count what Token consumed, so decode this row alone to locate the fault.
	var first jsonSize
	var syntax *json.SyntaxError
	if errors.As(json.NewDecoder(strings.NewReader(f.text[start:])).Decode(&first), &syntax) {
		if line := f.line(start + max(int(syntax.Offset)-1, 0)); line != f.line(start) {
			return f.errorf(start, "broken JSON in the row that begins here: on line %d, %w", line, syntax)
		}
	}
	return f.errorf(start, "broken JSON: %w", err)
}

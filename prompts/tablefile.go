package prompts

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

const (
	delimiters = "\t,;|"
	// noDelimiter does not occur in text, so the commas in a one-column table stay in its cells.
	noDelimiter = '\x1f'
	// headerSearchLines allows for a title, notes or Excel's "sep=" line above the header.
	headerSearchLines = 10
	maxHeaderBytes    = 1 << 16
	readAhead         = 4096 // the buffer of a csv.Reader
)

// columnName matches up to three words, or the nameless index column that pandas writes.
var columnName = regexp.MustCompile(`^\s*([\pL\pN_#%()/.:-]+\s*){0,3}$`)

// tableHeader is the row that names a table's columns.
type tableHeader struct {
	offset    int
	delimiter rune
	spaced    bool // a space follows each delimiter, as people type it
	names     []string
}

func (h tableHeader) reader(text io.Reader) *csv.Reader {
	reader := csv.NewReader(text)
	reader.Comma = h.delimiter
	reader.TrimLeadingSpace = h.spaced
	reader.FieldsPerRecord = -1
	reader.LazyQuotes = true // tab-separated exports leave quotes inside a cell as they are
	return reader
}

// splitHeader reads line as a header, with the delimiter that gives the most columns.
func splitHeader(line string) tableHeader {
	var best tableHeader
	if len(line) > maxHeaderBytes {
		return best
	}
	for _, delimiter := range string(noDelimiter) + delimiters {
		h := tableHeader{
			delimiter: delimiter,
			spaced:    delimiter != '\t' && strings.Contains(line, string(delimiter)+" "),
		}
		// With lazy quotes only an empty line fails, and it has no names.
		h.names, _ = h.reader(strings.NewReader(line)).Read()
		if len(h.names) > len(best.names) {
			best = h
		}
	}
	return best
}

func (h tableHeader) hasColumn(keys []string) bool {
	return slices.ContainsFunc(h.names, func(name string) bool { return slices.Contains(keys, foldKey(name)) })
}

func (h tableHeader) readsAsProse() bool {
	return slices.ContainsFunc(h.names, func(name string) bool { return !columnName.MatchString(name) })
}

// findHeader looks for a row that names a prompt column. Unless the file is named as a table,
// it must be one that could not be a line of plain text.
func findHeader(text string, namedTable bool) (tableHeader, bool) {
	offset, seen := 0, 0
	for line := range strings.Lines(text) {
		if !isBlank(line) {
			h := splitHeader(line)
			unmistakable := seen == 0 || len(h.names) > 1 && !h.spaced
			if h.hasColumn(promptKeys) && (namedTable || unmistakable && !h.readsAsProse()) {
				h.offset = offset
				return h, true
			}
			seen++
			if seen == headerSearchLines {
				break
			}
		}
		offset += len(line)
	}
	return tableHeader{}, false
}

// startsAsTable spots a header that names no prompt column, so that its rows are not taken for prose.
func startsAsTable(text string, rowBytes int) bool {
	h := splitHeader(firstLine(text))
	if len(h.names) < 2 || h.readsAsProse() {
		return false
	}
	_, body, _ := strings.Cut(strings.TrimSpace(text), "\n")
	second, _ := h.reader(strings.NewReader(body[:min(len(body), rowBytes)])).Read() // nil if there is no second row
	return h.hasColumn(idKeys) || h.hasColumn(categoryKeys) || !h.spaced && len(second) == len(h.names)
}

func (f *file) parseTable(h tableHeader) error {
	text := &io.LimitedReader{R: strings.NewReader(f.text[h.offset:])}
	reader := h.reader(text)
	reader.ReuseRecord = true
	for {
		start := len(f.text) - len(strings.TrimLeft(f.text[h.offset+int(reader.InputOffset()):], "\n"))
		// Cells cost memory before they can be counted, so the reader is stopped a little past the limit.
		text.N = int64(start+f.most.rowBytes+readAhead-h.offset) - reader.InputOffset()
		cells, err := reader.Read()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case h.offset+int(reader.InputOffset())-start > f.most.rowBytes+len("\n"):
			return fmt.Errorf("%w, or close the quote that runs on from it", f.rowTooLarge(start))
		case err != nil:
			return f.errorf(start, "%w", err)
		case !h.wellQuoted(f.text[start:], cells):
			return f.errorf(start, `a cell opens with a quote that does not close at its end: `+
				`quote the whole cell, and write each " in it as ""`)
		case slices.Equal(cells, h.names) ||
			!slices.ContainsFunc(cells, func(cell string) bool { return !isBlank(cell) }):
			continue // the header, which comes again where files were joined, or an empty row
		case len(cells) != len(h.names):
			return f.errorf(start, "the header has %d cells and this row has %d: "+
				"quote any cell that holds %q or a line break", len(h.names), len(cells), h.delimiter)
		}
		r := make(row, len(cells))
		for i, cell := range cells {
			r[i] = textField(h.names[i], cell)
		}
		if err := f.add(start, r); err != nil {
			return err
		}
	}
}

// wellQuoted checks the cells against their source. With lazy quotes, an opening quote
// that is never closed would silently swallow the rows after it.
func (h tableHeader) wellQuoted(source string, cells []string) bool {
	for _, cell := range cells {
		if h.spaced {
			source = strings.TrimLeftFunc(source, func(r rune) bool { return r != '\n' && isBlank(string(r)) })
		}
		if strings.HasPrefix(source, `"`) {
			cell = `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
		}
		rest, ok := strings.CutPrefix(source, cell)
		if !ok {
			return false
		}
		source = strings.TrimPrefix(rest, string(h.delimiter))
	}
	return true
}

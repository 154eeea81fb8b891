package prompts

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// readAll reads all of r, through gzip if it is gzipped, and refuses more than limit bytes.
func readAll(r io.Reader, limit int64) ([]byte, error) {
	tooLarge := fmt.Errorf("larger than the limit of %d MiB, uncompressed: use a part of the file", limit>>20)
	limited := &io.LimitedReader{R: r, N: limit + 1}
	buffered := bufio.NewReader(limited)
	magic, err := buffered.Peek(2)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if string(magic) != "\x1f\x8b" {
		// The blocks are joined only once they are known to fit, so that endless input is never held twice.
		var blocks [][]byte
		for {
			block, err := io.ReadAll(io.LimitReader(buffered, 1<<20))
			switch {
			case limited.N == 0:
				return nil, tooLarge
			case err != nil || len(block) == 0:
				return slices.Concat(blocks...), err
			}
			blocks = append(blocks, block)
		}
	}

	// Measure first, keeping only the compressed bytes, so that an endless gzip costs little memory.
	var compressed bytes.Buffer
	size, err := gunzip(io.Discard, io.TeeReader(buffered, &compressed), limit+1)
	if size > limit || limited.N == 0 {
		return nil, tooLarge
	}
	if err != nil {
		return nil, fmt.Errorf("the gzip data is damaged or cut short: %w", err)
	}
	data := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err = gunzip(data, &compressed, size)
	return data.Bytes(), err
}

func gunzip(w io.Writer, r io.Reader, most int64) (int64, error) {
	expanded, err := gzip.NewReader(r)
	if err != nil {
		return 0, err
	}
	return io.Copy(w, io.LimitReader(expanded, most))
}

// decodeText honours a byte-order mark and ends every line with \n.
func decodeText(data []byte) (string, error) {
	var text strings.Builder
	text.Grow(len(data))
	_, err := io.Copy(&text, transform.NewReader(bytes.NewReader(data), unicode.BOMOverride(transform.Nop)))
	return strings.ReplaceAll(strings.ReplaceAll(text.String(), "\r\n", "\n"), "\r", "\n"), err
}

func (f *file) checkText() error {
	const saveAs = "save the file as UTF-8 (from Excel or Parquet, export CSV UTF-8 or JSON Lines)"
	offset := 0
	for line := range strings.Lines(f.text) {
		if strings.Contains(line, "\x00") {
			return f.errorf(offset, "not UTF-8 text, or text with a NUL byte in it: "+saveAs)
		}
		if !utf8.ValidString(line) {
			return f.errorf(offset, "not UTF-8 text: "+saveAs)
		}
		offset += len(line)
	}
	return nil
}

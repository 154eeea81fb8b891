package result

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// limits bound an input that may be endless, or no result at all, in bytes.
type limits struct {
	total int64
	value int64 // one record, one prompt, or anything else that is decoded in one piece
}

var defaultLimits = limits{total: 1 << 30, value: 128 << 20}

// ownOpening is how every result and journal begins as it is written.
var ownOpening = regexp.MustCompile(`^\{\s*"(model|journal)":`)

// input is the text of a result or a journal.
type input struct {
	*bufio.Reader
	most limits
	err  error // why the text could not be read, whatever it holds
}

// newInput lifts the limits for a file on disk that begins like ours. How much a load test will write is not known
// when it starts, so any limit would let a measurement be made and then not opened.
func newInput(r io.Reader, most limits) *input {
	in := &input{most: most}
	text := transform.NewReader(r, unicode.BOMOverride(transform.Nop))
	var size int64
	in.Reader = bufio.NewReader(readerFunc(func(p []byte) (int, error) {
		n, err := text.Read(p)
		if size += int64(n); size > in.most.total {
			n, err = 0, fmt.Errorf("larger than the limit of %d MiB for a result that is piped in, "+
				"or that another program saved: give the file that speceval wrote", most.total>>20)
		}
		if err != nil && !errors.Is(err, io.EOF) {
			in.err = err
		}
		return n, err
	}))
	if file, ok := r.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && ownOpening.MatchString(in.start(64)) {
			in.most = limits{math.MaxInt64, math.MaxInt64}
		}
	}
	return in
}

// start is the first n bytes, or as many as there are.
func (in *input) start(n int) string {
	start, _ := in.Peek(n) // in.err has any failure
	return string(start)
}

type readerFunc func(p []byte) (int, error)

func (read readerFunc) Read(p []byte) (int, error) { return read(p) }

// line reads up to the next line break, without holding the line in memory.
type line struct {
	from  *bufio.Reader
	size  int64
	ended bool // by a line break
}

func (l *line) Read(p []byte) (int, error) {
	if l.ended {
		return 0, io.EOF
	}
	if _, err := l.from.Peek(1); err != nil {
		return 0, err
	}
	text, _ := l.from.Peek(min(len(p), l.from.Buffered())) // what is buffered cannot fail
	if end := bytes.IndexByte(text, '\n'); end >= 0 {
		text, l.ended = text[:end+1], true
	}
	l.size += int64(len(text))
	return l.from.Read(p[:len(text)])
}

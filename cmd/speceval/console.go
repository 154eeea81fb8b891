package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/schollz/progressbar/v3"
	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"speceval/internal/report"
	"speceval/specdecode"
)

// console is where a command reads and writes. Results go to out; progress and warnings to err.
type console struct {
	in       io.Reader
	out, err *stream
	bar      *progressbar.ProgressBar // while one is showing
}

// stream keeps text from a server or a file from driving the terminal.
type stream struct {
	raw    io.Writer // for our own escapes, and for formats that are not text
	failed error
	mu     sync.Mutex // --debug-http writes from every request
}

func newConsole(stdin io.Reader, stdout, stderr io.Writer) *console {
	return &console{in: stdin, out: &stream{raw: stdout}, err: &stream{raw: stderr}}
}

func (s *stream) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := io.WriteString(s.raw, report.Printable(string(p))); err != nil {
		s.failed = failed(err)
		return 0, err
	}
	return len(p), nil
}

func (s *stream) isTerminal() bool {
	file, ok := s.raw.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// note says what is going on, above any progress bar.
func (con *console) note(message string) {
	if con.bar != nil {
		_ = con.bar.Clear() // the next request draws it again
	}
	fmt.Fprintln(con.err, report.Wrap(message, "  "))
}

func (con *console) warn(warnings []specdecode.Warning) {
	for _, warning := range warnings {
		fmt.Fprintln(con.err, report.WarningLine(warning))
	}
}

func (con *console) printTables(tables []report.Table) {
	for i, table := range tables {
		if i > 0 {
			fmt.Fprintln(con.out)
		}
		fmt.Fprint(con.out, table.Text())
	}
}

// printJSON writes one value on one line.
func (con *console) printJSON(value any) error { return json.NewEncoder(con.out).Encode(value) }

func jsonFlag(into *bool) cli.Flag {
	return &cli.BoolFlag{Name: "json", Destination: into, Usage: "print one JSON value"}
}

// print shows an answer as its tables, or as JSON.
func (con *console) print(answer interface{ Tables() []report.Table }, asJSON bool) error {
	if asJSON {
		return con.printJSON(answer)
	}
	con.printTables(answer.Tables())
	return nil
}

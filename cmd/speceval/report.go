package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"speceval/internal/report"
	"speceval/internal/report/figure"
	"speceval/internal/report/format"
	"speceval/internal/result"
)

type reportOptions struct {
	format, out, baseline, figure, by string
	redact                            bool
}

func reportCommand(con *console) *cli.Command {
	var o reportOptions
	return &cli.Command{
		Name:      "report",
		Usage:     "turn result files into tables, figures or a page",
		ArgsUsage: "RESULT...",
		Description: `Works from files alone: runs, load tests, ` +
			`unfinished .partial files and the Python script's files.

Examples:
  speceval report base.json k3.json k6.json
  speceval report --out report.html base.json k3.json
  speceval report --out table.tex base.json k3.json
  speceval report --figure position --out position.pdf k3.json
  speceval report --by request --out requests.csv k3.json
  speceval report --redact --out public.json k3.json`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "format", Destination: &o.format, Usage: "one of " + format.Names(),
				DefaultText: "by the extension of --out, else text"},
			&cli.StringFlag{Name: "out", Destination: &o.out, Usage: "write to `FILE`", TakesFile: true,
				DefaultText: "standard output"},
			&cli.StringFlag{Name: "baseline", Destination: &o.baseline, Usage: "give speedups over `FILE`",
				TakesFile: true, DefaultText: "the only file without speculation"},
			&cli.StringFlag{Name: "figure", Destination: &o.figure, DefaultText: "all that the files support",
				Usage: "for svg and pdf, draw only `NAME`: " + figure.Names},
			&cli.StringFlag{Name: "by", Destination: &o.by, Value: "category",
				Usage: "for csv, a row for each category or request"},
			&cli.BoolFlag{Name: "redact", Destination: &o.redact,
				Usage: "leave out prompts, replies and the server's address"},
		},
		Action: action(con, o.run),
	}
}

func (o *reportOptions) run(_ context.Context, call invocation) error {
	f, err := o.chooseFormat(call)
	if err != nil {
		return err
	}
	if o.out == "" && f.Binary && call.out.isTerminal() {
		return errors.New("a PDF is not for a terminal: give --out FILE.pdf")
	}
	study, err := openStudy(call.args, o.baseline, o.redact)
	if err != nil {
		return err
	}
	// JSON may replace an earlier copy: a redacted file, or one of the very same measurement if nothing is left out.
	isCopy := func(existing *result.File) bool {
		source := study.Files()[0]
		return f.OneFile && (existing.Redacted || (!o.redact && !source.Redacted && source.SameMeasurement(existing)))
	}
	if o.out != "" {
		if err := result.CheckDerived(o.out, isCopy, append(call.args, o.baseline)...); err != nil {
			return err
		}
	}
	if o.redact {
		study.Redact()
	}
	output, err := f.Render(study, format.Options{Figure: o.figure, ByRequest: o.by == "request"})
	if err != nil {
		return err
	}
	call.warn(study.Warnings())
	switch {
	case o.out != "":
		if err = result.Replace(o.out, output.Write); err == nil {
			call.note("wrote " + o.out + output.Contents)
		}
	case f.Unescaped && call.out.isTerminal():
		err = output.Write(call.out)
	default:
		err = output.Write(call.out.raw)
	}
	return failed(err)
}

// chooseFormat also refuses flags that mean nothing for the format.
func (o *reportOptions) chooseFormat(call invocation) (*format.Format, error) {
	extension := strings.ToLower(strings.TrimPrefix(filepath.Ext(o.out), "."))
	switch f := format.Named(cmp.Or(o.format, extension, "text")); {
	case f == nil && o.format != "":
		return nil, fmt.Errorf("--format is %q, not one of %s", o.format, format.Names())
	case f == nil:
		return nil, fmt.Errorf("no format goes by the extension .%s: give --format, one of %s",
			extension, format.Names())
	case call.gave("figure") && !f.Figures:
		return nil, fmt.Errorf("--figure is for svg and pdf, and the format is %s", f.Name)
	case call.gave("figure") && !slices.Contains(strings.Split(figure.Names, ", "), o.figure):
		return nil, fmt.Errorf("--figure is %q, not one of %s", o.figure, figure.Names)
	case call.gave("by") && !f.Rows:
		return nil, fmt.Errorf("--by is for csv, and the format is %s", f.Name)
	case o.by != "category" && o.by != "request":
		return nil, fmt.Errorf("--by is %q, not category or request", o.by)
	case len(call.args) == 0:
		return nil, errors.New("name at least one result file: see speceval report --help")
	case f.OneFile && (len(call.args) > 1 || call.gave("baseline")):
		return nil, fmt.Errorf("%s is a copy of one result: give one file, and no --baseline", f.Name)
	default:
		return f, nil
	}
}

// openStudy reads a file once, even if it is also the baseline or two patterns match it.
func openStudy(paths []string, baselinePath string, redact bool) (*report.Study, error) {
	if baselinePath != "" {
		paths = append([]string{baselinePath}, paths...)
	}
	var seen []os.FileInfo
	paths = slices.DeleteFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		same := func(other os.FileInfo) bool { return os.SameFile(info, other) }
		again := err == nil && slices.ContainsFunc(seen, same)
		seen = append(seen, info)
		return again
	})
	files, err := openResults(paths)
	if redact { // before anything is worded that could quote a setting
		result.RedactSettings(files)
	}
	likeBaseline := func(f *result.File) bool { return f.Kind == files[0].Kind }
	switch {
	case err != nil:
		return nil, err
	case baselinePath == "":
		return report.NewStudy(files, nil), nil
	case len(files) > 1 && !slices.ContainsFunc(files[1:], likeBaseline):
		return nil, fmt.Errorf("the baseline %s is a %s file and no other is: "+
			"a run needs a run, and a load test a load test", baselinePath, files[0].Kind)
	}
	return report.NewStudy(files, files[0]), nil
}

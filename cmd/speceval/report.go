package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"speceval/internal/report"
	"speceval/internal/report/figure"
	"speceval/internal/report/page"
	"speceval/internal/result"
)

const reportFormats = "text, md, csv, latex, svg, pdf, html, json, prom"

func reportCommand(con *console) *cli.Command {
	return &cli.Command{
		Name:      "report",
		Usage:     "turn result files into tables, figures or a page",
		ArgsUsage: "RESULT...",
		Description: `Works from files alone: runs, load tests, unfinished .partial files and the Python script's files.

Examples:
  speceval report base.json k3.json k6.json
  speceval report --out report.html base.json k3.json
  speceval report --out table.tex base.json k3.json
  speceval report --figure position --out position.pdf k3.json
  speceval report --by request --out requests.csv k3.json
  speceval report --redact --out public.json k3.json`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "format", Usage: "one of " + reportFormats, DefaultText: "by the extension of --out, else text"},
			&cli.StringFlag{Name: "out", Usage: "write to `FILE`", TakesFile: true, DefaultText: "standard output"},
			&cli.StringFlag{Name: "baseline", Usage: "give speedups over `FILE`", TakesFile: true, DefaultText: "the only file without speculation"},
			&cli.StringFlag{Name: "figure", Usage: "for svg and pdf, draw only `NAME`: " + figure.Names, DefaultText: "all that the files support"},
			&cli.StringFlag{Name: "by", Usage: "for csv, a row for each category or request", Value: "category"},
			&cli.BoolFlag{Name: "redact", Usage: "leave out prompts, replies and the server's address"},
		},
		Action: func(c *cli.Context) error { return makeReport(c, con) },
	}
}

func makeReport(c *cli.Context, con *console) error {
	format, err := reportFormat(c)
	if err != nil {
		return err
	}
	out := c.String("out")
	if out != "" {
		if err := result.CheckOutput(out, append(c.Args().Slice(), c.String("baseline"))...); err != nil {
			return err
		}
	} else if format == "pdf" && con.out.isTerminal() {
		return errors.New("a PDF is not for a terminal: give --out FILE.pdf")
	}
	study, err := openStudy(c.Args().Slice(), c.String("baseline"))
	if err != nil {
		return err
	}
	if c.Bool("redact") {
		study.Redact()
	}
	write, contents, err := reportWriter(c, format, study)
	if err != nil {
		return err
	}
	con.warn(study.Warnings())
	switch {
	case out != "":
		if err = result.Replace(out, write); err == nil {
			fmt.Fprintln(con.err, report.Wrap("wrote "+out+contents, "  "))
		}
	case format == "json" && con.out.isTerminal():
		err = write(con.out) // the other formats escape control characters themselves
	default:
		err = write(con.out.raw)
	}
	if err != nil {
		return failed(err)
	}
	return nil
}

// reportFormat settles the format, and refuses flags that mean nothing for it.
func reportFormat(c *cli.Context) (string, error) {
	extension := strings.ToLower(strings.TrimPrefix(filepath.Ext(c.String("out")), "."))
	format := cmp.Or(c.String("format"), extension, "text")
	format = cmp.Or(map[string]string{"txt": "text", "markdown": "md", "tex": "latex", "htm": "html"}[format], format)
	listed := func(list, name string) bool { return slices.Contains(strings.Split(list, ", "), name) }
	switch {
	case !listed(reportFormats, format) && c.IsSet("format"):
		return "", fmt.Errorf("--format is %q, not one of %s", format, reportFormats)
	case !listed(reportFormats, format):
		return "", fmt.Errorf("no format goes by the extension .%s: give --format, one of %s", extension, reportFormats)
	case c.IsSet("figure") && format != "svg" && format != "pdf":
		return "", fmt.Errorf("--figure is for svg and pdf, and the format is %s", format)
	case c.IsSet("figure") && !listed(figure.Names, c.String("figure")):
		return "", fmt.Errorf("--figure is %q, not one of %s", c.String("figure"), figure.Names)
	case c.IsSet("by") && format != "csv":
		return "", fmt.Errorf("--by is for csv, and the format is %s", format)
	case !listed("category, request", c.String("by")):
		return "", fmt.Errorf("--by is %q, not category or request", c.String("by"))
	case c.NArg() == 0:
		return "", errors.New("name at least one result file: see speceval report --help")
	case format == "json" && (c.NArg() > 1 || c.IsSet("baseline")):
		return "", errors.New("json is a copy of one result: give one file, and no --baseline")
	}
	return format, nil
}

// openStudy reads a file once, even if it is also the baseline or two patterns match it.
func openStudy(paths []string, baselinePath string) (*report.Study, error) {
	if baselinePath != "" {
		paths = append([]string{baselinePath}, paths...)
	}
	var seen []os.FileInfo
	paths = slices.DeleteFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		again := err == nil && slices.ContainsFunc(seen, func(other os.FileInfo) bool { return os.SameFile(info, other) })
		seen = append(seen, info)
		return again
	})
	files, err := openResults(paths)
	switch {
	case err != nil:
		return nil, err
	case baselinePath == "":
		return report.NewStudy(files, nil), nil
	case len(files) > 1 && !slices.ContainsFunc(files[1:], func(f *result.File) bool { return f.Kind == files[0].Kind }):
		return nil, fmt.Errorf("the baseline %s is a %s file and no other is: a run needs a run, and a load test a load test", baselinePath, files[0].Kind)
	}
	return report.NewStudy(files, files[0]), nil
}

// reportWriter gives what writes the format, and what to tell the user of its contents.
func reportWriter(c *cli.Context, format string, s *report.Study) (write func(io.Writer) error, contents string, err error) {
	text := func(text string) func(io.Writer) error {
		return func(w io.Writer) error { _, err := io.WriteString(w, text); return err }
	}
	switch format {
	case "text":
		write = text(s.Prose(report.Table.Text))
	case "md":
		write = text(s.Prose(report.Table.Markdown) + warningsInMarkdown(s))
	case "latex":
		write = text(s.LaTeX())
	case "csv":
		write = map[string]func() report.Table{"category": s.ByCategory, "request": s.ByRequest}[c.String("by")]().WriteCSV
	case "html":
		write = func(w io.Writer) error { return page.Write(w, s) }
	case "json":
		write = s.Entries()[0].Encode
	case "prom":
		var files []*result.File
		for _, e := range s.Entries() {
			files = append(files, e.File)
		}
		write = func(w io.Writer) error { return report.WriteProm(w, files) }
	default:
		return figureWriter(format, c.String("figure"), s)
	}
	return write, "", nil
}

// warningsInMarkdown keeps the warnings with the tables when they are pasted elsewhere.
func warningsInMarkdown(s *report.Study) string {
	var text strings.Builder
	for _, w := range s.Warnings() {
		text.WriteString("\n> Warning: " + report.EscapeMarkdown(w.Message) + "\n")
	}
	return text.String()
}

func figureWriter(format, only string, s *report.Study) (write func(io.Writer) error, contents string, err error) {
	charts := figure.Charts(s)
	var names []string
	for _, chart := range charts {
		names = append(names, chart.Name)
	}
	switch i := slices.Index(names, only); {
	case len(charts) == 0:
		return nil, "", errors.New("these files have no finished request to draw")
	case i >= 0:
		charts = charts[i : i+1]
	case only != "":
		return nil, "", fmt.Errorf("these files do not support the figure %q, which needs %s. They support: %s", only, figure.Needs(only), strings.Join(names, ", "))
	case format == "pdf":
		contents = ", with a page for each of: " + strings.Join(names, ", ") + ". --figure NAME gives one"
	default:
		contents = ", with: " + strings.Join(names, ", ") + ". --figure NAME gives one"
	}
	draw := map[string]func(io.Writer, []figure.Chart) error{"svg": figure.WriteSVG, "pdf": figure.WritePDF}[format]
	return func(w io.Writer) error { return draw(w, charts) }, contents, nil
}

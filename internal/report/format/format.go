// Package format is the table of what a report can be written as.
package format

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"speceval/internal/report"
	"speceval/internal/report/figure"
	"speceval/internal/report/page"
)

// Options are the choices that only some formats have.
type Options struct {
	Figure    string // draw only this one
	ByRequest bool   // a row for each request, not each category
}

// Output is a report that is ready to be written.
type Output struct {
	Write    func(io.Writer) error
	Contents string // what to tell the user of it, if anything
}

// Format is one way to write a study.
type Format struct {
	Name  string
	Alias string // another name, and extension, that it goes by

	Figures   bool // it takes Options.Figure
	Rows      bool // it takes Options.ByRequest
	OneFile   bool // it is a copy of one result
	Binary    bool
	Unescaped bool // it leaves control characters in its text

	Render func(*report.Study, Options) (Output, error)
}

// All is in the order of the manual.
var All = []Format{
	{Name: "text", Alias: "txt", Render: text(func(s *report.Study) string { return s.Prose(report.Table.Text) })},
	{Name: "md", Alias: "markdown", Render: text((*report.Study).Markdown)},
	{Name: "csv", Rows: true, Render: csv},
	{Name: "latex", Alias: "tex", Render: text((*report.Study).LaTeX)},
	{Name: "svg", Figures: true, Render: drawing(figure.WriteSVG, "with")},
	{Name: "pdf", Figures: true, Binary: true, Render: drawing(figure.WritePDF, "with a page for each of")},
	{Name: "html", Alias: "htm", Render: stream(page.Write)},
	{Name: "json", OneFile: true, Unescaped: true, Render: stream(func(w io.Writer, s *report.Study) error {
		return s.Entries()[0].Encode(w)
	})},
	{Name: "prom", Render: stream(func(w io.Writer, s *report.Study) error { return report.WriteProm(w, s.Files()) })},
}

// Named gives the format of a name or an extension, or nil if there is none.
func Named(name string) *Format {
	if i := slices.IndexFunc(All, func(f Format) bool { return name == f.Name || name == f.Alias }); i >= 0 {
		return &All[i]
	}
	return nil
}

// Names lists the formats for a message.
func Names() string {
	var names []string
	for _, f := range All {
		names = append(names, f.Name)
	}
	return strings.Join(names, ", ")
}

type renderer = func(*report.Study, Options) (Output, error)

func stream(write func(io.Writer, *report.Study) error) renderer {
	return func(s *report.Study, _ Options) (Output, error) {
		return Output{Write: func(w io.Writer) error { return write(w, s) }}, nil
	}
}

func text(compose func(*report.Study) string) renderer {
	return stream(func(w io.Writer, s *report.Study) error {
		_, err := io.WriteString(w, compose(s))
		return err
	})
}

func csv(s *report.Study, o Options) (Output, error) {
	if o.ByRequest {
		return Output{Write: s.ByRequest().WriteCSV}, nil
	}
	return Output{Write: s.ByCategory().WriteCSV}, nil
}

func drawing(draw func(io.Writer, []figure.Chart) error, holding string) renderer {
	return func(s *report.Study, o Options) (out Output, err error) {
		charts := figure.Charts(s)
		var names []string
		for _, chart := range charts {
			names = append(names, chart.Name)
		}
		switch i, list := slices.Index(names, o.Figure), strings.Join(names, ", "); {
		case len(charts) == 0:
			return out, errors.New("these files have no finished request to draw")
		case i >= 0:
			charts = charts[i : i+1]
		case o.Figure != "":
			return out, fmt.Errorf("these files do not support the figure %q, which needs %s. They support: %s",
				o.Figure, figure.Needs(o.Figure), list)
		default:
			out.Contents = fmt.Sprintf(", %s: %s. --figure NAME gives one", holding, list)
		}
		out.Write = func(w io.Writer) error { return draw(w, charts) }
		return out, nil
	}
}

// Package page writes a study as one HTML file that needs no network.
package page

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"slices"

	"speceval/internal/report"
	"speceval/internal/report/figure"
	"speceval/specdecode"
)

var (
	//go:embed page.html
	layout string
	//go:embed page.css
	style string
	//go:embed page.js
	script string
)

// content is what page.html shows.
type content struct {
	Title           string
	Verdict         []string
	Warnings        []specdecode.Warning
	Tables, Details []report.Table
	Figures         []picture
	Runs            []run
	Redacted        bool
	Methods         []string

	Policy string
	Style  template.CSS
	Script template.JS
}

type picture struct {
	figure.Chart
	Image template.URL
}

// Write gives the verdict, then tables and figures, then every reply with its tokens shaded.
func Write(w io.Writer, s *report.Study) error {
	page, err := template.New("page").Funcs(template.FuncMap{"line": report.OneLine}).Parse(layout)
	if err != nil {
		return err
	}
	c := content{
		Title: s.Title(), Verdict: s.Verdict(), Warnings: s.Warnings(), Methods: s.Methods(),
		// Should escaping ever fail, the browser still runs only our script and fetches nothing.
		Policy: fmt.Sprintf("default-src 'none'; img-src data:; style-src %s; script-src %s",
			hashSource(style), hashSource(script)),
		Style: template.CSS(style), Script: template.JS(script),
	}
	const categoriesAcross = 5
	c.Tables, c.Details = s.Tables(categoriesAcross)
	if len(c.Tables) == 0 {
		c.Tables, c.Details = c.Details, nil
	}
	for _, chart := range figure.Charts(s) {
		var svg bytes.Buffer
		if err := figure.WriteSVG(&svg, []figure.Chart{chart}); err != nil {
			return err
		}
		image := "data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString(svg.Bytes())
		c.Figures = append(c.Figures, picture{chart, template.URL(image)})
	}
	for _, e := range baselinesLast(s.Featured()) {
		c.Redacted = c.Redacted || e.Redacted
		if !e.Redacted && len(e.Records) > 0 {
			c.Runs = append(c.Runs, newRun(e))
		}
	}
	out := bufio.NewWriter(w)
	if err := page.Execute(out, c); err != nil {
		return err
	}
	return out.Flush()
}

// baselinesLast makes the page open on a run that has drafts to look at.
func baselinesLast(runs []*report.Entry) []*report.Entry {
	return append(slices.DeleteFunc(slices.Clone(runs), func(e *report.Entry) bool { return e.IsBaseline }),
		slices.DeleteFunc(runs, func(e *report.Entry) bool { return !e.IsBaseline })...)
}

func hashSource(code string) string {
	sum := sha256.Sum256([]byte(code))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

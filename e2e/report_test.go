//go:build e2e

package e2e

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"speceval/internal/result"
	"speceval/specdecode"
)

const (
	awkwardName  = "[1em]* a_b & 50% #1 $x^2$ ~\\input{nowhere} ^^5c \"<|>` é ř ß τ 中文 😀 --"
	markupInText = `</script><img src=x onerror="window.ran=true"><script>window.ran=true</script>`
)

// awkwardResults gives a baseline and a demo run, with names and a reply that try to be markup.
// The two differ in that one reply.
func awkwardResults(t *testing.T) (dir, baseline, run string) {
	dir = t.TempDir()
	baseline, run = filepath.Join(dir, "base_1%.json"), filepath.Join(dir, "run.json")
	speceval(t, "demo", "--out", run)
	f, err := result.Open(run)
	if err != nil {
		t.Fatal(err)
	}
	first := f.Records[0].Category
	f.Model, f.Server.Method, f.Settings.Labels = awkwardName, awkwardName, map[string]string{"name": awkwardName}
	for i := range f.Prompts {
		f.Prompts[i].Category = strings.Replace(f.Prompts[i].Category, first, awkwardName, 1)
	}
	for i := range f.Records {
		f.Records[i].Category = strings.Replace(f.Records[i].Category, first, awkwardName, 1)
	}
	save := func(path, reply string) {
		r := &f.Records[0]
		r.Text, r.StepBytes, r.TokenBytes, r.Rivals = specdecode.JoinText("", reply), nil, nil, nil
		if err := result.Replace(path, f.Encode); err != nil {
			t.Fatal(err)
		}
	}
	save(run, "Here: "+markupInText)
	f.Server.Speculating, f.Settings.Labels = new(false), nil
	for i := range f.Records {
		f.Records[i].Spec = nil
	}
	save(baseline, "Here: nothing")
	return dir, baseline, run
}

func TestReportCompilesWithLaTeX(t *testing.T) {
	dir, baseline, run := awkwardResults(t)
	speceval(t, "report", "--out", filepath.Join(dir, "table.tex"), baseline, run)
	speceval(t, "report", "--out", filepath.Join(dir, "figures.pdf"), baseline, run)
	for name, source := range map[string]string{
		"paper": `\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}
			\begin{document}\input{table}\noindent\includegraphics[page=2]{figures.pdf} The end.\end{document}`,
		"bare": `\documentclass{article}\usepackage{booktabs}\begin{document}\input{table} The end.\end{document}`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name+".tex"), []byte(source), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for name, phrases := range map[string][]string{
		"table": nil,
		"paper": {"The end.", "Mean acceptance length by category"},
		"bare":  {"The end."},
	} {
		runTool(t, dir, "pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", name+".tex")
		text := strings.Join(strings.Fields(runTool(t, dir, "pdftotext", name+".pdf", "-")), " ")
		for _, phrase := range append(phrases, `\input{nowhere}`, "& 50% #1", "[U+4E2D]", "speedup") {
			if !strings.Contains(text, phrase) {
				t.Errorf("%s.pdf lacks %q:\n%s", name, phrase, text)
			}
		}
	}
	// Publishers refuse fonts that are bitmaps or are not embedded.
	fonts := strings.Split(strings.TrimSpace(runTool(t, dir, "pdffonts", "paper.pdf")), "\n")[2:]
	for _, font := range fonts {
		if fields := strings.Fields(font); fields[len(fields)-5] != "yes" || strings.Contains(font, "Type 3") {
			t.Errorf("font: %s", font)
		}
	}
}

func startChromium(t *testing.T) context.Context {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal(err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path),
		chromedp.WindowSize(1280, 900), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true))
	ctx, stopClock := context.WithTimeout(context.Background(), 2*time.Minute)
	ctx, stopBrowser := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(func() { closeTab(); stopBrowser(); stopClock() })
	return ctx
}

// shownReplies is what the page shows at one moment.
type shownReplies struct {
	Categories             []string
	Scores                 []float64
	Drafts, Targets, Forks int
	Text                   string
	Ran                    bool
	Overflow, BrokenImages int
}

const readReplies = `(() => {
	const all = selector => [...document.querySelectorAll(selector)];
	return {
		categories: all("article header > span:first-of-type").map(span => span.textContent),
		scores: all("article header").map(header => Number(header.innerText.match(/([\d.]+) tokens\/step/)[1])),
		drafts: all(".reply .d, .reply .m").length, targets: all(".reply .t").length, forks: all(".reply .fork").length,
		text: all(".reply").map(reply => reply.textContent).join(""),
		ran: Boolean(window.ran),
		overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
		brokenImages: all("img").filter(image => !image.naturalWidth).length,
	};
})()`

func TestReportPageFilters(t *testing.T) {
	dir, baseline, run := awkwardResults(t)
	page := filepath.Join(dir, "report.html")
	speceval(t, "report", "--out", page, baseline, run)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" {
			t.Errorf("the page fetched %s", r.URL)
		}
		http.ServeFile(w, r, page)
	}))
	defer server.Close()
	f, err := result.Open(run)
	if err != nil {
		t.Fatal(err)
	}

	browser := startChromium(t)
	after := func(actions ...chromedp.Action[chromedp.Void]) shownReplies {
		t.Helper()
		if err := chromedp.Do(browser, actions...); err != nil {
			t.Fatal(err)
		}
		shown, err := chromedp.Run(browser, chromedp.Evaluate[shownReplies](readReplies))
		if err != nil {
			t.Fatal(err)
		}
		return shown
	}
	category, forked := chromedp.ID("category"), chromedp.ID("forked")

	shown := after(chromedp.Navigate(server.URL))
	if len(shown.Scores) != 10 || !slices.IsSorted(shown.Scores) ||
		shown.Drafts == 0 || shown.Targets == 0 || shown.BrokenImages > 0 {
		t.Errorf("at first: %+v", shown)
	}
	shown = after(chromedp.Click(chromedp.ID("more")))
	if len(shown.Scores) != min(20, len(f.Records)) {
		t.Errorf("%d replies after Show more", len(shown.Scores))
	}
	second := f.CategoryNames()[1]
	want := slices.Repeat([]string{second}, min(10, f.Categories[second].Requests))
	shown = after(chromedp.SendKeys(category, kb.ArrowDown+kb.ArrowDown))
	if !slices.Equal(shown.Categories, want) {
		t.Errorf("the filter shows %v, want %v", shown.Categories, want)
	}
	shown = after(chromedp.SendKeys(category, kb.Home), chromedp.Click(forked))
	if len(shown.Scores) != 1 || shown.Forks != 1 || shown.Text != "Here: "+markupInText || shown.Ran {
		t.Errorf("only forks: %+v", shown)
	}
	shown = after(chromedp.Click(forked), chromedp.SendKeys(chromedp.ID("search"), "ONERROR"))
	if len(shown.Scores) != 1 {
		t.Errorf("the search found %d replies", len(shown.Scores))
	}
	shown = after(chromedp.EmulateViewport(360, 740))
	if shown.Overflow > 0 {
		t.Errorf("the page is %d pixels wider than a phone", shown.Overflow)
	}
}

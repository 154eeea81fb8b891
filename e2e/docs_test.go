//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"speceval/internal/toy"
)

var (
	exampleLine = regexp.MustCompile("(?m)(?:^|^    |\\| `)speceval ((?:demo|run|load|compare|gate|advise|report|watch)\\b[^\n`]*)")
	exampleWord = regexp.MustCompile(`"[^"]*"|'[^']*'|#.*|\S+`)
	draftLength = regexp.MustCompile(`^k(\d)\.json$`)
)

// manual stands in for the reader's servers and files. No example reaches the host that it names.
type manual struct {
	*testing.T
	speculating, plain, prometheus, gateway string
}

func TestDocsExamples(t *testing.T) {
	pages, _ := filepath.Glob("../docs/*.md")
	m := manual{speculating: serveToy(t, toy.Config{K: 3}).URL, plain: serveToy(t, toy.Config{}).URL,
		gateway: startDaemon(t, "prometheus-pushgateway", "--persistence.file=")}
	m.prometheus = startPrometheus(t, m.speculating).url
	t.Setenv("GITHUB_STEP_SUMMARY", "")
	examples := 0
	for _, page := range append(pages, "../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Chdir(t.TempDir())
			m.T = t
			for _, match := range exampleLine.FindAllStringSubmatch(strings.ReplaceAll(string(text), "\\\n", ""), -1) {
				m.run(match[1])
				examples++
			}
		})
	}
	if examples < 30 {
		t.Errorf("only %d examples were found", examples)
	}
}

func (m manual) run(example string) {
	var args []string
	for _, word := range exampleWord.FindAllString(example, -1) {
		if !strings.HasPrefix(word, "#") {
			args = append(args, strings.Trim(word, `"'`))
		}
	}
	if slices.Contains(args, "--serve") {
		address := fmt.Sprint("127.0.0.1:", freePort(m))
		startProcess(m, "http://"+address+"/baseline/health", binary, "demo", "--serve", address)
		return
	}
	server := m.speculating
	for i := 1; i < len(args); i++ {
		switch flag := args[i-1]; {
		case flag == "--target" || flag == "--metrics-url":
			args[i] = m.speculating
		case flag == "--baseline-target":
			args[i] = m.plain
		case flag == "--prometheus":
			args[i] = m.prometheus
		case flag == "--pushgateway":
			args[i] = m.gateway
		case flag == "--at" || flag == "--match":
			args[i] = map[string]string{"--at": "1s", "--match": "engine=0"}[flag]
		case flag == "--max-seconds":
			args[i] = "1"
		case flag == "--prompts":
			m.writePrompts(args[i])
		case flag == "--out" || flag == "--baseline-out":
			if args[i] = filepath.Base(args[i]); flag == "--out" {
				server = m.serverFor(args[i])
			}
		case strings.HasSuffix(args[i], ".json"):
			args[i] = strings.ReplaceAll(filepath.Base(args[i]), "*", "any")
			if _, err := os.Stat(args[i]); err != nil {
				speceval(m, "run", "--target", m.serverFor(args[i]), "--per-cat", "20", "--out", args[i])
			}
		}
	}
	switch args[0] {
	case "run":
		args = append(args, "--target", server, "--per-cat", "20") // as for the files that it may be compared with
	case "load":
		args = append(args, "--target", server)
	case "gate":
		// The toy takes no time, so its timings are the machine's other work.
		if args = append(args, "--speed-tolerance", "off"); !strings.Contains(example, "tonight.json") {
			args = append(args, "--target", m.speculating)
		}
	case "watch":
		if !slices.Contains(args, "--at") {
			args = append(args, "--count", "1", "--interval", time.Second.String())
		}
	}
	speceval(m, args...)
}

// serverFor goes by the names that the docs give to results.
func (m manual) serverFor(result string) string {
	if match := draftLength.FindStringSubmatch(result); match != nil {
		k, _ := strconv.Atoi(match[1])
		return serveToy(m.T, toy.Config{K: k}).URL
	}
	if strings.Contains(result, "plain") || result == "base.json" {
		return m.plain
	}
	return m.speculating
}

func (m manual) writePrompts(path string) {
	rows := `{"category":"support","prompt":"Where is my order?"}` + "\n" + `{"category":"search","prompt":"Find a quiet hotel."}`
	if err := os.WriteFile(path, []byte(rows), 0o600); err != nil {
		m.Fatal(err)
	}
}

func TestDocsWorkflowPassesActionlint(t *testing.T) {
	page, err := os.ReadFile("../docs/nightly.md")
	if err != nil {
		t.Fatal(err)
	}
	_, workflow, _ := strings.Cut(string(page), "```yaml\n")
	workflow, _, _ = strings.Cut(workflow, "```")
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "nightly.yml"), []byte(workflow), 0o600); err != nil {
		t.Fatal(err)
	}
	runTool(t, dir, "actionlint", "nightly.yml")
}

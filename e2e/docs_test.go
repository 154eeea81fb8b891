//go:build e2e

package e2e

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the transcripts in testdata/docs")

var (
	// An example begins a line, an indented line or a table's cell.
	exampleLine = regexp.MustCompile("(?m)(?:^|^    |\\| `)speceval " +
		"((?:demo|run|verify|load|compare|gate|advise|report|watch)\\b[^\n`]*)")
	// A command after "$" is followed by its output, in which a line of "..." stands for what is left out.
	exampleWithOutput = regexp.MustCompile("(?ms)^\\$ (?:go run \\./cmd/)?speceval ([^\n]*)\n(.*?)^```")
	continuation      = regexp.MustCompile(`\\\n *`)
	longLine          = regexp.MustCompile(`.{121,}`)
	foldPoint         = regexp.MustCompile(`(.{80,110}) `)
)

// TestDocsExamples runs each page's examples in order, and compares their output with the page's transcript.
func TestDocsExamples(t *testing.T) {
	servers := startExampleServers(t)
	t.Setenv("GITHUB_STEP_SUMMARY", "")
	pages, _ := filepath.Glob("../docs/*.md")
	outputsShown := 0
	for _, page := range append(pages, "../README.md") {
		content, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		text := continuation.ReplaceAllString(string(content), "")
		withOutput := exampleWithOutput.FindAllStringSubmatch(text, -1)
		outputsShown += len(withOutput)
		name := strings.TrimSuffix(filepath.Base(page), ".md")
		golden, _ := filepath.Abs("testdata/docs/" + name + ".txt")
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			var transcript strings.Builder
			run := func(example string) string {
				output := servers.run(t, example)
				fmt.Fprintf(&transcript, "$ speceval %s\n%s\n", example, output)
				return output
			}
			for _, match := range withOutput {
				checkShownOutput(t, match[1], match[2], run(match[1]))
			}
			for _, match := range exampleLine.FindAllStringSubmatch(text, -1) {
				example, _, _ := strings.Cut(match[1], " #")
				run(strings.TrimSpace(example))
			}
			checkTranscript(t, golden, longLine.ReplaceAllStringFunc(transcript.String(), fold))
		})
	}
	if outputsShown == 0 {
		t.Error("no page shows a command with its output")
	}
}

func fold(line string) string { return foldPoint.ReplaceAllString(line, "$1\n    ") }

// checkShownOutput checks that the excerpts in a page are in the masked output, in order. -update cannot mend them.
func checkShownOutput(t *testing.T, example, shown, output string) {
	t.Helper()
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	rest := words(output)
	for excerpt := range strings.SplitSeq("\n"+shown, "\n...\n") {
		excerpt = maskClock(strings.Fields(example)[0], strings.TrimPrefix(excerpt, "\n"))
		_, after, found := strings.Cut(rest, words(excerpt))
		if !found {
			t.Errorf("the page shows\n%s\nbut `speceval %s` prints\n%s", excerpt, example, output)
			return
		}
		rest = after
	}
}

// checkTranscript takes a missing file for a page without examples.
func checkTranscript(t *testing.T, golden, got string) {
	t.Helper()
	want, _ := os.ReadFile(golden)
	if got == string(want) {
		return
	}
	if *update {
		writeFile(t, golden, got)
		return
	}
	writeFile(t, "got.txt", got)
	diff, _ := exec.Command("diff", "-uN", "-F", `^\$ speceval`, golden, "got.txt").CombinedOutput()
	t.Errorf("the output has changed; if that is meant, run this test with -update:\n%s", diff)
}

func writeFile(t testing.TB, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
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
	writeFile(t, filepath.Join(dir, "nightly.yml"), workflow)
	runTool(t, dir, "actionlint", "nightly.yml")
}

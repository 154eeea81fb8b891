//go:build e2e

package e2e

import (
	"debug/elf"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// TestRelease builds the last commit as a release would. It takes several minutes on an empty build
// cache, so it runs only with SPECEVAL_E2E_RELEASE set.
func TestRelease(t *testing.T) {
	if os.Getenv("SPECEVAL_E2E_RELEASE") == "" {
		t.Skip("set SPECEVAL_E2E_RELEASE=1")
	}
	root, _ := filepath.Abs("..")
	clone, unpacked, installed := t.TempDir(), t.TempDir(), t.TempDir()
	runTool(t, clone, "git", "clone", "-q", "file://"+root, ".")
	runTool(t, clone, "git", "tag", "-f", "v99.0.0")
	runTool(t, clone, "goreleaser", "release", "--snapshot")
	dist := filepath.Join(clone, "dist")
	if checked := runTool(t, dist, "sha256sum", "-c", "checksums.txt"); strings.Count(checked, ": OK") != 6 {
		t.Errorf("want three systems on two processors, got\n%s", checked)
	}
	archive, _ := filepath.Glob(filepath.Join(dist, "*_linux_"+runtime.GOARCH+".tar.gz"))
	runTool(t, unpacked, "tar", "xf", archive[0])
	program, err := elf.Open(filepath.Join(unpacked, "speceval"))
	if err != nil {
		t.Fatal(err)
	}
	defer program.Close()
	if libraries, _ := program.ImportedLibraries(); len(libraries) > 0 {
		t.Errorf("the program needs %v", libraries)
	}
	if version := runTool(t, unpacked, "./speceval", "--version"); !strings.Contains(version, "99.0.0") {
		t.Errorf("got %s", version)
	}
	if _, err := os.Stat(filepath.Join(unpacked, "docs/run.md")); err != nil {
		t.Error(err)
	}
	runTool(t, clone, "env", "GOBIN="+installed, "go", "install", "./cmd/speceval")

	server := startVLLM(t, "ngram", "3")
	for _, dir := range []string{unpacked, installed} {
		for _, args := range [][]string{{"demo"}, {"run", "--target", server, "--per-cat", "1", "--max-tokens", "48"}} {
			output := runTool(t, t.TempDir(), filepath.Join(dir, "speceval"), args...)
			if !strings.Contains(output, `"accept_per_pos":[`) {
				t.Errorf("%v: %s", args, output)
			}
		}
	}
}

func TestCompletion(t *testing.T) {
	t.Setenv("PATH", filepath.Dir(binary)+":"+os.Getenv("PATH"))
	t.Setenv("HOME", t.TempDir())
	const complete = `COMP_WORDS=(speceval run --per); COMP_CWORD=2; _speceval; echo "${COMPREPLY[@]}"`
	for shell, script := range map[string]string{
		"bash": `eval "$(speceval completion bash)"; ` + complete,
		"zsh":  `eval "$(speceval completion zsh)"; (( $+_comps[speceval] )) && emulate ksh -c '` + complete + `'`,
		"fish": `speceval completion fish | source; complete -C 'speceval run --per'`,
	} {
		offered := runTool(t, "", shell, "-c", script)
		if !strings.Contains(offered, "--per-cat") || strings.Contains(offered, "--junit") {
			t.Errorf("%s offered %q", shell, offered)
		}
	}
}

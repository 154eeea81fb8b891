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
	exampleWord = regexp.MustCompile(`"[^"]*"|'[^']*'|\S+`)
	draftLength = regexp.MustCompile(`^k(\d)\.json$`)
)

const examplePrompts = `{"category":"support","prompt":"Where is my order?"}
{"category":"search","prompt":"Find a quiet hotel."}`

// exampleServers stand in for the reader's. No example reaches the host that it names.
type exampleServers struct {
	speculating, plain, prometheus, gateway string    // URLs
	scraped                                 time.Time // by when Prometheus had seen all its toy's requests
}

func startExampleServers(t *testing.T) exampleServers {
	// Prometheus has a toy of its own, so that what it counts does not depend on when it scrapes.
	watched := serveToy(t, toy.Config{K: 3})
	prometheus := startPrometheus(t, watched.URL)
	// Its counts are extrapolated and then rounded, which would show in the ratios of small ones.
	for range 20 {
		askToy(t, watched, 8000)
	}
	prometheus.awaitScrape(t)
	return exampleServers{
		speculating: serveToy(t, toy.Config{K: 3}).URL,
		plain:       serveToy(t, toy.Config{}).URL,
		prometheus:  prometheus.url,
		gateway:     startDaemon(t, "prometheus-pushgateway", "--persistence.file="),
		scraped:     time.Now(),
	}
}

// run gives an example's stdout, masked.
func (s exampleServers) run(t *testing.T, example string) string {
	var args []string
	for _, word := range exampleWord.FindAllString(example, -1) {
		args = append(args, strings.Trim(word, `"'`))
	}
	if slices.Contains(args, "--serve") {
		address := fmt.Sprint("127.0.0.1:", freePort(t))
		startProcess(t, "http://"+address+"/baseline/health", binary, "demo", "--serve", address)
		return "(left running)\n"
	}
	for i := 1; i < len(args); i++ {
		args[i] = s.substitute(t, args[i-1], args[i])
	}
	target := s.serverFor(t, valueOf(args, "--out"))
	switch args[0] {
	case "run":
		args = append(args, "--target", target, "--per-cat", "20") // one size, so that any two results compare
	case "load", "verify":
		args = append(args, "--target", target)
	case "gate":
		if !slices.Contains(args, "tonight.json") {
			// The toy takes no time, so its timings are the machine's other work.
			args = append(args, "--target", target, "--speed-tolerance", "off")
		}
	case "watch":
		if !slices.Contains(args, "--at") {
			args = append(args, "--count", "1", "--interval", "1s")
		}
	}
	output := speceval(t, args...)
	for _, path := range []string{valueOf(args, "--out"), valueOf(args, "--baseline-out")} {
		if path != "" && (args[0] == "run" || args[0] == "load") {
			modelTimings(t, path)
		}
	}
	return maskClock(args[0], output)
}

// substitute gives the word to use after flag, and makes the file that it names if no earlier example has.
func (s exampleServers) substitute(t *testing.T, flag, word string) string {
	switch flag {
	case "--target", "--metrics-url":
		return s.speculating
	case "--baseline-target", "--reference":
		return s.plain
	case "--prometheus":
		return s.prometheus
	case "--pushgateway":
		return s.gateway
	case "--at":
		return s.scraped.Format(time.RFC3339Nano)
	case "--match":
		return "engine=0"
	case "--max-seconds":
		return "1"
	case "--prompts":
		writeFile(t, word, examplePrompts)
		return word
	case "--out", "--baseline-out":
		return filepath.Base(word)
	}
	if !strings.HasSuffix(word, ".json") {
		return word
	}
	name := strings.ReplaceAll(filepath.Base(word), "*", "any")
	if _, err := os.Stat(name); err != nil {
		s.run(t, "run --out "+name)
	}
	return name
}

// serverFor goes by the names that the docs give to results.
func (s exampleServers) serverFor(t *testing.T, result string) string {
	if match := draftLength.FindStringSubmatch(result); match != nil {
		k, _ := strconv.Atoi(match[1])
		return serveToy(t, toy.Config{K: k}).URL
	}
	if strings.Contains(result, "plain") || result == "base.json" {
		return s.plain
	}
	return s.speculating
}

// valueOf is empty if the flag is not given.
func valueOf(args []string, flag string) string {
	if i := slices.Index(args, flag); i >= 0 {
		return args[i+1]
	}
	return ""
}

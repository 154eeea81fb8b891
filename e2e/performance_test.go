//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"speceval/internal/result"
)

// BenchmarkTimingError gives how far run's times are from the server's own.
func BenchmarkTimingError(b *testing.B) {
	for b.Loop() {
		server := startPaced(b, 4, true)
		f := measured(b, "run", "--target", server.URL, "--max-tokens", "101", "--no-output-check")
		var truth pacedReply
		for _, reply := range server.truth[f.Settings.Warmup:] {
			truth.firstToken += reply.firstToken
			truth.decode += reply.decode
			truth.steps += reply.steps
		}
		b.ReportMetric(*f.Overall.TTFTMS-1000*truth.firstToken.Seconds()/float64(len(f.Records)), "ttft-error-ms")
		b.ReportMetric(100*(*f.Overall.StepMS/(1000*truth.decode.Seconds()/float64(truth.steps))-1), "step-error-%")
	}
}

// cost is what one client spent on a job, and the median first-token time that it reported.
type cost struct{ wallS, cpuS, mib, ttftMS float64 }

// measureCost goes through GNU time: a child's peak memory would otherwise start from this process's.
func measureCost(b *testing.B, args ...string) (c cost) {
	usage := filepath.Join(b.TempDir(), "usage")
	command := exec.Command("time", append([]string{"-f", "%M", "-o", usage}, args...)...)
	start := time.Now()
	succeed(b, command)
	c.wallS = time.Since(start).Seconds()
	c.cpuS = (command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds()
	kib, _ := os.ReadFile(usage)
	if _, err := fmt.Sscan(string(kib), &c.mib); err != nil {
		b.Fatal(err)
	}
	c.mib /= 1024
	return c
}

type loadJob struct{ streams, requests, tokens, tokensPerStep int }

func (j loadJob) ours(b *testing.B, server string) cost {
	out := filepath.Join(b.TempDir(), "load.json")
	c := measureCost(b, binary, "load", "--target", server, "--prompt", "Say hello!", "--warmup", "0", "--out", out,
		"--concurrency", fmt.Sprint(j.streams), "--max-requests", fmt.Sprint(j.requests),
		"--max-tokens", fmt.Sprint(j.tokens))
	f, err := result.Open(out)
	if err != nil || f.Levels[0].Tokens != j.requests*j.tokens {
		b.Fatalf("%v; not every token was counted", err)
	}
	c.ttftMS = f.Levels[0].FirstTokenMS.P50
	return c
}

func (j loadJob) peers(b *testing.B, peer, server string) cost {
	dir := b.TempDir()
	c := measureCost(b, peer, "bench", "serve", "--backend", "openai-chat", "--base-url", server, "--model", "paced",
		"--tokenizer", "HuggingFaceTB/SmolLM2-135M-Instruct",
		"--random-input-len", "9", "--random-output-len", fmt.Sprint(j.tokens),
		"--max-concurrency", fmt.Sprint(j.streams), "--num-prompts", fmt.Sprint(j.requests),
		"--disable-tqdm", "--save-result", "--result-dir", dir, "--result-filename", "peer.json")
	var saved struct {
		Tokens int     `json:"total_output_tokens"`
		TTFT   float64 `json:"median_ttft_ms"`
	}
	data, _ := os.ReadFile(filepath.Join(dir, "peer.json"))
	if err := json.Unmarshal(data, &saved); err != nil || saved.Tokens != j.requests*j.tokens {
		b.Fatalf("%v; the peer counted %d tokens", err, saved.Tokens)
	}
	c.ttftMS = saved.TTFT
	return c
}

func reportMedians(b *testing.B, who string, costs []cost) {
	for unit, figure := range map[string]func(cost) float64{
		"wall-s": func(c cost) float64 { return c.wallS }, "cpu-s": func(c cost) float64 { return c.cpuS },
		"MiB": func(c cost) float64 { return c.mib }, "ttft-ms": func(c cost) float64 { return c.ttftMS },
	} {
		var values []float64
		for _, c := range costs {
			values = append(values, figure(c))
		}
		slices.Sort(values)
		b.ReportMetric(values[len(values)/2], who+"-"+unit)
	}
	b.ReportMetric(0, "ns/op")
}

// BenchmarkLoadAgainstPeer runs load and vLLM's Rust client in turn, against one server.
func BenchmarkLoadAgainstPeer(b *testing.B) {
	peer := strings.TrimSpace(succeed(b, exec.Command("bash", "servers/vllm-rs.sh")))
	for _, job := range []loadJob{{1, 1, 2, 4}, {256, 1024, 512, 4}, {256, 1024, 512, 1}} {
		b.Run(fmt.Sprintf("%+v", job), func(b *testing.B) {
			server := startPaced(b, job.tokensPerStep, false).URL
			loadJob{1, 1, 2, 4}.peers(b, peer, server) // fetches its tokenizer
			var ours, peers []cost
			for b.Loop() {
				ours, peers = append(ours, job.ours(b, server)), append(peers, job.peers(b, peer, server))
			}
			reportMedians(b, "ours", ours)
			reportMedians(b, "peer", peers)
		})
	}
}

// BenchmarkLoadScaling shows how memory grows with streams and with requests.
func BenchmarkLoadScaling(b *testing.B) {
	for _, job := range []loadJob{{256, 1024, 128, 4}, {256, 10240, 128, 4}, {4096, 4096, 128, 4}} {
		b.Run(fmt.Sprintf("%+v", job), func(b *testing.B) {
			server := startPaced(b, job.tokensPerStep, false).URL
			var ours []cost
			for b.Loop() {
				ours = append(ours, job.ours(b, server))
			}
			reportMedians(b, "ours", ours)
		})
	}
}

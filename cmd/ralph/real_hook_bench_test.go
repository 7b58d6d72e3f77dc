//go:build real && unix

package main

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// BenchmarkIdleHook reports the median time of a hook with no loop over that of `ralph version`.
// The two take turns, so that the machine's load falls on both.
func BenchmarkIdleHook(b *testing.B) {
	ralph := filepath.Join(b.TempDir(), "ralph")
	if out, err := exec.Command("go", "build", "-o", ralph, ".").CombinedOutput(); err != nil {
		b.Fatalf("build: %v\n%s", err, out)
	}
	dir, env := b.TempDir(), []string{"HOME=" + b.TempDir()}
	run := func(b *testing.B, args ...string) time.Duration {
		cmd := exec.Command(ralph, args...)
		cmd.Dir, cmd.Env, cmd.Stdin = dir, env, strings.NewReader(`{"session_id":"a","cwd":".","prompt":"Hello."}`)
		began := time.Now()
		if out, err := cmd.CombinedOutput(); err != nil {
			b.Fatalf("%v: %v\n%s", args, err, out)
		}
		return time.Since(began)
	}
	median := func(times []time.Duration) float64 {
		slices.Sort(times)
		return times[len(times)/2].Seconds() * 1000
	}
	for _, event := range []string{"start", "prompt", "pre-tool", "stop"} {
		b.Run(event, func(b *testing.B) {
			var hook, version []time.Duration
			for b.Loop() {
				hook, version = append(hook, run(b, "hook", "claude", event, "--scope", "user")), append(version, run(b, "version"))
			}
			b.ReportMetric(median(hook), "ms/hook")
			b.ReportMetric(median(hook)/median(version), "hook/version")
		})
	}
}

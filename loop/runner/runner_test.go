package runner_test

import (
	"flag"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"testing"

	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/control"
	"ralph/loop/draft"
	"ralph/loop/runner"
	"ralph/loop/store"
)

var iterations = flag.Int("faults.iterations", 120, "how long TestALongRunStaysFlat runs")

type footprint struct{ goroutines, descriptors, heapKiB int }

func measure() footprint {
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	descriptors, _ := os.ReadDir("/dev/fd")
	return footprint{runtime.NumGoroutine(), len(descriptors), int(memory.HeapAlloc >> 10)}
}

func TestALongRunStaysFlat(t *testing.T) {
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	dir := t.TempDir()
	if out, err := exec.Command("git", "init", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	env := map[string]string{
		"RALPH_STATE_DIR": t.TempDir(), "RALPH_MAX_ITERATIONS": strconv.Itoa(*iterations),
		"RALPH_GATE":          "echo red; false",
		"RALPH_AGENT_COMMAND": "echo $RALPH_ITERATION > n; sleep 60 & seq 2000",
	}
	getenv := func(name string) string { return env[name] }
	var early, late footprint
	project, err := control.Open(dir,
		control.Options{Options: store.Options{Getenv: getenv, OnEvent: func(s loop.State, e loop.Event) {
			switch {
			case e.Began != nil && s.Iteration == 20:
				early = measure()
			case e.Began != nil && s.Iteration == *iterations:
				late = measure()
			}
		}}})
	must(t, err)
	defer project.Close()
	settings, err := config.Load(config.Sources{Dir: dir, Getenv: getenv})
	must(t, err)
	d, err := project.Draft(t.Context(), settings, draft.Request{Driver: loop.DriverRunner, Prompt: "never done"})
	must(t, err)
	l, err := project.Start(t.Context(), d, false)
	must(t, err)
	defer l.Close()
	s, err := runner.Runner{Loop: l, Settings: settings, Getenv: getenv}.Run(t.Context())
	must(t, err)

	t.Logf("at iteration 20: %+v; at %d: %+v", early, s.Iteration, late)
	// The watchers may be in the middle of a look at either moment.
	if s.Iteration != *iterations || late.goroutines > early.goroutines+5 || late.descriptors > early.descriptors+5 ||
		late.heapKiB > early.heapKiB+1024 {
		t.Errorf("the run ended with %+v", s.End)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

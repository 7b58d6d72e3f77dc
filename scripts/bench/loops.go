//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"ralph/scripts/bench/act"
)

// green is a test script that always passes in the benchmark's projects.
const green = "test -f answer.txt\n"

// whole returns a benchmark, for any runner, that runs the loop j from start to end. For each measurement, it sets up a
// new project and calls `sample` with the runner's command line. The function `sample` must run that command, and
// return the measured value.
func whole(j job, sample func(p *project, argv []string) float64) func(runner) trial {
	return func(r runner) trial {
		return func(l *lab) probe {
			return func() float64 {
				p, argv := l.prepare(r, j)
				defer p.discard()
				value := sample(p, argv)
				p.expectCalls(j.iterations)
				return value
			}
		}
	}
}

// iteration returns a benchmark, for any runner, that measures the average milliseconds per iteration of the loop j.
// The runner's start-up time is included.
func iteration(j job) func(runner) trial {
	return whole(j, func(p *project, argv []string) float64 {
		wall := p.run(argv...).wall
		if j.commit {
			p.sh(fmt.Sprintf("test $(git rev-list --count HEAD) -ge %d", j.iterations+2))
		}
		return ms(wall) / float64(j.iterations)
	})
}

// throughput returns a benchmark, for any runner, that measures how many megabytes of the agent's output the runner
// handles per second. It times the whole loop j.
func throughput(j job, flags ...string) func(runner) trial {
	return whole(j, func(p *project, argv []string) float64 {
		apart := p.project(small)
		defer apart.discard()
		apart.act = j.act
		size := p.number(apart.sh("claude -p | wc -c").output())
		return size / 1e6 / p.run(append(argv, flags...)...).wall.Seconds()
	})
}

// memory returns a function that sets up a memory benchmark for ralph or another loop runner. The benchmark runs the
// loop that `j` describes, and measures the peak resident memory of its largest process, in megabytes.
func memory(j job, flags ...string) func(runner) trial {
	return whole(j, func(p *project, argv []string) float64 {
		p.run(slices.Concat([]string{"claude", "peak", p.record("peak")}, argv, flags)...)
		return p.number(p.read(p.record("peak"))) / 1e6
	})
}

func (l *lab) number(text string) float64 {
	n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	l.check(err)
	return n
}

// promptSize returns a benchmark that works through half of a list with the given number of tasks, and measures the
// size of the last prompt.
func promptSize(tasks int) trial {
	return func(l *lab) probe {
		return func() float64 {
			p, argv := l.prepare(ralph,
				job{iterations: tasks / 2, tasks: tasks, test: green, commit: true, critic: never})
			p.run("ralph", "guardrail", "add", "Run the tests before you claim", "--trigger", "When finishing")
			p.command(argv...).start().expect(1) // The limit is reached.
			p.expectCalls(tasks / 2)
			if l.err != nil {
				return 0
			}
			return float64(p.prompts()[tasks/2-1])
		}
	}
}

// undo returns a benchmark that removes the last task from the task list while the agent works, and measures how long
// ralph takes to put the task back.
func undo(tasks int) trial {
	return func(l *lab) probe {
		p, argv := l.prepare(ralph,
			job{iterations: 1, tasks: tasks, test: green, act: act.Act{Script: "claude linger agent"}})
		p.awaitAgent(p.command(argv...).start())
		good, bad := plan(tasks), plan(tasks-1)
		return func() float64 {
			// The pause gives ralph time to handle the file events from the previous edit.
			time.Sleep(300 * time.Millisecond)
			p.write(planFile, bad)
			began := time.Now()
			restored := p.await(10*time.Second, func() bool {
				info, err := os.Stat(filepath.Join(p.tree, planFile))
				return err == nil && info.Size() == int64(len(good))
			})
			wall := time.Since(began)
			if !restored || !p.holds(planFile, good) {
				l.failf("the edit was not undone")
			}
			return ms(wall)
		}
	}
}

type task struct {
	ID        string   `json:"id"`
	Title     string   `json:"title"`
	DependsOn []string `json:"dependsOn,omitempty"`
	Passes    bool     `json:"passes"`
}

func independent(n int) []task {
	tasks := make([]task, n)
	for i := range tasks {
		tasks[i] = task{ID: fmt.Sprint("T", i), Title: fmt.Sprint("Build part ", i)}
	}
	return tasks
}

// diamond returns a first task, `width` tasks that depend on it, and a last task that depends on all of those.
func diamond(width int) []task {
	tasks := independent(width + 2)
	last := &tasks[width+1]
	for i := 1; i <= width; i++ {
		tasks[i].DependsOn, last.DependsOn = []string{tasks[0].ID}, append(last.DependsOn, tasks[i].ID)
	}
	return tasks
}

// parallel returns a benchmark that measures how long the given number of workers need for the tasks. Each task takes
// two seconds.
func parallel(tasks []task, workers int) trial {
	listed := ralph
	listed.configure = func(p *project, _ job) []string {
		list, err := json.MarshalIndent(tasks, "", "  ")
		p.check(err)
		p.write("prd.json", string(list))
		return []string{"ralph", "run", "--gate", gate, "--parallel", strconv.Itoa(workers)}
	}
	return slowly(len(tasks), listed)
}

// inTurn returns a benchmark in which a shell loop calls the agent n times, one call after another. Each call takes two
// seconds.
func inTurn(n int) trial { return slowly(n, shellLoop("", ":")) }

func slowly(calls int, r runner) trial {
	j := job{iterations: calls, test: green, act: act.Act{Script: `sleep 2; echo done >"part-$CALL.txt"`}}
	return whole(j, func(p *project, argv []string) float64 { return p.run(argv...).wall.Seconds() })(r)
}

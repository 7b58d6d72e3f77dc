//go:build unix

package main

import (
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"ralph/loop"
	"ralph/loop/journal"
	"ralph/loop/report/reporttest"
)

func startUp(r runner) trial {
	return func(l *lab) probe {
		p := l.project(small)
		return func() float64 { return ms(p.run(r.name, r.version).wall) }
	}
}

// script returns a benchmark that times the shell script `text`. One file in the project is changed before each
// measurement.
func script(text string) trial {
	return func(l *lab) probe {
		p := l.gated()
		return func() float64 {
			p.change()
			return ms(p.run("sh", "-ec", text).wall)
		}
	}
}

// gated returns a small project whose gate passes.
func (l *lab) gated() *project {
	p, _ := l.prepare(ralph, job{test: green, critic: never})
	return p
}

func (p *project) change() { p.write("work.txt", time.Now().String()) }

// after returns a benchmark that times the ralph command with the arguments `args`. The command runs in a project whose
// loop has already done the given number of iterations.
func after(iterations int, args ...string) trial {
	return func(l *lab) probe {
		p := l.history(iterations)
		return func() float64 { return ms(p.run(append([]string{"ralph"}, args...)...).wall) }
	}
}

// history returns a project with a running loop that has done the given number of iterations, and has finished one task
// in each. ralph starts the loop, but the iterations are written straight into its journal, because running 10,000 of
// them would take minutes.
func (l *lab) history(iterations int) *project {
	p, _ := l.prepare(ralph, job{tasks: iterations + 1, test: green})
	p.run("ralph", "start", "--tasks", planFile, "-n", "0", "--max-time", "10000h")
	dirs, _ := filepath.Glob(p.record("state/projects/*/loops/*")) // The pattern is well formed.
	if len(dirs) != 1 {
		l.failf("found %d journals, not one", len(dirs))
		return p
	}
	_, err := journal.Open(dirs[0]).Update(func(s loop.State) ([]loop.Event, error) {
		j := reporttest.Journal{State: s, Now: time.Now()}
		for i := 1; i <= iterations; i++ {
			task := loop.Task{ID: strconv.Itoa(i), Title: fmt.Sprint("Build part ", i)}
			j.Iterate(task, 1, loop.Judgement{
				Evidence: loop.Evidence{Changed: true, Gates: []loop.GateResult{{Command: gate, Passed: true}}},
				Outcome:  loop.Accepted, Summary: "Built it, with its tests.", Commit: "1b2c3d4e5f",
				Ticked: []string{task.ID},
				Stat:   loop.Stat{Commits: 1, Files: 2, Insertions: 30},
			})
		}
		return j.Events, nil
	})
	l.check(err)
	p.run("ralph", "status", "--json").saying(fmt.Sprintf(`"done":%d,`, iterations))
	return p
}

func listTasks(tasks int) trial {
	return func(l *lab) probe {
		p, _ := l.prepare(ralph, job{tasks: tasks})
		p.run("ralph", "tasks", planFile, "--json").saying(fmt.Sprintf(`"total":%d,`, tasks))
		return func() float64 { return ms(p.run("ralph", "tasks", planFile).wall) }
	}
}

// idleHook times the pre-tool hook, which an agent calls most often, in a project with no live loop. If `ended` is
// true, a loop has run and ended there first.
func idleHook(ended bool) trial {
	return func(l *lab) probe {
		p := l.gated()
		if ended {
			hook := byHook(p)
			hook(start)
			p.change()
			hook(complete)
		}
		return func() float64 {
			return ms(p.hook("pre-tool", `"tool_name":"Write","tool_input":{"file_path":"work.txt"}`).wall)
		}
	}
}

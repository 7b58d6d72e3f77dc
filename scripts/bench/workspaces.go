//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"ralph/scripts/bench/act"
)

// ignoredFiles is the number of files that a benchmark puts into node_modules. A typical JavaScript project installs
// about as many.
const ignoredFiles = 30_000

// steadyTask returns a benchmark, for any runner, that measures the average time from one call of the agent to the
// next. The timing starts at the agent's second call, and so leaves out start-up and the first checkouts.
func steadyTask(j job, flags ...string) func(runner) trial {
	return whole(j, func(p *project, argv []string) float64 {
		p.run(append(argv, flags...)...)
		p.sh(fmt.Sprintf("test $(git rev-list --count HEAD) -ge %d", j.iterations+2))
		steady := p.changedAt(act.Calls).Sub(p.changedAt(act.Warm))
		return ms(steady) / float64(j.iterations-act.WarmCall)
	})
}

// changedAt returns when the named file in the project's home folder was last written. The stand-in agent and the gate
// write such files to mark a moment.
func (p *project) changedAt(record string) time.Time {
	info, err := os.Stat(p.record(record))
	if err != nil {
		p.check(err)
		return time.Time{}
	}
	return info.ModTime()
}

// withIgnoredFiles returns a project with many files that git ignores, and the command that runs a loop in it. The
// loop's agent claims its task only if it finds all of those files.
func (l *lab) withIgnoredFiles() (*project, []string) {
	script := fmt.Sprintf("test $(find node_modules -type f | wc -l) -eq %d && echo done >work.txt", ignoredFiles)
	j := job{iterations: 1, tasks: 1, commit: true, critic: never, act: act.Act{Script: script}}
	p, argv := l.prepare(ralph, j)
	p.write(".gitignore", "node_modules/\n")
	p.sh("git add .gitignore && git commit -qm 'Ignore the packages'")
	for i := range ignoredFiles {
		p.write(fmt.Sprintf("node_modules/%d/%d.js", i/20, i), fmt.Sprintf("exports.number = %d\n", i))
	}
	return p, argv
}

// firstGate is the name of a file that the gate of [untilFirst] creates when it first runs.
const firstGate = "first-gate"

// untilFirst returns a benchmark that times a loop in worktrees from its start until the file named `record` is
// written. With a file that the gate writes, this measures how soon the first copy of the project is ready. With one
// that the agent writes, it measures the same for the second copy.
func untilFirst(record string) trial {
	return func(l *lab) probe {
		return func() float64 {
			p, argv := l.withIgnoredFiles()
			defer p.discard()
			gate := fmt.Sprintf("test -e %[1]q || touch %[1]q", p.record(firstGate))
			argv = slices.DeleteFunc(argv, func(arg string) bool { return arg == "--no-gate" })
			began := time.Now()
			p.run(append(argv, "--worktree", "--gate", gate)...)
			p.expectCalls(1)
			return ms(p.changedAt(record).Sub(began))
		}
	}
}

func plainCopy(l *lab) probe {
	return func() float64 {
		p, _ := l.withIgnoredFiles()
		defer p.discard()
		return ms(p.sh("cp -a . ../copy").wall)
	}
}

// crowdMemory returns a benchmark that measures the peak memory of a loop with 64 workers, in megabytes. The list has
// the given number of tasks, but the loop ends after two tasks for each worker.
func crowdMemory(tasks int) trial {
	const workers = 64
	j := job{iterations: 2 * workers, test: green, act: act.Act{Script: `sleep 2; echo done >"part-$CALL.txt"`}}
	listed := ralph
	listed.configure = func(p *project, j job) []string {
		list, err := json.MarshalIndent(independent(tasks), "", "  ")
		p.check(err)
		p.write("prd.json", string(list))
		return []string{
			"ralph", "run", "--gate", gate, "--parallel", strconv.Itoa(workers), "-n", strconv.Itoa(j.iterations),
		}
	}
	return whole(j, func(p *project, argv []string) float64 {
		untilTheLimit := []string{"sh", "-c", `"$@"; test $? = 1`, "sh"}
		p.run(slices.Concat([]string{"claude", "peak", p.record("peak")}, untilTheLimit, argv)...)
		return p.number(p.read(p.record("peak"))) / 1e6
	})(listed)
}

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

// ignoredFiles is about what a JavaScript project has installed.
const ignoredFiles = 30_000

// steadyTask is the time from one call of the agent to the next. It leaves out start-up and the first checkouts.
func steadyTask(j job, flags ...string) func(runner) trial {
	return whole(j, func(p *project, argv []string) float64 {
		p.run(append(argv, flags...)...)
		p.sh(fmt.Sprintf("test $(git rev-list --count HEAD) -ge %d", j.iterations+2))
		steady := p.changedAt(act.Calls).Sub(p.changedAt(act.Warm))
		return ms(steady) / float64(j.iterations-act.WarmCall)
	})
}

// changedAt returns when the agent last wrote one of its records.
func (p *project) changedAt(record string) time.Time {
	info, err := os.Stat(p.record(record))
	if err != nil {
		p.check(err)
		return time.Time{}
	}
	return info.ModTime()
}

// withIgnoredFiles returns a project that has many, and the command of a loop whose agent claims if it finds them all.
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

// firstGate is the record that the gate of untilFirst leaves when it first runs.
const firstGate = "first-gate"

// untilFirst is the time from the command until a record is first written in a worktree. The gate runs in the first
// worktree that the loop makes, and the agent in the second.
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

// crowdMemory is the peak memory of 64 workers, each of which takes two tasks of a longer list.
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

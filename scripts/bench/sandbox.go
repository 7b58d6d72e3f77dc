//go:build unix

package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
)

// devcontainer names the reference devcontainer CLI.
const devcontainer = "devcontainer"

// sandboxRow returns a benchmark whose results are read from the output of scripts/bench-sandbox.sh, from the line that
// contains `title`. That script repeats its measurements and takes their medians itself.
func sandboxRow(name, title string, floor side, goal target) row {
	line := regexp.MustCompile(regexp.QuoteMeta(title) + ` +([\d.]+) ms +` + regexp.QuoteMeta(floor.name) +
		` +([\d.]+) ms`)
	column := func(n int) trial {
		return func(l *lab) probe {
			return func() float64 {
				figures := line.FindStringSubmatch(l.sandboxFigures())
				if figures == nil {
					l.failf("no line for %q in:\n%s", title, l.sandboxOutput)
					return 0
				}
				return l.number(figures[n])
			}
		}
	}
	floor.trial = column(2)
	return row{name: name, what: title, unit: "ms", rounds: 1, ralph: column(1), floor: floor, target: goal,
		sandbox: true}
}

// sandboxFigures returns the output of scripts/bench-sandbox.sh. It runs the script only once for all the sandbox
// benchmarks.
func (l *lab) sandboxFigures() string {
	if l.sandboxOutput != "" {
		return l.sandboxOutput
	}
	script, err := filepath.Abs("scripts/bench-sandbox.sh")
	l.check(err)
	p := l.project(small)
	// The script gets the user's PATH, because it needs docker, and the reference devcontainer CLI needs node.
	p.extraEnv = []string{"DOCKER_HOST=" + l.engine, "PATH=" + l.bin("") + ":" + os.Getenv("PATH")}
	if l.rounds > 0 {
		p.extraEnv = append(p.extraEnv, "ROUNDS="+strconv.Itoa(l.rounds))
	}
	l.sandboxOutput = p.run("sh", "-c", `exec "$@"`, "sh", script, l.bin(ralph.name), l.programs[devcontainer]).output()
	return l.sandboxOutput
}

//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"ralph/scripts/bench/act"
)

// These are the seconds that an agent's turn and the gate sleep in the benchmarks of the merge queue.
const (
	turnSeconds = 4
	gateSeconds = 2
)

// shift is a workload for the merge queue. It is a list of tasks that agents work through, with a slow gate.
type shift struct {
	tasks []task
	// breaksEvery, if it is not zero, makes one in every breaksEvery tasks clash with the task before it. Such a task
	// passes the gate alone, but fails it together with that other task.
	breaksEvery int
	// proven says that each task adds a test, and that a critic reviews each claim.
	proven bool
}

// outcome holds the measurements from one run of a [shift].
type outcome struct {
	seconds float64
	// runs is how often the gate ran on the project's code. proofRuns is how many of those runs were made to look for
	// proof.
	runs, proofRuns int
	// red is the number of commits in the branch's first-parent history on which the gate fails.
	red int
}

// gateRuns is the name of a file to which the gate of a [shift] appends one line each time that it runs.
const gateRuns = "gate-runs"

// shiftGate is the gate's script in the benchmarks of the merge queue. Each task writes a file part-N.txt. The script
// fails if such a file says that it clashes with another that exists, or if a task's test does not find its file.
const shiftGate = `test -f answer.txt || exit
echo >>"$HOME/` + gateRuns + `"
sleep ${NAP-%d}
for file in part-*.txt; do
	test ! -f "$file" || test ! -f "$(sed -n 's/^clashes with //p' "$file")" || exit
done
for file in tests/*.sh; do test ! -f "$file" || . "./$file" || exit; done
`

// work returns the agent's script, which writes part-$N.txt for task number $N. If s.breaksEvery is set, the first
// attempt at some tasks writes a file that makes the gate fail once the previous task's file exists too. A second
// attempt at either of the two tasks fixes that.
func (s shift) work() string {
	script := fmt.Sprintf(`sleep %d; echo done >part-$N.txt; `, turnSeconds)
	if s.breaksEvery > 0 {
		script += fmt.Sprintf(`if mkdir "$HOME/begun-$N" 2>/dev/null; then
			test $((N %% %d)) != 3 || echo "clashes with part-$((N-1)).txt" >part-$N.txt
		else
			test ! -f part-$((N+1)).txt || echo done >part-$((N+1)).txt
		fi; `, s.breaksEvery)
	}
	if s.proven {
		script += `mkdir -p tests; echo "test -f part-$N.txt" >tests/part-$N.sh; `
	}
	return script
}

// byRalph runs the shift's tasks with ralph and the given number of workers, and returns the measurements.
func (s shift) byRalph(l *lab, workers int) outcome {
	listed := ralph
	listed.configure = func(p *project, _ job) []string {
		list, err := json.MarshalIndent(s.tasks, "", "  ")
		p.check(err)
		p.write("prd.json", string(list))
		argv := []string{"ralph", "run", "--gate", gate, "--parallel", strconv.Itoa(workers), "-n", "0"}
		if !s.proven {
			argv = append(argv, "--critic", never)
		}
		return argv
	}
	p, result := s.take(l, listed, "N=${RALPH_TASK_ID#T}; "+s.work())
	defer p.discard()
	account := p.report()
	if account.Tasks.Done != len(s.tasks) {
		p.failf("%d of %d tasks are done", account.Tasks.Done, len(s.tasks))
	}
	for _, work := range account.Work {
		if s.proven && work.Proof != "tested" {
			p.failf("%s is %q, not tested: %q", work.ID, work.Proof, work.Doubts)
		}
	}
	result.proofRuns = account.Time.ProofRuns
	return result
}

// byRalphy runs the shift's tasks with ralphy, another runner. Its agents must make their own commits. All tasks are in
// one group, because ralphy runs only the tasks of one group side by side.
func (s shift) byRalphy(l *lab, workers int) outcome {
	listed := ralphy
	listed.configure = func(p *project, _ job) []string {
		var list strings.Builder
		for _, t := range s.tasks {
			fmt.Fprintf(&list, "  - title: %s\n    parallel_group: 1\n", t.Title)
		}
		p.write("tasks.yaml", "tasks:\n"+list.String())
		p.write(".ralphy/config.yaml", "project:\n  name: bench\ncommands:\n  test: "+gate+"\n")
		return strings.Fields(fmt.Sprint("ralphy --yaml tasks.yaml --no-browser --parallel --max-parallel ", workers))
	}
	const number = `N=$(sed -n 's/^TASK: Build part //p' | head -n 1); `
	p, result := s.take(l, listed, number+s.work()+`git add part-$N.txt; git commit -qm "Build part $N"`)
	p.discard()
	return result
}

// take has a runner work through the shift's tasks, and measures the run. Afterwards it runs the gate, without its
// sleep, on each new commit, to count the commits that fail.
func (s shift) take(l *lab, r runner, script string) (*project, outcome) {
	p, argv := l.prepare(r, job{test: fmt.Sprintf(shiftGate, gateSeconds), act: act.Act{Script: script}})
	p.save(p.record(gateRuns), "")
	p.sh("git tag start")
	result := outcome{seconds: p.run(argv...).wall.Seconds()}
	result.runs = strings.Count(p.read(p.record(gateRuns)), "\n")
	p.sh(fmt.Sprintf("test $(git ls-files 'part-*' | wc -l) = %d", len(s.tasks)))
	result.red = int(p.number(p.sh(`git clone -q . "$HOME/clone" && cd "$HOME/clone" &&
		for commit in $(git rev-list --first-parent start..); do
			git checkout -q $commit && NAP=0 ` + gate + ` || echo $commit
		done | wc -l`).output()))
	return p, result
}

// lowerBound returns the fewest seconds in which the workers could finish the tasks, counting only the time of the
// turns and the gate. After the baseline's run of the gate, the loop needs the longer of two times. One is the time for
// the longest chain of dependent tasks. The other is the time for all turns, spread evenly over the workers, plus a
// last run of the gate.
func (s shift) lowerBound(workers int) float64 {
	longest, chains := 0, map[string]int{}
	for _, t := range s.tasks {
		for _, id := range t.DependsOn {
			chains[t.ID] = max(chains[t.ID], chains[id])
		}
		chains[t.ID]++
		longest = max(longest, chains[t.ID])
	}
	rounds := (len(s.tasks) + workers - 1) / workers
	return float64(gateSeconds + max(longest*(turnSeconds+gateSeconds), rounds*turnSeconds+gateSeconds))
}

// randomGraph returns tasks of which each depends on up to two earlier ones.
func randomGraph(n int, seed uint64) []task {
	tasks, random := independent(n), rand.New(rand.NewPCG(seed, 0))
	for i := 1; i < n; i++ {
		for range random.IntN(3) {
			if id := tasks[random.IntN(i)].ID; !slices.Contains(tasks[i].DependsOn, id) {
				tasks[i].DependsOn = append(tasks[i].DependsOn, id)
			}
		}
	}
	return tasks
}

// queueRow returns a benchmark that times the given number of workers on the tasks of s. It compares the result with
// the time for one worker, and with [shift.lowerBound]. The table shows the ratio to the lower bound if tasks depend on
// each other, and otherwise the ratio to one worker.
func queueRow(name, what string, s shift, workers int, t target) row {
	isGraph := slices.ContainsFunc(s.tasks, func(t task) bool { return len(t.DependsOn) > 0 })
	timed := func(who string, take func(*lab, int) outcome, workers int) trial {
		return func(l *lab) probe {
			return func() float64 {
				result := take(l, workers)
				l.remark("%s: %s", who, s.describe(result))
				return result.seconds
			}
		}
	}
	r := row{name: name, what: what, unit: "s", rounds: 1, target: t, ralph: timed("ralph", s.byRalph, workers)}
	serial := side{name: "one worker", trial: timed("one worker", s.byRalph, 1)}
	bound := side{name: "lower bound", trial: func(*lab) probe {
		return func() float64 { return s.lowerBound(workers) }
	}}
	r.floor, r.others = serial, []side{bound}
	if isGraph {
		r.floor, r.others = bound, []side{serial}
	}
	// ralph is compared with ralphy, another loop runner, only if the benchmark uses neither proof nor dependencies
	// between tasks. ralphy supports neither.
	if !s.proven && !isGraph {
		peer := side{name: ralphy.name, needs: ralphy.name, trial: timed(ralphy.name, s.byRalphy, workers)}
		r.others = append(r.others, peer)
	}
	return r
}

func (s shift) describe(result outcome) string {
	gates := result.runs - result.proofRuns
	text := fmt.Sprintf("%d gate runs (%.2f a task)", gates, float64(gates)/float64(len(s.tasks)))
	if s.proven {
		text += fmt.Sprintf(", %d for proof", result.proofRuns)
	}
	return fmt.Sprintf("%s, %d red commits", text, result.red)
}

//go:build unix

package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"ralph/scripts/bench/act"
)

const (
	gate     = "sh test.sh"
	planFile = "docs/plans/plan.md"
	prompt   = "Make answer.txt hold 42. When you have finished, say DONE"
)

// job describes a loop in a form from which every runner can be configured.
type job struct {
	files      size
	iterations int
	// tasks is the number of tasks in the plan. If it is zero, the loop works on a plain prompt.
	tasks int
	// test is the content of the script that the gate runs. If it and `gate` are empty, there is no gate.
	test string
	// gate, if set, is the gate's command, and replaces the test script. seed maps the names of more files for the
	// project to their content.
	gate string
	seed map[string]string
	// critic is ralph's setting for the critic, if it is not the default.
	critic string
	commit bool
	// padding is added to the prompt.
	padding string
	act     act.Act
}

// command is the job's gate, or "" if it has none.
func (j job) command() string {
	if j.gate == "" && j.test != "" {
		return gate
	}
	return j.gate
}

// runner is a program that runs an agent in a loop.
type runner struct {
	name    string
	promise string
	version string
	// plans is true if the runner can work through a plan.
	plans bool
	// stallFlag is the runner's flag that sets how long an agent may be silent.
	stallFlag string
	// configure writes the runner's files, and returns its command.
	configure func(*project, job) []string
}

var (
	ralph = runner{
		name: "ralph", promise: "<promise>DONE</promise>", version: "version", plans: true,
		stallFlag: "--stall-timeout",
		configure: configureRalph,
	}
	ralphCLI = runner{name: "ralph-cli", promise: "DONE", version: "--version", configure: configureRalphCLI}
	// ralphy is another loop runner, which only the benchmarks of the merge queue use. They set its configure function
	// themselves.
	ralphy  = runner{name: "ralphy"}
	ralphex = runner{
		name: "ralphex", promise: "<<<RALPHEX:ALL_TASKS_DONE>>>", version: "--version", plans: true,
		stallFlag: "--idle-timeout",
		configure: configureRalphex,
	}
)

// runners returns ralph, and each other runner whose program a flag has named.
func (l *lab) runners() []runner {
	return slices.DeleteFunc([]runner{ralph, ralphCLI, ralphex}, func(r runner) bool {
		return l.programs[r.name] == ""
	})
}

// prepare creates a project that is set up for the runner r to run the loop j, with all its files committed. It returns
// the project and the command that starts the runner.
func (l *lab) prepare(r runner, j job) (*project, []string) {
	p := l.project(cmp.Or(j.files, small))
	p.act = j.act
	p.act.Promise = r.promise
	p.write("work.txt", "")
	p.write("answer.txt", "0\n")
	p.write("PROMPT.md", j.padding+prompt)
	if j.test != "" {
		p.write("test.sh", j.test)
	}
	if j.tasks > 0 {
		p.write(planFile, strings.Replace(plan(j.tasks), gate, cmp.Or(j.gate, gate), 1))
	}
	for name, content := range j.seed {
		p.write(name, content)
	}
	argv := r.configure(p, j)
	p.sh("git add -A && git commit -qm 'Set the job up'")
	return p, argv
}

// plan returns a plan that both ralph and ralphex read.
func plan(tasks int) string {
	var text strings.Builder
	text.WriteString("# Plan\n\n## Validation Commands\n\n- `" + gate + "`\n")
	for i := 1; i <= tasks; i++ {
		fmt.Fprintf(&text, "\n### Task %d: Build part %d\n\n- [ ] Write part %d, with its tests\n", i, i, i)
	}
	return text.String()
}

func configureRalph(p *project, j job) []string {
	argv := []string{"ralph", "run", "-n", strconv.Itoa(j.iterations)}
	if j.tasks > 0 {
		argv = append(argv, "--tasks", planFile)
	} else {
		argv = append(argv, "-f", "PROMPT.md")
	}
	var settings string
	if j.critic != "" {
		settings = fmt.Sprintf("[loop]\ncritic = %q\n", j.critic)
	}
	if j.command() != "" {
		settings += fmt.Sprintf("[[gate]]\ncommand = %q\n", j.command())
	} else {
		argv = append(argv, "--no-gate")
	}
	p.write("ralph.toml", settings)
	if !j.commit {
		argv = append(argv, "--no-commit")
	}
	return argv
}

func configureRalphCLI(p *project, j job) []string {
	settings := fmt.Sprintf(`{"maximumIterations": %d, "agent": {"command": "claude"}`, j.iterations)
	if j.command() != "" {
		settings += fmt.Sprintf(`, "guardrails": [{"command": %q, "failAction": "APPEND"}]`, j.command())
	}
	if j.commit {
		settings += `, "scm": {"command": "git", "tasks": ["commit"]}`
	}
	p.write(".ralph/settings.json", settings+"}\n")
	p.act.ClaimFrom = max(p.act.ClaimFrom, j.claimsAt())
	return []string{"ralph-cli", "run", "-f", "PROMPT.md"}
}

// claimsAt returns the number of the call in which the agent claims the whole job. It returns 0 if the agent has a
// script, because the script's exit code then decides when the agent makes a claim.
func (j job) claimsAt() int {
	if j.act.Script != "" {
		return 0
	}
	return j.iterations
}

func configureRalphex(p *project, j job) []string {
	p.write(".ralphex/config", "iteration_delay_ms = 1\n") // 0 means the default, which is 2 s.
	if j.padding != "" {
		p.write(".ralphex/prompts/task.txt", j.padding+"Do the first open task of {{PLAN_FILE}}.\n")
	}
	if j.tasks == 0 { // It cannot run without a plan.
		p.write(planFile, plan(j.iterations))
		p.act.Tick = planFile
	}
	phases := "--external-review-tool=none"
	if j.act.Script == "" {
		phases, p.act.ClaimFrom = "--tasks-only", j.claimsAt()
	}
	return []string{"ralphex", phases, "--no-color", "--max-iterations", strconv.Itoa(j.iterations), planFile}
}

// shellLoop returns the simplest possible runner. It is a shell loop that calls the agent, and then runs the command
// `then`.
func shellLoop(name, then string) runner {
	return runner{name: name, configure: func(_ *project, j job) []string {
		const script = `i=0; while [ $i -lt %d ]; do claude -p <PROMPT.md; %s; i=$((i+1)); done`
		return []string{"sh", "-ec", fmt.Sprintf(script, j.iterations, then)}
	}}
}

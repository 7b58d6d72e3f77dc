package loop

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"ralph/loop/lazy"
)

// This file decides whose fault a failure is. A task fails only for what its agent could have repaired. A failure is
// the machine's fault if the agent never started, or if it also happens on the last good commit. Such a step is tried
// again a few times, and then blocks the loop. No task is set aside for it and no guardrail is written, so a resumed
// loop goes on where it was.

// FaultPause returns how long to wait before trying a step again that has failed `failures` times through a fault of
// the machine. It reports false if the step should not be tried again.
func FaultPause(failures int) (time.Duration, bool) {
	const retries = 2
	return time.Duration(2*failures-1) * time.Second, failures <= retries
}

// Refusal is what ralph knows about why git refused to make a commit.
type Refusal struct {
	// Signing says that the hooks passed, and that the commit could not be signed.
	Signing bool `json:"signing,omitempty"`
	// Missing is the name of a program that a git hook could not find. It is empty if no program is missing, or if the
	// task's work could be the reason why it is missing.
	Missing string `json:"missing,omitempty"`
}

// Cause describes the fault of the machine that made git refuse the commit. It returns "" if no such fault is known.
func (r Refusal) Cause() string {
	switch {
	case r.Signing:
		return "git cannot sign a commit"
	case r.Missing != "":
		return fmt.Sprintf("a commit hook needs `%s`, which is not installed", r.Missing)
	}
	return ""
}

// missingProgram matches the messages of the shells, env and the pre-commit tool about a program that is not on the
// PATH.
var missingProgram = lazy.Regexp(
	`(?m)^\S+: (?:line )?\d+: (?:exec: )?`+programName+`: (?:command )?not found$`,
	`^\S+: `+programName+`: command not found$`,
	`: command not found: `+programName+`$`,
	`env: ['‘]?`+programName+`['’]?: No such file`,
	`^Executable .`+programName+`. not found`,
)

const programName = `([\w.+-]+)`

// MissingProgram returns the program that a command's output reports as not found, and the line that reports it.
func MissingProgram(output string) (name, line string) {
	for line := range strings.Lines(output) {
		line = strings.TrimSpace(line)
		if match := missingProgram().FindStringSubmatch(line); match != nil {
			return cmp.Or(match[1:]...), line
		}
	}
	return "", ""
}

// These are the shell's exit codes for a program that cannot be executed, and for a program that does not exist.
const cannotExecute, notFound = 126, 127

// Suspect returns the failed command in j that may have failed through a fault of the machine, and reports whether
// there is one. The caller tries that command on the last good commit before it records j.
//
// The command may be a refused `git commit`, the set-up command or a gate. Gates are slow, so a gate is returned only
// if it was green before the task, and now keeps failing or cannot be started.
func (s State) Suspect(j Judgement) (GateResult, bool) {
	hasFailed := j.Outcome == Failed || j.Outcome == SetAside || j.Refusal != nil && j.Outcome != MachineFault
	if !hasFailed || j.Control != nil || j.GaveUp != "" || j.Blocked {
		return GateResult{}, false
	}
	job := s.JobOn(j.Turn.Worker, j.Onto)
	if j.Refusal != nil {
		return j.Gates[len(j.Gates)-1], true
	}
	keepsFailing := j.Outcome == SetAside || job.streakWith(j) > 1
	for _, gate := range job.Broken(j.Gates) {
		before, _ := job.Before(gate.Command)
		cannotRun := gate.ExitCode == cannotExecute || gate.ExitCode == notFound
		if gate.Command == s.Contract.Parallel.Setup || before.Passed && (cannotRun || keepsFailing) {
			return gate, true
		}
	}
	return GateResult{}, false
}

// machineFault says why the failure in a judgement is the machine's fault. It returns "" if the failure is the task's
// fault.
func machineFault(j Judgement) string {
	if j.Refusal != nil && j.Refusal.Cause() != "" {
		return j.Refusal.Cause() + ": " + j.Gates[len(j.Gates)-1].LastWords()
	}
	control := j.Control
	if control == nil || control.Passed {
		return ""
	}
	// A git hook has refused both the task's work and the last good commit, but with different output. It may be
	// objecting to old flaws in the project, which the agent can fix. So the machine is not blamed, unless the task is
	// about to be set aside.
	if j.Refusal != nil && j.Outcome != SetAside && !control.FailsLike(j.Gates[len(j.Gates)-1]) {
		return ""
	}
	return control.asFault()
}

func (g GateResult) asFault() string {
	return strings.TrimSuffix(g.String()+", also on the last good commit: "+g.LastWords(), ": ")
}

// FailsLike reports whether two runs of a command have failed with the same output.
func (g GateResult) FailsLike(other GateResult) bool {
	return !g.Passed && !other.Passed && signature(g.Output) == signature(other.Output)
}

// Appeal is a second chance for a task that was set aside because of a red gate. If the gate is still red after the
// task's work has been put away, the task was not at fault and is opened again.
//
// Only a loop whose gates run in the project's own folder needs appeals, because it cannot try a gate on the last good
// commit while the task's work is in that folder.
type Appeal struct {
	Turn Turn   `json:"turn"`
	Gate string `json:"gate"`
}

// Reopens reports whether a new run of the gates shows that the task in [State.Appeal] was wrongly set aside. That is
// so if the gate that the task was blamed for is still red without the task's work. The returned Turn holds only the
// task's id and title.
func (s State) Reopens(check Check) (Turn, bool) {
	if s.Appeal == nil {
		return Turn{}, false
	}
	result, ran := resultOf(check.Gates, s.Appeal.Gate)
	return s.Appeal.Turn, ran && !result.Passed
}

// LastWords returns the last few lines of the gate's output, joined into one line.
func (g GateResult) LastWords() string {
	const most = 3
	var lines []string
	for line := range strings.Lines(g.Output) {
		if line = Headline(line); line != "" {
			lines = latest(lines, line, most)
		}
	}
	return strings.Join(lines, " ")
}

// broke reports whether the agent crashed, or was stopped before its model had answered.
func (r Run) broke() bool { return r.Ending.Kind == Crashed || r.Ending.Kind == Stalled && !r.Worked }

// Suspension records a task that was set aside because the agent kept crashing on it. If the agent goes on to crash on
// other tasks too, the task is opened again. If an agent finishes a later turn instead, the task is taken to be the
// cause, and stays set aside.
type Suspension struct {
	Task string `json:"task"`
	// Turn is how many turns the loop had begun when the task was set aside.
	Turn int `json:"turn"`
}

// freeCuts is how many runs in a row a rate limit or an outage may interrupt after the model has begun to answer. Each
// further such run uses up an iteration or a retry.
const freeCuts = 2

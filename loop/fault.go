package loop

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"
)

// This file says whose fault a failure is. A task fails only for what its agent could have mended. A failure is the
// machine's if the agent never started, or if it also happens on the last good commit. It is then tried again briefly,
// and blocks the loop: no task is set aside, no guardrail is written, and a resumed loop goes on where it was.

// FaultPause is how long to wait before a step is tried again that the machine has failed so many times.
// It reports false once the fault is taken to last.
func FaultPause(failures int) (time.Duration, bool) {
	const retries = 2
	return time.Duration(2*failures-1) * time.Second, failures <= retries
}

// Refusal is what is known about a commit that git would not make.
type Refusal struct {
	// Signing says that the hooks were content, and that the commit could not be signed.
	Signing bool `json:"signing,omitempty"`
	// Missing is a program that a hook could not find, and that the task has had nothing to do with.
	Missing string `json:"missing,omitempty"`
}

// Cause says what the machine lacks, or is empty if the refusal does not tell.
func (r Refusal) Cause() string {
	switch {
	case r.Signing:
		return "git cannot sign a commit"
	case r.Missing != "":
		return fmt.Sprintf("a commit hook needs `%s`, which is not installed", r.Missing)
	}
	return ""
}

// missingProgram matches what the shells, env and the pre-commit tool say of a program that is not on the PATH.
var missingProgram = sync.OnceValue(func() *regexp.Regexp {
	const name = `([\w.+-]+)`
	return regexp.MustCompile(`(?m)^\S+: (?:line )?\d+: (?:exec: )?` + name + `: (?:command )?not found$` +
		`|^\S+: ` + name + `: command not found$|: command not found: ` + name + `$` +
		`|env: ['‘]?` + name + `['’]?: No such file|^Executable .` + name + `. not found`)
})

// MissingProgram returns the program that a command could not find, going by its output, and the line that says so.
func MissingProgram(output string) (name, line string) {
	for line := range strings.Lines(output) {
		line = strings.TrimSpace(line)
		if match := missingProgram().FindStringSubmatch(line); match != nil {
			return cmp.Or(match[1:]...), line
		}
	}
	return "", ""
}

// The shell's exit codes for a program that cannot be run, and for one that is not there.
const cannotExecute, notFound = 126, 127

// Suspect returns the failed step of j that is to be tried on the last good commit before j is recorded, if there is
// one. A gate is dear and seldom the machine's fault, so it is tried only if it cannot run or keeps failing.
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

// machineFault says why the failure of j is the machine's, if it is.
func machineFault(j Judgement) string {
	if j.Refusal != nil && j.Refusal.Cause() != "" {
		return j.Refusal.Cause() + ": " + j.Gates[len(j.Gates)-1].LastWords()
	}
	control := j.Control
	if control == nil || control.Passed {
		return ""
	}
	// A hook may refuse flaws that the project had already. While the task makes a difference to those, it goes on.
	if j.Refusal != nil && j.Outcome != SetAside && !control.FailsLike(j.Gates[len(j.Gates)-1]) {
		return ""
	}
	return control.asFault()
}

func (g GateResult) asFault() string {
	return strings.TrimSuffix(g.String()+", also on the last good commit: "+g.LastWords(), ": ")
}

// FailsLike reports whether two runs of a command have failed with the same words.
func (g GateResult) FailsLike(other GateResult) bool {
	return !g.Passed && !other.Passed && signature(g.Output) == signature(other.Output)
}

// Appeal is a task that was set aside for a gate which could not be tried on the last good commit, because the gates
// run in the folder that held the work. The check that follows, once the work has been put away, is that trial.
type Appeal struct {
	Turn Turn   `json:"turn"`
	Gate string `json:"gate"`
}

// appealOf returns the appeal of a job whose task j sets aside, or nil.
func (s State) appealOf(job Job, j Judgement) *Appeal {
	if s.Unfaithful == "" || j.GaveUp != "" || j.Blocked || job.Task == PromptTask {
		return nil
	}
	for _, gate := range job.Broken(j.Gates) {
		if before, _ := job.Before(gate.Command); before.Passed {
			return &Appeal{Turn{Task: job.Task, Title: job.Title}, gate.Command}
		}
	}
	return nil
}

// Acquits returns the turn whose task a check opens again, because the gate that it was set aside for is still red.
func (s State) Acquits(check Check) (Turn, bool) {
	if s.Appeal == nil {
		return Turn{}, false
	}
	result, ran := resultOf(check.Gates, s.Appeal.Gate)
	return s.Appeal.Turn, ran && !result.Passed
}

func (s *State) hearAppeal(check Check) {
	if turn, ok := s.Acquits(check); ok {
		result, _ := resultOf(check.Gates, s.Appeal.Gate)
		s.Blocker = result.asFault()
		s.reopen(turn.Task)
	}
	s.Appeal = nil
}

// LastWords puts the end of the gate's output on one line.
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

// retriesDecide reports whether an agent that keeps breaking on the job's task is left to the limit on retries.
// Otherwise the task is set aside, and the next one shows whether the agent breaks on every task.
func (s State) retriesDecide(job Job, list []Task) bool {
	_, hasNext := Pick(s.Tasks(list), []Task{s.Task(list, job.Task)})
	return s.Blocker != "" || job.Task == PromptTask || !hasNext && !s.Answered
}

// Suspension is a task that was set aside because the agent broke on it.
// That stands once a later turn has got to its end.
type Suspension struct {
	Task string `json:"task"`
	// Turn is the latest turn that had begun by then.
	Turn int `json:"turn"`
}

// reopenSuspended takes the tasks back from aside on which the agent broke, now that it has turned out to break on any.
func (s *State) reopenSuspended() {
	for _, suspended := range s.Suspended {
		s.reopen(suspended.Task)
	}
	s.Suspended = nil
}

// forgetFaults gives a loop that a person has restarted a clean record of the machine's faults.
func (s *State) forgetFaults() {
	s.Suspended = nil
	for i := range s.Workers {
		w := &s.Workers[i]
		w.Cuts = 0
		if w.Job.Last != nil && w.Job.Last.AgentBroke {
			w.Job.Tried = w.Job.Tried[:max(len(w.Job.Tried)-w.Job.Streak, 0)]
			w.Job.Iterations, w.Job.Streak = max(w.Job.Iterations-w.Job.Streak, 0), 0
		}
	}
}

// freeCuts is how many runs in a row may spend, and then meet a limit or an outage, without counting towards a limit.
const freeCuts = 2

// countCut bounds the runs that spend and never get to their end, and reports whether this one uses an iteration.
// Where there is no iteration to use, the limit on retries holds.
func (s *State) countCut(w *Worker, run Run) bool {
	if !run.Ending.Kind.Transient() {
		w.Cuts = 0
		return false
	}
	if !run.Worked {
		return false
	}
	w.Cuts++
	limits := s.Contract.Limits
	usesIteration := run.Role == RoleWorker && limits.Iterations > 0
	if !usesIteration && w.Cuts > freeCuts+limits.Retries {
		s.Blocker = fmt.Sprintf("the %s was cut off %s in a row, each time after it had begun to spend: %s",
			run.Role, Plural(w.Cuts, "time"), run.Ending)
	}
	return usesIteration && w.Cuts > freeCuts
}

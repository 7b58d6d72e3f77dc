package report

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"ralph/loop"
	"ralph/loop/proc"
)

// next returns the command that a person most likely wants to run now. The parameter `last` is the latest run of an
// agent.
func (r Report) next(last loop.Run) string {
	s := r.state
	switch questions := s.Questions(); {
	case s.Discarded:
		return "ralph status"
	case len(questions) > 0 && s.Blocker == "":
		return TaskCommand("answer", questions[0].Task, "'ANSWER'")
	}
	switch s.Status {
	case loop.StatusRunning:
		return "ralph watch"
	case loop.StatusCompleted:
		return r.afterCompletion()
	case loop.StatusFailed:
		return "ralph log --errors"
	case loop.StatusLimit:
		return Join(" ", "ralph resume", RaisedLimits(r.state).Flags)
	case loop.StatusBlocked:
		return afterBlock(r.state, last)
	default:
		return "ralph resume"
	}
}

// notFound is the shell's exit code for a command that does not exist.
const notFound = 127

func afterBlock(s loop.State, last loop.Run) string {
	// `ralph resume` reopens the set-aside tasks that ralph created itself, such as the task that repairs red gates.
	// `aside` holds the other set-aside tasks, which come from a task list and need a different command.
	aside := slices.DeleteFunc(slices.Clone(s.Aside), func(a loop.Aside) bool { return loop.IsSynthetic(a.Task) })
	isPromptStuck := s.IsAside(loop.PromptTask) && !s.Contract.Goal.Preset.WritesDocument()
	switch {
	// The shell could not find the agent's command. A loop's commands cannot be changed once it has started, so the
	// advice is to start a new loop.
	case s.Blocker != "" && last.Ending.ExitCode == notFound && s.Contract.Agents[last.Agent].Command != "":
		return anew(s.Contract.Goal) + " --agent-command <command>"
	case s.Blocker != "", s.Unfinished && s.Baselined:
		return "ralph resume"
	case slices.ContainsFunc(s.Gates, func(g loop.GateResult) bool { return g.ExitCode == notFound && !g.Own }):
		return anew(s.Contract.Goal) + agentFlag(s.Contract) + " --gate <command>"
	case len(s.Awaiting()) > 0:
		return AcceptCommand(s)
	case len(s.Aside) == 0 && s.Unfinished:
		return "ralph resume"
	case len(s.Aside) == 0:
		return "ralph tasks"
	case len(aside) == 0 && !isPromptStuck:
		return "ralph resume"
	case len(aside) == 0:
		return TaskCommand("answer", loop.PromptTask, "'ADVICE'")
	}
	// The suggested command gives the agent advice on the first task that was set aside. Without advice, the agent
	// would get stuck in the same way again.
	return TaskCommand("answer", aside[0].Task, "'ADVICE'")
}

// agentFlag returns the flag " --agent-command CMD" if the first agent in the contract c is a custom command, and ""
// otherwise. The flag lets a new loop use the same agent.
func agentFlag(c loop.Contract) string {
	if !c.HasCritic() || c.Agents[0].Backend != loop.BackendCommand {
		return ""
	}
	return " --agent-command " + quote(c.Agents[0].Command)
}

// AcceptCommand returns the command that accepts the first of the tasks that wait for a person.
func AcceptCommand(s loop.State) string {
	if ids := s.Awaiting(); len(ids) > 0 && !loop.IsSynthetic(ids[0]) {
		return TaskCommand("accept", ids[0])
	}
	return "ralph tasks accept"
}

// anew returns the command that starts a new loop with the same goal. If the goal is a prompt that is not one short
// line, the command has the placeholder <prompt> in its place.
func anew(goal loop.Goal) string {
	switch {
	case goal.Preset != "":
		return "ralph " + string(goal.Preset) + " --new"
	case goal.Issues.Label != "":
		return "ralph run --new --issue-label " + quote(goal.Issues.Label)
	case goal.Issues.Numbers != "":
		return "ralph run --new --issue " + goal.Issues.Numbers
	case goal.Group != "":
		return "ralph run --new --group " + quote(goal.Group)
	case goal.List != "":
		return "ralph run --new --tasks " + quote(goal.List)
	case goal.Prompt == loop.Headline(goal.Prompt):
		return "ralph run --new " + quote(goal.Prompt)
	}
	return "ralph run --new <prompt>"
}

func (r Report) afterCompletion() string {
	s := r.state
	committed := slices.ContainsFunc(r.Work, func(w Work) bool { return w.Commit != "" })
	switch {
	case s.Contract.Goal.Preset == loop.PresetPlan:
		return "ralph build"
	case s.Contract.Goal.Preset == loop.PresetReview && r.Review != nil && len(r.Review.Findings) > 0:
		return "ralph review --fix"
	case s.Contract.Goal.Preset == loop.PresetReview:
		return "cat " + document(loop.PresetReview)
	case s.Unmerged != "" && r.mergeHasConflict:
		return "git merge " + quote(s.WorkBranch())
	case s.Unmerged != "" && s.Contract.SCM.Commit:
		return "ralph merge"
	case committed, !s.MakesCommits() && r.Iteration > 0:
		return "ralph diff"
	}
	return "ralph report"
}

// Raise holds higher limits with which a loop that has stopped at a limit can go on, and the flags that set those
// limits.
type Raise struct {
	loop.Limits
	Flags string
}

// RaisedLimits returns the loop's limits with each exhausted limit raised, and the flags that set the raised limits.
func RaisedLimits(s loop.State) Raise {
	r, spent := Raise{Limits: s.Contract.Limits}, s.Caps().SpentWithNextReply()
	if limit, ok := raised(r.Iterations, s.Iteration); ok {
		r.Iterations, r.Flags = limit, Join(" ", r.Flags, fmt.Sprintf("--max-iterations %d", limit))
	}
	if limit, ok := raised(r.Time, s.Elapsed); ok {
		r.Time, r.Flags = limit, Join(" ", r.Flags, "--max-time "+loop.Duration(limit))
	}
	if limit, ok := raised(r.Tokens, spent.Tokens); ok {
		r.Tokens, r.Flags = limit, Join(" ", r.Flags, fmt.Sprintf("--max-tokens %d", limit))
	}
	// The money spent is a sum of floats, so rounding errors may leave it just below a limit that it has really
	// reached. The factor 1.001 makes up for that.
	if limit, ok := raised(r.CostUSD, 1.001*spent.CostUSD); ok {
		r.CostUSD, r.Flags = limit, Join(" ", r.Flags, fmt.Sprintf("--max-cost %g", limit))
	}
	return r
}

// raised returns a higher limit, and true, if `used` has reached `limit`. It doubles the limit until it exceeds 1.5
// times `used`. Otherwise, or if `limit` is zero (unlimited), it returns `limit` and false.
func raised[N int | ~int64 | float64](limit, used N) (N, bool) {
	if limit <= 0 || used < limit {
		return limit, false
	}
	for limit <= used+used/2 {
		limit *= 2
	}
	return limit, true
}

// quote returns `word` in a form that a shell reads as one argument. It adds quotes only if they are needed.
func quote(word string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("@_-./:", r)
	}
	if word != "" && !strings.ContainsFunc(word, special) {
		return word
	}
	return proc.Quote(word)
}

package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"ralph/loop"
)

// next returns the command that a person most likely wants now. Last is the latest run of an agent.
func (r Report) next(last loop.Run) string {
	switch r.state.Status {
	case loop.StatusRunning:
		return "ralph watch"
	case loop.StatusCompleted:
		return r.afterCompletion()
	case loop.StatusFailed:
		return "ralph log --errors"
	case loop.StatusLimit:
		return "ralph resume" + raisedLimits(r.state)
	case loop.StatusBlocked:
		return afterBlock(r.state, last)
	default:
		return "ralph resume"
	}
}

// notFound is the shell's exit code for a command that does not exist.
const notFound = 127

func afterBlock(s loop.State, last loop.Run) string {
	// Resuming reopens ralph's own tasks, but not those of a list.
	aside := slices.DeleteFunc(slices.Clone(s.Aside), func(a loop.Aside) bool { return loop.IsSynthetic(a.Task) })
	switch {
	// A loop keeps its commands, so only a new one can correct them.
	case s.Blocker != "" && last.Ending.ExitCode == notFound && s.Contract.Agents[last.Agent].Command != "":
		return anew(s.Contract.Goal) + " --agent-command <command>"
	case s.Blocker != "", s.Unfinished && s.Baselined:
		return "ralph resume"
	case slices.ContainsFunc(s.Gates, func(g loop.GateResult) bool { return g.ExitCode == notFound && !g.Own }):
		return anew(s.Contract.Goal) + " --gate <command>"
	case len(s.Awaiting()) > 0:
		return AcceptCommand(s)
	case len(s.Aside) == 0 && s.Unfinished:
		return "ralph resume"
	case len(s.Aside) == 0:
		return "ralph tasks"
	case len(aside) == 0:
		return "ralph resume"
	case len(aside) > 1:
		return "ralph reset && ralph resume"
	case strings.HasPrefix(aside[0].Task, "-"):
		return "ralph tasks retry -- " + quote(aside[0].Task) + " && ralph resume"
	}
	return "ralph tasks retry " + quote(aside[0].Task) + " && ralph resume"
}

// AcceptCommand is the command that closes the first of the tasks that wait for a person.
func AcceptCommand(s loop.State) string {
	switch ids := s.Awaiting(); {
	case len(ids) == 1 && loop.IsSynthetic(ids[0]), len(ids) == 0:
		return "ralph tasks accept"
	case strings.HasPrefix(ids[0], "-"):
		return "ralph tasks accept -- " + quote(ids[0])
	default:
		return "ralph tasks accept " + quote(ids[0])
	}
}

// anew is the command that starts another loop on goal.
func anew(goal loop.Goal) string {
	switch {
	case goal.Preset != "":
		return "ralph " + string(goal.Preset) + " --new"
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
	case s.Contract.Goal.Preset == loop.PresetReview:
		return "cat " + document(loop.PresetReview)
	case s.Unmerged != "" && !s.Contract.KeepsOwnBranch():
		return "git merge " + quote(s.WorkBranch())
	case committed && s.Origin.Head != "":
		return "git log --stat " + quote(Short(s.Origin.Head)+".."+s.WorkBranch())
	case committed:
		return "git log --stat " + quote(cmp.Or(s.WorkBranch(), "HEAD"))
	case s.Branch == "" || s.Contract.SCM.Commit:
		return "ralph report"
	case s.Contract.KeepsOwnBranch(): // the work may be under a ref, which the log names
		return "ralph log"
	}
	return "git status"
}

// raisedLimits gives the flags that raise each limit that has run out.
func raisedLimits(s loop.State) string {
	limits, flags := s.Contract.Limits, ""
	if limit, ok := raised(limits.Iterations, s.Iteration); ok {
		flags += fmt.Sprintf(" --max-iterations %d", limit)
	}
	if limit, ok := raised(limits.Time, s.Elapsed); ok {
		flags += " --max-time " + loop.Duration(limit)
	}
	if limit, ok := raised(limits.Tokens, s.SpentWithNextReply().Tokens); ok {
		flags += fmt.Sprintf(" --max-tokens %d", limit)
	}
	// Sums of floats may stop just short of the cap.
	if limit, ok := raised(limits.CostUSD, 1.001*s.SpentWithNextReply().CostUSD); ok {
		flags += fmt.Sprintf(" --max-cost %g", limit)
	}
	return flags
}

// raised doubles a limit that has run out until it leaves room, so that it stays as round as it was typed.
func raised[N int | ~int64 | float64](limit, used N) (N, bool) {
	if limit <= 0 || used < limit {
		return limit, false
	}
	for limit <= used+used/2 {
		limit *= 2
	}
	return limit, true
}

// quote makes word one argument of a shell command.
func quote(word string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("@_-./:", r)
	}
	if word != "" && !strings.ContainsFunc(word, special) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

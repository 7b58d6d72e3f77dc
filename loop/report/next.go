package report

import (
	"fmt"
	"math"
	"slices"

	"ralph/loop"
)

// next returns the command that a person most likely wants now.
func (r Report) next() string {
	s := r.state
	switch {
	case s.Status == loop.StatusRunning:
		return "ralph watch"
	case s.Status == loop.StatusCompleted:
		return r.afterCompletion()
	case s.Status == loop.StatusFailed:
		return "ralph log --errors"
	case s.Status == loop.StatusLimit:
		return "ralph resume" + raisedLimits(s)
	case s.Status == loop.StatusBlocked && s.Blocker == "":
		return r.afterBlock()
	}
	return "ralph resume"
}

func (r Report) afterBlock() string {
	// Resuming reopens ralph's own tasks, but not those of a list.
	aside := slices.DeleteFunc(slices.Clone(r.state.Aside), func(a loop.Aside) bool { return loop.MadeUp(a.Task) })
	switch {
	case len(r.state.Aside) == 0:
		return "ralph tasks"
	case len(aside) == 0:
		return "ralph resume"
	case len(aside) == 1:
		return "ralph tasks retry " + operand(aside[0].Task) + " && ralph resume"
	}
	return "ralph reset && ralph resume"
}

func (r Report) afterCompletion() string {
	s := r.state
	committed := slices.ContainsFunc(r.Work, func(w Work) bool { return w.Commit != "" })
	switch {
	case s.Contract.Goal.Preset == loop.PresetPlan:
		return "ralph build"
	case s.Contract.Goal.Preset == loop.PresetReview:
		return "cat REVIEW.md"
	case committed && s.Origin.Head != "":
		return "git log --stat " + quote(Short(s.Origin.Head)+".."+s.Branch)
	case committed:
		return "git log --stat"
	case s.Branch != "" && !s.Contract.SCM.Commit:
		return "git status"
	}
	return "ralph report"
}

// raisedLimits gives the flags that double each limit that has run out.
func raisedLimits(s loop.State) string {
	limits, flags := s.Contract.Limits, ""
	if limits.Iterations > 0 && s.Iteration >= limits.Iterations {
		flags += fmt.Sprintf(" --max-iterations %d", 2*s.Iteration)
	}
	if limits.Time > 0 && s.Elapsed >= limits.Time {
		flags += " --max-time " + Duration(2*s.Elapsed)
	}
	if limits.Tokens > 0 && s.Usage.Tokens() >= limits.Tokens {
		flags += fmt.Sprintf(" --max-tokens %d", 2*s.Usage.Tokens())
	}
	if spent := s.Usage.Cost(); limits.CostUSD > 0 && spent > 0.999*limits.CostUSD {
		flags += fmt.Sprintf(" --max-cost %g", math.Ceil(200*max(spent, limits.CostUSD))/100)
	}
	return flags
}

// operand makes word an argument that no command takes for a flag.
func operand(word string) string {
	if word != "" && word[0] == '-' {
		return "-- " + quote(word)
	}
	return quote(word)
}

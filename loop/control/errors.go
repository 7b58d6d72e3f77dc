package control

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"syscall"

	"ralph/loop"
	"ralph/loop/journal"
	"ralph/loop/repo"
)

// ActiveError says that a loop cannot be started or taken over, because a live loop is in the way. State is the state
// of that live loop.
type ActiveError struct {
	State loop.State
	error
}

func (e *ActiveError) Unwrap() error { return e.error }

// Active returns the [*ActiveError] for the live loop in state s.
func Active(s loop.State) error {
	if !s.Status.Live() {
		return &ActiveError{s, loop.Problemf("another ralph is at work on loop %s", s.ID).
			Fix("see it with %s", loop.TermStatus)}
	}
	how, term := "follow it with", loop.TermWatch
	if s.Contract.Driver != loop.DriverRunner {
		how, term = "go on with", loop.TermPrompt
	}
	return &ActiveError{s, loop.Problemf("loop %s is already %s in this project", s.ID, s.Status).
		Fix("%s %s, or end it with %s. A loop on another goal can run beside it in a worktree",
			how, term, loop.TermCancel)}
}

// NotLiveError says that an operation needs a live loop, and that the loop has ended.
type NotLiveError struct{ error }

func (e *NotLiveError) Unwrap() error { return e.error }

func notLive(s loop.State) error {
	if s.Status == loop.StatusCompleted {
		return &NotLiveError{loop.Problemf("loop %s is completed", s.ID).Fix("start another with %s", loop.TermStart)}
	}
	return &NotLiveError{loop.Problemf("loop %s has ended (%s)", s.ID, s.Status).
		Fix("continue it with %s, or start another", loop.TermResume)}
}

// EndOf returns the status and the reason with which a loop ends if err has stopped its driver.
func EndOf(err error) loop.End {
	if stop, ok := errors.AsType[*loop.StopCause](err); ok {
		return stop.End
	}
	if blocked, ok := errors.AsType[*loop.BlockedError](err); ok {
		return loop.End{Status: loop.StatusBlocked, Reason: blocked.Error(), Unfinished: true}
	}
	if errors.Is(err, context.Canceled) {
		return loop.End{Status: loop.StatusInterrupted, Reason: "a signal arrived", Unfinished: true}
	}
	return loop.End{Status: loop.StatusFailed, Reason: Explain(err).Error(), Unfinished: true}
}

// Explain shortens an error to its first line. If the cause is a full disk, missing permissions or a deleted journal,
// it adds advice on what to do, unless the error already has such advice.
func Explain(err error) error {
	text, _, _ := strings.Cut(err.Error(), "\n")
	line := firstLine{text, err}
	git, isGits := errors.AsType[*repo.Error](err)
	switch _, hasFix := errors.AsType[*loop.Problem](err); {
	case hasFix:
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT), isGits && git.DiskFull():
		return loop.Problemf("%v", line).Fix("free some disk space and run the same command again")
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return loop.Problemf("%v", line).Fix("fix the permissions and run the same command again")
	case errors.Is(err, journal.ErrMissing):
		return loop.Problemf("the loop's state was deleted (%v)", line).
			Fix("commits and files are intact, so start again with `ralph run --new`")
	}
	return line
}

type firstLine struct {
	text  string
	cause error
}

func (e firstLine) Error() string { return e.text }

func (e firstLine) Unwrap() error { return e.cause }

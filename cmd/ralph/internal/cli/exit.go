package cli

import (
	"context"
	"errors"
	"strconv"

	"ralph/loop"
	"ralph/loop/control"
	"ralph/loop/journal"
)

// The exit codes.
const (
	exitOK          exitCode = 0
	exitLimit       exitCode = 1
	exitUsage       exitCode = 2
	exitBlocked     exitCode = 3
	exitStopped     exitCode = 4
	exitFailed      exitCode = 5
	exitInterrupted exitCode = 130
)

// exitCode is the error of a command that has said all it has to say.
type exitCode int

func (c exitCode) Error() string { return "exit code " + strconv.Itoa(int(c)) }

// isSuccess reports whether a command that returns err exits with 0.
func isSuccess(err error) bool { return err == nil || errors.Is(err, exitOK) }

// codeOf is the exit code of a command that leaves a loop with that status.
func codeOf(status loop.Status) exitCode {
	switch status {
	case loop.StatusLimit:
		return exitLimit
	case loop.StatusBlocked:
		return exitBlocked
	case loop.StatusStopped:
		return exitStopped
	case loop.StatusFailed:
		return exitFailed
	case loop.StatusInterrupted:
		return exitInterrupted
	default:
		return exitOK
	}
}

// exit prints a command's error and returns its exit code. A loop that has begun
// ends with a status, so any other error came before an agent was called.
func (a *app) exit(err error) int {
	var code exitCode
	switch {
	case err == nil:
		return 0
	case errors.As(err, &code):
		return int(code)
	case errors.Is(err, context.Canceled):
		return int(exitInterrupted)
	}
	a.progress().Error(control.Explain(err))
	if errors.Is(err, journal.ErrDamaged) {
		return int(exitFailed)
	}
	return int(exitUsage)
}

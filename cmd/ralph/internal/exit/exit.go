// Package exit has ralph's exit codes.
package exit

import (
	"errors"
	"strconv"

	"ralph/loop"
)

// Code is an exit code. A command returns one as its error when it has already printed all that it has to say.
type Code int

// The exit codes, as the manual lists them.
const (
	OK          Code = 0
	Limit       Code = 1
	Usage       Code = 2
	Blocked     Code = 3
	Stopped     Code = 4
	Failed      Code = 5
	Interrupted Code = 130
)

func (c Code) Error() string { return "exit code " + strconv.Itoa(int(c)) }

// IsSuccess reports whether a command that returns err exits with 0.
func IsSuccess(err error) bool { return err == nil || errors.Is(err, OK) }

// For returns the exit code of a command that leaves a loop with the given status.
func For(status loop.Status) Code {
	switch status {
	case loop.StatusLimit:
		return Limit
	case loop.StatusBlocked:
		return Blocked
	case loop.StatusStopped:
		return Stopped
	case loop.StatusFailed:
		return Failed
	case loop.StatusInterrupted:
		return Interrupted
	default:
		return OK
	}
}

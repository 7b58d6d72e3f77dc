package control

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	"ralph/loop/repo"
)

// BlockedError says that the loop cannot go on without a person.
type BlockedError struct{ Reason string }

func (e *BlockedError) Error() string { return e.Reason }

// Explain puts err on one line, and adds the fix where the machine is the cause.
func Explain(err error) error {
	text, _, _ := strings.Cut(err.Error(), "\n")
	var git *repo.Error
	switch {
	case strings.Contains(text, "; "): // it names its own
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT), errors.As(err, &git) && git.DiskFull():
		text += "; free some disk space and run the same command again"
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		text += "; mend the permissions and run the same command again"
	case errors.Is(err, fs.ErrNotExist) && strings.Contains(text, "journal"):
		text = fmt.Sprintf("the loop's state was deleted (%s); commits and files are intact, so start again with `ralph run --new`", text)
	}
	return explained{text, err}
}

type explained struct {
	text  string
	cause error
}

func (e explained) Error() string { return e.text }

func (e explained) Unwrap() error { return e.cause }

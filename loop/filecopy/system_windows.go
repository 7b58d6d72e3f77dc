package filecopy

import (
	"errors"
	"io/fs"
	"os"
	"time"
)

func reflink(_, _ string) error { return errors.ErrUnsupported }

// ChangeTime returns when a file was last written, because Windows has no time that a program cannot set.
func ChangeTime(info fs.FileInfo) time.Time { return info.ModTime() }

func open(name string, flag int) (*os.File, error) { return os.OpenFile(name, flag, 0o600) }

func setTime(name string, at time.Time) error { return os.Chtimes(name, at, at) }

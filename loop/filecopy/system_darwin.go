package filecopy

import (
	"io/fs"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func reflink(source, target string) error { return unix.Clonefile(source, target, unix.CLONE_NOFOLLOW) }

// ChangeTime returns when a file was last changed in any way. No program can set this time back.
func ChangeTime(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctimespec.Unix())
}

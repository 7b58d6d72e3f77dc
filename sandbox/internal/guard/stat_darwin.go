package guard

import (
	"fmt"
	"io/fs"
	"syscall"
)

// identity returns a text that changes if the file is replaced. It is empty if the system cannot tell.
func identity(path string) string {
	var s syscall.Stat_t
	if syscall.Lstat(path, &s) != nil {
		return ""
	}
	return fmt.Sprint(s.Ino, s.Birthtimespec.Nano())
}

// changed is the time of a file's last change, which no program can set.
func changed(info fs.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Ctimespec.Nano() }

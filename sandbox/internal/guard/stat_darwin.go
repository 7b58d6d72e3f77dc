package guard

import (
	"fmt"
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

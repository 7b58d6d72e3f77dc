package guard

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// identity returns a text that changes if the file is replaced, even by one with the same inode. It is empty if the
// system cannot tell.
func identity(path string) string {
	var s unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_INO|unix.STATX_BTIME, &s)
	if err != nil || s.Mask&unix.STATX_BTIME == 0 {
		return ""
	}
	return fmt.Sprint(s.Ino, s.Btime.Sec, s.Btime.Nsec)
}

//go:build unix

package filecopy

import (
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// open is a faster os.OpenFile. It skips the system calls that register a file with Go's network poller, because they
// would double the cost of copying the file.
func open(name string, flag int) (*os.File, error) {
	fd, err := unix.Open(name, flag|unix.O_CLOEXEC|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return os.NewFile(uintptr(fd), name), nil
}

// setTime sets the access and modification times of a file. For a symbolic link, it sets the times of the link itself.
func setTime(name string, at time.Time) error {
	stamp := unix.NsecToTimespec(at.UnixNano())
	return unix.UtimesNanoAt(unix.AT_FDCWD, name, []unix.Timespec{stamp, stamp}, unix.AT_SYMLINK_NOFOLLOW)
}

package changes

import (
	"io/fs"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func statusOf(info fs.FileInfo) status {
	stat := info.Sys().(*syscall.Stat_t)
	return status{
		inode: inode{stat.Dev, stat.Ino}, changed: time.Unix(stat.Ctim.Unix()),
		isOwn: int(stat.Uid) == os.Getuid(), isLinked: stat.Nlink > 1,
	}
}

func mayWrite(path string) bool { return unix.Access(path, unix.R_OK|unix.W_OK) == nil }

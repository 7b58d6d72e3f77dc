//go:build !linux

package changes

import "io/fs"

// Only a container packs its files, and a container is Linux.

func statusOf(fs.FileInfo) status { return status{} }

func mayWrite(string) bool { return false }

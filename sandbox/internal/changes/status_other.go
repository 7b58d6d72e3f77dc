//go:build !linux

package changes

import "io/fs"

// These functions are stubs, because only a container packs its files, and containers run Linux.

func statusOf(fs.FileInfo) status { return status{} }

func mayWrite(string) bool { return false }

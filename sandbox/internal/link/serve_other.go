//go:build !linux

package link

import (
	"errors"
	"io"
)

// Serve runs the container's end of a link on Linux. On this system it only returns an error, because containers run
// Linux.
func Serve(io.ReadWriteCloser) error { return errors.New("this command runs only inside a sandbox") }

//go:build !linux

package link

import (
	"errors"
	"io"
)

// Serve is the container's end of a link, and containers run Linux.
func Serve(io.ReadWriteCloser) error { return errors.New("this command runs only inside a sandbox") }

//go:build unix

package main

import (
	"errors"
	"io"
)

func (l *lab) trust(io.Writer) error { return errors.ErrUnsupported }

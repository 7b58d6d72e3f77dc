//go:build unix

package proc

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"reflect"
	"sync"
	"syscall"
	"time"
)

const (
	// maxPipe is the most bytes that a pipe can hold.
	maxPipe = 1 << 20
	// largePipe is the size to which a pipe and its read buffer grow when a command prints a lot.
	largePipe = 256 << 10
)

// pipes connects a command's stdin, stdout and stderr to this process. Unlike os/exec, it does not wait for EOF after
// the command has exited, because another process may still hold a pipe open.
type pipes struct {
	childEnds, parentEnds []*os.File
	copying               sync.WaitGroup
}

func (p *pipes) connect(cmd *exec.Cmd, c Command) (err error) {
	if cmd.Stdin, err = p.input(c.Stdin); err != nil {
		return err
	}
	if cmd.Stdout, err = p.output(c.Stdout); err != nil {
		return err
	}
	if reflect.ValueOf(c.Stderr).Comparable() && c.Stderr == c.Stdout {
		cmd.Stderr = cmd.Stdout // Sharing one pipe keeps the lines of the two streams in order.
		return nil
	}
	cmd.Stderr, err = p.output(c.Stderr)
	return err
}

func (p *pipes) input(from io.Reader) (io.Reader, error) {
	if _, isFile := from.(*os.File); isFile || from == nil {
		return from, nil
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p.childEnds = append(p.childEnds, r)
	p.parentEnds = append(p.parentEnds, w)
	go func() {
		_, _ = io.Copy(w, from) // A failed write is no error, because a command need not read its input.
		_ = w.Close()
	}()
	return r, nil
}

func (p *pipes) output(to io.Writer) (io.Writer, error) {
	if _, isFile := to.(*os.File); isFile || to == nil {
		return to, nil
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p.childEnds = append(p.childEnds, w)
	p.parentEnds = append(p.parentEnds, r)
	p.copying.Go(func() { relay(to, r) })
	return w, nil
}

// closeChildEnds closes this process's copies of the pipe ends that were given to the command.
func (p *pipes) closeChildEnds() {
	for _, f := range p.childEnds {
		_ = f.Close()
	}
	p.childEnds = nil
}

// finish delivers the output that has been written so far, and closes the pipes.
func (p *pipes) finish() {
	p.closeChildEnds()
	for _, f := range p.parentEnds {
		_ = f.SetDeadline(time.Now())
	}
	p.copying.Wait()
	for _, f := range p.parentEnds {
		_ = f.Close()
	}
}

// relay copies from a pipe to a writer until the pipe is closed, or until its deadline has passed and it is empty.
func relay(to io.Writer, pipe *os.File) {
	// Most commands print little, so the buffer starts small. Once it has been filled, it grows to save system calls.
	buf := make([]byte, 4<<10)
	deliver := func(n int) {
		if _, err := to.Write(buf[:n]); err != nil {
			to = io.Discard
		}
		if n == len(buf) && n < largePipe {
			buf = make([]byte, largePipe)
			enlarge(pipe)
		}
	}
	n, err := pipe.Read(buf)
	for ; err == nil; n, err = pipe.Read(buf) {
		deliver(n)
	}

	// After the deadline, Read refuses to return what is still in the pipe, so the remaining bytes are read with the
	// system call. At most maxPipe bytes are read, in case some other process goes on writing.
	raw, rawErr := pipe.SyscallConn()
	if rawErr != nil || !errors.Is(err, os.ErrDeadlineExceeded) {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		for left := maxPipe; left > 0; left -= n {
			n, _ = syscall.Read(int(fd), buf)
			if n <= 0 {
				return
			}
			deliver(n)
		}
	})
}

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

// maxPipe is the most that a pipe can hold, and largePipe what one is made to hold for a flood.
const maxPipe, largePipe = 1 << 20, 256 << 10

// pipes carries a command's standard streams. Unlike those of os/exec they never
// wait for the end of a stream, which some other process may be holding open.
type pipes struct {
	theirs, ours []*os.File
	copying      sync.WaitGroup
}

func (p *pipes) connect(cmd *exec.Cmd, c Command) (err error) {
	if cmd.Stdin, err = p.input(c.Stdin); err != nil {
		return err
	}
	if cmd.Stdout, err = p.output(c.Stdout); err != nil {
		return err
	}
	if reflect.ValueOf(c.Stderr).Comparable() && c.Stderr == c.Stdout {
		cmd.Stderr = cmd.Stdout // One pipe keeps the order of the lines.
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
	p.theirs, p.ours = append(p.theirs, r), append(p.ours, w)
	go func() {
		_, _ = io.Copy(w, from) // The command is free not to read it.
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
	p.theirs, p.ours = append(p.theirs, w), append(p.ours, r)
	p.copying.Go(func() { relay(to, r) })
	return w, nil
}

// started closes our copies of the command's ends.
func (p *pipes) started() {
	for _, f := range p.theirs {
		_ = f.Close()
	}
	p.theirs = nil
}

// finish delivers the output that has been written so far, and closes the pipes.
func (p *pipes) finish() {
	p.started()
	for _, f := range p.ours {
		_ = f.SetDeadline(time.Now())
	}
	p.copying.Wait()
	for _, f := range p.ours {
		_ = f.Close()
	}
}

// relay copies until the pipe ends or, after its deadline, is empty.
func relay(to io.Writer, pipe *os.File) {
	// Most commands say little. One that fills the buffer gets a larger one, and costs fewer calls.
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
	raw, rawErr := pipe.SyscallConn()
	if rawErr != nil || !errors.Is(err, os.ErrDeadlineExceeded) {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		for left := maxPipe; left > 0; left -= n {
			if n, _ = syscall.Read(int(fd), buf); n <= 0 {
				return
			}
			deliver(n)
		}
	})
}

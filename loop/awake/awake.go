// Package awake keeps the machine from sleeping while a loop runs.
//
// Every lock against sleep is tied to a file descriptor of this process, so the system releases the lock however the
// process ends.
package awake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"time"

	"github.com/godbus/dbus/v5"

	"ralph/loop"
	"ralph/loop/proc"
	"ralph/loop/tail"
)

// lockTimeout is how long one attempt to take a lock may last.
const lockTimeout = 5 * time.Second

// Inhibit keeps the machine awake until release is called. It is safe to call release more than once. If the machine
// cannot be kept awake, the error says why, and release does nothing.
func Inhibit(why string) (release func(), err error) {
	return inhibit(runtime.GOOS, why)
}

func inhibit(system, why string) (release func(), err error) {
	switch system {
	case "darwin":
		release, err = lockWithProgram("caffeinate", "-i", "-s")
	case "linux":
		release, err = inhibitLinux(why)
	default:
		err = errors.New("ralph has no way to do that on " + system)
	}
	if err != nil {
		return func() {}, loop.Problemf("cannot keep this machine awake (%v)", err).
			Fix("if it sleeps, turn that off in its power settings, and if not, pass --no-inhibit-sleep")
	}
	return sync.OnceFunc(release), nil
}

func inhibitLinux(why string) (func(), error) {
	// logind is asked first to block both sleep and idling, and then to block only idling. By default, it refuses a
	// "sleep" lock to a remote login, but grants an "idle" lock to everyone.
	locks := []string{"sleep:idle", "idle"}
	release, busErr := lockWithLogind(locks, why)
	if busErr == nil {
		return release, nil
	}
	var err error
	for _, what := range locks {
		release, err = lockWithProgram("systemd-inhibit", "--what="+what, "--who=ralph", "--why="+why, "--mode=block")
		if err == nil {
			return release, nil
		}
	}
	return nil, fmt.Errorf("logind: %w; %w", busErr, err)
}

// lockWithLogind asks logind for each of the locks in turn, and holds the first lock that is granted.
func lockWithLogind(locks []string, why string) (func(), error) {
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	bus, err := dbus.ConnectSystemBus(dbus.WithContext(ctx))
	if err != nil {
		return nil, errors.New("no system bus")
	}
	defer bus.Close()
	manager := bus.Object("org.freedesktop.login1", "/org/freedesktop/login1")
	for _, what := range locks {
		var fd dbus.UnixFD
		call := manager.CallWithContext(ctx, "org.freedesktop.login1.Manager.Inhibit", 0, what, "ralph", why, "block")
		err = call.Store(&fd)
		if err == nil {
			// The lock is held for as long as this file is open. Go marks a received descriptor as close-on-exec, so no
			// agent inherits the lock.
			lock := os.NewFile(uintptr(fd), "inhibitor lock")
			return func() { _ = lock.Close() }, nil
		}
	}
	return nil, err
}

// lockWithProgram keeps the machine awake through a program such as caffeinate, which prevents sleep while it runs a
// command. The command that it is given is cat, which reads a pipe from this process and so ends when this process
// ends. lockWithProgram waits until cat echoes a byte, which shows that the program has taken its lock.
func lockWithProgram(argv ...string) (func(), error) {
	stdin, hold, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	_, _ = hold.WriteString("\n") // Writing one byte to an empty pipe cannot block.

	ctx, cancel := context.WithCancel(context.Background())
	echoed := make(writeSignal, 1)
	ended := make(chan struct{})
	var stderr tail.Buffer
	go func() {
		defer close(ended)
		defer stdin.Close()
		_, err = proc.Run(ctx, proc.Command{Argv: append(argv, "cat"), Stdin: stdin, Stdout: echoed, Stderr: &stderr})
	}()
	release := func() {
		_ = hold.Close()
		cancel()
		<-ended
	}

	select {
	case <-echoed:
		return release, nil
	case <-ended:
	case <-time.After(lockTimeout):
	}
	release()
	if errors.Is(err, exec.ErrNotFound) {
		return nil, fmt.Errorf("%s is not installed", argv[0])
	}
	return nil, cmp.Or(err, fmt.Errorf("%s: %s", argv[0], cmp.Or(loop.Headline(stderr.LastLine()), "no answer")))
}

// writeSignal is a writer that discards its input, and signals on its channel that something was written.
type writeSignal chan struct{}

func (s writeSignal) Write(p []byte) (int, error) {
	select {
	case s <- struct{}{}:
	default:
	}
	return len(p), nil
}

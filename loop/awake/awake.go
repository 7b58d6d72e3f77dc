// Package awake keeps the machine from sleeping while a loop runs.
//
// Every lock hangs on a file descriptor of this process, so it is released
// however the process ends.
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

// patience bounds each attempt to take a lock.
const patience = 5 * time.Second

// Inhibit keeps the machine awake until release is called, which may be done
// twice. If no way works, the error says so and release does nothing.
func Inhibit(why string) (release func(), err error) {
	return inhibit(runtime.GOOS, why)
}

func inhibit(system, why string) (release func(), err error) {
	switch system {
	case "darwin":
		release, err = under("caffeinate", "-i", "-s")
	case "linux":
		release, err = inhibitLinux(why)
	default:
		err = errors.New("ralph knows no way to on " + system)
	}
	if err != nil {
		return func() {}, loop.Problemf("cannot keep this machine awake (%v)", err).
			Fix("if it sleeps, turn that off in its power settings, and if not, pass --no-inhibit-sleep")
	}
	return sync.OnceFunc(release), nil
}

func inhibitLinux(why string) (func(), error) {
	// Stock policy refuses "sleep" to a remote login, but grants "idle" to all.
	locks := []string{"sleep:idle", "idle"}
	release, busErr := logind(locks, why)
	if busErr == nil {
		return release, nil
	}
	var err error
	for _, what := range locks {
		if release, err = under("systemd-inhibit", "--what="+what, "--who=ralph", "--why="+why, "--mode=block"); err == nil {
			return release, nil
		}
	}
	return nil, fmt.Errorf("logind: %w; %w", busErr, err)
}

// logind takes the first of locks that is granted.
func logind(locks []string, why string) (func(), error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	bus, err := dbus.ConnectSystemBus(dbus.WithContext(ctx))
	if err != nil {
		return nil, errors.New("no system bus")
	}
	defer bus.Close()
	manager := bus.Object("org.freedesktop.login1", "/org/freedesktop/login1")
	for _, what := range locks {
		var fd dbus.UnixFD
		err = manager.CallWithContext(ctx, "org.freedesktop.login1.Manager.Inhibit", 0, what, "ralph", why, "block").Store(&fd)
		if err == nil {
			// Go receives descriptors close-on-exec, so no agent inherits the lock.
			lock := os.NewFile(uintptr(fd), "inhibitor lock")
			return func() { _ = lock.Close() }, nil
		}
	}
	return nil, err
}

// under runs cat under a program that holds a lock while its command runs. cat
// ends when our pipe closes, and its echo of one byte shows that the lock is held.
func under(argv ...string) (func(), error) {
	stdin, hold, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	_, _ = hold.WriteString("\n") // An empty pipe has room.
	ctx, cancel := context.WithCancel(context.Background())
	echoed, ended := make(signal, 1), make(chan struct{})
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
	case <-time.After(patience):
	}
	release()
	if errors.Is(err, exec.ErrNotFound) {
		return nil, fmt.Errorf("%s is not installed", argv[0])
	}
	return nil, cmp.Or(err, fmt.Errorf("%s: %s", argv[0], cmp.Or(loop.Headline(stderr.LastLine()), "no answer")))
}

// signal is a writer that tells that it was written to.
type signal chan struct{}

func (s signal) Write(p []byte) (int, error) {
	select {
	case s <- struct{}{}:
	default:
	}
	return len(p), nil
}

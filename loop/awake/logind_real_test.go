//go:build real && linux

package awake

import (
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/godbus/dbus/v5"

	"ralph/scripts/testbus"
)

// manager plays logind for a remote login: it refuses "sleep", and grants a lock as one end of a pipe.
type manager chan grant

type grant struct {
	call         string
	ours, theirs *os.File
}

func (m manager) Inhibit(what, who, why, mode string) (dbus.UnixFD, *dbus.Error) {
	if what != "idle" {
		return 0, dbus.NewError("org.freedesktop.DBus.Error.AccessDenied", nil)
	}
	ours, theirs, err := os.Pipe()
	if err != nil {
		return 0, dbus.MakeFailedError(err)
	}
	fd := dbus.UnixFD(theirs.Fd())
	m <- grant{what + "|" + who + "|" + why + "|" + mode, ours, theirs}
	return fd, nil
}

// startLogind starts a stand-in for logind. Once a lock has been taken, the returned function gives logind's end of it.
func startLogind(t *testing.T) func() *os.File {
	m := make(manager, 1)
	const name = "org.freedesktop.login1"
	address := testbus.Serve(t, m, name, "/org/freedesktop/login1", name+".Manager")
	machine(t, nil)
	t.Setenv("DBUS_SYSTEM_BUS_ADDRESS", address)
	return func() *os.File {
		g := <-m
		g.theirs.Close()
		if g.call != "idle|ralph|a test|block" {
			t.Errorf("call = %s", g.call)
		}
		return g.ours
	}
}

func TestRealLogindLockIsNotInherited(t *testing.T) {
	granted := startLogind(t)
	release, err := Inhibit("a test")
	if err != nil {
		t.Fatal(err)
	}
	lock := granted()
	agent := exec.Command("cat")
	stdin, _ := agent.StdinPipe()
	if err := agent.Start(); err != nil || !held(t, lock) {
		t.Fatalf("error %v, held %v", err, held(t, lock))
	}
	release()
	// Reading to the end returns only if the running agent has not inherited a copy of the lock.
	_ = syscall.SetNonblock(int(lock.Fd()), false)
	_, _ = io.ReadAll(lock)
	stdin.Close()
	if err := agent.Wait(); err != nil {
		t.Error(err)
	}
}

func TestRealKillReleasesLogindLock(t *testing.T) {
	killHolder(t, startLogind(t))
}

//go:build unix

package awake

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// TestMain lets the test binary play a ralph that holds a lock until it is killed.
func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "hold" {
		release, err := inhibit("linux", "a test")
		fmt.Println(err)
		_, _ = io.Copy(io.Discard, os.Stdin)
		release()
		return
	}
	os.Exit(m.Run())
}

// machine sets up a test machine with no system bus, whose only programs are cat and the given scripts. It returns the
// folder of those programs, which the scripts know as $DIR.
func machine(t *testing.T, scripts map[string]string) string {
	dir := t.TempDir()
	cat, err := exec.LookPath("cat")
	if err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(cat, filepath.Join(dir, "cat")); err != nil {
		t.Fatal(err)
	}
	for name, script := range scripts {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", dir)
	t.Setenv("DIR", dir)
	t.Setenv("DBUS_SYSTEM_BUS_ADDRESS", "unix:path="+filepath.Join(dir, "no-bus"))
	return dir
}

// holderScript plays caffeinate or systemd-inhibit. It records its arguments, refuses a "sleep" lock, and holds the
// FIFO $DIR/lock open while it runs cat.
const holderScript = `echo "$@" >>"$DIR/args"; [ "$1" != --what=sleep:idle ] || exit 1; cat 3>"$DIR/lock"`

// lockOf makes the FIFO that stands for the lock, and opens it for reading. It reaches its end when the lock is free.
func lockOf(t *testing.T, dir string) *os.File {
	path := filepath.Join(dir, "lock")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	lock, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { lock.Close() })
	return lock
}

// held reports whether anything has the other end of lock open.
func held(t *testing.T, lock *os.File) bool {
	fd := int(lock.Fd())
	if err := syscall.SetNonblock(fd, true); err != nil {
		t.Fatal(err)
	}
	_, err := syscall.Read(fd, make([]byte, 1))
	return err == syscall.EAGAIN
}

// killHolder starts a process that takes a lock, kills it, and returns when lock is released.
func killHolder(t *testing.T, lock func() *os.File) {
	self, _ := os.Executable()
	cmd := exec.CommandContext(t.Context(), self, "hold")
	stdin, _ := cmd.StdinPipe()
	defer stdin.Close()
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	if line, _ := bufio.NewReader(stdout).ReadString('\n'); line != "<nil>\n" {
		t.Fatalf("the holder says %q", line)
	}
	file := lock()
	if !held(t, file) {
		t.Fatal("no lock is held")
	}
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	_ = syscall.SetNonblock(int(file.Fd()), false)
	_, _ = syscall.Read(int(file.Fd()), make([]byte, 1))
	if held(t, file) {
		t.Error("the lock outlived its holder")
	}
}

func TestPrograms(t *testing.T) {
	for system, want := range map[string]string{
		"darwin": "-i -s cat\n",
		"linux": "--what=sleep:idle --who=ralph --why=$(why) --mode=block cat\n" +
			"--what=idle --who=ralph --why=$(why) --mode=block cat\n",
	} {
		t.Run(system, func(t *testing.T) {
			dir := machine(t, map[string]string{"caffeinate": holderScript, "systemd-inhibit": holderScript})
			lock := lockOf(t, dir)
			release, err := inhibit(system, "$(why)")
			args, _ := os.ReadFile(filepath.Join(dir, "args"))
			if err != nil || string(args) != want || !held(t, lock) {
				t.Errorf("error %v, held %v, arguments:\n%s", err, held(t, lock), args)
			}
			release()
			release()
			if held(t, lock) {
				t.Error("still held after release")
			}
		})
	}
}

func TestKillReleasesTheProgram(t *testing.T) {
	lock := lockOf(t, machine(t, map[string]string{"systemd-inhibit": holderScript}))
	killHolder(t, func() *os.File { return lock })
}

func TestNoWayIsOneErrorWithTheFix(t *testing.T) {
	for want, scripts := range map[string]map[string]string{
		"logind: no system bus; systemd-inhibit is not installed": nil,
		"systemd-inhibit: Access denied": {
			"systemd-inhibit": "echo Access denied >&2; exit 1",
		},
	} {
		t.Run(want, func(t *testing.T) {
			machine(t, scripts)
			release, err := inhibit("linux", "a test")
			release()
			if err == nil || !strings.Contains(err.Error(), want) ||
				!strings.Contains(err.Error(), "--no-inhibit-sleep") {
				t.Errorf("error = %v", err)
			}
		})
	}
}

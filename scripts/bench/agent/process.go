//go:build unix

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"ralph/scripts/bench/act"
)

// linger waits in silence for as long as the file [act.Hold] exists in `dir`. It creates a file called `name` there and
// keeps it locked, so that the benchmarks can tell whether this process is alive.
func linger(dir, name string) error {
	lock, err := os.CreateTemp(dir, name)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	if err := os.Rename(lock.Name(), filepath.Join(dir, name)); err != nil {
		return err
	}
	for exists(dir, act.Hold) {
		time.Sleep(50 * time.Millisecond)
	}
	return nil
}

// spawn starts a child process that runs [linger] under the given name, and that shares this process's output. If
// `detach` is true, the child gets a session of its own.
func spawn(dir, name string, detach bool) error {
	child := exec.Command(os.Args[0], "linger", name)
	child.Stdout, child.SysProcAttr = os.Stdout, &syscall.SysProcAttr{Setsid: detach}
	err := child.Start()
	for err == nil && exists(dir, act.Hold) && !exists(dir, name) {
		time.Sleep(time.Millisecond)
	}
	return err
}

func exists(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return err == nil
}

// peak runs a command and writes the peak memory of its largest process, in bytes, to a file. The benchmark program
// cannot measure that directly, because Linux would count the benchmark's own memory towards the peak of its child.
func peak(file string, argv []string) error {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return err
	}
	size := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" {
		size *= 1024
	}
	return os.WriteFile(file, fmt.Append(nil, size), 0o600)
}

//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// runLimit is how long a command may run before the benchmark treats it as hung.
const runLimit = 15 * time.Minute

// process is a child process of the benchmark. The benchmark sends signals only to these processes and their groups.
type process struct {
	project *project
	cmd     *exec.Cmd
	log     string
	done    chan struct{}
	// wall is how long the process ran. It is set once `done` is closed.
	wall time.Duration
}

// command prepares a process in a session of its own, with its output going to a file.
func (p *project) command(argv ...string) *process {
	program := p.bin(argv[0])
	if argv[0] == "sh" {
		program = "/bin/sh"
	}
	cmd := exec.Command(program, argv[1:]...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = p.tree, p.env(), &syscall.SysProcAttr{Setsid: true}
	return &process{project: p, cmd: cmd, done: make(chan struct{})}
}

// start starts the process. If it is still running when the current benchmark or trust check ends, it is stopped.
func (c *process) start() *process {
	p := c.project
	log, err := os.CreateTemp(p.home, "output-")
	p.check(err)
	defer log.Close()
	began := time.Now()
	if p.err == nil {
		c.log, c.cmd.Stderr = log.Name(), log
		if c.cmd.Stdout == nil {
			c.cmd.Stdout = log
		}
		p.check(c.cmd.Start())
	}
	if p.err != nil {
		close(c.done)
		return c
	}
	go func() {
		_ = c.cmd.Wait() // The exit code is read from ProcessState.
		c.wall = time.Since(began)
		close(c.done)
	}()
	p.cleanups = append(p.cleanups, c.stop)
	return c
}

// ends reports whether the process ends within the limit.
func (c *process) ends(limit time.Duration) bool {
	select {
	case <-c.done:
		return true
	case <-c.project.ctx.Done():
		c.project.check(c.project.ctx.Err())
	case <-time.After(limit):
	}
	return false
}

// signal signals the process's group, as a terminal does, unless the process has ended.
func (c *process) signal(sig syscall.Signal) {
	select {
	case <-c.done:
	default:
		_ = syscall.Kill(-c.cmd.Process.Pid, sig) // It may just have ended.
	}
}

func (c *process) stop() {
	c.signal(syscall.SIGINT)
	kill := time.AfterFunc(5*time.Second, func() { c.signal(syscall.SIGKILL) })
	<-c.done
	kill.Stop()
}

// crash kills the process with SIGKILL, and leaves its children running.
func (c *process) crash() {
	if c.project.err == nil {
		c.project.check(c.cmd.Process.Kill())
		<-c.done
	}
}

// code is the exit code of a process that has ended.
func (c *process) code() int { return c.cmd.ProcessState.ExitCode() }

func (c *process) output() string { return c.project.read(c.log) }

func (c *process) tail() string {
	output := c.output()
	return output[max(0, len(output)-1500):]
}

// expect waits for the process, and fails the current benchmark or trust check unless it exits with the given code.
func (c *process) expect(code int) *process {
	name := filepath.Base(c.cmd.Path) + " " + strings.Join(c.cmd.Args[1:], " ")
	if !c.ends(runLimit) {
		c.project.failf("`%s` did not end", name)
		c.stop()
	} else if c.code() != code {
		c.project.failf("`%s` exited %d, not %d:\n%s", name, c.code(), code, c.tail())
	}
	return c
}

// saying fails the current benchmark or trust check unless the process's output contains the text.
func (c *process) saying(text string) *process {
	if !strings.Contains(c.output(), text) {
		c.project.failf("no %q in:\n%s", text, c.tail())
	}
	return c
}

// run runs a command that must succeed.
func (p *project) run(argv ...string) *process { return p.command(argv...).start().expect(0) }

func (p *project) sh(script string) *process { return p.run("sh", "-c", script) }

// feed is like run, but gives the command an input. The input comes from a file, so that passing it takes none of the
// command's time.
func (p *project) feed(input string, argv ...string) *process {
	p.save(p.record("input"), input)
	file, err := os.Open(p.record("input"))
	p.check(err)
	defer file.Close()
	c := p.command(argv...)
	c.cmd.Stdin = file
	return c.start().expect(0)
}

// alive reports whether the process that was started as `claude linger NAME` is still running. That process holds a
// lock on a file of the same name.
func (p *project) alive(name string) bool {
	lock := flock.New(p.record(name), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryLock()
	return err == nil && !free
}

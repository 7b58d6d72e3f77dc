//go:build unix

package proc

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"time"
)

// reapEvery is how long an orphan that has exited may still look alive to the command.
const reapEvery = 100 * time.Millisecond

// live holds the marks of the runs in progress. It is state of the process, as
// is what it guards: being a subreaper, and the mark that a new child inherits.
var live struct {
	sync.Mutex
	marks []mark
}

// Run runs c to its end, and then ends every process that c left behind. When
// ctx ends first, c gets SIGINT, then SIGTERM, then SIGKILL. Run fails only if
// c could not start.
func Run(ctx context.Context, c Command) (Exit, error) {
	cmd, err := c.prepare()
	if err != nil {
		return Exit{}, err
	}
	if ctx.Err() != nil {
		return Exit{Code: 128 + int(syscall.SIGINT), Stopped: true}, nil
	}
	var pipes pipes
	defer pipes.finish()
	if err := pipes.connect(cmd, c); err != nil {
		return Exit{}, fmt.Errorf("start %s: %w", c.Argv[0], err)
	}
	r := run{mark: newMark(c.Owner), began: time.Now(), grace: cmp.Or(c.Grace, defaultGrace), exited: make(chan struct{})}
	r.mark.enter()
	defer r.mark.leave()
	if err := r.start(cmd); err != nil {
		return Exit{}, fmt.Errorf("start %s: %w", c.Argv[0], err)
	}
	pipes.started()
	if c.Owner != "" {
		defer r.enrol()()
	}

	family := family{root: r.owns}
	exit := Exit{Stopped: !r.wait(ctx)}
	if exit.Stopped {
		r.stop(&family)
	}
	if exit.Stopped || r.mayHaveLeftovers() {
		// What cannot be ended, such as a process of another user, does not change how c ended.
		_, _ = family.end(r.grace)
		r.reapOrphans()
	}
	exit.Code = exitCode(cmd.ProcessState)
	return exit, nil
}

// run is a command that has been started.
type run struct {
	mark   mark
	pid    int // It leads a session and a process group.
	began  time.Time
	grace  time.Duration
	exited chan struct{}
}

func (r *run) start(cmd *exec.Cmd) error {
	cmd.Env = append(cmd.Env, r.mark.variable())
	started := make(chan error)
	go func() {
		// Linux signals the child when the thread that started it ends, so keep that thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := startMarked(cmd, r.mark)
		started <- err
		if err == nil {
			_ = cmd.Wait() // The status is in ProcessState.
			close(r.exited)
		}
	}()
	if err := <-started; err != nil {
		return err
	}
	r.pid = cmd.Process.Pid
	return nil
}

// wait reports whether the command exited before ctx ended.
func (r *run) wait(ctx context.Context) bool {
	tick := time.NewTicker(reapEvery)
	defer tick.Stop()
	for {
		select {
		case <-r.exited:
			return true
		case <-ctx.Done():
			return false
		case <-tick.C:
			r.reapOrphans()
		}
	}
}

// stop returns when the command has exited.
func (r *run) stop(f *family) {
	_, _ = f.members() // Learns who descends from whom while the parents still live.
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
		_ = syscall.Kill(-r.pid, sig)
		select {
		case <-r.exited:
			return
		case <-time.After(r.grace):
		}
	}
	<-r.exited
}

func (r *run) owns(pid int) bool {
	return session(pid) == r.pid || bears(pid, func(m mark) bool { return m == r.mark })
}

func exitCode(state *os.ProcessState) int {
	if state == nil {
		return -1
	}
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}

func startDetached(cmd *exec.Cmd) error {
	live.Lock()
	defer live.Unlock()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd.Start()
}

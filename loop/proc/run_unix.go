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

// reapEvery is how often ralph reaps the orphaned processes that it has adopted and that have exited. Until such a
// process is reaped, it looks alive to the command that started it.
const reapEvery = 100 * time.Millisecond

// runsInProgress holds the [mark] of each call of [Run] that has not yet returned. Its lock also guards two settings
// that apply to this whole process: whether it adopts orphaned processes, and which mark a new child inherits. That is
// why it is a package variable.
var runsInProgress struct {
	sync.Mutex
	marks []mark
}

// Run runs the command c to its end, and then ends every process that the command left behind. If ctx ends first, the
// command gets SIGINT, then SIGTERM, then SIGKILL. Run returns an error only if the command could not start.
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

	r := run{
		mark:   newMark(c.Owner),
		began:  time.Now(),
		grace:  cmp.Or(c.Grace, defaultGrace),
		exited: make(chan struct{}),
	}
	r.mark.register()
	defer r.mark.unregister()
	if err := r.start(cmd); err != nil {
		return Exit{}, fmt.Errorf("start %s: %w", c.Argv[0], err)
	}
	pipes.closeChildEnds()
	if c.Owner != "" {
		removeFromRoster := r.addToRoster()
		defer removeFromRoster()
	}

	family := family{isRoot: r.owns}
	exitedByItself := r.wait(ctx)
	exit := Exit{Stopped: !exitedByItself}
	if exit.Stopped {
		r.stop(&family)
	}
	if exit.Stopped || r.mayHaveLeftovers() {
		// The error is ignored. A process that cannot be ended, such as a process of another user, must not change the
		// command's result.
		_, _ = family.end(r.grace)
		r.reapOrphans()
	}
	exit.Code = exitCode(cmd.ProcessState)
	return exit, nil
}

// run is a command that has been started.
type run struct {
	mark mark
	// pid is the id of the command's process, which is also the id of its session and of its process group.
	pid    int
	began  time.Time
	grace  time.Duration
	exited chan struct{}
}

func (r *run) start(cmd *exec.Cmd) error {
	cmd.Env = append(cmd.Env, r.mark.variable())
	started := make(chan error)
	go func() {
		// Linux sends the child its parent-death signal when the thread that started the child ends. So this goroutine
		// holds on to that thread until the child has exited.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := startMarked(cmd, r.mark)
		started <- err
		if err == nil {
			_ = cmd.Wait() // Run reads the exit status from cmd.ProcessState.
			close(r.exited)
		}
	}()
	if err := <-started; err != nil {
		return err
	}
	r.pid = cmd.Process.Pid
	return nil
}

// wait blocks until the command exits or ctx ends, and reports whether the command exited first. Meanwhile it reaps the
// command's orphans that have exited.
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

// stop sends ever stronger signals to the command's process group, and returns when the command has exited.
func (r *run) stop(f *family) {
	// The command's descendants are recorded before any signal is sent, because a child can be traced to the command
	// only while its parents are alive.
	_, _ = f.members()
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

// owns reports whether a process is in the command's session or has the command's mark.
func (r *run) owns(pid int) bool {
	return session(pid) == r.pid || hasMark(pid, func(m mark) bool { return m == r.mark })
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
	// The program is started under the lock. While [Run] starts a command, it may briefly put that command's [mark] on
	// this process, and the detached program must not inherit the mark.
	runsInProgress.Lock()
	defer runsInProgress.Unlock()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd.Start()
}

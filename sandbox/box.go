package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"time"

	"ralph/loop"
	"ralph/loop/proc"
	"ralph/sandbox/internal/link"
)

// box is one container of a loop, with the session that runs programs in it. One goroutine uses it at a time.
type box struct {
	run      *Run
	name     string
	hasAgent bool

	// session, agents and services are nil while the host is not linked to the container.
	session  *session
	agents   *agentCaller
	services *services
	// sidecarDown is the error from the latest call of ensureSidecars. It names a sidecar that was down, or is nil.
	sidecarDown error
}

// leave stops the project's services in the container, and ends the session. That also ends the commands that the
// session has started.
func (b *box) leave() error {
	if b.session == nil {
		return nil
	}
	b.stopServices()
	s := b.session
	b.session, b.agents = nil, nil
	return s.leave()
}

func (b *box) stopServices() {
	if b.services != nil {
		b.services.stop()
		b.services = nil
	}
}

func (b *box) workspace() string { return b.session.instance.Config.Workspace }

// answerGrace is how long a container may take to end a program that was told to stop.
const answerGrace = 30 * time.Second

// exec runs a program in the container. The command's Dir is relative to the workspace. When the program ends, every
// process that it has started is stopped too.
func (b *box) exec(ctx context.Context, c proc.Command) (proc.Exit, error) {
	command := link.Command{
		Argv: c.Argv, Dir: path.Join(b.workspace(), c.Dir), Env: slices.Concat(b.session.env(), c.Env), Contain: true,
		Stdin: c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr,
	}
	if c.Stdout != nil && c.Stdout == c.Stderr {
		// The shell redirects stderr to stdout, so that the lines of the two streams stay in order.
		command.Argv = slices.Concat(proc.Shell(`exec "$@" 2>&1`), []string{"ralph"}, c.Argv)
		command.Stderr = nil
	}
	defer b.cutOffIfStuck(ctx)()
	code, err := b.session.link.Run(ctx, command)
	return proc.Exit{Code: code, Stopped: ctx.Err() != nil}, err
}

// cutOffIfStuck guards against a container that does not stop a program when ctx ends. The caller calls `done` once the
// program has ended. If that has not happened within answerGrace after the end of ctx, the link is closed.
func (b *box) cutOffIfStuck(ctx context.Context) (done func()) {
	l, finished := b.session.link, make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-finished:
		case <-time.After(answerGrace):
			l.Close()
		}
	})
	return func() {
		stop()
		close(finished)
	}
}

// choreTimeout limits a program that ralph runs for its own purposes in a container.
const choreTimeout = 30 * time.Minute

// chore runs a helper program in the container for ralph's own purposes, such as copying files. Any exit code but 0 is
// an error.
func (b *box) chore(ctx context.Context, stdin io.Reader, stdout io.Writer, argv ...string) error {
	ctx, cancel := context.WithTimeout(ctx, choreTimeout)
	defer cancel()
	defer b.cutOffIfStuck(ctx)()
	stderr := bounded{room: maxAnswer}
	command := link.Command{Argv: argv, Env: b.session.env(), Stdin: stdin, Stdout: stdout, Stderr: &stderr}
	code, err := b.session.link.Run(ctx, command)
	if err == nil && code != 0 {
		err = cmp.Or(context.Cause(ctx), fmt.Errorf("exit code %d: %s", code, loop.Headline(string(stderr.data))))
	}
	return err
}

// inside returns the command line that runs one of ralph's own commands in the container.
func (b *box) inside(command string) []string {
	return []string{b.session.instance.Binary, "sandbox", command}
}

// fault stops the loop because the container has failed with err, so that no agent and no gate is blamed. It returns
// the reason for stopping. It does not stop the loop if err is nil or ctx has already ended.
func (b *box) fault(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, link.ErrBroken) {
		// The container is gone, so ending its session may fail. That error is ignored.
		_ = b.leave()
		end := loop.End{Status: loop.StatusInterrupted, Reason: "its container stopped", Unfinished: true}
		err = &loop.StopCause{End: end}
	}
	if ctx.Err() == nil {
		b.run.stop(err)
	}
	return err
}

// ensureSidecars waits until the container's sidecars are up and have the current files. If a required sidecar is down,
// [box.serviceIsDown] decides whether that is an error.
func (b *box) ensureSidecars(ctx context.Context, files projectFiles) error {
	b.sidecarDown = b.session.sidecars.ensure(ctx, files)
	if b.sidecarDown == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return b.serviceIsDown(b.sidecarDown)
}

// ensureServices waits until the services of the project's settings are up in the container. If a service or a sidecar
// is down, it says so in a line to the writer `log`, which may be nil.
func (b *box) ensureServices(ctx context.Context, log io.Writer) error {
	tell := func(down error) {
		if down != nil && log != nil {
			_, _ = fmt.Fprintf(log, "ralph: %v\n", down)
		}
	}
	tell(b.sidecarDown)
	if len(b.run.needs.Services) == 0 {
		return nil
	}
	var err error
	if b.services == nil {
		if b.services, err = startServices(ctx, b); err != nil {
			return err
		}
	}
	down, err := b.services.ensure(ctx)
	if down == nil || err != nil {
		return err
	}
	tell(down)
	return b.serviceIsDown(down)
}

// serviceIsDown decides what happens when a service is down. If no agent has worked yet, it returns an error that
// blocks the loop. Later an agent may have broken the service, so it only tells the user and returns nil, and the next
// program runs anyway.
func (b *box) serviceIsDown(down error) error {
	if s, _ := b.run.loop.State(); s.Turns == 0 || s.Turns == 1 && s.Workers[0].Working() {
		return loop.Block(down)
	}
	b.run.sandbox.user.note("%v", down)
	return nil
}

func (b *box) markPath(kind string) string {
	return b.run.sandbox.state.path(b.name + kind)
}

// mark creates a file on the host which says that the container must not be removed. The parameter `kind` is markAway
// or markKept. A disposable container, such as a pod, gets no such file, since it cannot be kept.
func (b *box) mark(kind string) error {
	if b.run.isDisposable {
		return nil
	}
	return os.WriteFile(b.markPath(kind), nil, 0o600)
}

// mishap finds out whether the container itself made a program fail, for example by running out of memory. If so, it
// tells the user and returns the cause. Otherwise it returns "".
func (b *box) mishap(ctx context.Context) string {
	ask := b.session.instance.Mishap
	if ask == nil || ctx.Err() != nil {
		return ""
	}
	mishap := ask(ctx, b.session.link)
	if mishap != "" {
		b.run.sandbox.user.note("A program failed, and %s.", mishap)
	}
	return mishap
}

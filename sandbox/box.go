package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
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

	// session is nil while the container is not linked, and so are the rest.
	session  *session
	agents   *agentCaller
	services *services
	// sidecarDown says which sidecar was down when the container was last entered.
	sidecarDown error
}

// leave ends the session, and with it every program in the container.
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

// Environ is that of the loop's containers.
func (b *box) Environ() []string { return b.run.environ() }

func (b *box) workspace() string { return b.session.instance.Config.Workspace }

// answerGrace is how long a container may take to end a program that was told to stop.
const answerGrace = 30 * time.Second

// exec runs a program, whose Dir is relative to the workspace. Nothing that it starts outlives it.
func (b *box) exec(ctx context.Context, c proc.Command) (proc.Exit, error) {
	command := link.Command{
		Argv: c.Argv, Dir: path.Join(b.workspace(), c.Dir), Env: slices.Concat(b.session.env(), c.Env), Contain: true,
		Stdin: c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr,
	}
	if c.Stdout != nil && c.Stdout == c.Stderr {
		// One pipe keeps the lines of the two in order.
		command.Argv, command.Stderr = append(proc.Shell(`exec "$@" 2>&1`), append([]string{"ralph"}, c.Argv...)...), nil
	}
	defer b.cutOffIfStuck(ctx)()
	code, err := b.session.link.Run(ctx, command)
	return proc.Exit{Code: code, Stopped: ctx.Err() != nil}, err
}

// cutOffIfStuck closes the link if ctx has ended a while ago and done has not been called.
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

// choreTimeout bounds a program that ralph runs for itself in a container.
const choreTimeout = 30 * time.Minute

// chore runs a program of ralph's own, which must succeed.
func (b *box) chore(ctx context.Context, stdin io.Reader, stdout io.Writer, argv ...string) error {
	ctx, cancel := context.WithTimeout(ctx, choreTimeout)
	defer cancel()
	defer b.cutOffIfStuck(ctx)()
	stderr := bounded{room: maxAnswer}
	code, err := b.session.link.Run(ctx, link.Command{Argv: argv, Env: b.session.env(), Stdin: stdin, Stdout: stdout, Stderr: &stderr})
	if err == nil && code != 0 {
		err = cmp.Or(context.Cause(ctx), fmt.Errorf("exit code %d: %s", code, loop.Headline(string(stderr.data))))
	}
	return err
}

// inside is the argv of one of ralph's commands for a container.
func (b *box) inside(command string) []string {
	return []string{b.session.instance.Binary, "sandbox", command}
}

// fault is for an error of the container itself. It ends the loop, so that no agent and no gate is blamed.
func (b *box) fault(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, link.ErrBroken) {
		_ = b.leave() // the container has gone
		err = &loop.StopCause{End: loop.End{Status: loop.StatusInterrupted, Reason: "its container stopped", Unfinished: true}}
	}
	if ctx.Err() == nil {
		b.run.stop(err)
	}
	return err
}

// ensureSidecars returns when the container's sidecars are up, and have the files.
func (b *box) ensureSidecars(ctx context.Context, files projectFiles) error {
	b.sidecarDown = b.session.sidecars.ensure(ctx, files)
	if b.sidecarDown == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return b.serviceIsDown(b.sidecarDown)
}

// ensureServices returns when the services of the project's settings are up in the container. It tells log
// of any service or sidecar that is down.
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

// serviceIsDown ends the loop if no agent has worked yet. Later it may be the agent's doing, and so the program runs.
func (b *box) serviceIsDown(down error) error {
	if s, _ := b.run.loop.State(); s.Turns == 0 || s.Turns == 1 && s.Workers[0].Working() {
		return loop.Block(down)
	}
	b.run.sandbox.note("%v", down)
	return nil
}

package sandbox

import (
	"cmp"
	"context"
	"sync"

	"ralph/loop/agent"
	"ralph/loop/proc"
	"ralph/loop/workspace"
)

// sharedBox is the container of a loop with --bind, which has the project's own folder.
type sharedBox struct {
	box
	container *container
	// mu keeps the scripts of one event from running beside those of another.
	mu sync.Mutex
}

func newSharedBox(r *Run) *sharedBox {
	name := r.name + "-shared"
	return &sharedBox{
		box:       box{run: r, name: name, hasAgent: true},
		container: &container{Sandbox: r.sandbox, role: roleShared, containerName: name, bind: true},
	}
}

func (b *sharedBox) start(ctx context.Context) (err error) {
	if b.session == nil {
		b.session, err = b.container.enter(ctx)
	}
	return err
}

// RunAgent runs an agent in the project's folder.
func (b *sharedBox) RunAgent(ctx context.Context, request agent.Request) (result agent.Result) {
	err := b.guarded(ctx, func() (err error) {
		result, err = b.callAgent(ctx, request)
		return err
	})
	return workspace.VoidedBy(err, result)
}

// Run runs a program in the project's folder.
func (b *sharedBox) Run(ctx context.Context, command proc.Command) (exit proc.Exit, err error) {
	err = b.guarded(ctx, func() (err error) {
		exit, err = b.exec(ctx, command)
		return err
	})
	return exit, err
}

// guarded runs a program, and then takes back what that has left for the host to run, since the host's git comes next.
func (b *sharedBox) guarded(ctx context.Context, run func() error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.start(ctx); err != nil {
		return b.fault(ctx, err)
	}
	err := b.ensureSidecars(ctx, b.container.files(ctx))
	if err == nil {
		err = b.ensureServices(ctx, nil)
	}
	if err == nil {
		err = run()
	}
	return b.fault(ctx, cmp.Or(b.container.disarm(), err))
}

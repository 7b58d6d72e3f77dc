package sandbox

import (
	"cmp"
	"context"
	"sync"

	"ralph/loop/agent"
	"ralph/loop/proc"
	"ralph/loop/workspace"
)

// sharedBox is the container of a loop that runs with --bind. It mounts the project's own folder.
type sharedBox struct {
	box       box
	container *container
	// mu lets only one program run in the container at a time. It is needed because the loop's lifecycle scripts are
	// started from several goroutines.
	mu sync.Mutex
}

func newSharedBox(r *Run) *sharedBox {
	name := r.name + "-shared"
	return &sharedBox{
		box:       box{run: r, name: name, hasAgent: true},
		container: &container{sandbox: r.sandbox, role: roleShared, containerName: name, bind: true},
	}
}

func (b *sharedBox) start(ctx context.Context) (err error) {
	if b.box.session == nil {
		b.box.session, err = b.container.enter(ctx)
	}
	return err
}

// Environ returns the environment of the loop's containers.
func (b *sharedBox) Environ() []string { return b.box.run.environ() }

// RunAgent runs an agent in the project's folder.
func (b *sharedBox) RunAgent(ctx context.Context, request agent.Request) (result agent.Result) {
	err := b.guarded(ctx, func() (err error) {
		result, err = b.box.callAgent(ctx, request)
		return err
	})
	return workspace.VoidedBy(err, result)
}

// Run runs a program in the project's folder.
func (b *sharedBox) Run(ctx context.Context, command proc.Command) (exit proc.Exit, err error) {
	err = b.guarded(ctx, func() (err error) {
		exit, err = b.box.exec(ctx, command)
		return err
	})
	return exit, err
}

// guarded calls `run` to run a program in the container. It then undoes any change that would make the host run the
// container's code, such as a new git hook. It does so after every program, because the host may run git in the
// project's folder next.
func (b *sharedBox) guarded(ctx context.Context, run func() error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.start(ctx); err != nil {
		return b.box.fault(ctx, err)
	}
	err := b.box.ensureSidecars(ctx, b.container.files(ctx))
	if err == nil {
		err = b.box.ensureServices(ctx, nil)
	}
	if err == nil {
		err = run()
	}
	return b.box.fault(ctx, cmp.Or(b.container.disarm(), err))
}

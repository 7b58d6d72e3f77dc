package worktree

import (
	"context"
	"sync"
	"sync/atomic"

	"ralph/loop"
	"ralph/loop/workspace"
)

// PrepareAfter makes the workers' copies of the project ahead of time, one by one in the background. It returns a
// wrapper around `checkouts`, and starts copying only after the wrapper's first Take, so that the gates get their
// checkout first. The function `stop` ends the copying, and waits until the current copy is finished.
func (p *Provider) PrepareAfter(
	checkouts workspace.Checkouts, workers int, at loop.Checkpoint,
) (_ workspace.Checkouts, stop func()) {
	prep := &preparation{checkouts: checkouts, provider: p, workers: workers, at: at}
	return prep, prep.stop
}

// A preparation wraps a [workspace.Checkouts]. Once the first checkout has been taken, it makes the workers' copies of
// the project in the background.
type preparation struct {
	checkouts workspace.Checkouts
	provider  *Provider
	workers   int
	at        loop.Checkpoint

	begun     sync.Once
	making    sync.WaitGroup
	isStopped atomic.Bool
}

func (p *preparation) Take(ctx context.Context, worker int, at loop.Checkpoint) (workspace.Workspace, func(), error) {
	checkout, release, err := p.checkouts.Take(ctx, worker, at)
	if err == nil {
		p.begun.Do(func() { p.making.Go(func() { p.makeCopies(ctx) }) })
	}
	return checkout, release, err
}

// makeCopies makes each worker's copy of the project, until all are made or stop is called. It ignores a failure,
// because that copy is made again when its worker opens it.
func (p *preparation) makeCopies(ctx context.Context) {
	for worker := 0; worker < p.workers && !p.isStopped.Load(); worker++ {
		c, err := p.provider.open(ctx, worker)
		if err != nil || c.record.isReady() {
			continue
		}
		if err := c.Reset(ctx, p.at); err != nil {
			continue
		}
		c.record.Unused = true
		c.record.InstalledFor = p.at.Tree
		_ = c.save() // Provider.Open saves the record again, and reports a failure.
	}
}

func (p *preparation) stop() {
	p.isStopped.Store(true)
	p.making.Wait()
}

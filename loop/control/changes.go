package control

import (
	"context"
	"path/filepath"
	"sync"
	"time"

	"ralph/loop"
	"ralph/loop/watch"
)

// slowPoll covers file systems that send no events, and a runner that died without a word.
const slowPoll = time.Second

// broadcast wakes everyone who waits for the project to change.
type broadcast struct {
	mu   sync.Mutex
	next chan struct{}
	stop context.CancelFunc
}

func (b *broadcast) wake() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next != nil {
		close(b.next)
		b.next = nil
	}
}

// Changed returns a channel that is closed when the project's loop may have
// changed, and after a second at the latest. Call it before reading the state.
// All callers share one watcher, which [Project.Close] stops.
func (p *Project) Changed() <-chan struct{} {
	b := &p.changes
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.stop == nil {
		var ctx context.Context
		ctx, b.stop = context.WithCancel(context.Background())
		go watch.Watcher{Paths: p.statePaths, Poll: slowPoll, Settle: 2 * time.Millisecond, Changed: b.wake}.Run(ctx)
	}
	if b.next == nil {
		b.next = make(chan struct{})
	}
	return b.next
}

func (p *Project) statePaths() []string {
	paths := []string{p.currentPath(), filepath.Join(p.Root, pauseFile), filepath.Join(p.Root, doneFile)}
	if l, err := p.Loop(); err == nil {
		paths = append(paths, l.journal.Path())
	}
	return paths
}

// Close stops watching the project.
func (p *Project) Close() {
	b := &p.changes
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.stop != nil {
		b.stop()
		b.stop = nil
	}
}

// Await returns the project's status as soon as done accepts it. If ctx ends
// first, it returns the latest status with the context's error.
func (p *Project) Await(ctx context.Context, done func(loop.State) bool) (loop.State, error) {
	for {
		changed := p.Changed()
		state, err := p.Status()
		if err != nil || done(state) {
			return state, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return state, ctx.Err()
		}
	}
}

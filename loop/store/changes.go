package store

import (
	"context"
	"path/filepath"
	"sync"
	"time"

	"ralph/loop/watch"
)

// slowPoll is how often the callers of [Project.Changed] wake up without a file event. Some file systems send no
// events, and there is also no event when ralph's runner is killed.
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

// Changed returns a channel that is closed when a loop of the project may have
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
	paths := []string{p.CurrentPath(), p.Files().Path(PauseFile), p.Files().Path(DoneFile)}
	for _, l := range p.Unsettled() {
		paths = append(paths, l.Journal.Path())
	}
	return paths
}

// CurrentPath is a file that changes whenever a loop is started or resumed.
func (p *Project) CurrentPath() string { return filepath.Join(p.dir, currentFile) }

// Close writes out any text that the project's logs still hold back, and stops watching the project for changes.
func (p *Project) Close() {
	p.flushLogs()
	b := &p.changes
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.stop != nil {
		b.stop()
		b.stop = nil
	}
}

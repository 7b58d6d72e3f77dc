package store

import (
	"context"
	"path/filepath"
	"sync"
	"time"

	"ralph/loop/watch"
)

// slowPoll is how often the callers of [Project.Changed] wake up even if the file system has reported no change. Some
// file systems never report changes, and no file changes when ralph's runner is killed.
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

// CurrentPath returns the path of the file that holds the id of the project's latest loop. That file is written
// whenever a loop is started or resumed.
func (p *Project) CurrentPath() string { return filepath.Join(p.dir, currentFile) }

// Close flushes the project's logs, which may have held back text that could be the start of a secret. It also stops
// watching the project for changes.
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

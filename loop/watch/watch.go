// Package watch tells when files may have changed.
//
// File events are only hints, so a caller must look at the files themselves. A slow poll covers the file systems that
// send no events.
package watch

import (
	"context"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"
)

// Watcher calls Changed whenever one of its files may have changed.
type Watcher struct {
	// Paths returns the absolute paths of the files to watch, which need not exist. It is called again after each call
	// of Changed.
	Paths func() []string
	// Settle is how long to wait after a file event before calling Changed, so that the writer can finish.
	Settle time.Duration
	// Poll is the longest time between two calls of Changed.
	Poll    time.Duration
	Changed func()
}

// Run watches the files until ctx ends. It calls Changed once at the start, because the files may have changed before
// the watch began.
func (w Watcher) Run(ctx context.Context) {
	var hints notifier
	if watcher, err := fsnotify.NewWatcher(); err == nil {
		// Closing a watcher blocks in the kernel for some milliseconds, so it is done in the background.
		defer func() { go func() { _ = watcher.Close() }() }()
		hints = notifier{watcher: watcher, events: watcher.Events, errors: watcher.Errors}
	}
	hints.follow(w.Paths())
	timer := time.NewTimer(0)
	settling := true
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-hints.events:
			if !settling && hints.concerns(event.Name) {
				settling = true
				timer.Reset(w.Settle)
			}
		case <-hints.errors: // Some events were lost, and the next poll makes up for them.
		case <-timer.C:
			w.Changed()
			settling = hints.follow(w.Paths())
			if settling {
				timer.Reset(w.Settle)
			} else {
				timer.Reset(w.Poll)
			}
		}
	}
}

// notifier receives the file events for a set of paths. The zero notifier receives nothing.
type notifier struct {
	watcher *fsnotify.Watcher
	events  <-chan fsnotify.Event
	errors  <-chan error
	// named holds the paths that the caller wants watched. The field `leading` holds their parent folders, up to the
	// nearest one that can be watched.
	named, leading map[string]bool
}

// follow watches the folder of each path, or the nearest existing folder above it. A watch on the file itself would end
// when an editor saves by renaming. follow reports whether it has added a new watch. If so, a change in that folder may
// already have been missed.
func (n *notifier) follow(paths []string) (began bool) {
	if n.watcher == nil {
		return false
	}
	watched := map[string]bool{}
	for _, dir := range n.watcher.WatchList() {
		watched[dir] = true
	}
	n.named, n.leading = map[string]bool{}, map[string]bool{}
	for _, path := range paths {
		n.named[path] = true
		for dir := filepath.Dir(path); !n.leading[dir]; dir = filepath.Dir(dir) {
			n.leading[dir] = true
			if watched[dir] {
				break
			}
			if err := n.watcher.Add(dir); err == nil {
				began = true
				break
			}
		}
	}
	return began
}

func (n *notifier) concerns(path string) bool { return n.named[path] || n.leading[path] }

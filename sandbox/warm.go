package sandbox

import (
	"context"
	"sync"
)

// warmSuffix is added to a loop's id to name the snapshot that KeepCaches saves.
const warmSuffix = "-warm"

// warmth is a snapshot of the gates' container after the baseline. It has the build caches that the set-up lacks, so a
// new container for the gates or the critic does not start cold. No agent's code has run in it.
type warmth struct {
	// saving is held while the snapshot is being made. Meanwhile, no container for checks may be used, and no container
	// may be closed.
	saving   sync.Mutex
	snapshot string
}

// wait returns the snapshot once it is complete, or "" if there is none.
func (w *warmth) wait() string {
	w.saving.Lock()
	defer w.saving.Unlock()
	return w.snapshot
}

// KeepCaches saves a snapshot of the gates' container in the background, while the first agent works.
func (r *Run) KeepCaches(ctx context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range r.machines {
		if !m.guest.ForChecks || m.box.hasAgent || m.box.session == nil {
			continue
		}
		m.box.stopServices()
		r.warm.saving.Lock()
		go func() {
			defer r.warm.saving.Unlock()
			// An error is ignored. Without the snapshot, later containers still work, but start with empty caches.
			name := r.loop.ID + warmSuffix
			if err := r.sandbox.driver.Save(context.WithoutCancel(ctx), m.box.name, name); err == nil {
				r.warm.snapshot = name
			}
		}()
		return
	}
}

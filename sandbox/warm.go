package sandbox

import (
	"context"
	"sync"
)

// warmSuffix is added to a loop's id to name the snapshot that KeepCaches saves.
const warmSuffix = "-warm"

// warmth holds a snapshot of the gates' container, taken after the baseline and before any agent's code has run there.
// New containers for the gates or the critic start from it, to get its build caches.
type warmth struct {
	// saving is locked while the snapshot of the gates' container is being saved. During that time, containers for
	// checks must not be used, and no container may be closed.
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
			// If saving the snapshot fails, the error is ignored. New containers for checks then start with empty build
			// caches.
			name := r.loop.ID + warmSuffix
			if err := r.sandbox.driver.Save(context.WithoutCancel(ctx), m.box.name, name); err == nil {
				r.warm.snapshot = name
			}
		}()
		return
	}
}

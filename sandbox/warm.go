package sandbox

import (
	"context"
	"sync"
)

// warmSuffix follows a loop's id in the name of its warm snapshot.
const warmSuffix = "-warm"

// warmth is a snapshot of the gates' container after the baseline. It has the build caches that the set-up lacks, so a
// new container for the gates or the critic does not start cold. No agent's code has run in it.
type warmth struct {
	// saving is held while the snapshot is being made. No checkout may be used or removed meanwhile.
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
			// If saving fails, later containers only start with cold caches.
			name := r.loop.ID + warmSuffix
			if err := r.sandbox.driver.Save(context.WithoutCancel(ctx), m.box.name, name); err == nil {
				r.warm.snapshot = name
			}
		}()
		return
	}
}

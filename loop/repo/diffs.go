package repo

import (
	"slices"
	"sync"
)

// diffs remembers the latest answers of [Repo.Diff], since the steps of a task ask the same questions several times.
// A repository shares it with its views.
type diffs struct {
	mu     sync.Mutex
	latest []difference
}

type difference struct {
	from, to string
	changes  Changes
}

// The bounds of what is remembered: how many answers, and how many changes in all but the newest.
const (
	maxDiffs       = 64
	maxDiffChanges = 10_000
)

func (d *diffs) find(from, to string) (Changes, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, known := range d.latest {
		if known.from == from && known.to == to {
			return known.changes, true
		}
	}
	return nil, false
}

func (d *diffs) add(from, to string, changes Changes) {
	// Any other name may stand for another tree next time.
	if from != "" && !isObjectID(from) || to != "" && !isObjectID(to) {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.latest = slices.Insert(d.latest, 0, difference{from, to, changes})
	for i, size := 1, 0; i < len(d.latest); i++ {
		if size += len(d.latest[i].changes); i == maxDiffs || size > maxDiffChanges {
			d.latest = slices.Delete(d.latest, i, len(d.latest))
		}
	}
}

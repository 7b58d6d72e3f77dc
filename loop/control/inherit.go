package control

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"ralph/loop"
)

// maxLookBack is how many earlier loops a new one searches for one with its goal.
const maxLookBack = 20

// inherit hands a new loop what the last one on the same goal left undone, and
// what the last one of all knew of the gates' artefacts.
func (l *Loop) inherit(ctx context.Context, start *loop.Start, main bench, books bookkeeping, fresh bool) {
	var kept apart
	defer func() { start.Pins.Apart, _ = l.pinApart(kept) }()
	ids, _ := os.ReadDir(filepath.Dir(l.dir))
	for _, id := range slices.Backward(ids[max(len(ids)-maxLookBack, 0):]) {
		earlier := l.project.open(id.Name())
		s, err := earlier.State()
		if err != nil || s.Contract.Sandboxed {
			continue
		}
		theirs, _ := earlier.apart(s)
		if kept.artefacts == nil {
			kept.artefacts = theirs.artefacts
		}
		if s.Contract.Goal != start.Contract.Goal || s.Branch != start.Branch || s.Shadow != start.Shadow {
			continue
		}
		job := earlier.unfinished(ctx, s, main)
		if _, listed := loop.Find(books.list.Tasks, job.Task); loop.MadeUp(job.Task) || listed && start.Contract.Workers() == 1 {
			start.Job, kept.ignored = job, theirs.ignored
		}
		if !fresh {
			start.Provisional = stillOpen(books, s.Provisional)
			start.Aside = slices.DeleteFunc(slices.Clone(s.Aside), func(aside loop.Aside) bool {
				task, _ := loop.Find(books.list.Tasks, aside.Task)
				return aside.Marked && task.Mark != loop.Blocked || !aside.Marked && task.Mark != loop.Open
			})
		}
		return
	}
}

// unfinished returns the job that the loop left in the project's tree, with a
// clean record. If the next loop did not take it over, its files would pass for
// the user's own, stay out of the commit, and escape the critic.
func (l *Loop) unfinished(ctx context.Context, s loop.State, main bench) loop.Job {
	worker, open := s.MainJob()
	if !open {
		return loop.Job{}
	}
	h, err := l.handOver(ctx, s, main)
	if err != nil { // its trees have been pruned
		return loop.Job{}
	}
	job := s.Workers[worker].Job
	if job.Bounds = h.Job; job.Task == loop.ReviewTask {
		job = s.Workers[worker].Parked
		job.Bounds = h.Parked
	}
	job.Iterations, job.Streak, job.Last = 0, 0, nil
	return job
}

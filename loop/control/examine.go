package control

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"time"

	"ralph/loop"
	"ralph/loop/repo"
	"ralph/loop/yardstick"
)

// work is what an agent has done in a bench, from one scan of it.
type work struct {
	bench
	scan    repo.Scan
	notWork func(string) bool
	// base is the tree before the task, and before that before the turn.
	base, before loop.Checkpoint
	// touched holds the files that differ from base, and changed says whether any differs from before.
	touched []string
	changed bool
	// unstorable holds what the task has changed that no commit can hold.
	unstorable []string

	now *loop.Checkpoint
}

// checkpoint stores the tree on first use. Work that is committed at once never needs it.
func (w *work) checkpoint(ctx context.Context) (loop.Checkpoint, error) {
	if w.now == nil {
		now, err := w.repo.Checkpoint(ctx, w.scan)
		if err != nil {
			return now, err
		}
		w.now = &now
	}
	return *w.now, nil
}

// sinceBase lists the files of the work that differ from the tree before the task.
func (w *work) sinceBase(ctx context.Context) ([]string, error) {
	// A staged file may be dirty and yet have the head's content.
	if w.base == repo.Clean(w.scan.Head) && !slices.ContainsFunc(w.scan.Dirty, func(d repo.Dirty) bool { return d.Staged }) {
		return w.scan.Paths(), nil
	}
	now, err := w.checkpoint(ctx)
	if err != nil {
		return nil, err
	}
	paths, err := w.repo.ChangedPaths(ctx, w.base.Tree, now.Tree)
	return slices.DeleteFunc(paths, w.notWork), err
}

// examine finds out what a worker has done, from a scan of its bench.
func (l *Loop) examine(ctx context.Context, s loop.State, b bench, scan repo.Scan) (*work, error) {
	job := s.Workers[b.worker].Job
	w := &work{bench: b, scan: scan, base: job.Base, before: job.Base}
	if job.Last != nil && (!b.isolated || job.Last.Tree.Head == job.Base.Head) {
		w.before = job.Last.Tree
	}
	var err error
	if w.notWork, err = l.notWork(s, b); err != nil {
		return nil, err
	}
	if w.touched, err = w.sinceBase(ctx); err != nil {
		return nil, err
	}
	if w.changed = len(w.touched) > 0; w.before != w.base {
		now, err := w.checkpoint(ctx)
		if err != nil {
			return nil, err
		}
		stat, err := w.repo.Stat(ctx, w.before, now, w.notWork)
		if w.changed = stat.Files > 0; err != nil {
			return nil, err
		}
	}
	w.unstorable = unstorableSince(b, scan, job.Since)
	w.changed = w.changed || len(unstorableSince(b, scan, s.Workers[b.worker].Since)) > 0
	return w, nil
}

// reexamine is examine with a new scan.
func (l *Loop) reexamine(ctx context.Context, s loop.State, b bench) (*work, error) {
	scan, err := l.scan(ctx, s, b)
	if err != nil {
		return nil, err
	}
	return l.examine(ctx, s, b, scan)
}

// fileClockLag is how far the time stamped on a file may lie behind the clock.
const fileClockLag = 10 * time.Millisecond

// unstorableSince lists the nested repositories and huge files that were written
// to since a time. No checkpoint holds them, so their times are all there is to go by.
func unstorableSince(b bench, scan repo.Scan, since time.Time) []string {
	var names []string
	for _, d := range scan.Left {
		if !d.Unstorable {
			continue
		}
		_ = fs.WalkDir(b.root.FS(), path.Clean(d.Path), func(_ string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() && slices.Contains(unprotectable, entry.Name()) {
				return fs.SkipDir
			}
			if info, err := entry.Info(); err != nil || entry.IsDir() || info.ModTime().Before(since.Add(-fileClockLag)) {
				return nil //nolint:nilerr // a file that has gone was not written to
			}
			names = append(names, d.Path)
			return fs.SkipAll
		})
	}
	return names
}

// concerns lists the changes that may weaken a gate.
func (w *work) concerns(ctx context.Context, gates []loop.Gate) ([]string, error) {
	paths := slices.DeleteFunc(slices.Clone(w.touched), func(name string) bool { return !yardstick.Watches(name) })
	if len(paths) == 0 {
		return nil, nil
	}
	before, err := w.repo.Read(ctx, w.base.Tree, paths)
	if err != nil {
		return nil, err
	}
	changes := make([]yardstick.Change, len(paths))
	for i, name := range paths {
		after, _ := readFile(w.root, name)
		changes[i] = yardstick.Change{Path: name, Before: before[i], After: after.Data}
	}
	const most = 50
	concerns := yardstick.Concerns(changes, gates)
	return concerns[:min(len(concerns), most)], nil
}

// diff is the task's whole change, for a reader.
func (w *work) diff(ctx context.Context, books bookkeeping) (string, error) {
	now, err := w.checkpoint(ctx)
	if err != nil || len(w.touched) == 0 {
		return "", err
	}
	except := slices.DeleteFunc([]string{books.goal.List, books.goal.Progress}, func(name string) bool { return name == "" })
	return w.repo.Patch(ctx, w.base.Tree, now.Tree, except)
}

// own splits the scan into the task's changes and those that were there before it.
// A file that the agent committed and that has changed back since is the task's too.
func (w *work) own(ctx context.Context) (mine, theirs repo.Scan, err error) {
	committed, err := w.repo.ChangedPaths(ctx, w.base.Head, w.scan.Head)
	own := setOf(w.touched, committed)
	return w.scan.Without(func(d repo.Dirty) bool { return !own[d.Path] }), w.scan.Without(func(d repo.Dirty) bool { return own[d.Path] }), err
}

func setOf(lists ...[]string) map[string]bool {
	set := map[string]bool{}
	for _, name := range slices.Concat(lists...) {
		set[name] = true
	}
	return set
}

// measure fills in the size of what the turn, and its task if that lands, did up to j.Tree.
func (w *work) measure(ctx context.Context, j *loop.Judgement) (err error) {
	size := func(from loop.Checkpoint) (loop.Stat, error) {
		stat, err := w.repo.Stat(ctx, from, j.Tree, w.notWork)
		if stat.Commits = w.repo.CommitsBetween(ctx, from.Head, w.scan.Head); j.Tree.Head != w.scan.Head {
			stat.Commits++
		}
		return stat, err
	}
	if j.Stat, err = size(w.before); err != nil || !j.Outcome.Lands() {
		return err
	}
	if j.Landed = j.Stat; w.base != w.before {
		j.Landed, err = size(w.base)
	}
	return err
}

package control

import (
	"cmp"
	"context"
	"fmt"
	"slices"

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

// since lists the files of the work that differ from a checkpoint.
func (w *work) since(ctx context.Context, from loop.Checkpoint) ([]string, error) {
	// A staged file may be dirty and yet have the head's content.
	if from == repo.Clean(w.scan.Head) && !slices.ContainsFunc(w.scan.Dirty, func(d repo.Dirty) bool { return d.Staged }) {
		return w.scan.Paths(), nil
	}
	now, err := w.checkpoint(ctx)
	if err != nil {
		return nil, err
	}
	paths, err := w.repo.ChangedPaths(ctx, from.Tree, now.Tree)
	return slices.DeleteFunc(paths, w.notWork), err
}

// examine finds out what a worker has done.
func (l *Loop) examine(ctx context.Context, s loop.State, b bench) (*work, error) {
	job := s.Workers[b.worker].Job
	w := &work{bench: b, base: job.Base, before: job.Base}
	if job.Last != nil && (!b.isolated || job.Last.Tree.Head == job.Base.Head) {
		w.before = job.Last.Tree
	}
	var err error
	if w.notWork, err = l.notWork(s, b); err != nil {
		return nil, err
	}
	if w.scan, err = l.scan(ctx, s, b); err != nil {
		return nil, err
	}
	if err := l.checkHistory(ctx, s, w, job); err != nil {
		return nil, err
	}
	if err := l.commitUndone(ctx, s, b, &w.scan); err != nil {
		return nil, err
	}
	if w.touched, err = w.since(ctx, w.base); err != nil {
		return nil, err
	}
	changed := w.touched
	if w.before != w.base {
		changed, err = w.since(ctx, w.before)
	}
	w.changed = len(changed) > 0
	return w, err
}

// commitUndone takes back, in a commit, the undone edits that the agent had
// committed itself. Otherwise the branch would keep them if the task never landed.
func (l *Loop) commitUndone(ctx context.Context, s loop.State, b bench, scan *repo.Scan) error {
	w := s.Workers[b.worker]
	if len(w.Undone) == 0 || b.isolated || !s.Contract.SCM.Commit || scan.Head == w.Job.Safe.Head {
		return nil
	}
	committed, err := b.repo.ChangedPaths(ctx, w.Job.Safe.Head, scan.Head)
	if err != nil {
		return err
	}
	undone := repo.Scan{Head: scan.Head, Dirty: slices.Concat(scan.Dirty, scan.Left)}.Without(func(d repo.Dirty) bool {
		return !slices.Contains(committed, d.Path) || !slices.ContainsFunc(w.Undone, func(u loop.Undo) bool { return u.Path == d.Path })
	})
	if _, err := b.repo.Commit(ctx, undone, "revert: restore "+loop.Headline(Some(undone.Paths()))); err != nil {
		l.warn("The agent committed edits that ralph undid, and undoing them in a commit failed: " + err.Error())
	}
	*scan, err = l.scan(ctx, s, b)
	return err
}

// BlockedError says that the loop cannot go on without a person.
type BlockedError struct{ Reason string }

func (e *BlockedError) Error() string { return e.Reason }

// checkHistory stops a loop whose tree has been moved to unrelated work, where
// a commit or a restore would harm what is not the loop's.
func (l *Loop) checkHistory(ctx context.Context, s loop.State, w *work, job loop.Job) error {
	if w.isolated || w.repo.Descends(ctx, w.scan.Head, job.Safe.Head) {
		return nil
	}
	if w.scan.Branch != s.Branch {
		return &BlockedError{fmt.Sprintf("the work tree was moved from %s to %s; move it back, then run `ralph resume`",
			cmp.Or(s.Branch, "a detached head"), cmp.Or(w.scan.Branch, "a detached head"))}
	}
	kept := l.ref("rewritten-" + job.Safe.Head[:min(len(job.Safe.Head), 12)])
	if w.repo.Resolve(ctx, kept) != "" {
		return nil
	}
	l.warn("The branch's history was rewritten during the loop. Its earlier tip is kept as " + kept)
	_, err := w.repo.Keep(ctx, kept, repo.Clean(job.Safe.Head), "the tip before it was rewritten")
	return err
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

// own returns the scan without the changes that were there before the task and are still as they were.
func (w *work) own(ctx context.Context) (mine, theirs repo.Scan, err error) {
	earlier, err := w.repo.ChangedPaths(ctx, w.base.Head, w.base.Tree)
	foreign := map[string]bool{}
	for _, name := range earlier {
		foreign[name] = true
	}
	for _, name := range w.touched {
		delete(foreign, name)
	}
	return w.scan.Without(func(d repo.Dirty) bool { return foreign[d.Path] }),
		w.scan.Without(func(d repo.Dirty) bool { return !foreign[d.Path] }), err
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

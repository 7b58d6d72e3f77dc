package control

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"time"

	"ralph/loop"
	"ralph/loop/repo"
)

// refusal says that accepted work could not land. To the agent it is one more red gate.
type refusal struct{ gates []loop.GateResult }

func (*refusal) Error() string { return "the work was refused" }

func refuse(command, output string) *refusal {
	return &refusal{[]loop.GateResult{{Command: command, ExitCode: 1, Output: output, Own: true}}}
}

// land ticks and commits the work that j accepts, and records j. If the
// repository will not have it, nothing is recorded and the error is a [*refusal].
func (l *Loop) land(ctx context.Context, t *trial, j loop.Judgement) error {
	var err error
	if unmerged := t.work.scan.Unmerged(); len(unmerged) > 0 {
		return refuse("git commit", "A merge or rebase is unfinished in "+Some(unmerged)+". Resolve it and `git add` the files, or abort it.")
	}
	if t.work.isolated {
		err = l.merge(ctx, t)
	} else {
		err = l.withFiles(func() error { return l.commit(ctx, t, &j, nil) })
	}
	if err != nil {
		return err
	}
	if t.state.Contract.SCM.Commit {
		l.noteLeftOut(t)
	}
	l.publish(ctx, t.state, j)
	return nil
}

// noteLeftOut names the work that has landed without being in the commit.
func (l *Loop) noteLeftOut(t *trial) {
	if len(t.work.unstorable) > 0 {
		l.warn("Left out of the commit, as another repository or a huge file: " + Some(t.work.unstorable))
	}
	if a, _ := l.apart(t.state); slices.ContainsFunc(t.work.touched, func(name string) bool { return path.Base(name) == ".gitignore" }) {
		if names := (repo.Scan{Dirty: t.work.scan.Left}).Without(func(d repo.Dirty) bool { return !a.ignores(d.Path) }).Paths(); len(names) > 0 {
			l.warn("No longer ignored, and left out of commits because git ignored it when the loop began: " + Some(names))
		}
	}
}

// entry is the books as a judgement leaves them.
type entry struct {
	bookkeeping
	before  bookkeeping
	changed []string
}

// enter makes the books' entry for j, ticks included, and pins it in j. It
// writes no file of the project. The caller holds the files.
func (l *Loop) enter(main bench, j *loop.Judgement, ticks func(loop.State) []string) (entry, error) {
	s, err := l.State()
	if err != nil {
		return entry{}, err
	}
	// Tasks may have been appended since the agent ended.
	if s.Contract.Goal.List != "" {
		good, err := l.books(s)
		if err != nil {
			return entry{}, err
		}
		if err := l.guardList(s, main, good, true); err != nil {
			return entry{}, err
		}
		if s, err = l.State(); err != nil {
			return entry{}, err
		}
	}
	var e entry
	if e.before, err = l.allBooks(s); err != nil {
		return e, err
	}
	if ticks != nil {
		j.Ticked = ticks(s)
	}
	if e.bookkeeping, err = e.before.entered(main.root, *j).ticked(stillOpen(e.before, j.Ticked)); err != nil {
		return e, err
	}
	e.changed = e.differing(e.before)
	j.Undone = s.Workers[j.Turn.Worker].Undone
	j.Pins, err = l.pin(s.Pins, e.bookkeeping, e.before)
	return e, err
}

// commit writes the books, commits them with the work, and records j. In a
// worktree, deliver then brings the commit to the project. The caller holds the files.
func (l *Loop) commit(ctx context.Context, t *trial, j *loop.Judgement, deliver func() error) error {
	w := t.work
	var e entry
	err := l.atMain(ctx, w.worker, func(main bench) (err error) {
		e, err = l.enter(main, j, func(s loop.State) []string { return s.Ticks(*j) })
		return err
	})
	if err != nil {
		return err
	}
	if w.isolated {
		e.changed = e.names()
	}
	if err := e.write(w.root, e.changed); err != nil {
		return err
	}
	if err := l.commitWork(ctx, t, j, e); err != nil {
		// No tick may stand without its commit.
		return cmp.Or(e.before.write(w.root, e.changed), err)
	}
	if deliver != nil {
		if err := deliver(); err != nil {
			return err
		}
	}
	return l.settle(loop.Event{Judged: j})
}

// commitTimeout is how long the repository's hooks may take, as for a gate.
const commitTimeout = 30 * time.Minute

// commitWork commits the task's own changes, if the contract says so, and fills in what j says of git.
func (l *Loop) commitWork(ctx context.Context, t *trial, j *loop.Judgement, e entry) error {
	w, scm := t.work, t.state.Contract.SCM
	head := w.scan.Head
	wanted := scm.Commit && t.worker().Parked.Task == "" && (j.Outcome.Lands() || slices.Contains(scm.Tasks, "commit"))
	if wanted {
		// Hooks may change files, and then the tree that the gates saw is needed to tell.
		if w.repo.Hooked() {
			if _, err := w.checkpoint(ctx); err != nil {
				return err
			}
		}
		mine, theirs, err := w.own(ctx)
		if err != nil {
			return err
		}
		hooks, cancel := context.WithTimeoutCause(ctx, commitTimeout, refuse("git commit", "It did not end in "+loop.Duration(commitTimeout)+"."))
		head, err = w.repo.Commit(hooks, l.withBooks(ctx, w.bench, mine, e.bookkeeping, e.changed), j.CommitMessage())
		cancel()
		if failed := (*repo.Error)(nil); errors.As(err, &failed) && !failed.DiskFull() {
			return refuse("git commit", loop.Excerpt(failed.Output, cmp.Or(t.state.Contract.Style.OutputChars, loop.MaxMessage)))
		} else if err != nil {
			return err
		}
		if err := l.afterCommit(context.WithoutCancel(ctx), t, j, head, theirs); err != nil {
			return err
		}
	} else if _, err := w.checkpoint(ctx); err != nil {
		return err
	} else {
		j.Tree = *w.now
	}
	if head != w.base.Head && !w.repo.Shadow() {
		j.Commit = head
	}

	return w.measure(context.WithoutCancel(ctx), j)
}

// afterCommit sets j.Tree. It scans again only if a hook may have changed files.
func (l *Loop) afterCommit(ctx context.Context, t *trial, j *loop.Judgement, head string, theirs repo.Scan) (err error) {
	w := t.work
	if theirs.Head = head; w.isolated || !w.repo.Hooked() {
		j.Unchecked = w.isolated
		j.Tree, err = w.repo.Checkpoint(ctx, theirs)
		return err
	}
	if j.Tree, err = l.checkpoint(ctx, t.state, w.bench); err != nil {
		return err
	}
	changed, err := w.repo.ChangedPaths(ctx, w.now.Tree, j.Tree.Tree)
	j.Unchecked = len(slices.DeleteFunc(changed, w.notWork)) > 0
	return err
}

// withBooks adds to scan the books that have changed, if git tracks them. Untracked books are never staged.
func (l *Loop) withBooks(ctx context.Context, b bench, scan repo.Scan, books bookkeeping, changed []string) repo.Scan {
	tracked := func(name string) bool {
		if name != books.goal.Progress {
			name = books.goal.List
		}
		known, ok := l.tracked.Load(name)
		if !ok {
			known = b.repo.Tracks(ctx, name)
			l.tracked.Store(name, known)
		}
		return known.(bool)
	}
	// Git has not been asked about a file that was written after the scan, and may not know it.
	names, unknown := slices.Clone(changed), map[string]bool{}
	for _, name := range changed {
		unknown[name] = name != books.goal.List
	}
	scan.Left = slices.DeleteFunc(slices.Clone(scan.Left), func(d repo.Dirty) bool {
		take := books.holds(d.Path) && tracked(d.Path)
		if take {
			names, unknown[d.Path] = append(names, d.Path), d.Untracked || d.Staged
		}
		return take
	})
	slices.Sort(names)
	scan.Dirty = slices.Clone(scan.Dirty)
	for _, name := range slices.Compact(names) {
		if tracked(name) {
			scan.Dirty = append(scan.Dirty, repo.Dirty{Path: name, Untracked: unknown[name]})
		}
	}
	return scan
}

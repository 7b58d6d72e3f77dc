package control

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"ralph/loop"
	"ralph/loop/repo"
)

// bench is the work tree in which a worker does its task: the project's own, or
// an isolated worktree when several tasks run at once.
type bench struct {
	worker   int
	isolated bool
	root     *os.Root
	repo     *repo.Repo
}

// workDir is where the agent and the gates run.
func (b bench) workDir(s loop.State) string { return filepath.Join(b.repo.Dir, s.Contract.Goal.Dir) }

// atMain calls do with the project's own tree.
func (l *Loop) atMain(ctx context.Context, worker int, do func(bench) error) error {
	return l.at(ctx, l.project.Root, bench{worker: worker}, do)
}

// atBench calls do with the tree of a worker's job, making it ready if it is a worktree.
func (l *Loop) atBench(ctx context.Context, s loop.State, worker int, do func(bench) error) error {
	if !s.Isolated(s.Workers[worker].Job.Task) {
		return l.atMain(ctx, worker, do)
	}
	if err := l.prepareWorktree(ctx, s, worker); err != nil {
		return err
	}
	return l.atWorktree(ctx, worker, do)
}

func (l *Loop) atWorktree(ctx context.Context, worker int, do func(bench) error) error {
	return l.at(ctx, l.worktreeDir(worker), bench{worker: worker, isolated: true}, do)
}

func (l *Loop) at(ctx context.Context, dir string, b bench, do func(bench) error) (err error) {
	if b.repo, err = l.repo(ctx, dir); err != nil {
		return err
	}
	if b.root, err = os.OpenRoot(dir); err != nil {
		return fmt.Errorf("open the work tree: %w", err)
	}
	defer func() { _ = b.root.Close() }()
	return do(b)
}

// notWork returns what tells the files whose changes are not the agent's work:
// ralph's own, the books, and what is kept apart.
func (l *Loop) notWork(s loop.State, b bench) (func(string) bool, error) {
	books, err := l.books(s)
	if err != nil {
		return nil, err
	}
	apart, err := l.apart(s)
	protected := parseGlobs(s.Contract.Protect)
	return func(name string) bool {
		return isOwnFile(name) || books.holds(name) || apart.holds(name) ||
			isProduct(books.goal.Preset, name) ||
			// A worktree is given the project's copies, which may be uncommitted.
			b.isolated && protected.match(name)
	}, err
}

// scan lists the uncommitted work in b.
func (l *Loop) scan(ctx context.Context, s loop.State, b bench) (repo.Scan, error) {
	notWork, err := l.notWork(s, b)
	if err != nil {
		return repo.Scan{}, err
	}
	scan, err := b.repo.Scan(ctx)
	// A task lands as one commit, whatever the agent committed in its worktree.
	if base := s.Workers[b.worker].Job.Base.Head; err == nil && b.isolated && (scan.Head != base || scan.Branch != "") {
		if err = b.repo.Return(ctx, scan.Head, "", base); err == nil {
			scan, err = b.repo.Scan(ctx)
		}
	}
	return scan.Without(func(d repo.Dirty) bool { return notWork(d.Path) }), err
}

// checkpoint is b as it is now.
func (l *Loop) checkpoint(ctx context.Context, s loop.State, b bench) (loop.Checkpoint, error) {
	scan, err := l.scan(ctx, s, b)
	if err != nil {
		return loop.Checkpoint{}, err
	}
	return b.repo.Checkpoint(ctx, scan)
}

// spared returns what tells the files that no restore may touch.
func (l *Loop) spared(s loop.State, b bench) (func(string) bool, error) {
	notWork, err := l.notWork(s, b)
	protected := parseGlobs(s.Contract.Protect)
	return func(name string) bool { return notWork(name) || protected.match(name) }, err
}

// ref names a git ref of the loop's.
func (l *Loop) ref(name string) string { return "refs/ralph/" + l.ID + "/" + repo.RefName(name) }

package control

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/bmatcuk/doublestar/v4"

	"ralph/loop"
	"ralph/loop/gate"
	"ralph/loop/repo"
)

const worktreesDir = "worktrees"

func (l *Loop) worktreeDir(worker int) string {
	return filepath.Join(l.project.dir, worktreesDir, strconv.Itoa(worker+1))
}

// A worktree's label names the task whose work it holds. It is there only while
// that is wholly true, so a half-made tree is never taken for work.
func (l *Loop) labelPath(worker int) string { return l.worktreeDir(worker) + ".task" }

func (l *Loop) label(job loop.Job) string { return l.ID + " " + job.Task }

func (l *Loop) holdsWork(worker int, job loop.Job) bool {
	label, err := os.ReadFile(l.labelPath(worker))
	return err == nil && string(label) == l.label(job) && exists(filepath.Join(l.worktreeDir(worker), ".git"))
}

// branchOf is the branch that holds a task's unmerged work.
func (l *Loop) branchOf(task string) string {
	return "refs/heads/ralph/" + l.ID + "-" + repo.RefName(task)
}

// prepareWorktree makes a worker's tree hold its job: the tree that the task
// starts from, and any work on it that was put away.
func (l *Loop) prepareWorktree(ctx context.Context, s loop.State, worker int) error {
	job, dir := s.Workers[worker].Job, l.worktreeDir(worker)
	if l.holdsWork(worker, job) {
		return nil
	}
	_ = os.Remove(l.labelPath(worker))
	_, used := l.given.Load(worker)
	if used = used && exists(filepath.Join(dir, ".git")); !used {
		main, err := l.repo(ctx, l.project.Root)
		if err != nil {
			return err
		}
		l.adding.Lock()
		err = main.AddWorktree(ctx, dir, job.Base.Head)
		l.adding.Unlock()
		if err != nil {
			return err
		}
	}
	return l.atWorktree(ctx, worker, func(b bench) (err error) {
		if work := b.repo.Resolve(ctx, l.branchOf(job.Task)); work != "" {
			_, err = b.repo.Rebase(ctx, work, job.Base.Head)
		} else if used {
			err = b.repo.Reset(ctx, job.Base.Head)
		}
		if err == nil {
			err = l.furnish(b)
		}
		if err == nil && !used {
			err = l.setUp(ctx, s, b)
		}
		if err != nil {
			l.given.Delete(worker)
			return err
		}
		return os.WriteFile(l.labelPath(worker), []byte(l.label(job)), 0o600)
	})
}

// furnish gives a worktree the good copies of the protected files and the books.
func (l *Loop) furnish(b bench) error {
	return l.withFiles(func() error {
		s, err := l.State()
		if err != nil {
			return err
		}
		protected, err := l.protectedFiles(s)
		for name, file := range protected {
			if err == nil && !holds(b.root, name, file) {
				err = writeFile(b.root, name, file)
			}
		}
		if err != nil {
			return err
		}
		books, err := l.allBooks(s)
		if err != nil {
			return err
		}
		l.given.Store(b.worker, books.list)
		return books.write(b.root, books.names())
	})
}

// setUp makes a new worktree usable: it copies the ignored files that the user
// listed, and runs the user's setup command.
func (l *Loop) setUp(ctx context.Context, s loop.State, b bench) error {
	project := os.DirFS(l.project.Root)
	for _, pattern := range s.Contract.Parallel.Copy {
		err := doublestar.GlobWalk(project, pattern, func(name string, entry fs.DirEntry) error {
			return copyInto(b, project, name, entry)
		}, doublestar.WithNoFollow())
		if err != nil {
			return &BlockedError{fmt.Sprintf("%s cannot be copied into a worktree: %v; mend [parallel] copy", pattern, err)}
		}
	}
	command := s.Contract.Parallel.Setup
	if command == "" {
		return nil
	}
	turn := *s.Workers[b.worker].Turn
	log := l.turnLog(turn.Seq, "setup.log")
	result := gate.Run(ctx, loop.Gate{Command: command}, gate.Options{Dir: b.repo.Dir, Env: s.Env(turn, turn.Role()), Owner: l.ID, Log: log})
	if file := log.close(); !result.Passed && ctx.Err() == nil {
		return &BlockedError{fmt.Sprintf("the setup of a worktree, %s; see %s and mend [parallel] setup", result, l.project.shown(file))}
	}
	return context.Cause(ctx)
}

func copyInto(b bench, project fs.FS, name string, entry fs.DirEntry) error {
	if _, err := b.root.Lstat(name); err == nil {
		return nil
	}
	if entry.IsDir() {
		folder, err := fs.Sub(project, name)
		return errors.Join(err, os.CopyFS(filepath.Join(b.repo.Dir, name), folder))
	}
	info, err := fs.Stat(project, name)
	if err != nil {
		return err
	}
	data, err := fs.ReadFile(project, name)
	return errors.Join(err, b.root.MkdirAll(filepath.Dir(name), 0o755), b.root.WriteFile(name, data, info.Mode().Perm()))
}

// putAway keeps the unmerged work in a worker's tree on its task's branch, and
// returns the branch, or "" if there is no such work.
func (l *Loop) putAway(ctx context.Context, s loop.State, worker int) (string, error) {
	w := s.Workers[worker]
	branch := l.branchOf(w.Job.Task)
	main, err := l.repo(ctx, l.project.Root)
	if err != nil {
		return "", err
	}
	if l.holdsWork(worker, w.Job) {
		err = l.atWorktree(ctx, worker, func(b bench) (err error) {
			var work loop.Checkpoint
			// In the middle of a rebase the tree says nothing; the journal has the work.
			if w.Queued != nil {
				work = repo.Clean(w.Queued.Work)
			} else if work, err = l.checkpoint(ctx, s, b); err != nil || work == w.Job.Base {
				return err
			}
			_, err = main.Keep(ctx, branch, work, "wip: "+loop.Headline(w.Job.Title))
			return err
		})
		if err == nil {
			err = os.Remove(l.labelPath(worker))
		}
	}
	if err != nil || main.Resolve(ctx, branch) == "" {
		return "", err
	}
	return branch, nil
}

// clearWorktrees removes every worker's tree once its unmerged work is on a branch.
func (l *Loop) clearWorktrees(ctx context.Context, s loop.State) error {
	if s.Contract.Workers() == 1 {
		return nil
	}
	main, err := l.repo(ctx, l.project.Root)
	if err != nil {
		return err
	}
	for worker, w := range s.Workers {
		if w.Job.Task != "" && s.Isolated(w.Job.Task) {
			branch, err := l.putAway(ctx, s, worker)
			if err != nil {
				return err
			}
			if branch != "" {
				text := fmt.Sprintf("The unfinished work on %q is kept on the branch %s", w.Job.Title, branch[len("refs/heads/"):])
				l.Note(loop.Note{Text: text, Warning: true, Task: w.Job.Task})
			}
		}
		_ = os.Remove(l.labelPath(worker))
		l.given.Delete(worker)
		if err := main.RemoveWorktree(ctx, l.worktreeDir(worker)); err != nil {
			return err
		}
	}
	return nil
}

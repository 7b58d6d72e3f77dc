package inplace

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"ralph/loop"
	"ralph/loop/folder"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/workspace"
)

// Provider gives a loop's one worker the project's own folder.
type Provider struct{ Tree *Tree }

// Open returns the project's folder. It has nothing to prepare, because the work on the task is already in that folder.
func (p Provider) Open(context.Context, int) (workspace.Workspace, error) { return p.Tree, nil }

// Collect stores the project's folder as a checkpoint after the agent has ended. It first undoes what the agent has
// done to git's hooks, settings, branch and earlier commits. It also warns the user of any of their files and stashes
// that the agent has destroyed.
func (p Provider) Collect(ctx context.Context, _ int) (workspace.Work, error) {
	t := p.Tree
	s, err := t.loop.State()
	if err != nil {
		return workspace.Work{}, err
	}
	w := s.Workers[0]
	wasKilled := w.Run != nil && (w.Run.Ending.Kind == loop.Stalled || w.Run.Ending.Kind == loop.Crashed)
	if wasKilled || t.git.Debris().IndexIsLocked() {
		t.ClearDebris(s, time.Now())
	}
	setup, err := t.restoreSetup(ctx)
	if err != nil {
		return workspace.Work{}, err
	}
	r, err := t.repairGitState(ctx)
	if err != nil {
		return workspace.Work{}, err
	}
	// The agent's commits are turned back into uncommitted changes if they hold anything that must not be committed. In
	// a project that has commit hooks or signs its commits, this is also done for any work that may land, because the
	// agent may have skipped the hooks.
	if err := r.takeBackCommits(ctx, setup.Hooked && w.MayLand() && s.Contract.SCM.Commit); err != nil {
		return workspace.Work{}, err
	}
	now, err := t.snapshot(ctx, r.scan, r.private)
	if err != nil {
		return workspace.Work{}, err
	}
	work := workspace.Work{Snapshot: now}
	if unmerged := r.scan.Unmerged(); len(unmerged) > 0 {
		work.Objection.Reason = "a merge or rebase is unfinished in " + loop.Abbreviate(unmerged)
		work.Objection.Advice = "Resolve and conclude it, or abort it."
	} else if t.git.WorkTree().IsMerging() {
		work.Objection.Reason = "a merge or rebase is unfinished"
		work.Objection.Advice = "Conclude it, or abort it."
	}
	return work, t.reportDestroyed(ctx, r.state, now.Checkpoint)
}

// ClearDebris deletes the lock files and temporary folders that the loop's git processes have left behind when they
// were killed. It deletes only those that were last written before the time `before`. None of the loop's processes may
// be running.
func (t *Tree) ClearDebris(s loop.State, before time.Time) {
	since := s.UpdatedAt
	for _, w := range s.Workers {
		if w.Job.Task != "" && w.Since.Before(since) {
			since = w.Since
		}
	}
	t.git.Debris().Clear(since, before)
}

// restoreSetup undoes edits to git's hooks, and to those git settings that make git run a program. It returns the saved
// hooks and settings that it compared with.
func (t *Tree) restoreSetup(ctx context.Context) (repo.Setup, error) {
	setup, err := t.git.Setups().Load(ctx, t.loop.SetupDir())
	if err != nil || t.git.IsShadow() {
		return setup, err
	}
	saved := map[string]string{}
	hooks, err := t.git.Setups().RestoreHooks(setup, func(dir folder.Folder, name string) error {
		var err error
		saved[name], err = t.loop.Runs.Quarantine(dir, name)
		return err
	})
	if err != nil {
		return setup, err
	}
	settings, err := t.git.Setups().RestoreConfig(ctx, setup)
	if err != nil {
		return setup, err
	}
	var undone []loop.Undo
	for _, name := range hooks {
		undo := loop.Undo{Path: ".git/hooks/" + name, Why: "git's hooks are protected", Saved: saved[name]}
		undone = append(undone, undo)
	}
	for _, setting := range settings {
		undone = append(undone, loop.Undo{Path: ".git/config", Why: loop.Headline(setting) + " decides what git runs"})
	}
	return setup, t.loop.RecordUndone(undone...)
}

// StashWork saves the job's work under a ref, and restores the files from before the job.
// If a person has marked the task as done, the work stays in the folder.
func (p Provider) StashWork(ctx context.Context, _ int) (loop.Shelf, error) {
	t := p.Tree
	r, err := t.repairGitState(ctx)
	if err != nil {
		return loop.Shelf{}, err
	}
	job := r.job()
	shelf := loop.Shelf{Task: job.Task}
	list, err := t.trusted.List(r.state)
	if err != nil {
		return shelf, err
	}
	if r.state.Task(list.Tasks, job.Task).Mark != loop.Done {
		shelf.Ref, err = t.undoJob(ctx, r.state, job)
		if err != nil {
			return shelf, err
		}
	}
	now, err := t.Capture(ctx)
	shelf.Tree = now.Checkpoint
	return shelf, err
}

// undoJob restores the project's folder to its state from before a job. It returns the ref under which the job's work
// is saved, or "" if there was no work.
func (t *Tree) undoJob(ctx context.Context, s loop.State, job loop.Job) (string, error) {
	ref := t.loop.Ref(job.Task)
	taken, err := t.Restore(ctx, job.Safe, ref, "wip: "+loop.Headline(job.Title))
	if err != nil {
		return "", err
	}
	if len(taken) > 0 {
		text := fmt.Sprintf("Setting %q aside took these changes out of your tree: %s. They are kept as %s",
			job.Title, loop.Abbreviate(taken), ref)
		t.loop.Note(loop.Note{Task: job.Task, Warning: true, Text: text})
	}
	if job.Base.Head != job.Safe.Head && s.Contract.Driver != loop.DriverRunner {
		t.loop.Warn(fmt.Sprintf(
			"Commits that were made during %q stay on the branch, since ralph cannot tell whose they are.", job.Title))
	}
	// An agent's commit cannot be taken off the branch if it was pushed, or if the user has committed on top of it. The
	// files that such commits changed are reverted by a new commit instead.
	buried, err := t.git.History().CommittedByAgent(ctx, job.Safe.Head, job.Since)
	if err != nil {
		return "", err
	}
	if len(buried) > 0 && !s.Shadow {
		if err := t.revert(ctx, job.Safe.Head, job.Safe.Tree, repo.Among(buried)); err != nil {
			return "", err
		}
	}
	// The ref is looked up even if this call has undone nothing, because an earlier attempt may have written it and
	// then crashed.
	if t.git.Refs().Resolve(ctx, ref) == "" {
		return "", nil
	}
	return ref, nil
}

// Close is called when the loop ends. If a job is unfinished and the loop is not paused, Close undoes the agent's
// forbidden edits, such as edits to protected files. It then records the state in which the loop leaves the folder, so
// that any later edit is known to be a person's. Finally it deletes the backup of the user's ignored files.
func (p Provider) Close(ctx context.Context, diedAt time.Time) error {
	t := p.Tree
	s, err := t.loop.State()
	if err != nil {
		return err
	}
	if s.HasJobInPlace() && s.Status != loop.StatusPaused {
		if err := (protect.Guard{Trusted: t.trusted, Tree: t.Folder}).AfterTurn(); err != nil {
			return err
		}
		if _, err := t.restoreSetup(ctx); err != nil {
			return err
		}
		if diedAt.IsZero() {
			err = t.recordLeft(ctx)
		} else {
			err = t.recordLeftAt(ctx, s, diedAt)
		}
		if err != nil {
			return err
		}
		if err := t.backup().reportDestroyed(ctx); err != nil {
			return err
		}
	}
	return t.backup().remove()
}

// recordLeft repairs git's state after ralph has stopped an agent. If the folder has changed, it then writes the
// folder's checkpoint to the journal as a `left` event. It does nothing if the folder is on a branch that the loop must
// leave alone.
func (t *Tree) recordLeft(ctx context.Context) error {
	r, err := t.repairGitState(ctx)
	if _, blocked := errors.AsType[*loop.BlockedError](err); blocked {
		return nil // The folder is on another branch, which the loop must leave alone.
	}
	if err != nil {
		return err
	}
	if err := r.takeBackCommits(ctx, false); err != nil {
		return err
	}
	now, err := t.git.WorkTree().Checkpoint(ctx, r.scan)
	if err != nil || now == r.state.Tree {
		return err
	}
	if err := t.reportDestroyed(ctx, r.state, now); err != nil {
		return err
	}
	_, err = t.loop.Record(loop.Event{Left: &now})
	return err
}

// recordLeftAt works out what the project's folder held when ralph's runner died at the time `died`, and records that
// in the journal. Commits and files with a later date are taken for a person's changes. It records nothing if the
// branch has been switched or rewritten.
func (t *Tree) recordLeftAt(ctx context.Context, s loop.State, died time.Time) error {
	now, err := t.Capture(ctx)
	if err != nil || now.Checkpoint == s.Tree || !t.git.History().Descends(ctx, now.Head, s.Tree.Head) {
		return err
	}
	if CheckBranch(s, t.git.Head().Branch(ctx)) != nil {
		return nil //nolint:nilerr // the tree is not the loop's to look at
	}
	left := now.Checkpoint
	if head := t.git.History().HeadAt(ctx, died); head != "" && t.git.History().Descends(ctx, head, s.Tree.Head) {
		left.Head = head
	}
	if left.Head != now.Head {
		left.Index = ""
	}
	left.Tree, err = t.git.Trees().Overlay(ctx, s.Tree.Tree, now.Tree, func(name string) bool {
		info, err := t.Folder.Lstat(name)
		return err != nil || !info.ModTime().After(died)
	})
	if err != nil {
		return err
	}
	_, err = t.loop.Record(loop.Event{Left: &left})
	return err
}

// Landed is called after a task's changes were committed. It updates ralph's copies of the files that git does not
// store exactly. If the task has changed a .gitignore, it warns of the files that git has stopped ignoring.
func (t *Tree) Landed(s loop.State, changes repo.Changes) {
	t.exactCopies().follow(changes)
	if !slices.ContainsFunc(changes.Paths(), repo.IsIgnoreFile) {
		return
	}
	excluded, _ := t.trusted.Excluded(s)
	scan, _ := t.git.WorkTree().Scan(context.Background())
	exposed := scan.Without(func(d repo.Dirty) bool { return !d.Untracked || !excluded.Ignores(d.Path) })
	if len(exposed.Dirty) > 0 {
		t.loop.Warn("No longer ignored, and left out of commits because git ignored it when the loop began: " +
			loop.Abbreviate(exposed.Paths()))
	}
}

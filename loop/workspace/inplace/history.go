package inplace

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"ralph/loop"
	"ralph/loop/repo"
	"ralph/loop/secret/leak"
)

// history puts right what an agent has done with git to commits that are not its own, and moves the job's bounds
// past the commits that the user has made meanwhile.
//
// An agent that ralph starts marks its commits. One that drives itself cannot be told from the user, so its commits
// count as the task's work and are never taken off the branch.
type history struct {
	tree  *Tree
	git   *repo.Repo
	state loop.State
	scan  repo.Scan
	// private is what the scan has passed over as such.
	private leak.Privates
}

func (h *history) job() loop.Job { return h.state.Workers[0].Job }

// isMarked reports whether a commit without the agent's mark is known to be a person's.
func (h *history) isMarked() bool { return h.state.Contract.Driver == loop.DriverRunner }

func (h *history) rescan(ctx context.Context) error {
	var err error
	if h.state, err = h.tree.loop.State(); err != nil {
		return err
	}
	h.scan, h.private, err = h.tree.scan(ctx)
	return err
}

// repairGitState returns a scan of the folder once its branch and its history are in order.
func (t *Tree) repairGitState(ctx context.Context) (*history, error) {
	h := &history{tree: t, git: t.git}
	if err := h.rescan(ctx); err != nil || h.job().Task == "" || t.git.IsShadow() {
		return h, err
	}
	for _, repair := range []func(context.Context) (bool, error){h.returnToBranch, h.putBackCommits, h.followUser} {
		repaired, err := repair(ctx)
		if err == nil && repaired {
			err = h.rescan(ctx)
		}
		if err != nil {
			return h, err
		}
	}
	return h, nil
}

// returnToBranch brings back a work tree that an agent moved to a branch with nothing on it but the job's work.
// If the loop's own branch is gone, the new one is its new name.
func (h *history) returnToBranch(ctx context.Context) (bool, error) {
	s, job, head := h.state, h.job(), h.scan.Head
	moved := CheckBranch(s, h.scan.Branch)
	if moved == nil {
		return false, nil
	}
	tip := job.Safe.Head
	if s.Branch != "" {
		tip = h.git.Refs().Resolve(ctx, "refs/heads/"+s.Branch)
	}
	moves := h.git.History().Moves(ctx, job.Since)
	byUser := h.isMarked() && len(moves) > 0 && !slices.ContainsFunc(moves, func(move repo.Attribution) bool { return move.ByAgent })
	switch {
	case !h.git.History().AddedSince(ctx, job.Safe.Head, head, job.Since) || !h.git.History().Descends(ctx, head, tip):
		return false, moved
	case tip == "" && h.scan.Branch != "":
		_, err := h.tree.loop.Record(loop.Event{Renamed: h.scan.Branch})
		return true, err
	case byUser:
		return false, moved
	}
	if err := h.git.Index().Uncommit(ctx, head, tip); err != nil {
		return false, err
	}
	if err := h.git.Head().Set(ctx, s.Branch, tip); err != nil {
		return false, err
	}
	return true, h.tree.loop.RecordUndone(loop.Undo{Path: "HEAD", Why: "the loop works on " + cmp.Or(s.Branch, "no branch")})
}

// lastSettled returns the commit at which anyone but the agent last left the branch.
func (h *history) lastSettled(ctx context.Context) string {
	job := h.job()
	if !h.isMarked() || !h.git.History().HeadMovedSince(job.Since) {
		return job.Safe.Head
	}
	for _, move := range h.git.History().Moves(ctx, job.Since) {
		if !move.ByAgent {
			return move.Commit
		}
	}
	return job.Safe.Head
}

// putBackCommits puts back the commits that an agent's amend or reset took off the branch, and their files.
func (h *history) putBackCommits(ctx context.Context) (bool, error) {
	l, head, settled := h.tree.loop, h.scan.Head, h.lastSettled(ctx)
	if h.git.History().Descends(ctx, head, settled) || h.git.History().HasChangesOf(ctx, head, settled) {
		return false, nil
	}
	kept := l.Ref(fmt.Sprint("rewritten-", h.state.Turns))
	wasAskedTo, err := h.droppedSecrets(ctx, settled)
	if err != nil {
		return false, err
	}
	if wasAskedTo || !h.isMarked() && !h.git.History().Descends(ctx, settled, head) {
		l.Warn("Earlier commits were rewritten while the agent worked. The branch as it was is kept as " + kept)
		return false, h.git.Refs().Keep(ctx, kept, repo.Clean(settled), "the branch before it was rewritten")
	}
	now, err := h.git.WorkTree().Checkpoint(ctx, h.scan)
	if err != nil {
		return false, err
	}
	if err := h.git.Refs().Keep(ctx, kept, now, "the branch as the agent rewrote it"); err != nil {
		return false, err
	}
	fork, _ := h.git.History().MergeBase(ctx, head, settled)
	dropped, err := h.tree.reverted(ctx, fork, settled, now.Tree)
	if err != nil {
		return false, err
	}
	pending, obstacles, err := h.git.Disk().Compare(ctx, dropped)
	if err != nil {
		return false, err
	}
	if err := h.git.Disk().Write(ctx, pending.Without(repo.Colliding(obstacles))); err != nil {
		return false, err
	}
	if err := h.git.Head().Rewind(ctx, head, settled); err != nil {
		return false, err
	}
	return true, l.RecordUndone(loop.Undo{Path: "HEAD", Why: "earlier commits may not be rewritten", Saved: kept})
}

// reverted returns the changes from one tree to another whose files are as in the first again in the tree now.
func (t *Tree) reverted(ctx context.Context, from, to, now string) (repo.Changes, error) {
	notWork, err := t.trusted.NotWork()
	if err != nil {
		return nil, err
	}
	changes, err := t.git.Diff(ctx, from, to)
	if err != nil {
		return nil, err
	}
	differing, err := t.git.Diff(ctx, from, now)
	return changes.Without(notWork).Without(repo.Among(differing.Paths())), err
}

// floor returns the newest commit that may not be taken off the branch. Those above it are the agent's own, and no
// remote has them.
func (h *history) floor(ctx context.Context) (string, error) {
	start, head := h.job().Safe.Head, h.scan.Head
	if head == start || !h.git.History().Descends(ctx, head, start) {
		return head, nil
	}
	commits, err := h.git.History().Commits(ctx, start, head)
	if err != nil {
		return "", err
	}
	unpushed, err := h.git.History().Unpushed(ctx, start, head)
	isUnpushed := repo.Among(unpushed)
	for _, commit := range commits {
		if !commit.ByAgent || !isUnpushed(commit.Commit) {
			return commit.Commit, err
		}
	}
	return start, err
}

// followUser moves the job's bounds up to the floor, with the files of the user's commits as those have them.
func (h *history) followUser(ctx context.Context) (bool, error) {
	w := h.state.Workers[0]
	floor, err := h.floor(ctx)
	if err != nil || floor == w.Job.Safe.Head {
		return false, err
	}
	now, err := h.git.WorkTree().Checkpoint(ctx, h.scan)
	if err != nil {
		return false, err
	}
	handover := loop.Handover{Midway: true, Tree: now}
	if handover.Job, err = h.raise(ctx, w.Job, floor, now); err != nil {
		return false, err
	}
	if w.Parked.Task != "" {
		if handover.Parked, err = h.raise(ctx, w.Parked, floor, now); err != nil {
			return false, err
		}
	}
	_, err = h.tree.loop.Record(loop.Event{Continued: &handover})
	return true, err
}

func (h *history) raise(ctx context.Context, job loop.Job, floor string, now loop.Checkpoint) (loop.Bounds, error) {
	bounds := job.Bounds
	committed, err := h.git.Diff(ctx, job.Safe.Head, floor)
	if err != nil {
		return bounds, err
	}
	agents, err := h.git.History().CommittedByAgent(ctx, floor, job.Since)
	if err != nil {
		return bounds, err
	}
	// A file that is still as it was when the task began stays so, even if only a part of it was committed.
	touched, err := h.git.Diff(ctx, job.Safe.Tree, now.Tree)
	if err != nil {
		return bounds, err
	}
	theirs := repo.Among(committed.Without(repo.Among(agents)).Only(repo.Among(touched.Paths())).Paths())
	if bounds.Safe.Tree, err = h.git.Trees().Overlay(ctx, job.Safe.Tree, floor, theirs); err != nil {
		return bounds, err
	}
	if bounds.Safe.Index, err = h.git.Trees().Restage(ctx, job.Safe, floor); err != nil {
		return bounds, err
	}
	bounds.Safe.Head = floor
	if !h.isMarked() {
		return bounds, nil
	}
	bounds.Base.Head = floor
	bounds.Base.Tree, err = h.git.Trees().Overlay(ctx, job.Base.Tree, floor, theirs)
	return bounds, err
}

// takeBackCommits makes the agent's own commits uncommitted changes again if they may not stay: if they hold a file
// that is not its work, or a secret, or if all is true. Where a commit cannot be taken off, a new one reverts the files
// that are not its work.
func (h *history) takeBackCommits(ctx context.Context, all bool) error {
	job, head := h.job(), h.scan.Head
	if job.Task == "" || head == job.Base.Head || h.git.IsShadow() {
		return nil
	}
	if head != job.Safe.Head {
		foreign, err := h.committedButNotWork(ctx, job.Safe.Head)
		if err != nil {
			return err
		}
		if !all && len(foreign) == 0 {
			if leaks, err := h.publishesSecrets(ctx, job.Safe.Head, head); err != nil || !leaks {
				return err
			}
		}
		if err := h.uncommit(ctx, job); err != nil {
			return err
		}
	}
	if h.isMarked() || !h.state.Contract.SCM.Commit {
		return nil
	}
	foreign, err := h.committedButNotWork(ctx, job.Base.Head)
	if err != nil {
		return err
	}
	undone := h.state.Workers[0].Undone
	wasUndone := func(name string) bool {
		return name == h.state.Contract.Goal.List || slices.ContainsFunc(undone, func(u loop.Undo) bool { return u.Path == name })
	}
	if err := h.tree.revert(ctx, h.scan.Head, job.Base.Head, repo.Among(foreign.Only(wasUndone).Paths())); err != nil {
		return err
	}
	return h.rescan(ctx)
}

func (h *history) uncommit(ctx context.Context, job loop.Job) error {
	l := h.tree.loop
	ref := l.Ref(fmt.Sprint("commits-", h.state.Turns))
	if err := h.git.Refs().Keep(ctx, ref, repo.Clean(h.scan.Head), "the agent's own commits"); err != nil {
		return err
	}
	if err := h.unstageAgents(ctx, job.Safe); err != nil {
		return err
	}
	if err := h.git.Head().Move(ctx, h.scan.Head, job.Safe.Head, "ralph: go back"); err != nil {
		return err
	}
	l.Note(loop.Note{Text: "The agent's own commits are taken off the branch, and kept as " + ref + ". Its work stays."})
	return h.rescan(ctx)
}

// unstageAgents takes what the agent's commits hold out of the index. What the user had staged, and those commits
// have only swept up, stays staged.
func (h *history) unstageAgents(ctx context.Context, safe loop.Checkpoint) error {
	committed, err := h.git.Diff(ctx, h.scan.Head, safe.Head)
	if err != nil {
		return err
	}
	back, err := h.git.Diff(ctx, h.scan.Head, repo.IndexOf(safe))
	if err != nil {
		return err
	}
	return h.git.Index().Update(ctx, back.Only(repo.Colliding(committed.Paths())))
}

// committedButNotWork returns the changes that were committed since a commit and that are not the agent's to commit:
// edits that ralph has undone, ignored files, and the user's uncommitted changes.
func (h *history) committedButNotWork(ctx context.Context, since string) (repo.Changes, error) {
	committed, err := h.git.Diff(ctx, since, h.scan.Head)
	if err != nil {
		return nil, err
	}
	excluded, err := h.tree.trusted.Excluded(h.state)
	if err != nil {
		return nil, err
	}
	base := h.job().Base
	users, err := h.git.Diff(ctx, base.Head, base.Tree)
	if err != nil {
		return nil, err
	}
	wasUsers := map[string]repo.Entry{}
	for _, change := range users {
		wasUsers[change.Path] = change.To
	}
	isUndone := repo.Among(repo.Scan{Dirty: h.scan.Skipped}.Paths())
	staged, err := h.git.Diff(ctx, h.job().Safe.Head, repo.IndexOf(h.job().Safe))
	isStaged := repo.Among(staged.Paths())
	return slices.DeleteFunc(slices.Clone(committed), func(change repo.Change) bool {
		entry, wasDirty := wasUsers[change.Path]
		name := change.Path
		return !isUndone(name) && !excluded.Ignores(name) && !isStaged(name) && (!wasDirty || entry != change.To)
	}), err
}

// revert adds a commit to head, which is checked out, that gives the files which match what they are in tree.
// It changes no file.
func (t *Tree) revert(ctx context.Context, head, tree string, match func(string) bool) error {
	changes, err := t.git.Diff(ctx, head, tree)
	if changes = changes.Only(match); err != nil || len(changes) == 0 {
		return err
	}
	commit := repo.Commit{Parent: head, Message: "revert: restore " + loop.Headline(loop.Abbreviate(changes.Paths()))}
	if commit.Tree, err = t.git.Trees().Apply(ctx, head, changes); err != nil {
		return err
	}
	id, err := t.git.Commits().Create(ctx, commit)
	if err != nil {
		t.loop.Warn("Edits that ralph undid had been committed, and undoing them in a commit failed: " + err.Error())
		return nil //nolint:nilerr // the files are right, and the user has been told
	}
	return t.git.Head().Rewind(ctx, head, id)
}

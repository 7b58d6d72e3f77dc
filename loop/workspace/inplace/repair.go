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

// gitRepair repairs the branch after an agent's turn, for example if the agent has switched branches or rewritten
// earlier commits. If the user has made commits meanwhile, it also moves the job's starting point ([loop.Bounds]) past
// them.
//
// ralph tells an agent's commits from the user's by a suffix in the committer's name. An agent that drives its own loop
// has no such suffix, so its commits count as the task's work and are never taken off the branch.
type gitRepair struct {
	tree  *Tree
	git   *repo.Repo
	state loop.State
	scan  repo.Scan
	// private lists the new key files, .env files and dependency folders in the project's folder, which are kept out of
	// checkpoints.
	private leak.Privates
}

func (r *gitRepair) job() loop.Job { return r.state.Workers[0].Job }

// agentMarksCommits reports whether the agent's commits can be told from a person's. They can only if ralph's runner
// starts the agent, because ralph then adds a suffix to the agent's committer name.
func (r *gitRepair) agentMarksCommits() bool { return r.state.Contract.Driver == loop.DriverRunner }

func (r *gitRepair) rescan(ctx context.Context) error {
	var err error
	r.state, err = r.tree.loop.State()
	if err != nil {
		return err
	}
	r.scan, r.private, err = r.tree.scan(ctx)
	return err
}

// repairGitState undoes an agent's switch of branch and its rewriting of earlier commits, and takes account of the
// commits that the user has made. The result holds a scan of the folder after those repairs.
func (t *Tree) repairGitState(ctx context.Context) (*gitRepair, error) {
	r := &gitRepair{tree: t, git: t.git}
	if err := r.rescan(ctx); err != nil || r.job().Task == "" || t.git.IsShadow() {
		return r, err
	}
	for _, repair := range []func(context.Context) (bool, error){r.returnToBranch, r.putBackCommits, r.followUser} {
		repaired, err := repair(ctx)
		if err == nil && repaired {
			err = r.rescan(ctx)
		}
		if err != nil {
			return r, err
		}
	}
	return r, nil
}

// returnToBranch handles a project in which the loop's branch is no longer checked out. If an agent has switched
// branches, and the other branch adds only the job's work, it switches back. If the loop's branch was deleted or
// renamed, the loop adopts the current branch. It reports true in both cases. After any other switch, it returns the
// error of [CheckBranch].
func (r *gitRepair) returnToBranch(ctx context.Context) (bool, error) {
	s := r.state
	job := r.job()
	head := r.scan.Head
	moved := CheckBranch(s, r.scan.Branch)
	if moved == nil {
		return false, nil
	}
	tip := job.Safe.Head
	if s.Branch != "" {
		tip = r.git.Refs().Resolve(ctx, "refs/heads/"+s.Branch)
	}
	moves := r.git.History().Moves(ctx, job.Since)
	agentMovedHead := slices.ContainsFunc(moves, func(move repo.Attribution) bool { return move.ByAgent })
	byUser := r.agentMarksCommits() && len(moves) > 0 && !agentMovedHead
	switch {
	case !r.git.History().AddedSince(ctx, job.Safe.Head, head, job.Since) || !r.git.History().Descends(ctx, head, tip):
		return false, moved
	case tip == "" && r.scan.Branch != "":
		_, err := r.tree.loop.Record(loop.Event{Renamed: r.scan.Branch})
		return true, err
	case byUser:
		return false, moved
	}
	if err := r.git.Index().Uncommit(ctx, head, tip); err != nil {
		return false, err
	}
	if err := r.git.Head().Set(ctx, s.Branch, tip); err != nil {
		return false, err
	}
	why := "the loop works on " + cmp.Or(s.Branch, "no branch")
	return true, r.tree.loop.RecordUndone(loop.Undo{Path: "HEAD", Why: why})
}

// lastUserHead returns the commit at which someone other than the agent last left the branch.
func (r *gitRepair) lastUserHead(ctx context.Context) string {
	job := r.job()
	if !r.agentMarksCommits() || !r.git.History().HeadMovedSince(job.Since) {
		return job.Safe.Head
	}
	for _, move := range r.git.History().Moves(ctx, job.Since) {
		if !move.ByAgent {
			return move.Commit
		}
	}
	return job.Safe.Head
}

// putBackCommits restores the commits that an agent has taken off the branch with an amend or a reset, together with
// their files. It reports whether it restored any.
//
// An agent that drives its own loop is allowed to replace commits, and to remove commits that hold a secret. In those
// cases putBackCommits only saves the old commits under a ref and warns the user.
func (r *gitRepair) putBackCommits(ctx context.Context) (bool, error) {
	l := r.tree.loop
	head := r.scan.Head
	settled := r.lastUserHead(ctx)
	if r.git.History().Descends(ctx, head, settled) || r.git.History().HasChangesOf(ctx, head, settled) {
		return false, nil
	}
	kept := l.Ref(fmt.Sprint("rewritten-", r.state.Turns))
	wasAskedTo, err := r.droppedSecrets(ctx, settled)
	if err != nil {
		return false, err
	}
	if wasAskedTo || !r.agentMarksCommits() && !r.git.History().Descends(ctx, settled, head) {
		l.Warn("Earlier commits were rewritten while the agent worked. The branch as it was is kept as " + kept)
		return false, r.git.Refs().Keep(ctx, kept, repo.Clean(settled), "the branch before it was rewritten")
	}
	now, err := r.git.WorkTree().Checkpoint(ctx, r.scan)
	if err != nil {
		return false, err
	}
	if err := r.git.Refs().Keep(ctx, kept, now, "the branch as the agent rewrote it"); err != nil {
		return false, err
	}

	fork, _ := r.git.History().MergeBase(ctx, head, settled)
	dropped, err := r.tree.reverted(ctx, fork, settled, now.Tree)
	if err != nil {
		return false, err
	}
	pending, obstacles, err := r.git.Disk().Compare(ctx, dropped)
	if err != nil {
		return false, err
	}
	if err := r.git.Disk().Write(ctx, pending.Without(repo.Colliding(obstacles))); err != nil {
		return false, err
	}
	if err := r.git.Head().Rewind(ctx, head, settled); err != nil {
		return false, err
	}
	return true, l.RecordUndone(loop.Undo{Path: "HEAD", Why: "earlier commits may not be rewritten", Saved: kept})
}

// reverted compares the trees `from` and `to`, and returns the changes that a third tree, `now`, has undone. A change
// counts as undone if its file is the same in `now` as in `from`.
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

// lastFixedCommit returns the newest commit that ralph must not take off the branch, such as a commit of the user's or
// a pushed commit. All later commits were made by the agent during the current job, and have not been pushed.
func (r *gitRepair) lastFixedCommit(ctx context.Context) (string, error) {
	start, head := r.job().Safe.Head, r.scan.Head
	if head == start || !r.git.History().Descends(ctx, head, start) {
		return head, nil
	}
	commits, err := r.git.History().Commits(ctx, start, head)
	if err != nil {
		return "", err
	}
	unpushed, err := r.git.History().Unpushed(ctx, start, head)
	isUnpushed := repo.Among(unpushed)
	for _, commit := range commits {
		if !commit.ByAgent || !isUnpushed(commit.Commit) {
			return commit.Commit, err
		}
	}
	return start, err
}

// followUser handles commits made during a job that must stay on the branch, such as the user's own. It moves the job's
// starting point ([loop.Bounds]) past those commits, so that the user's changes are not counted as the job's work. It
// reports whether there were such commits.
func (r *gitRepair) followUser(ctx context.Context) (bool, error) {
	w := r.state.Workers[0]
	floor, err := r.lastFixedCommit(ctx)
	if err != nil || floor == w.Job.Safe.Head {
		return false, err
	}
	now, err := r.git.WorkTree().Checkpoint(ctx, r.scan)
	if err != nil {
		return false, err
	}
	handover := loop.Handover{Midway: true, Tree: now}
	handover.Job, err = r.advanceBounds(ctx, w.Job, floor, now)
	if err != nil {
		return false, err
	}
	if w.Parked.Task != "" {
		handover.Parked, err = r.advanceBounds(ctx, w.Parked, floor, now)
		if err != nil {
			return false, err
		}
	}
	_, err = r.tree.loop.Record(loop.Event{Continued: &handover})
	return true, err
}

func (r *gitRepair) advanceBounds(
	ctx context.Context, job loop.Job, floor string, now loop.Checkpoint,
) (loop.Bounds, error) {
	bounds := job.Bounds
	committed, err := r.git.Diff(ctx, job.Safe.Head, floor)
	if err != nil {
		return bounds, err
	}
	agents, err := r.git.History().CommittedByAgent(ctx, floor, job.Since)
	if err != nil {
		return bounds, err
	}
	// bounds.Safe is what ralph restores if the job is undone. A file that the user has committed is updated there only
	// if it has also changed on disk since the task began. Otherwise Safe keeps its version, which may hold edits that
	// the user has left out of the commit.
	touched, err := r.git.Diff(ctx, job.Safe.Tree, now.Tree)
	if err != nil {
		return bounds, err
	}
	theirs := repo.Among(committed.Without(repo.Among(agents)).Only(repo.Among(touched.Paths())).Paths())
	bounds.Safe.Tree, err = r.git.Trees().Overlay(ctx, job.Safe.Tree, floor, theirs)
	if err != nil {
		return bounds, err
	}
	bounds.Safe.Index, err = r.git.Trees().Restage(ctx, job.Safe, floor)
	if err != nil {
		return bounds, err
	}
	bounds.Safe.Head = floor
	if !r.agentMarksCommits() {
		return bounds, nil
	}
	bounds.Base.Head = floor
	bounds.Base.Tree, err = r.git.Trees().Overlay(ctx, job.Base.Tree, floor, theirs)
	return bounds, err
}

// takeBackCommits turns the agent's commits back into uncommitted changes. Unless `all` is true, it does so only if
// they hold a secret or a file that is not the agent's work.
//
// If the agent drives its own loop, its commits stay on the branch. takeBackCommits then adds a commit that reverts any
// forbidden edits in them, such as edits to protected files.
func (r *gitRepair) takeBackCommits(ctx context.Context, all bool) error {
	job, head := r.job(), r.scan.Head
	if job.Task == "" || head == job.Base.Head || r.git.IsShadow() {
		return nil
	}
	if head != job.Safe.Head {
		foreign, err := r.committedButNotWork(ctx, job.Safe.Head)
		if err != nil {
			return err
		}
		if !all && len(foreign) == 0 {
			if leaks, err := r.publishesSecrets(ctx, job.Safe.Head, head); err != nil || !leaks {
				return err
			}
		}
		if err := r.uncommit(ctx, job); err != nil {
			return err
		}
	}
	if r.agentMarksCommits() || !r.state.Contract.SCM.Commit {
		return nil
	}
	foreign, err := r.committedButNotWork(ctx, job.Base.Head)
	if err != nil {
		return err
	}
	undone := r.state.Workers[0].Undone
	wasUndone := func(name string) bool {
		return name == r.state.Contract.Goal.List ||
			slices.ContainsFunc(undone, func(u loop.Undo) bool { return u.Path == name })
	}
	if err := r.tree.revert(ctx, r.scan.Head, job.Base.Head, repo.Among(foreign.Only(wasUndone).Paths())); err != nil {
		return err
	}
	return r.rescan(ctx)
}

func (r *gitRepair) uncommit(ctx context.Context, job loop.Job) error {
	l := r.tree.loop
	ref := l.Ref(fmt.Sprint("commits-", r.state.Turns))
	if err := r.git.Refs().Keep(ctx, ref, repo.Clean(r.scan.Head), "the agent's own commits"); err != nil {
		return err
	}
	if err := r.unstageAgents(ctx, job.Safe); err != nil {
		return err
	}
	if err := r.git.Head().Move(ctx, r.scan.Head, job.Safe.Head, "ralph: go back"); err != nil {
		return err
	}
	text := "The agent's own commits are taken off the branch, and kept as " + ref + ". Its work stays."
	l.Note(loop.Note{Text: text})
	return r.rescan(ctx)
}

// unstageAgents resets the index entry of each file that the agent has committed to the entry that it had at the
// checkpoint `safe`. So the agent's changes become unstaged, and whatever the user had staged stays staged.
func (r *gitRepair) unstageAgents(ctx context.Context, safe loop.Checkpoint) error {
	committed, err := r.git.Diff(ctx, r.scan.Head, safe.Head)
	if err != nil {
		return err
	}
	back, err := r.git.Diff(ctx, r.scan.Head, repo.IndexOf(safe))
	if err != nil {
		return err
	}
	return r.git.Index().Update(ctx, back.Only(repo.Colliding(committed.Paths())))
}

// committedButNotWork looks at the commits after `since`, and returns the changes in them that the agent should not
// have committed. Those are ignored files, the user's own staged or uncommitted changes, and files that ralph keeps out
// of checkpoints, such as the task files.
func (r *gitRepair) committedButNotWork(ctx context.Context, since string) (repo.Changes, error) {
	committed, err := r.git.Diff(ctx, since, r.scan.Head)
	if err != nil {
		return nil, err
	}
	excluded, err := r.tree.trusted.Excluded(r.state)
	if err != nil {
		return nil, err
	}
	base := r.job().Base
	users, err := r.git.Diff(ctx, base.Head, base.Tree)
	if err != nil {
		return nil, err
	}
	wasUsers := map[string]repo.Entry{}
	for _, change := range users {
		wasUsers[change.Path] = change.To
	}
	isUndone := repo.Among(repo.Scan{Dirty: r.scan.Skipped}.Paths())
	staged, err := r.git.Diff(ctx, r.job().Safe.Head, repo.IndexOf(r.job().Safe))
	isStaged := repo.Among(staged.Paths())
	return slices.DeleteFunc(slices.Clone(committed), func(change repo.Change) bool {
		entry, wasDirty := wasUsers[change.Path]
		name := change.Path
		return !isUndone(name) && !excluded.Ignores(name) && !isStaged(name) && (!wasDirty || entry != change.To)
	}), err
}

// revert adds a commit on top of the commit `head`, which must be checked out. In the new commit, each file for which
// `match` returns true has its version from `tree`. No file on disk changes.
func (t *Tree) revert(ctx context.Context, head, tree string, match func(string) bool) error {
	changes, err := t.git.Diff(ctx, head, tree)
	changes = changes.Only(match)
	if err != nil || len(changes) == 0 {
		return err
	}
	commit := repo.Commit{Parent: head, Message: "revert: restore " + loop.Headline(loop.Abbreviate(changes.Paths()))}
	commit.Tree, err = t.git.Trees().Apply(ctx, head, changes)
	if err != nil {
		return err
	}
	id, err := t.git.Commits().Create(ctx, commit)
	if err != nil {
		t.loop.Warn("Edits that ralph undid had been committed, and undoing them in a commit failed: " + err.Error())
		return nil //nolint:nilerr // the files are right, and the user has been told
	}
	return t.git.Head().Rewind(ctx, head, id)
}

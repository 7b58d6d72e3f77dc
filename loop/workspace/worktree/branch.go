package worktree

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/repo"
	"ralph/loop/workspace"
)

// Each task's unfinished work is kept on its own branch, as one commit on top of the commit that the task started from.
// That commit leaves out the user's uncommitted changes, except in a file that the task has changed too.

const branchPrefix = "refs/heads/"

// BranchOf returns the name of the branch that holds a task's unfinished work.
func BranchOf(loopID, task string) string { return "ralph/" + loopID + "-" + repo.RefName(task) }

// branchRef returns the full ref name of the branch that holds a job's unfinished work.
func (p *Provider) branchRef(job loop.Job) string {
	return branchPrefix + BranchOf(p.loop.ID, job.Task)
}

// submoduleTrailer starts a line in the message of the commit that saves unfinished work. The line names a tree with a
// submodule's uncommitted changes, which the commit itself cannot hold.
const submoduleTrailer = "Ralph-Submodule: "

// exactTrailer is a trailer in the message of the commit that saves a task's unfinished work. It names a second commit,
// whose parent holds the user's uncommitted changes. If the task and the user have changed the same file, only that
// second commit shows which changes are the task's.
const exactTrailer = "Ralph-Exact: "

// writeBranch saves a job's work on its task's branch. It does nothing if the job has changed nothing.
func (p *Provider) writeBranch(ctx context.Context, git *repo.Repo, job loop.Job, work loop.Checkpoint) error {
	changes, err := git.Diff(ctx, job.Base.Tree, work.Tree)
	edited := repo.EditedSubmodules(job.Base, work)
	if err != nil || len(changes)+len(edited) == 0 {
		return err
	}
	tree, err := git.Trees().Apply(ctx, job.Base.Head, changes)
	if err != nil {
		return err
	}
	message := "wip: " + loop.Headline(job.Title) + "\n\n"
	if job.Base.Tree != job.Base.Head {
		exact, err := p.keepWithUserChanges(ctx, git, job, work)
		if err != nil {
			return err
		}
		message += exactTrailer + exact + "\n"
	}
	if len(edited) > 0 {
		for line := range strings.Lines(work.Submodules) {
			message += submoduleTrailer + line
		}
		text := fmt.Sprintf("The unfinished edits in the submodule %s are kept there, under refs/ralph/%s/",
			loop.Abbreviate(edited), p.loop.ID)
		p.loop.Note(loop.Note{Task: job.Task, Warning: true, Text: text})
	}
	// Keep makes no commit if a checkpoint's Tree and Head are the same string, as they are if only a submodule has
	// changed. A commit is needed even then. Adding "^{tree}" makes the strings differ, and still names the same files.
	return git.Refs().Keep(ctx, p.branchRef(job), loop.Checkpoint{Head: job.Base.Head, Tree: tree + "^{tree}"}, message)
}

// Adopt saves a job's unfinished work that was done somewhere other than in a worker's copy of the project. It puts the
// work on the task's branch, so that the next Open for the job continues from there.
func (p *Provider) Adopt(ctx context.Context, job loop.Job, work loop.Checkpoint) error {
	git, err := p.loop.Repo(ctx)
	if err != nil {
		return err
	}
	return p.writeBranch(ctx, git, job, work)
}

// Rewind rolls back the branches that hold the tasks' unfinished work, so that they match `then`, an earlier state of
// the loop. The loop must have ended. The old tip of each branch is saved under a ref whose name begins with `prefix`,
// and Rewind returns those refs.
func (p *Provider) Rewind(ctx context.Context, then loop.State, prefix string) (kept []string, err error) {
	now, err := p.loop.State()
	if err != nil {
		return nil, err
	}
	git, err := p.loop.Repo(ctx)
	if err != nil {
		return nil, err
	}
	for _, job := range slices.Concat(jobsOf(now), jobsOf(then)) {
		tip := git.Refs().Resolve(ctx, p.branchRef(job))
		if tip == "" {
			continue
		}
		ref := prefix + "-" + repo.RefName(job.Task)
		if err := git.Refs().Keep(ctx, ref, repo.Clean(tip), "undone by a rollback"); err != nil {
			return kept, err
		}
		kept = append(kept, ref)
		if err := git.Refs().Delete(ctx, p.branchRef(job)); err != nil {
			return kept, err
		}
	}
	for _, job := range jobsOf(then) {
		if job.Last == nil {
			continue
		}
		if err := p.writeBranch(ctx, git, job, job.Last.Tree); err != nil {
			return kept, err
		}
	}
	return kept, nil
}

// jobsOf returns the jobs that the workers have begun and not finished.
func jobsOf(s loop.State) (jobs []loop.Job) {
	for _, w := range s.Workers {
		jobs = append(jobs, w.Job, w.Parked)
	}
	return slices.DeleteFunc(jobs, func(job loop.Job) bool { return job.Task == "" })
}

// keepWithUserChanges commits a job's work on top of the user's uncommitted changes, and returns the commit.
func (p *Provider) keepWithUserChanges(
	ctx context.Context, git *repo.Repo, job loop.Job, work loop.Checkpoint,
) (string, error) {
	base, err := git.Commits().FromCheckpoint(ctx, job.Base, "your uncommitted changes")
	if err != nil {
		return "", err
	}
	ref := p.loop.Ref("unfinished-" + job.Task)
	onBase := loop.Checkpoint{Head: base, Tree: work.Tree + "^{tree}"}
	err = git.Refs().Keep(ctx, ref, onBase, "wip: "+loop.Headline(job.Title))
	return git.Refs().Resolve(ctx, ref), err
}

// readBranch returns the unfinished work that is saved on a task's branch, together with the checkpoint that the work
// started from.
func readBranch(ctx context.Context, git *repo.Repo, branch string) (workspace.Change, error) {
	tip := git.Refs().Resolve(ctx, branch)
	commit, err := git.Commits().Read(ctx, tip)
	change := workspace.Change{Base: repo.Clean(commit.Parent), Work: loop.Checkpoint{Head: commit.Parent, Tree: tip}}
	for line := range strings.Lines(commit.Message + "\n") {
		if submodule, ok := strings.CutPrefix(line, submoduleTrailer); ok {
			change.Work.Submodules += submodule
		}
		if exact, ok := strings.CutPrefix(line, exactTrailer); ok {
			change = readExactChange(ctx, git, change, strings.TrimSpace(exact))
		}
	}
	return change, err
}

// readExactChange returns a task's saved work without the user's uncommitted changes mixed into it. It reads the work
// from the commit `exact`, which [exactTrailer] names. If that commit is gone, or the user has amended the task's
// branch, it returns onBranch, which is the work as read from that branch.
func readExactChange(ctx context.Context, git *repo.Repo, onBranch workspace.Change, exact string) workspace.Change {
	commit, err := git.Commits().Read(ctx, exact)
	if err != nil {
		return onBranch
	}
	changes, err := git.Diff(ctx, commit.Parent, exact)
	if err != nil {
		return onBranch
	}
	tree, err := git.Trees().Apply(ctx, onBranch.Base.Tree, changes)
	if err != nil {
		return onBranch
	}
	if amended, err := git.Diff(ctx, tree, onBranch.Work.Tree); err != nil || len(amended) > 0 {
		return onBranch
	}
	onBranch.Base = repo.Clean(commit.Parent)
	onBranch.Work.Head = commit.Parent
	onBranch.Work.Tree = exact
	return onBranch
}

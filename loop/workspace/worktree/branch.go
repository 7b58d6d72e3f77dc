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

// exactTrailer starts a line in the message of the commit that saves unfinished work. The line names a second commit,
// which has the same work on top of the user's uncommitted changes. That commit is needed for a file that both the task
// and the user have changed, because the task's branch cannot tell their changes apart.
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
	// The work is committed even if only a submodule has changed. In that case the checkpoint's Tree would equal its
	// Head, and Keep would make no commit. The suffix "^{tree}" names the same files but makes the two strings differ.
	return git.Refs().Keep(ctx, p.branchRef(job), loop.Checkpoint{Head: job.Base.Head, Tree: tree + "^{tree}"}, message)
}

// Adopt saves work that was done on a job outside this provider's copies. It puts the work on the task's branch, so
// that the next Open for the job goes on from there.
func (p *Provider) Adopt(ctx context.Context, job loop.Job, work loop.Checkpoint) error {
	git, err := p.loop.Repo(ctx)
	if err != nil {
		return err
	}
	return p.writeBranch(ctx, git, job, work)
}

// Rewind returns the branches of unfinished work to the earlier state `then`, for a loop that has ended. It moves each
// branch that it changes to a ref whose name begins with `prefix`, and returns those refs.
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

// readExactChange returns the change that the commit `exact` makes. That commit has a task's saved work on top of the
// user's uncommitted changes. The parameter onBranch is the same work as the task's branch has it. If the user has
// amended that branch, or the commit is gone, readExactChange returns onBranch instead.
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

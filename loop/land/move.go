package land

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"ralph/loop"
	"ralph/loop/folder"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/tasks"
)

// headOf returns the commit that a branch is at. The empty name stands for a detached head.
func headOf(ctx context.Context, git *repo.Repo, branch string) string {
	if branch == "" {
		return git.Refs().Resolve(ctx, "HEAD")
	}
	return git.Refs().Resolve(ctx, "refs/heads/"+branch)
}

func errMoved(branch string) error {
	return loop.Problemf("%s is not at the commit that the loop expects", cmp.Or(branch, "HEAD")).
		Fix("try again once no one is committing to it, or use git on it")
}

// moveAnyBranch moves a branch from one commit to any other. If the branch is checked out, it updates the user's files
// too. It changes nothing if that would overwrite or remove something of the user's.
func moveAnyBranch(ctx context.Context, git *repo.Repo, branch string, move loop.Span, files protect.TaskFiles) error {
	isCheckedOut := false
	err := git.Index().WithLock(func(git *repo.Repo) error {
		current, head := git.Head().Read(ctx)
		isCheckedOut = current == branch
		switch {
		case !isCheckedOut:
			return nil
		case head != move.From:
			return errMoved(branch)
		case git.WorkTree().IsMerging():
			return loop.Problemf("a merge or rebase is under way").Fix("finish or abort it first")
		}
		return moveCheckout(ctx, git, branch, move, files)
	})
	if why, ok := errors.AsType[cannotFollow](err); ok {
		return loop.Problemf("%s", why).Fix("commit, stash or move that first")
	}
	switch {
	case err != nil:
		return err
	case isCheckedOut:
		return showCommitted(ctx, git, move, files)
	case branch == "" || headOf(ctx, git, branch) != move.From:
		return errMoved(branch)
	}
	return git.Branches().Move(ctx, branch, move.To)
}

// showCommitted updates the task files in the user's folder after their branch has moved from the commit move.From to
// move.To. It keeps the user's own edits to those files.
func showCommitted(ctx context.Context, git *repo.Repo, move loop.Span, files protect.TaskFiles) error {
	changes, err := git.Diff(ctx, move.From, move.To)
	if err != nil {
		return err
	}
	pending, edited, err := git.Disk().Compare(ctx, changes.Only(files.Holds))
	if err != nil {
		return err
	}
	project := folder.Folder(git.Dir)
	theirs, unreadable := protect.ReadTaskFiles(project, files.Goal)
	if err := git.Disk().Write(ctx, pending.Without(repo.Colliding(edited))); err != nil || len(edited) == 0 {
		return err
	}
	before, after := listAt(ctx, git, move.From, files), listAt(ctx, git, move.To, files)
	if unreadable != nil || before == nil || after == nil {
		return nil //nolint:nilerr // the user's file stays as it is, and git shows how it differs
	}
	merged := theirs
	merged.List = protect.MergeLists(theirs.List, before, after)
	isUnedited := func(name string) bool { return !slices.Contains(edited, name) }
	return merged.Write(project, slices.DeleteFunc(merged.Differing(theirs), isUnedited))
}

// listAt returns the task list as a git tree has it, or nil if the tree has none that can be read.
func listAt(ctx context.Context, git *repo.Repo, tree string, files protect.TaskFiles) *tasks.List {
	if files.Goal.List == "" {
		return nil
	}
	committed, err := readFiles(ctx, git, tree, files.ListNames())
	if err != nil || len(committed) == 0 {
		return nil
	}
	list, _ := tasks.OpenFor(committed, files.Goal)
	return list
}

// readFiles returns those of the named files that a git tree has.
func readFiles(ctx context.Context, git *repo.Repo, tree string, names []string) (tasks.Files, error) {
	contents, err := git.Trees().Read(ctx, tree, names)
	files := tasks.Files{}
	for i, content := range contents {
		if content != nil {
			files[names[i]] = content
		}
	}
	return files, err
}

package land

import (
	"context"
	"errors"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"ralph/loop"
	"ralph/loop/protect"
	"ralph/loop/repo"
)

// lift removes the task's commit from the history, by recreating the later commits without the task's work. It returns
// nil if the history may not be rewritten, or if a later commit conflicts.
//
// Each returned span leads from an old commit to its replacement. The first leads from the task's commit to its parent.
func (r *reviser) lift(ctx context.Context) ([]loop.Span, error) {
	later, ok := r.liftable(ctx)
	if !ok {
		return nil, nil
	}
	commits, err := r.withoutTask(ctx, later)
	if _, conflicts := errors.AsType[*ConflictError](err); conflicts {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	replaced := []loop.Span{r.Removes[0].Reversed()}
	for i, commit := range commits {
		commit.Parent = replaced[i].To
		again, err := r.git.Commits().Create(ctx, commit)
		if err != nil {
			return nil, err
		}
		replaced = append(replaced, loop.Span{From: later[i], To: again})
	}
	return replaced, nil
}

// withoutTask reads the given commits, and takes the task's work and its tick out of their trees. No tree depends on
// another, so they are made in parallel.
func (r *reviser) withoutTask(ctx context.Context, ids []string) ([]repo.Commit, error) {
	commits := make([]repo.Commit, len(ids))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	for i, id := range ids {
		group.Go(func() error {
			commit, err := r.git.Commits().Read(ctx, id)
			if err != nil {
				return err
			}
			tree, err := r.revisedTree(ctx, id)
			if err != nil {
				return err
			}
			commit.Tree, err = Remarked(ctx, r.git, tree, r.files, r.Task.ID, loop.Done, loop.Open)
			commits[i] = commit
			return err
		})
	}
	return commits, group.Wait()
}

// liftable reports whether the task's commit may be removed by rewriting the history, and returns the commits after it,
// the oldest first. The task must have exactly one commit, with none of the user's changes in it. That commit and all
// later ones must be ralph's own, and must be neither pushed nor on another branch.
func (r *reviser) liftable(ctx context.Context) (later []string, ok bool) {
	own, history := r.Removes[0], r.git.History()
	if len(r.Removes) > 1 || own.From == "" || len(r.done.UsersFiles) > 0 || r.otherBranchHas(ctx, own.To) {
		return nil, false
	}
	commits, err := history.Unpushed(ctx, own.From, r.state.Tree.Head)
	slices.Reverse(commits)
	isOthers := func(commit string) bool { return !r.IsOwn(commit) }
	if err != nil || len(commits) == 0 || commits[0] != own.To || slices.ContainsFunc(commits, isOthers) {
		return nil, false
	}
	first, err := r.git.Commits().Read(ctx, own.To)
	return commits[1:], err == nil && first.Parent == own.From
}

// otherBranchHas reports whether a commit is on any branch other than the loop's own branches and the branch that is
// being revised.
func (r *reviser) otherBranchHas(ctx context.Context, commit string) bool {
	return slices.ContainsFunc(r.git.Branches().Containing(ctx, commit), func(branch string) bool {
		return !loop.IsBranchOf(r.state.ID, branch) && branch != r.done.Branch
	})
}

// Remarked changes a task's mark from `from` to `to` in the task list of a git tree, and returns the new tree. If the
// tree has no list, as when git does not track it, Remarked returns the same tree.
func Remarked(
	ctx context.Context, git *repo.Repo, tree string, files protect.TaskFiles, task string, from, to loop.Mark,
) (string, error) {
	list := listAt(ctx, git, tree, files)
	if list == nil {
		return tree, nil
	}
	before := protect.TaskFiles{Goal: files.Goal, List: list}
	after, err := before.Remarked(from, to, []string{task})
	if err != nil {
		return "", err
	}
	return withFiles(ctx, git, tree, after, after.Differing(before))
}

// withFiles returns a copy of a git tree, in which the task files listed in `names` have their contents from `files`.
func withFiles(
	ctx context.Context, git *repo.Repo, tree string, files protect.TaskFiles, names []string,
) (string, error) {
	var changes repo.Changes
	for _, name := range names {
		stored, err := git.Objects().Store(ctx, name, files.Content(name))
		if err != nil {
			return "", err
		}
		changes = append(changes, repo.Change{Path: name, To: stored})
	}
	return git.Trees().Apply(ctx, tree, changes)
}

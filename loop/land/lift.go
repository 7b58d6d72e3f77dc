package land

import (
	"context"
	"errors"
	"slices"

	"ralph/loop"
	"ralph/loop/protect"
	"ralph/loop/repo"
)

// lift makes the commits after the task's own again, without its work. It returns each commit with the one that takes
// its place, beginning with the task's own and its parent. It returns nil if the history must stay as it is.
func (r *reviser) lift(ctx context.Context) ([]loop.Span, error) {
	later, ok := r.liftable(ctx)
	if !ok {
		return nil, nil
	}
	replaced := []loop.Span{r.Removes[0].Reversed()}
	for _, id := range later {
		commit, err := r.git.Commits().Read(ctx, id)
		if err != nil {
			return nil, err
		}
		commit.Parent = replaced[len(replaced)-1].To
		commit.Tree, err = r.revisedTree(ctx, id)
		if _, conflicts := errors.AsType[*ConflictError](err); conflicts {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		if commit.Tree, err = r.withoutTick(ctx, commit.Tree); err != nil {
			return nil, err
		}
		again, err := r.git.Commits().Create(ctx, commit)
		if err != nil {
			return nil, err
		}
		replaced = append(replaced, loop.Span{From: id, To: again})
	}
	return replaced, nil
}

// liftable returns the commits after the task's own, the oldest first. It returns false unless the task has one commit,
// that commit holds nothing of the user's, ralph has made it and all the later ones, and no other branch has them.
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

// otherBranchHas reports whether a commit is on any branch besides the loop's own and the one that is revised.
func (r *reviser) otherBranchHas(ctx context.Context, commit string) bool {
	return slices.ContainsFunc(r.git.Branches().Containing(ctx, commit), func(branch string) bool {
		return !loop.IsBranchOf(r.state.ID, branch) && branch != r.done.Branch
	})
}

// withoutTick returns tree with the task open in its list, so that no commit says done for work that it lacks.
func (r *reviser) withoutTick(ctx context.Context, tree string) (string, error) {
	list := listAt(ctx, r.git, tree, r.files)
	if list == nil {
		return tree, nil
	}
	before := protect.TaskFiles{Goal: r.files.Goal, List: list}
	after, err := before.Remarked(loop.Done, loop.Open, []string{r.Task.ID})
	if err != nil {
		return "", err
	}
	return withFiles(ctx, r.git, tree, after, after.Differing(before))
}

// withFiles returns tree with some of the task files as they are in files.
func withFiles(ctx context.Context, git *repo.Repo, tree string, files protect.TaskFiles, names []string) (string, error) {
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

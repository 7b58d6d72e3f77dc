package land

import (
	"context"
	"slices"

	"ralph/loop"
	"ralph/loop/protect"
	"ralph/loop/repo"
)

// findUndoes works out the changes that revert the task's landed work, and stores them in r.undoes.
func (r *reviser) findUndoes(ctx context.Context) error {
	work := slices.Clone(r.Removes)
	for _, landing := range r.Mixed {
		users, err := r.usersPart(ctx, landing)
		if err != nil {
			return err
		}
		if len(users) == 0 {
			continue
		}
		// The task's commit also holds edits of the user's, which must survive when the task is reverted. So apply
		// those edits to the commit's parent, and revert only the difference between that tree and the commit.
		start, err := r.git.Trees().Apply(ctx, landing.Commit.From, users)
		if err != nil {
			return err
		}
		work[landing.Index] = loop.Span{From: start, To: landing.Commit.To}
		r.done.UsersFiles = append(r.done.UsersFiles, users.Paths()...)
	}
	for _, change := range slices.Backward(work) {
		r.undoes = append(r.undoes, change.Reversed())
	}
	return nil
}

// usersPart returns the user's uncommitted changes that went into a task's commit, because the task changed the same
// files.
func (r *reviser) usersPart(ctx context.Context, landing loop.MixedLanding) (repo.Changes, error) {
	uncommitted, err := r.git.Diff(ctx, landing.Before.Head, landing.Before.Tree)
	if err != nil {
		return nil, err
	}
	committed, err := r.git.Diff(ctx, landing.Commit.From, landing.Commit.To)
	if err != nil {
		return nil, err
	}
	stillUncommitted, err := r.git.Diff(ctx, landing.Commit.To, landing.After.Tree)
	if err != nil {
		return nil, err
	}
	shared := uncommitted.Only(repo.Among(committed.Paths())).Without(r.files.Holds)
	return shared.Without(repo.Among(stillUncommitted.Paths())), nil
}

// checkWithoutNewChanges makes sure that a task which a person accepts does not depend on their uncommitted changes. It
// runs the checks without the uncommitted changes made since the loop began, and returns an error if they fail.
// Otherwise the tick would be committed without code that the task needs.
func (r *reviser) checkWithoutNewChanges(ctx context.Context, checkout loop.Checkpoint) error {
	if !r.state.MakesCommits() || checkout.Tree == checkout.Head {
		return nil
	}
	uncommitted, err := r.git.Diff(ctx, checkout.Head, checkout.Tree)
	if err != nil {
		return err
	}
	sinceStart, err := r.git.Diff(ctx, r.state.Origin.Tree, checkout.Tree)
	if err != nil {
		return err
	}
	fresh := uncommitted.Only(repo.Among(sinceStart.Paths())).Without(r.files.Holds)
	r.done.UsersFiles = fresh.Paths()
	if len(fresh) == 0 || r.ChecksInPlace {
		return nil
	}
	checkout.Tree, err = r.git.Trees().Apply(ctx, checkout.Tree, fresh.Reversed())
	if err != nil {
		return err
	}
	_, err = r.Check(ctx, checkout)
	if err == nil || ctx.Err() != nil {
		return err
	}
	return loop.Problemf("the checks pass only with your uncommitted changes to %s", loop.Abbreviate(fresh.Paths())).
		Fix("commit those, and then accept the task")
}

// refuseOverwriting returns an error if moving the branch would overwrite a file that the user has changed.
// moveAnyBranch checks that again later. This early check only spares the user a wait for the gates.
func refuseOverwriting(
	ctx context.Context, git *repo.Repo, branch string, move loop.Span, files protect.TaskFiles,
) error {
	if current, _ := git.Head().Read(ctx); current != branch {
		return nil
	}
	changes, err := git.Diff(ctx, move.From, move.To)
	if err != nil {
		return err
	}
	_, obstacles, err := git.Disk().Compare(ctx, changes.Without(files.Holds))
	if err != nil || len(obstacles) == 0 {
		return err
	}
	return loop.Problemf("%s", overwriting(obstacles)).Fix("commit, stash or move that first")
}

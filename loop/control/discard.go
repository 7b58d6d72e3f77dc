package control

import (
	"context"
	"os"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/filecopy"
	"ralph/loop/folder"
	"ralph/loop/protect"
	"ralph/loop/repo"
)

// Leftovers is what a loop that has ended still keeps in the project.
type Leftovers struct {
	// Refs holds the loop's branches and other refs.
	Refs []repo.Ref `json:"refs"`
	// Workspaces is the folder that holds the loop's copies of the project. It is empty if there are no copies.
	Workspaces string `json:"workspaces,omitempty"`
	// Unmerged lists the tasks whose work is only on the refs in Refs.
	Unmerged []string `json:"unmerged,omitempty"`
	// Staying lists the tasks whose work will stay on a branch of the user's, although ralph has reverted it. The
	// reverting commits are only on the loop's refs, so discarding the loop loses them.
	Staying []string `json:"staying,omitempty"`
	// Containers lists the containers of a sandboxed loop that hold no work.
	Containers []string `json:"containers,omitempty"`
	// Warnings says which containers stay, and why.
	Warnings []string `json:"warnings,omitempty"`
}

// IsEmpty reports whether there is nothing to discard.
func (left Leftovers) IsEmpty() bool {
	return len(left.Refs)+len(left.Containers) == 0 && left.Workspaces == ""
}

// Lines describes what [Loop.DiscardWork] would remove, in one line for each thing.
func (left Leftovers) Lines() []string {
	var lines []string
	for _, ref := range left.Refs {
		lines = append(lines, ref.String())
	}
	if left.Workspaces != "" {
		lines = append(lines, "the workspaces in "+left.Workspaces)
	}
	for _, name := range left.Containers {
		lines = append(lines, "the container "+name)
	}
	if len(left.Unmerged) > 0 {
		lines = append(lines, "with them, the only copy of the work on "+strings.Join(left.Unmerged, ", "))
	}
	if len(left.Staying) > 0 {
		lines = append(lines, "with them, the commit that takes back "+strings.Join(left.Staying, ", ")+
			", whose work then stays on your branch")
	}
	return lines
}

func errDiscarded(s loop.State) error {
	return loop.Problemf("loop %s was discarded", s.ID).Fix("start another with %s", loop.TermStart)
}

// Leftovers returns what [Loop.DiscardWork] would remove. It returns an error if the loop has not ended.
func (l *Loop) Leftovers(ctx context.Context) (Leftovers, error) {
	left := Leftovers{Refs: []repo.Ref{}}
	if err := refuseAgent(l.project, "discard work"); err != nil {
		return left, err
	}
	s, err := l.Status()
	if err != nil {
		return left, err
	}
	if s.Status.Live() {
		return left, loop.Problemf("loop %s has not ended", s.ID).Fix("end it first with %s", loop.TermCancel)
	}
	git, err := l.Repo(ctx)
	if err != nil {
		return left, err
	}
	if entries, _ := os.ReadDir(l.WorkspacesDir()); len(entries) > 0 {
		left.Workspaces = l.WorkspacesDir()
	}
	if left.Refs, err = refsOf(ctx, git, s); err != nil {
		return left, err
	}
	if s.Contract.Sandboxed && l.project.openContainers != nil {
		left.Containers, left.Warnings = spareContainers(ctx, l)
	}
	left.Unmerged, left.Staying, err = onlyOnOwnBranch(ctx, l, git, left.Refs)
	return left, err
}

// spareContainers lists the loop's containers that hold no work, with a warning for each other one. An engine that
// cannot be reached gives only a warning, so that the rest of the loop can be discarded without it.
func spareContainers(ctx context.Context, l *Loop) (spare, warnings []string) {
	var others []string
	containers, err := l.project.openContainers(ctx, l)
	if err == nil {
		defer containers.Close()
		spare, others, err = containers.LeftBy(ctx, l.ID)
	}
	if err != nil {
		return nil, []string{"Any containers of the loop stay, because they cannot be listed: " + Explain(err).Error()}
	}
	for _, name := range others {
		warnings = append(warnings, "The container "+name+" stays, because it may hold work that has not come back. "+
			"Get that with `docker cp`, or drop it with `ralph sandbox clean --force`.")
	}
	return spare, warnings
}

func removeContainers(ctx context.Context, l *Loop, names []string) error {
	if len(names) == 0 {
		return nil
	}
	containers, err := l.project.openContainers(ctx, l)
	if err != nil {
		return err
	}
	defer containers.Close()
	for _, name := range names {
		if err := containers.Remove(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// refsOf returns the refs to delete when a loop is discarded. It leaves out any ref that may hold the user's work. It
// returns an error if one of the loop's branches is checked out, or if someone else has added commits to the branch
// with the loop's work.
func refsOf(ctx context.Context, git *repo.Repo, s loop.State) ([]repo.Ref, error) {
	own := "refs/heads/ralph/" + s.ID
	patterns := []string{own, own + "-*", "refs/ralph/" + s.ID + "/", s.UncommittedRef()}
	if s.Contract.KeepsOwnBranch() && s.Branch != "" {
		patterns = append(patterns, "refs/heads/"+s.Branch)
	}
	refs, err := git.Refs().List(ctx, patterns...)
	refs = slices.DeleteFunc(refs, func(ref repo.Ref) bool { return mayHoldUsersWork(s, ref) })
	for _, ref := range refs {
		switch {
		case ref.IsCheckedOut:
			return nil, loop.Problemf("%s is checked out", ref).Fix("switch to another branch first")
		case ref.Name == "refs/heads/"+s.WorkBranch() && !git.History().Descends(ctx, s.Tree.Head, ref.Commit):
			return nil, loop.Problemf("%s has commits that the loop did not make", ref).
				Fix("delete or rename that branch with git first")
		}
	}
	return refs, err
}

// mayHoldUsersWork reports whether one of the loop's refs may hold the only copy of some work of the user's. Such refs
// store the user's uncommitted changes from the loop's start, and work that an agent or a rollback has removed.
func mayHoldUsersWork(s loop.State, ref repo.Ref) bool {
	name, _ := strings.CutPrefix(ref.Name, "refs/ralph/"+s.ID+"/")
	if name == "start" {
		return s.Origin.Tree != s.Origin.Head
	}
	kind, _, _ := strings.Cut(name, "-")
	return slices.Contains([]string{"discarded", "staged", "stash", "commits", "rewritten", "rollback"}, kind)
}

// onlyOnOwnBranch lists the tasks that would lose a commit if the loop's refs were deleted, because no branch of the
// user's has that commit. The tasks in `unmerged` would lose their work. The tasks in `staying` would lose the commit
// that reverts their work, so that work would stay on the user's branch.
func onlyOnOwnBranch(
	ctx context.Context, l *Loop, git *repo.Repo, refs []repo.Ref,
) (unmerged, staying []string, err error) {
	s, err := l.Status()
	if err != nil {
		return nil, nil, err
	}
	isWorkBranch := func(ref repo.Ref) bool { return ref.Name == "refs/heads/"+s.WorkBranch() }
	// If the loop's state says that its work was merged, trust that. Searching the user's branches for the loop's
	// commits could give the wrong answer, because a sandboxed loop's work may have been merged as different commits.
	isMerged := s.Unmerged == "" && (s.Contract.KeepsOwnBranch() || !slices.ContainsFunc(refs, isWorkBranch))
	if isMerged || s.Discarded {
		return nil, nil, nil
	}
	ledger, err := loop.ReadLedger(l.Events())
	if err != nil {
		return nil, nil, err
	}
	list, err := l.List(s)
	if err != nil {
		return nil, nil, err
	}
	isUsers := func(branch string) bool { return !loop.IsBranchOf(s.ID, branch) && branch != s.WorkBranch() }
	userHas := func(commit string) bool { return slices.ContainsFunc(git.Branches().Containing(ctx, commit), isUsers) }
	for _, task := range s.Tasks(list.Tasks) {
		work := ledger.Work(task.ID)
		if len(work.Landed) > 0 && !userHas(work.Landed[0].To) {
			unmerged = append(unmerged, task.ID)
		}
		if work.Revert != "" && userHas(work.TakenBack[0].To) && !userHas(work.Revert) {
			staying = append(staying, task.ID)
		}
	}
	return unmerged, staying, nil
}

// DiscardWork removes an ended loop's branches, refs and workspaces, and its containers that hold no work. It returns
// what it removed. The journal stays, and so do the files and refs in which ralph has saved something of the user's.
func (l *Loop) DiscardWork(ctx context.Context) (left Leftovers, err error) {
	err = l.project.withStartLock(ctx, false, func() error {
		if left, err = l.Leftovers(ctx); err != nil {
			return err
		}
		driving, err := l.tryToDrive(ctx)
		if err != nil {
			return err
		}
		defer driving.Close()
		return discard(context.WithoutCancel(ctx), driving, left)
	})
	return left, err
}

func discard(ctx context.Context, l *Loop, left Leftovers) error {
	s, err := l.Status()
	if err != nil {
		return err
	}
	git, err := l.Repo(ctx)
	if err != nil {
		return err
	}
	if err := untick(ctx, git, s.Contract.Goal, left.Unmerged); err != nil {
		return err
	}
	end := loop.End{Status: s.Status, Reason: s.Reason}
	if len(left.Unmerged) > 0 || s.Status != loop.StatusCompleted {
		end = loop.End{Status: loop.StatusStopped, Reason: "it was discarded"}
	}
	discarded := loop.Discard{Tasks: left.Unmerged, Staying: left.Staying}
	if _, err := l.Record(loop.Event{Discarded: &discarded}, loop.Event{Ended: &end}); err != nil {
		return err
	}
	for _, ref := range left.Refs {
		if err := git.Refs().Delete(ctx, ref.Name); err != nil {
			return err
		}
	}
	if err := filecopy.RemoveAll(l.WorkspacesDir()); err != nil {
		return err
	}
	return removeContainers(ctx, l, left.Containers)
}

// untick removes the ticks of the given tasks from the user's task list, if git does not track that list. ralph writes
// ticks into an untracked list as soon as work lands, even if that work is only on the loop's own branch.
func untick(ctx context.Context, git *repo.Repo, goal loop.Goal, ids []string) error {
	project := folder.Folder(git.Dir)
	before, err := protect.ReadTaskFiles(project, goal)
	if err != nil || goal.List == "" || git.Index().Tracks(ctx, goal.List) {
		return nil //nolint:nilerr // a list that is gone has no ticks
	}
	after, err := before.Remarked(loop.Done, loop.Open, ids)
	if err != nil {
		return err
	}
	return after.Write(project, after.Differing(before))
}

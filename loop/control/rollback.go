package control

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"ralph/loop"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/store"
	"ralph/loop/workspace/inplace"
	"ralph/loop/workspace/worktree"
)

// Rollback returns the work tree, the branch and the list's ticks to the end of an iteration. The loop must have ended.
// Iteration 0 is the loop's start, and a negative number means the iteration before the last.
func (l *Loop) Rollback(ctx context.Context, iteration int) (back loop.Rollback, err error) {
	err = l.project.withStartLock(ctx, false, func() error {
		// A rollback changes the user's own folder, whichever kind of workspace the loop had. So it is refused while a
		// live loop works in that folder.
		if err := l.project.CheckRoom(loop.Contract{Workspace: loop.InPlace}); err != nil {
			return err
		}
		driving, s, err := takeEnded(ctx, l)
		if err != nil {
			return err
		}
		defer driving.Close()
		if s.Contract.Sandboxed {
			return loop.Problemf("a sandboxed loop cannot be rolled back from here").
				Fix("use git on its branch, %s", s.Branch)
		}
		p, err := driving.parts(ctx, s)
		if err != nil {
			return err
		}
		back, err = rollBack(ctx, p, iteration)
		return err
	})
	return back, err
}

func rollBack(ctx context.Context, p *parts, iteration int) (loop.Rollback, error) {
	if err := p.queue.FollowAgain(ctx); err != nil {
		return loop.Rollback{}, err
	}
	s, err := p.loop.State()
	if iteration < 0 {
		iteration = max(s.Iteration-1, 0)
	}
	switch {
	case err != nil:
		return loop.Rollback{}, err
	case iteration > s.Iteration || !s.Baselined:
		return loop.Rollback{}, loop.Problemf("the loop has no iteration %d", iteration).
			Fix("name one from 0 to %d", s.Iteration)
	case s.Unmerged != "":
		return loop.Rollback{}, loop.Problemf("your branch lacks some of the loop's work").
			Fix("merge %s first, or use git on it", s.OwnBranch())
	}
	then, now, err := replayUpTo(p.loop, iteration)
	if err != nil {
		return loop.Rollback{}, err
	}
	if now.usersCommits > then.usersCommits {
		return loop.Rollback{}, errUsersCommits
	}
	back := loop.Rollback{Iteration: iteration, Tree: then.Tree, PromptDone: then.PromptDone}
	back.Pending, back.Provisional = then.Pending, then.Unticked()
	if then.HasJobInPlace() {
		back.Job = then.Workers[0].Job
	}
	back.Ticked = slices.Sorted(maps.Keys(then.ticked))
	landed := slices.Concat(slices.Sorted(maps.Keys(now.ticked)), now.Unticked())
	back.Tasks = slices.DeleteFunc(landed, func(id string) bool {
		return then.ticked[id] || slices.Contains(back.Provisional, id) && !now.ticked[id]
	})
	files, err := protect.ReadTaskFiles(p.project.Files(), s.Contract.Goal)
	if err != nil {
		return back, err
	}
	ref := p.loop.Ref("rollback-" + store.Now().Format("150405.000"))
	if err := returnTree(ctx, p, s, &back, now.usersEdits[len(then.usersEdits):], ref); err != nil {
		return back, err
	}
	if worktrees, ok := p.workspaces.(*worktree.Provider); ok {
		if back.Unfinished, err = worktrees.Rewind(ctx, then.State, ref); err != nil {
			return back, err
		}
	}
	return back, p.loop.WithFilesLock(func() error { return returnTicks(p, s, files, back) })
}

var errUsersCommits = loop.Problemf("the branch has moved since then, and a rollback would take your own commits too").
	Fix("use git revert")

// moment is a point in a loop's history.
type moment struct {
	loop.State
	// ticked holds the tasks that were ticked by then.
	ticked map[string]bool
	// usersCommits is the number of times that the user had moved the branch.
	usersCommits int
	// usersEdits has an item for each time that the user had changed files without committing them. The item holds the
	// trees from before and after the change.
	usersEdits []loop.Span
}

// replayUpTo replays the loop's journal. The result `then` describes the loop at the end of the given iteration, and
// `now` describes it after the latest event.
func replayUpTo(l *store.Loop, iteration int) (then, now moment, err error) {
	now.ticked = map[string]bool{}
	past := false
	for event, err := range l.Events() {
		if err != nil {
			return then, now, err
		}
		if isUsersCommit(now.State, event) {
			now.usersCommits++
		}
		if edits, found := usersEditsIn(now.State, event); found {
			now.usersEdits = append(now.usersEdits, edits)
		}
		now.State = now.Apply(event)
		var ticked []string
		switch {
		case event.Judged != nil:
			ticked, past = event.Judged.Ticked, past || event.Judged.Turn.Iteration > iteration
		case event.Checked != nil:
			ticked = event.Checked.Ticked
			for _, id := range event.Checked.Reopened() {
				delete(now.ticked, id)
			}
		case event.Settled != nil && event.Settled.Refusal == nil:
			delete(now.ticked, event.Settled.Errand.Task)
			if event.Settled.Errand.Kind == loop.AcceptTask {
				ticked = []string{event.Settled.Errand.Task}
			}
			past = past || now.Iteration >= iteration
		case event.RolledBack != nil:
			ticked = event.RolledBack.Ticked
			clear(now.ticked)
			past = past || now.Iteration == iteration
		case event.Shelved == nil:
			continue
		}
		for _, id := range ticked {
			now.ticked[id] = true
		}
		if !past {
			then = moment{now.State, maps.Clone(now.ticked), now.usersCommits, now.usersEdits}
		}
	}
	return then, now, nil
}

// isUsersCommit reports whether an event shows that a person has moved the loop's branch.
func isUsersCommit(s loop.State, e loop.Event) bool {
	switch {
	case !s.Baselined:
		return false
	case e.Continued != nil && e.Continued.Midway && !e.Continued.Merged:
		// A commit that appears while the loop runs counts as the user's only if ralph's runner drives the loop. With
		// another driver, ralph cannot tell the agent's commits from the user's, so a rollback may undo either.
		return s.Contract.Driver == loop.DriverRunner && e.Continued.Tree.Head != s.Tree.Head
	case e.Settled != nil:
		return e.Settled.Moved != nil && e.Settled.To != e.Settled.From
	case e.Continued != nil:
		return e.Continued.Tree.Head != s.Tree.Head
	}
	return e.Checked != nil && len(e.Checked.Ticked) == 0 && e.Checked.Tree.Head != s.Tree.Head
}

// usersEditsIn returns the trees from before and after a change that the user made while the loop was not running, if
// the event records such a change.
func usersEditsIn(s loop.State, e loop.Event) (edits loop.Span, found bool) {
	switch {
	case e.RolledBack != nil:
		edits = e.RolledBack.UsersEdits
	case e.Continued != nil && !e.Continued.Midway && s.Baselined:
		edits = loop.Span{From: s.Tree.Tree, To: e.Continued.Tree.Tree}
	}
	return edits, edits.To != "" && edits.To != edits.From
}

// returnTree puts the project's branch and files back to the checkpoint back.Tree. It keeps the user's changes that the
// parameter `edits` lists, and those made since the loop ended. It saves what it undoes under the given ref.
func returnTree(ctx context.Context, p *parts, s loop.State, back *loop.Rollback, edits []loop.Span, ref string) error {
	if inplace.CheckBranch(s, p.git.Head().Branch(ctx)) != nil {
		return loop.Problemf("the loop's work is on %s, which is not checked out", cmp.Or(s.Branch, "a detached head")).
			Fix("switch to it first")
	}
	now, err := p.project.Capture(ctx)
	if err != nil {
		return err
	}
	if now.Head != s.Tree.Head {
		return errUsersCommits
	}
	if back.Commits, err = commitsToTake(ctx, p, back.Tree.Head, now.Head); err != nil {
		return err
	}
	back.UsersEdits = loop.Span{From: s.Tree.Tree, To: now.Tree}
	edits = append(edits, back.UsersEdits)
	points := []*loop.Checkpoint{&back.Tree}
	if back.Job.Task != "" {
		points = append(points, &back.Job.Base, &back.Job.Safe)
	}
	for _, point := range points {
		if point.Tree, err = withEdits(ctx, p.git, point.Tree, edits); err != nil {
			return err
		}
		if now.Submodules != s.Tree.Submodules {
			point.Submodules = now.Submodules
		}
		// If the user has changed the index since the loop ended, what they have staged stays staged after the
		// rollback.
		if now.Index != s.Tree.Index {
			if point.Index, err = p.git.Trees().Restage(ctx, now.Checkpoint, point.Head); err != nil {
				return err
			}
		}
	}
	taken, err := p.project.Restore(ctx, back.Tree, ref, "undone by a rollback")
	if len(taken) > 0 || now.Head != back.Tree.Head {
		back.Ref = ref
	}
	return err
}

// withEdits applies a series of changes to a tree, and returns the result. Each changed file is replaced as a whole.
func withEdits(ctx context.Context, git *repo.Repo, tree string, edits []loop.Span) (string, error) {
	for _, edit := range edits {
		changes, err := git.Diff(ctx, edit.From, edit.To)
		if err != nil {
			return "", err
		}
		if tree, err = git.Trees().Overlay(ctx, tree, edit.To, repo.Among(changes.Paths())); err != nil {
			return "", err
		}
	}
	return tree, nil
}

// commitsToTake returns the subject lines of the commits that a rollback from the commit `head` to the commit `earlier`
// takes off the branch. It returns an error if another loop has landed one of those commits.
func commitsToTake(ctx context.Context, p *parts, earlier, head string) ([]string, error) {
	commits, err := p.git.History().Between(ctx, earlier, head)
	if err != nil {
		return nil, err
	}
	other, found := p.loop.Project.Latest(func(s loop.State) bool {
		return s.ID != p.loop.ID && s.Tree.Head != s.Origin.Head && slices.Contains(commits, s.Tree.Head)
	})
	if found {
		return nil, loop.Problemf("a rollback would take the commits of loop %s too", other.ID).Fix("use git revert")
	}
	var subjects []string
	for _, id := range commits {
		commit, err := p.git.Commits().Read(ctx, id)
		if err != nil {
			return nil, err
		}
		subjects = append(subjects, loop.Headline(commit.Message))
	}
	return subjects, nil
}

// returnTicks gives the list the ticks that it had at the iteration to which the loop is rolled back, and records the
// rollback. The parameter `found` holds the task files as they were just before the rollback.
func returnTicks(p *parts, s loop.State, found protect.TaskFiles, back loop.Rollback) error {
	files, err := found.Remarked(loop.Open, loop.Done, back.Ticked)
	if err != nil {
		return err
	}
	if files, err = files.Remarked(loop.Done, loop.Open, back.Tasks); err != nil {
		return err
	}
	pins, err := p.trusted.Store(s.Pins, files, protect.TaskFiles{})
	if err != nil {
		return err
	}
	pins.Shown = ""
	if err := files.Write(p.project.Files(), files.Differing(found)); err != nil {
		return err
	}
	return p.trusted.Record(loop.Event{RolledBack: &back}, loop.Event{Pinned: &pins})
}

package control

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"ralph/loop"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/workspace/inplace"
	"ralph/loop/workspace/worktree"
)

// maxLookBack is how many of a project's latest loops ralph looks through, for example to find an earlier loop with the
// same goal.
const maxLookBack = 20

// predecessor returns the latest loop on a goal, with its status. If there is none, it returns nil and the zero state.
func (p *Project) predecessor(goal loop.Goal) (*Loop, loop.State) {
	for from := range p.predecessors(goal) {
		if s, err := from.earlier.Status(); err == nil {
			return from.earlier, s
		}
	}
	return nil, loop.State{}
}

// predecessors yields the project's recent loops on a goal, the latest first.
func (p *Project) predecessors(goal loop.Goal) iter.Seq[inheritance] {
	return func(yield func(inheritance) bool) {
		ids := p.IDs()
		for _, id := range ids[:min(len(ids), maxLookBack)] {
			l := p.newLoop(p.Unshared(id))
			s, err := l.State()
			// Goal.Follow is left out of the comparison, because waiting for new tasks does not change the work.
			goal.Follow = s.Contract.Goal.Follow
			isSameImport := loop.IsImported(goal.List) && s.Contract.Goal.List == goal.List
			isSame := err == nil && (s.Contract.Goal == goal || isSameImport)
			if isSame && !yield(inheritance{l, s}) {
				return
			}
		}
	}
}

// inheritance is an earlier loop on the same goal, from which a new loop takes over what was left undone.
type inheritance struct {
	earlier *Loop
	state   loop.State
}

// handTo copies what the earlier loop left undone into `start`, the first event of the new loop. If `fresh` is set, it
// copies only an unfinished job whose files are in the project's own folder.
func (from inheritance) handTo(
	ctx context.Context, l *Loop, start *loop.Start, files protect.TaskFiles, fresh bool,
) error {
	s := from.state
	if !fresh {
		start.Pending = from.pending(files)
		start.Aside = slices.DeleteFunc(slices.Clone(s.Aside), func(aside loop.Aside) bool {
			task, _ := loop.Find(files.List.Tasks, aside.Task)
			wasReopened := aside.Marked && task.Mark != loop.Blocked
			wasClosed := !aside.Marked && task.Mark != loop.Open
			return !aside.Is(task) || wasReopened || wasClosed
		})
	}
	git, err := l.Repo(ctx)
	if err != nil {
		return err
	}
	if start.Contract.InWorktrees() {
		if !fresh {
			from.copyTaskBranches(ctx, git, l.ID, files)
		}
		return nil
	}
	job := from.jobInPlace(ctx, git)
	task, listed := loop.Find(files.List.Tasks, job.Task)
	if !listed && !loop.IsSynthetic(job.Task) {
		return nil
	}
	if listed && task.Title != job.Title {
		job.Title, job.Tried, job.Objections = task.Title, nil, ""
	}
	// The new loop also inherits the earlier loop's list of paths that never count as an agent's work. That keeps
	// ignored files out of the commit, even if the unfinished job has changed .gitignore.
	excluded, _ := from.earlier.trusted.Excluded(s)
	start.Job = job
	start.Pins.Apart, err = l.trusted.StoreExcluded(excluded)
	return err
}

// pending returns the earlier loop's pending tasks that are still open and unchanged in the new list. It returns none
// if the earlier loop made no commits, because ralph could then not check that their work is still on the branch.
func (from inheritance) pending(files protect.TaskFiles) []loop.Pending {
	s := from.state
	if !s.Contract.SCM.Commit {
		return nil
	}
	earlier, err := from.earlier.trusted.List(s)
	if err != nil {
		return nil
	}
	var kept []loop.Pending
	for _, pending := range s.Pending {
		// A journal from an older version of ralph may record only the pending task's id. So the task's checksum and
		// commit are filled in if they are missing.
		pending.Sum = cmp.Or(pending.Sum, s.Task(earlier.Tasks, pending.Task).Sum())
		pending.Commit = cmp.Or(pending.Commit, s.Tree.Head)
		if task := s.Task(files.List.Tasks, pending.Task); task.Mark == loop.Open && pending.Is(task) {
			kept = append(kept, pending)
		}
	}
	return kept
}

// feedback returns what a person has told the earlier loop about its tasks. It leaves out the tasks that are done or
// whose title has changed, and returns nil if the earlier loop completed.
func (from inheritance) feedback(files protect.TaskFiles) []loop.Feedback {
	s := from.state
	earlier, err := from.earlier.trusted.List(s)
	if err != nil || s.Status == loop.StatusCompleted {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.Feedback), func(f loop.Feedback) bool {
		task := s.Task(files.List.Tasks, f.Task)
		return task.Mark == loop.Done || task.Title != s.Task(earlier.Tasks, f.Task).Title
	})
}

// copyTaskBranches lets a new loop go on from the work that an earlier one has put on its tasks' branches.
func (from inheritance) copyTaskBranches(ctx context.Context, git *repo.Repo, id string, files protect.TaskFiles) {
	for _, w := range from.state.Workers {
		old := worktree.BranchOf(from.state.ID, w.Job.Task)
		task := from.state.Task(files.List.Tasks, w.Job.Task)
		isSame := w.Job.Task != "" && (w.Job.Task == loop.ReviewTask || task.Title == w.Job.Title)
		if !isSame {
			continue
		}
		if err := git.Branches().Move(ctx, worktree.BranchOf(id, w.Job.Task), "refs/heads/"+old); err == nil {
			git.Branches().Delete(ctx, old)
		}
	}
}

// jobInPlace returns the earlier loop's unfinished job in the project's folder, with its counts of failures reset. The
// next loop must take that job over. Otherwise the job's files would count as the user's own changes, and would be
// neither committed nor shown to the critic.
func (from inheritance) jobInPlace(ctx context.Context, git *repo.Repo) loop.Job {
	s := from.state
	if !s.HasJobInPlace() {
		return loop.Job{}
	}
	project, err := inplace.Open(ctx, from.earlier.Loop, from.earlier.trusted)
	if err != nil {
		return loop.Job{}
	}
	now, err := project.Capture(ctx)
	if err != nil {
		return loop.Job{}
	}
	handover, err := inplace.AcceptUserEdits(ctx, git, s, now.Checkpoint)
	if err != nil {
		// The earlier loop's job cannot be taken over, probably because git has pruned its trees. The new loop then
		// starts without a job.
		return loop.Job{}
	}
	job := s.Workers[0].Job
	job.Bounds = handover.Job
	if job.Task == loop.ReviewTask {
		job = s.Workers[0].Parked
		job.Bounds = handover.Parked
	}
	job.Iterations, job.Streak, job.Rejections, job.Last = 0, 0, 0, nil
	return job
}

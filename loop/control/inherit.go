package control

import (
	"cmp"
	"context"
	"slices"

	"ralph/loop"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/workspace/inplace"
	"ralph/loop/workspace/worktree"
)

// maxLookBack is how many earlier loops a new one searches for one with its goal.
const maxLookBack = 20

// predecessor returns the latest loop on a goal with its status, or nil and the zero state.
func (p *Project) predecessor(goal loop.Goal) (*Loop, loop.State) {
	ids := p.IDs()
	for _, id := range ids[:min(len(ids), maxLookBack)] {
		l := p.newLoop(p.Unshared(id))
		s, err := l.State()
		goal.Follow = s.Contract.Goal.Follow // the work is the same either way
		isSameImport := loop.IsImported(goal.List) && s.Contract.Goal.List == goal.List
		if err != nil || s.Contract.Goal != goal && !isSameImport {
			continue
		}
		if s, err := l.Status(); err == nil {
			return l, s
		}
	}
	return nil, loop.State{}
}

// inheritance is what the last loop on the same goal left undone.
type inheritance struct {
	earlier *Loop
	state   loop.State
}

// handTo adds the inheritance to the start of a new loop. A fresh one gets only the unfinished work.
func (from inheritance) handTo(ctx context.Context, l *Loop, start *loop.Start, files protect.TaskFiles, fresh bool) error {
	s := from.state
	if !fresh {
		start.Pending = from.pending(files)
		start.Aside = slices.DeleteFunc(slices.Clone(s.Aside), func(aside loop.Aside) bool {
			task, _ := loop.Find(files.List.Tasks, aside.Task)
			return !aside.Is(task) || aside.Marked && task.Mark != loop.Blocked || !aside.Marked && task.Mark != loop.Open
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
	// What was ignored before that job began stays out of its commit, whatever it has done to .gitignore.
	excluded, _ := from.earlier.trusted.Excluded(s)
	start.Job = job
	start.Pins.Apart, err = l.trusted.StoreExcluded(excluded)
	return err
}

// pending returns the earlier loop's landed and unticked work on tasks that are still open and the same.
// The baseline then makes sure that its commits are still on the branch. Work that is in no commit is not taken on trust.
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
		// A loop of format 1 may have recorded nothing but the task's id.
		pending.Sum = cmp.Or(pending.Sum, s.Task(earlier.Tasks, pending.Task).Sum())
		pending.Commit = cmp.Or(pending.Commit, s.Tree.Head)
		if task := s.Task(files.List.Tasks, pending.Task); task.Mark == loop.Open && pending.Is(task) {
			kept = append(kept, pending)
		}
	}
	return kept
}

// feedback returns what a person has said about the tasks that are still to be done, and are still the same.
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
		isSame := w.Job.Task != "" && (w.Job.Task == loop.ReviewTask || from.state.Task(files.List.Tasks, w.Job.Task).Title == w.Job.Title)
		if isSame && git.Branches().Move(ctx, worktree.BranchOf(id, w.Job.Task), "refs/heads/"+old) == nil {
			git.Branches().Delete(ctx, old)
		}
	}
}

// jobInPlace returns the job that the loop left in the project's folder, with a clean record. If the next loop did
// not take it over, its files would pass for the user's own, stay out of the commit, and escape the critic.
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
	if err != nil { // its trees have been pruned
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

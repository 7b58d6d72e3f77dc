package worktree

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"ralph/loop"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/store"
	"ralph/loop/workspace"
)

// Provider gives each worker its own copy of the project. A worker uses the same copy for all its tasks.
type Provider struct {
	loop    *store.Loop
	trusted *protect.Trusted
	sandbox workspace.Sandbox
	// creating is a semaphore that limits how many copies are made at once. Making a copy needs a list of all ignored
	// files in memory.
	creating chan struct{}

	mu     sync.Mutex
	copies map[int]*Copy
}

// NewProvider returns the provider of a loop that works in worktrees. If sandbox is nil, programs run on this machine.
func NewProvider(l *store.Loop, trusted *protect.Trusted, sandbox workspace.Sandbox) *Provider {
	return &Provider{
		loop:     l,
		trusted:  trusted,
		sandbox:  sandbox,
		creating: make(chan struct{}, 4),
		copies:   map[int]*Copy{},
	}
}

// copyOf returns a worker's copy. If the copy has a container, it first fetches the files that programs have written
// there.
func (p *Provider) copyOf(ctx context.Context, worker int) (*Copy, error) {
	c, err := p.open(ctx, worker)
	if err != nil {
		return nil, err
	}
	return c, c.machine.Fetch(ctx)
}

// Last returns the copy in which a worker has last worked, or nil if it has none.
func (p *Provider) Last(ctx context.Context, worker int) (*Copy, error) {
	c, err := p.copyOf(ctx, worker)
	if err != nil || c.record.At == nil {
		return nil, err
	}
	return c, nil
}

func (p *Provider) open(ctx context.Context, worker int) (*Copy, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.copies[worker] == nil {
		c, err := Open(ctx, Spec{
			Loop: p.loop, Trusted: p.trusted, Sandbox: p.sandbox,
			Name: strconv.Itoa(worker + 1), Worker: worker, HasAgent: true,
		})
		if err != nil {
			return nil, err
		}
		p.copies[worker] = c
	}
	return p.copies[worker], nil
}

// Open returns a worker's copy, ready for the worker's task. The copy holds the tree that the task starts from, with
// any earlier work on the task that ralph has saved.
func (p *Provider) Open(ctx context.Context, worker int) (workspace.Workspace, error) {
	s, err := p.loop.State()
	if err != nil {
		return nil, err
	}
	job := s.Workers[worker].Job
	c, err := p.copyOf(ctx, worker)
	if err == nil && s.Workers[worker].Working() {
		err = p.holdForTurn(ctx, s, c)
	}
	if err != nil || c.record.holds(job) {
		return c, err
	}
	project, err := p.loop.Repo(ctx)
	if err != nil {
		return nil, err
	}

	resumed := project.Refs().Resolve(ctx, p.branchRef(job)) != ""
	isNew := c.record.isFresh()
	if err := p.fill(ctx, project, c, job, resumed); err != nil {
		return nil, err
	}
	failure, err := c.Install(ctx, workspace.ForBase)
	if err != nil {
		return nil, err
	}
	// A failed set-up command is an error only if the copy has no work in it yet. If an agent's earlier work has broken
	// the command, the agent gets a chance to fix it.
	if failure != nil && c.record.At.Tree == job.Base.Tree {
		return nil, workspace.SetupFailed(p.loop, *failure)
	}
	if err := p.trusted.GiveTo(worker, c.Folder); err != nil {
		return nil, err
	}
	if isNew {
		c.record.Unused = false
		// ralph assumes that an agent wrote any file that is newer than the copy's Ready time. So that time is set
		// again now, to exclude the files that installing the dependencies has just written.
		c.record.Ready = time.Now()
	}
	c.record.Job = &jobLabel{Task: job.Task, Base: job.Base, Since: job.Since, Resumed: resumed}
	c.scan = nil
	return c, c.save()
}

// holdForTurn reserves a copy's container for an agent's turn. If the container has been replaced, it lacks any
// dependencies that the task has added so far. holdForTurn then saves the task's work on its branch, which makes
// [Provider.Open] set the copy up again and install those dependencies.
func (p *Provider) holdForTurn(ctx context.Context, s loop.State, c *Copy) error {
	isNew, err := c.hold(ctx, s)
	if err != nil || !isNew || !c.record.holds(s.Workers[c.spec.Worker].Job) {
		return err
	}
	work, err := c.Capture(ctx)
	if err != nil {
		return err
	}
	changed, err := c.manifestsChanged(ctx, work.Tree)
	if err != nil || !changed {
		return err
	}
	_, err = p.StashWork(ctx, c.spec.Worker)
	return err
}

// fill resets the copy c to the files on which a job continues. Normally these are the job's base, plus the work saved
// on the task's branch if `resumed` is true. But if ralph has moved the job's work onto a newer tree in order to land
// it, the copy gets that version of the work.
func (p *Provider) fill(ctx context.Context, project *repo.Repo, c *Copy, job loop.Job, resumed bool) error {
	if !c.record.isReady() {
		p.creating <- struct{}{}
		defer func() { <-p.creating }()
	}
	if work, moved := c.record.movedWork(job); moved {
		return c.Reset(ctx, work)
	}
	if !resumed {
		return c.Reset(ctx, job.Base)
	}
	change, err := readBranch(ctx, project, p.branchRef(job))
	if err != nil {
		return err
	}
	// The saved work is merged onto the job's base, and the list of conflicts is ignored. Conflicts stay in the files
	// as markers, and a claim is refused until the agent has resolved them.
	merged, _, err := workspace.Move(ctx, project, c, change, job.Base)
	if err != nil {
		return err
	}
	if change.Work.Submodules != "" {
		merged.Submodules = change.Work.Submodules
	}
	return c.Reset(ctx, merged)
}

// Collect stores the files in a worker's copy as a checkpoint. The result has an objection if the job has written
// something that no commit can hold, such as a nested repository or a huge file.
func (p *Provider) Collect(ctx context.Context, worker int) (workspace.Work, error) {
	s, err := p.loop.State()
	if err != nil {
		return workspace.Work{}, err
	}
	c, err := p.copyOf(ctx, worker)
	if err != nil {
		return workspace.Work{}, err
	}
	snapshot, err := c.Capture(ctx)
	work := workspace.Work{Snapshot: snapshot, Resumed: c.record.Job != nil && c.record.Job.Resumed}
	if names := workspace.WrittenSince(c.Folder, snapshot.Unstorable, s.Workers[worker].Job.Since); len(names) > 0 {
		work.Objection.Reason = "no commit can hold " + loop.Abbreviate(names)
		work.Objection.Advice = "Remove a nested repository's .git, and ignore or delete a file over 100 MiB."
	}
	return work, err
}

// StashWork saves the work in a worker's copy as a commit on its task's branch.
func (p *Provider) StashWork(ctx context.Context, worker int) (loop.Shelf, error) {
	s, err := p.loop.State()
	if err != nil {
		return loop.Shelf{}, err
	}
	job := s.Workers[worker].Job
	shelf := loop.Shelf{Worker: worker, Task: job.Task, Tree: s.Tree}
	c, err := p.copyOf(ctx, worker)
	if err != nil {
		return shelf, err
	}
	project, err := p.loop.Repo(ctx)
	if err != nil {
		return shelf, err
	}
	branch := p.branchRef(job)
	work, found := c.record.movedWork(job)
	if c.record.holds(job) {
		snapshot, err := c.Capture(ctx)
		if err != nil {
			return shelf, err
		}
		work, found = snapshot.Checkpoint, true
	}
	if found {
		if err := p.writeBranch(ctx, project, job, work); err != nil {
			return shelf, err
		}
	}
	if project.Refs().Resolve(ctx, branch) != "" {
		shelf.Ref = branch
	}
	if !found {
		return shelf, nil
	}
	c.record.Job = &jobLabel{Task: job.Task, Stashed: true}
	return shelf, c.save()
}

// Close puts each worker's unfinished work on its task's branch, and deletes the copies.
func (p *Provider) Close(ctx context.Context, _ time.Time) error {
	s, err := p.loop.State()
	if err != nil {
		return err
	}
	if err := p.closeLinkedWorktrees(ctx, s); err != nil {
		return err
	}
	for worker, w := range s.Workers {
		c, err := p.copyOf(ctx, worker)
		if err != nil {
			return err
		}
		if w.Job.Task != "" {
			if err := p.stashUnfinished(ctx, c, worker, w); err != nil {
				return err
			}
		}
		if err := c.Close(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (p *Provider) stashUnfinished(ctx context.Context, c *Copy, worker int, w loop.Worker) error {
	if w.Working() && c.record.holds(w.Job) {
		if err := (protect.Guard{Trusted: p.trusted, Tree: c.Folder, Worker: worker}).AfterTurn(); err != nil {
			return err
		}
	}
	shelf, err := p.StashWork(ctx, worker)
	if shelf.Ref != "" {
		p.keepAsUncommitted(ctx, shelf.Ref)
		branch := strings.TrimPrefix(shelf.Ref, branchPrefix)
		text := fmt.Sprintf("The unfinished work on %q is kept on the branch %s", w.Job.Title, branch)
		p.loop.Note(loop.Note{Text: text, Warning: true, Task: w.Job.Task})
	}
	return err
}

// keepAsUncommitted points the ref [loop.State.UncommittedRef] at the given branch, which holds a task's unfinished
// work. The manual tells the user of a sandboxed loop to look for such work under that ref. It does nothing unless the
// loop is sandboxed and has only one worker.
func (p *Provider) keepAsUncommitted(ctx context.Context, branch string) {
	s, err := p.loop.State()
	if err != nil || !s.Contract.KeepsOwnBranch() || len(s.Workers) > 1 {
		return
	}
	if git, err := p.loop.Repo(ctx); err == nil {
		// An error in writing this ref is ignored, because the task's branch has the same work.
		_ = git.Refs().Keep(ctx, s.UncommittedRef(), repo.Clean(git.Refs().Resolve(ctx, branch)), "unfinished work")
	}
}

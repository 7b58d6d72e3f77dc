package worktree

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"ralph/loop"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/store"
	"ralph/loop/workspace"
)

// Provider gives each worker a copy of the project, which it keeps from task to task.
type Provider struct {
	loop    *store.Loop
	trusted *protect.Trusted
	sandbox workspace.Sandbox
	// making bounds how many copies are made at once, since each lists all the ignored files in memory.
	making chan struct{}

	mu     sync.Mutex
	copies map[int]*Copy
}

// NewProvider returns the provider of a loop that works in worktrees. Sandbox is as in [Spec].
func NewProvider(l *store.Loop, trusted *protect.Trusted, sandbox workspace.Sandbox) *Provider {
	return &Provider{loop: l, trusted: trusted, sandbox: sandbox, making: make(chan struct{}, 4), copies: map[int]*Copy{}}
}

// jobLabel names the task whose work a copy holds, and the tree on which that work stands.
type jobLabel struct {
	Task string          `json:"task"`
	Base loop.Checkpoint `json:"base"`
	// Resumed says that the task had a branch when the copy was filled.
	Resumed bool `json:"resumed,omitempty"`
	// Stashed says that the work has been put on that branch since, so that the branch is the place to go on from.
	Stashed bool `json:"stashed,omitempty"`
}

// holds reports whether the copy's files are the job's work as it stands.
func (c *Copy) holds(job loop.Job) bool {
	label := c.record.Job
	return label != nil && !label.Stashed && label.Task == job.Task && label.Base == job.Base
}

// isFresh reports whether the copy has yet to get its first job.
func (c *Copy) isFresh() bool { return !c.exists() || c.record.Unused }

// movedWork returns the job's work if it has been moved onto a newer tree since the copy held it.
func (c *Copy) movedWork(job loop.Job) (loop.Checkpoint, bool) {
	// A copy that was closed or stashed has put later work on the task's branch.
	isStashed := c.isFresh() || c.record.Job != nil && c.record.Job.Stashed && c.record.Job.Task == job.Task
	if job.Last == nil || job.Last.Onto == nil || c.holds(job) || isStashed {
		return loop.Checkpoint{}, false
	}
	return job.Last.Tree, true
}

// copyOf returns a worker's copy, with all that its programs have written.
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
			Loop: p.loop, Trusted: p.trusted, Sandbox: p.sandbox, Name: strconv.Itoa(worker + 1), Worker: worker, HasAgent: true,
		})
		if err != nil {
			return nil, err
		}
		p.copies[worker] = c
	}
	return p.copies[worker], nil
}

// Prepare makes the copies of the first few workers, one after another, while the loop does something else.
// Stop waits for the one that is being made. If one fails, it is made again when it is opened.
func (p *Provider) Prepare(ctx context.Context, workers int, at loop.Checkpoint) (stop func()) {
	var making sync.WaitGroup
	var isStopped atomic.Bool
	making.Go(func() {
		for worker := 0; worker < workers && !isStopped.Load(); worker++ {
			if c, err := p.open(ctx, worker); err == nil && !c.exists() && c.Reset(ctx, at) == nil {
				c.record.Unused, c.record.InstalledFor = true, at.Tree
				_ = c.save() // Open saves it again
			}
		}
	})
	return func() {
		isStopped.Store(true)
		making.Wait()
	}
}

// Open returns a worker's copy, with the tree that its task starts from and any work on it that was put away.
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
	if err != nil || c.holds(job) {
		return c, err
	}
	project, err := p.loop.Repo(ctx)
	if err != nil {
		return nil, err
	}
	resumed, isNew := project.Refs().Resolve(ctx, branchPrefix+BranchOf(p.loop.ID, job.Task)) != "", c.isFresh()
	if err := p.fill(ctx, project, c, job, resumed); err != nil {
		return nil, err
	}
	failure, err := c.Install(ctx, workspace.ForBase)
	if err != nil {
		return nil, err
	}
	// An agent may have broken the set-up with its own work, and must then get the chance to mend it.
	if failure != nil && c.record.At.Tree == job.Base.Tree {
		return nil, workspace.SetupFailed(p.loop, *failure)
	}
	if err := p.trusted.GiveTo(worker, c.Folder); err != nil {
		return nil, err
	}
	if isNew {
		c.record.Unused = false
		c.record.Ready = time.Now() // what the set-up has written is no agent's
	}
	c.record.Job, c.scan = &jobLabel{Task: job.Task, Base: job.Base, Resumed: resumed}, nil
	return c, c.save()
}

// holdForTurn keeps a copy's machine for an agent's turn. A new one lacks the dependencies that the work so far has
// changed. That work is then put away, so that it is filled in and installed as after a restart.
func (p *Provider) holdForTurn(ctx context.Context, s loop.State, c *Copy) error {
	isNew, err := c.hold(ctx, s)
	if err != nil || !isNew || !c.holds(s.Workers[c.spec.Worker].Job) {
		return err
	}
	work, err := c.Capture(ctx)
	if err != nil {
		return err
	}
	if changed, err := c.manifestsChanged(ctx, work.Tree); err != nil || !changed {
		return err
	}
	_, err = p.StashWork(ctx, c.spec.Worker)
	return err
}

// fill makes a copy hold a job.
func (p *Provider) fill(ctx context.Context, project *repo.Repo, c *Copy, job loop.Job, resumed bool) error {
	if !c.exists() {
		p.making <- struct{}{}
		defer func() { <-p.making }()
	}
	if work, moved := c.movedWork(job); moved {
		return c.Reset(ctx, work)
	}
	if !resumed {
		return c.Reset(ctx, job.Base)
	}
	change, err := readBranch(ctx, project, branchPrefix+BranchOf(p.loop.ID, job.Task))
	if err != nil {
		return err
	}
	// Conflicts stay in the files as markers, which no claim gets past.
	merged, _, err := workspace.Move(ctx, project, c, change, job.Base)
	if err != nil {
		return err
	}
	if change.Work.Submodules != "" {
		merged.Submodules = change.Work.Submodules
	}
	return c.Reset(ctx, merged)
}

// Collect captures a worker's copy.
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
		work.Objection = "No commit can hold " + loop.Abbreviate(names) +
			". Remove a nested repository's .git, and ignore or delete a file over 100 MiB."
	}
	return work, err
}

// StashWork keeps the work in a worker's copy on its task's branch.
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
	branch := branchPrefix + BranchOf(p.loop.ID, job.Task)
	work, found := c.movedWork(job)
	if c.holds(job) {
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
			if err := p.putAway(ctx, c, worker, w); err != nil {
				return err
			}
		}
		if err := c.Close(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (p *Provider) putAway(ctx context.Context, c *Copy, worker int, w loop.Worker) error {
	if w.Working() && c.holds(w.Job) {
		if err := (protect.Guard{Trusted: p.trusted, Tree: c.Folder, Worker: worker}).AfterTurn(); err != nil {
			return err
		}
	}
	shelf, err := p.StashWork(ctx, worker)
	if shelf.Ref != "" {
		p.keepAsUncommitted(ctx, shelf.Ref)
		text := fmt.Sprintf("The unfinished work on %q is kept on the branch %s", w.Job.Title, shelf.Ref[len(branchPrefix):])
		p.loop.Note(loop.Note{Text: text, Warning: true, Task: w.Job.Task})
	}
	return err
}

// keepAsUncommitted gives the unfinished work of a sandboxed loop with one worker the name that the manual promises.
func (p *Provider) keepAsUncommitted(ctx context.Context, branch string) {
	s, err := p.loop.State()
	if err != nil || !s.Contract.KeepsOwnBranch() || len(s.Workers) > 1 {
		return
	}
	if git, err := p.loop.Repo(ctx); err == nil {
		_ = git.Refs().Keep(ctx, s.UncommittedRef(), repo.Clean(git.Refs().Resolve(ctx, branch)), "unfinished work") // the branch has it too
	}
}

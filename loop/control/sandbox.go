package control

import (
	"context"
	"time"

	"ralph/loop"
	"ralph/loop/workspace"
	"ralph/loop/workspace/worktree"
)

// reachesWorkspaces reports whether this process may touch the loop's workspaces. For a sandboxed loop, it may only if
// it has the sandbox open. Otherwise it could miss work that is still in a container, or run git with settings that the
// agent has written and so run the agent's code.
func (l *Loop) reachesWorkspaces(s loop.State) bool { return !s.Contract.Sandboxed || l.HasSandbox() }

// HasSandbox reports whether [Loop.UseSandbox] has given the loop a sandbox.
func (l *Loop) HasSandbox() bool { return l.sandbox != nil }

// UseSandbox gives a sandboxed loop the sandbox in which its programs run. A driver calls it before taking any step. If
// the loop is being resumed, UseSandbox also accepts the edits that the user has made since it ended.
//
// Set `crashed` if the previous ralph process died while an agent was at work. UseSandbox then first saves that agent's
// unfinished work.
func (l *Loop) UseSandbox(ctx context.Context, sandbox workspace.Sandbox, crashed bool) error {
	s, err := l.State()
	if err != nil {
		return err
	}
	if s.Contract.Workspace == "" {
		if s, err = nameWorkspace(ctx, l, s, sandbox.Shared() != nil); err != nil {
			return err
		}
	}
	if sandbox.Shared() != nil {
		if err := distrustProject(ctx, l); err != nil {
			return err
		}
	}
	l.sandbox, l.built = sandbox, nil
	if !l.restarted && !l.onErrand {
		return nil
	}
	p, err := l.parts(ctx, s)
	if err != nil {
		return err
	}
	if crashed {
		p.project.ClearDebris(s, time.Now())
		if err := p.queue.FinishLandings(ctx); err != nil {
			return err
		}
		if err := p.workspaces.Close(ctx, time.Time{}); err != nil {
			return err
		}
	}
	if l.onErrand {
		return nil
	}
	return acceptUserEdits(ctx, p)
}

// distrustProject keeps git on the host from running filter programs on a project that a container can write to. The
// filters git-lfs and git-crypt stay allowed, because they run none of the project's code.
func distrustProject(ctx context.Context, l *Loop) error {
	git, err := l.Repo(ctx)
	if err != nil {
		return err
	}
	return git.DistrustFiles("git-lfs", "git-crypt")
}

// nameWorkspace upgrades a sandboxed loop whose journal is too old to name the kind of workspace. It works out the
// kind, and records it. If the loop's single worker worked directly in a clone of the project, nameWorkspace also moves
// the unfinished work to its task's branch.
func nameWorkspace(ctx context.Context, l *Loop, s loop.State, isShared bool) (loop.State, error) {
	first := s.Workers[0]
	handover := loop.Handover{Midway: true, Workspace: loop.Container, Tree: s.Tree}
	switch {
	case s.Contract.Goal.Preset.WritesDocument(), isShared && len(s.Workers) == 1:
		handover.Workspace, handover.Job, handover.Parked = loop.InPlace, first.Job.Bounds, first.Parked.Bounds
	case isShared:
		handover.Workspace = loop.Worktree
	case s.HasJobInPlace():
		job := first.Job
		if first.Parked.Task != "" {
			job = first.Parked
		}
		if err := worktree.NewProvider(l.Loop, l.trusted, workspace.Absent{}).Adopt(ctx, job, s.Tree); err != nil {
			return s, err
		}
		handover.Tree = job.Base
		handover.Tree.Index = ""
	}
	return l.Record(loop.Event{Continued: &handover})
}

// projectRunner returns the [workspace.Runner] that stands in for the project's own folder in a sandboxed loop, which
// must not run programs on the host.
func projectRunner(p *parts, s loop.State) workspace.Runner {
	if shared := p.sandbox.Shared(); shared != nil {
		return shared
	}
	if s.Contract.Goal.Preset.WritesDocument() {
		return &worktree.Drafter{Loop: p.loop, Trusted: p.trusted, Sandbox: p.sandbox}
	}
	return workspace.Absent{}
}

// ScriptRunner returns the workspace in which a sandboxed loop runs the user's lifecycle scripts. That is the worker's
// current or last workspace, or a temporary copy if it has none. Call release when the script has ended.
func (l *Loop) ScriptRunner(ctx context.Context, worker int) (runner workspace.Runner, release func(), err error) {
	s, err := l.State()
	if err != nil {
		return nil, nil, err
	}
	p, err := l.parts(ctx, s)
	if err != nil {
		return nil, nil, err
	}
	copies, inCopies := p.workspaces.(*worktree.Provider)
	if !inCopies {
		return p.project, func() {}, nil
	}
	if s.Status.Live() && s.Workers[worker].Working() {
		runner, err = copies.Open(ctx, worker)
		return runner, func() {}, err
	}
	if last, err := copies.Last(ctx, worker); err != nil || last != nil {
		return last, func() {}, err
	}
	return spareCopy(ctx, p, s)
}

// spareCopy makes a temporary copy of the loop's current tree, in which one lifecycle script can run. The function that
// it returns closes the copy.
func spareCopy(ctx context.Context, p *parts, s loop.State) (workspace.Runner, func(), error) {
	spare, err := worktree.Open(ctx, worktree.Spec{
		Loop: p.loop, Trusted: p.trusted, Sandbox: p.sandbox, Name: "scripts", ForChecks: true,
	})
	if err != nil {
		return nil, nil, err
	}
	// The copy holds no work, so a failure to close it loses nothing.
	release := func() { _ = spare.Close(context.WithoutCancel(ctx)) }
	if err = spare.Reset(ctx, s.Tree); err == nil {
		err = p.trusted.CopyTo(s, spare.Folder)
	}
	if err != nil {
		release()
	}
	return spare, release, err
}

package control

import (
	"cmp"
	"context"

	"ralph/loop"
	"ralph/loop/land"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/store"
	"ralph/loop/turn"
	"ralph/loop/verify"
	"ralph/loop/workspace"
	"ralph/loop/workspace/inplace"
	"ralph/loop/workspace/worktree"
)

// parts holds the components that a task passes through, such as the workspaces, the verifier and the merge queue. Only
// [Loop.parts], which builds it, chooses the kind of workspace.
type parts struct {
	loop    *store.Loop
	trusted *protect.Trusted
	git     *repo.Repo
	// sandbox is nil if the loop's programs run on this machine.
	sandbox workspace.Sandbox
	// project is the user's own folder. The field `copies` provides the clean checkouts for the gates. Both are set
	// whether or not the loop uses them.
	project *inplace.Tree
	copies  *worktree.Checkouts
	// criticsCopies are the checkouts in which the critic works.
	criticsCopies *worktree.Checkouts

	workspaces workspace.Provider
	caller     turn.Caller
	verifier   verify.Verifier
	critic     verify.Critic
	queue      *land.Queue
	line       *land.Line
	anchor     *anchor
	// checksInPlace says that the gates run in the project's own folder. If the baseline changes where the gates run,
	// [Loop.parts] builds a new parts value.
	checksInPlace bool
}

// parts returns the loop's parts. All the workers of one driver share them.
func (l *Loop) parts(ctx context.Context, s loop.State) (*parts, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	checksInPlace := s.WhyGatesInPlace != ""
	if l.built != nil && l.built.checksInPlace == checksInPlace {
		return l.built, nil
	}
	p := &parts{loop: l.Loop, trusted: l.trusted, caller: l.caller(), checksInPlace: checksInPlace}
	var err error
	if p.git, err = l.Repo(ctx); err != nil {
		return nil, err
	}
	if p.project, err = inplace.Open(ctx, l.Loop, l.trusted); err != nil {
		return nil, err
	}
	if s.Contract.Sandboxed {
		p.sandbox = cmp.Or[workspace.Sandbox](l.sandbox, workspace.Absent{})
		p.project.Runner = projectRunner(p, s)
	}
	p.anchor = &anchor{loop: l.Loop, git: p.git}
	p.copies = &worktree.Checkouts{Loop: l.Loop, Trusted: l.trusted, Sandbox: p.sandbox}

	p.workspaces = inplace.Provider{Tree: p.project}
	if s.Contract.InWorktrees() {
		p.workspaces = worktree.NewProvider(l.Loop, l.trusted, p.sandbox)
	}
	var checkouts workspace.Checkouts = p.copies
	if checksInPlace {
		checkouts = p.project
	}
	p.verifier = verify.Verifier{Loop: l.Loop, Trusted: l.trusted, Checkouts: checkouts, Tally: &verify.Tally{}}
	if s.Contract.Workers() > 1 {
		p.verifier.Crowd = verify.NewCrowd()
	}
	p.line = &land.Line{Window: func() int {
		// The error is ignored, because a journal that cannot be read ends the loop anyway.
		now, _ := l.State()
		return now.Window()
	}}
	p.criticsCopies = &worktree.Checkouts{Loop: l.Loop, Trusted: l.trusted, Sandbox: p.sandbox, ForCritic: true}
	p.critic = verify.Critic{Loop: l.Loop, Caller: p.caller, Checkouts: p.criticsCopies, Project: p.project}
	if p.queue, err = land.NewQueue(ctx, l.Loop, l.trusted, p.project, checkouts); err != nil {
		return nil, err
	}
	l.built = p
	return p, nil
}

// guard returns the [protect.Guard] that undoes illegal edits in a worker's workspace.
func (p *parts) guard(ws workspace.Workspace, worker int) protect.Guard {
	return protect.Guard{Trusted: p.trusted, Tree: ws.Files(), Worker: worker}
}

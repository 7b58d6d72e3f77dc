package land

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"time"

	"ralph/loop"
	"ralph/loop/proc"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/secret/leak"
	"ralph/loop/store"
	"ralph/loop/workspace"
)

const publishTimeout = 5 * time.Minute

// Publisher sends landed work out.
type Publisher struct{ Loop *store.Loop }

// Landed pushes the work that j has landed, and runs the user's scm tasks. The work is safe already, so a
// failure is reported and no more.
func (p Publisher) Landed(ctx context.Context, j loop.Judgement) {
	s, err := p.Loop.State()
	if err != nil {
		return
	}
	scm := s.Contract.SCM
	if s.Contract.Sandboxed {
		// An scm task is the project's command, and only the user can ask for a push.
		scm.Tasks, scm.Push = nil, scm.Push && scm.Commit
	}
	for _, task := range scm.Tasks {
		// Git's own commit has been made, and its push is made below.
		if scm.IsGit() && (task == "commit" || task == "push") || !loop.AllGreen(j.Gates) || s.Unmerged != "" {
			continue
		}
		script := cmp.Or(scm.Command, "git") + " " + task
		if task == "commit" {
			script += ` -m "$RALPH_COMMIT_MESSAGE"`
		}
		env := append(s.Env(j.Turn, j.Turn.Role()), "RALPH_COMMIT_MESSAGE="+j.CommitMessage())
		if err := p.command(ctx, proc.Command{Argv: proc.Shell(script), Env: env}); err != nil {
			p.Loop.Warn(fmt.Sprintf("The scm task %q failed: %v", task, err))
			return
		}
	}
	if !scm.Pushes() {
		return
	}
	if err := p.Push(ctx, s.WorkBranch()); err != nil {
		p.Loop.Warn(fmt.Sprintf("The push of %s failed, and its commits are still here: %v", s.WorkBranch(), err))
	}
}

// Push pushes a branch, after a look at every commit since the loop began. Not all of them have been a candidate: hooks
// add to commits, and those of a task that was set aside may have had to stay on the branch.
func (p Publisher) Push(ctx context.Context, branch string) error {
	s, err := p.Loop.State()
	if err != nil {
		return err
	}
	git := repo.Open(p.Loop.Project.Root, p.Loop.ID)
	if branch != "" {
		leaks := workspace.Leaks{Loop: p.Loop, Trusted: protect.NewTrusted(p.Loop), Git: git}
		found, err := leaks.OfLoop(s).InCommits(ctx, s.Origin.Head, "refs/heads/"+branch)
		if err != nil {
			return err
		}
		if len(found) > 0 {
			return loop.Problemf("it would publish %s", loop.Abbreviate(leak.Describe(found))).
				Fix("take that out of the history, or push the branch yourself")
		}
	}
	// A hook would run the sandbox's code on the host.
	return git.Remotes().Push(ctx, branch, !s.Contract.Sandboxed)
}

// command runs c in the project's root.
func (p Publisher) command(ctx context.Context, c proc.Command) error {
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	var stdout, stderr bytes.Buffer
	c.Dir, c.Owner, c.Stdout, c.Stderr = p.Loop.Project.Root, p.Loop.ID, &stdout, &stderr
	exit, err := proc.Run(ctx, c)
	if err == nil && exit.Code != 0 {
		err = fmt.Errorf("exit code %d: %s", exit.Code, loop.Headline(stderr.String()+stdout.String()))
	}
	return err
}

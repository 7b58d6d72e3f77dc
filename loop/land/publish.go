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

// Publisher pushes landed work, and runs the version-control commands that the user has configured (SCM.Tasks).
type Publisher struct{ Loop *store.Loop }

// Landed publishes the work of a judgement that has landed. The work is already safe, so a failure is only a warning.
func (p Publisher) Landed(ctx context.Context, j loop.Judgement) {
	s, err := p.Loop.State()
	if err != nil {
		return
	}
	scm := s.Contract.SCM
	if s.Contract.Sandboxed {
		// A sandboxed loop runs none of the configured version-control commands, because they come from the project and
		// must not run on the host. It pushes only if the user has asked for that.
		scm.Tasks, scm.Push = nil, scm.Push && scm.Commit
	}
	for _, task := range scm.Tasks {
		// Skip the configured commands `git commit` and `git push`, because ralph does both itself. Skip all the
		// configured commands if a gate is red, or if the work has not reached the user's branch.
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

// Push scans every commit since the loop began for secrets, and then pushes the branch. Some of those commits were
// never scanned as a candidate, because hooks add to commits, and an agent's own commits may have stayed on the branch.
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
	// A sandboxed loop skips the pre-push hook, which would run the sandbox's code on the host.
	return git.Remotes().Push(ctx, branch, !s.Contract.Sandboxed)
}

// command runs the command c in the project's root, with a time limit. It returns an error if the command's exit code
// is not 0.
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

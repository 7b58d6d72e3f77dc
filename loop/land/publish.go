package land

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/proc"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/report"
	"ralph/loop/secret/leak"
	"ralph/loop/store"
	"ralph/loop/workspace"
)

const publishTimeout = 5 * time.Minute

// Publisher sends landed work out. The work is safe already, so a failure is reported and no more.
type Publisher struct{ Loop *store.Loop }

// Landed pushes the work that j has landed, and runs the user's scm tasks.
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
		if _, err := p.command(ctx, proc.Command{Argv: proc.Shell(script), Env: env}); err != nil {
			p.Loop.Warn(fmt.Sprintf("The scm task %q failed: %v", task, err))
			return
		}
	}
	if scm.Pushes() {
		p.Push(ctx, s.WorkBranch())
	}
}

// Push pushes a branch, and reports in the journal if that fails.
func (p Publisher) Push(ctx context.Context, branch string) bool {
	err := p.push(ctx, branch)
	if err != nil {
		p.Loop.Warn(fmt.Sprintf("The push of %s failed, and its commits are still here: %v", branch, err))
	}
	return err == nil
}

// push first looks at every commit since the loop began. Not all of them have been a candidate: hooks add to commits,
// and those of a task that was set aside may have had to stay on the branch.
func (p Publisher) push(ctx context.Context, branch string) error {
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
	return git.Branches().Push(ctx, branch, !s.Contract.Sandboxed)
}

// OpenPullRequest pushes the branch of a loop that has ended, and opens a pull
// request with the report as its body: a draft, unless the loop completed.
func (p Publisher) OpenPullRequest(ctx context.Context, account report.Report) error {
	s, err := p.Loop.State()
	if err != nil {
		return err
	}
	if s.Tree.Head == s.Origin.Head {
		p.Loop.Note(loop.Note{Text: "No pull request was opened, because nothing was committed."})
		return nil
	}
	branch := s.WorkBranch()
	if !p.Push(ctx, branch) {
		return nil
	}
	secrets := p.Loop.Project.Secrets()
	title := loop.Headline(secrets.Mask(account.Goal))
	branches := repo.Open(p.Loop.Project.Root, p.Loop.ID).Branches()
	argv := []string{"gh", "pr", "create", "--head=" + branches.Head(ctx, branch), "--title=" + title, "--body-file=-"}
	if base := branches.Base(ctx, s.From); base != "" && s.From != s.Branch {
		argv = append(argv, "--base="+base)
	}
	if s.Status != loop.StatusCompleted || s.Counts().Blocked > 0 {
		argv = append(argv, "--draft")
	}
	// GitHub refuses a body of more than 65,536 characters.
	body := strings.NewReader(loop.Excerpt(secrets.Mask(account.Markdown()), 60_000))
	if address, err := p.command(ctx, proc.Command{Argv: argv, Stdin: body}); err != nil {
		p.Loop.Warn(fmt.Sprintf("%s was pushed, but `gh pr create` failed: %v", branch, err))
	} else {
		p.Loop.Note(loop.Note{Text: "Opened the pull request " + address})
	}
	return nil
}

// command runs c in the project's root and returns its output.
func (p Publisher) command(ctx context.Context, c proc.Command) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	var stdout, stderr bytes.Buffer
	c.Dir, c.Owner, c.Stdout, c.Stderr = p.Loop.Project.Root, p.Loop.ID, &stdout, &stderr
	exit, err := proc.Run(ctx, c)
	if err == nil && exit.Code != 0 {
		err = fmt.Errorf("exit code %d: %s", exit.Code, loop.Headline(stderr.String()+stdout.String()))
	}
	return strings.TrimSpace(stdout.String()), err
}

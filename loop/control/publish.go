package control

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/proc"
	"ralph/loop/repo"
)

const publishTimeout = 5 * time.Minute

// publish pushes landed work and runs the user's scm tasks. The work is safe
// already, so a failure is reported and no more.
func (l *Loop) publish(ctx context.Context, s loop.State, j loop.Judgement) {
	scm := s.Contract.SCM
	for _, task := range scm.Tasks {
		// Git's own commit has been made, and its push is made below.
		if scm.IsGit() && (task == "commit" || task == "push") || !loop.AllGreen(j.Gates) {
			continue
		}
		script := cmp.Or(scm.Command, "git") + " " + task
		if task == "commit" {
			script += ` -m "$RALPH_COMMIT_MESSAGE"`
		}
		env := append(s.Env(j.Turn, j.Turn.Role()), "RALPH_COMMIT_MESSAGE="+j.CommitMessage())
		if _, err := l.command(ctx, proc.Command{Argv: proc.Shell(script), Env: env}); err != nil {
			l.warn(fmt.Sprintf("The scm task %q failed: %v", task, err))
			return
		}
	}
	// A sandbox has no credentials for the remote: its host pushes.
	if Pushes(scm) && !s.Contract.Sandboxed {
		l.Push(ctx, s.Branch)
	}
}

// Pushes reports whether landed work is pushed with git.
func Pushes(scm loop.SCM) bool {
	return scm.Push || slices.Contains(scm.Tasks, "push") && scm.IsGit()
}

// Push pushes a branch, and reports in the journal if that fails.
func (l *Loop) Push(ctx context.Context, branch string) bool {
	s, err := l.State()
	if err == nil {
		// A hook would run the sandbox's code on the host.
		err = repo.Open(l.project.Root, l.ID).Push(ctx, branch, !s.Contract.Sandboxed)
	}
	if err != nil {
		l.warn(fmt.Sprintf("The push of %s failed, and its commits are still here: %v", branch, err))
	}
	return err == nil
}

// OpenPullRequest pushes the branch of a loop that has ended, and opens a pull
// request with the report as its body: a draft, unless the loop completed.
func (l *Loop) OpenPullRequest(ctx context.Context) error {
	s, err := l.State()
	if err != nil {
		return err
	}
	account, err := l.Report()
	if err != nil {
		return err
	}
	if s.Tree.Head == s.Origin.Head {
		l.Note(loop.Note{Text: "No pull request was opened, because nothing was committed."})
		return nil
	}
	if !l.Push(ctx, s.Branch) {
		return nil
	}
	argv := []string{"gh", "pr", "create", "--head=" + s.Branch, "--title=" + loop.Headline(account.Goal), "--body-file=-"}
	if s.Status != loop.StatusCompleted || s.Counts().Blocked > 0 {
		argv = append(argv, "--draft")
	}
	// GitHub refuses a body of more than 65,536 characters.
	body := strings.NewReader(loop.Excerpt(account.Markdown(), 60_000))
	if address, err := l.command(ctx, proc.Command{Argv: argv, Stdin: body}); err != nil {
		l.warn(fmt.Sprintf("%s was pushed, but `gh pr create` failed: %v", s.Branch, err))
	} else {
		l.Note(loop.Note{Text: "Opened the pull request " + address})
	}
	return nil
}

// command runs c in the project's root and returns its output.
func (l *Loop) command(ctx context.Context, c proc.Command) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	var stdout, stderr bytes.Buffer
	c.Dir, c.Owner, c.Stdout, c.Stderr = l.project.Root, l.ID, &stdout, &stderr
	exit, err := proc.Run(ctx, c)
	if err == nil && exit.Code != 0 {
		err = fmt.Errorf("exit code %d: %s", exit.Code, loop.Headline(stderr.String()+stdout.String()))
	}
	return strings.TrimSpace(stdout.String()), err
}

package land

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/repo"
	"ralph/loop/workspace"
)

// signTimeout is the time limit for signing a trial commit. It is long enough for a person to type a passphrase or to
// touch a security key.
const signTimeout = 2 * time.Minute

// Trial is the result of trying to commit a tree that no agent has changed.
type Trial struct {
	Result loop.GateResult
	loop.Refusal
}

// TryCommit finds out whether a commit on the checkpoint `at` can be signed, and whether git's hooks accept it. It
// moves no branch. The hooks run in a checkout from `copies`, or not at all if `copies` is nil. They never run in the
// user's own folder, which cannot be switched to an earlier tree and whose files a hook might rewrite.
func (q *Queue) TryCommit(
	ctx context.Context, copies workspace.Checkouts, worker int, at loop.Checkpoint,
) (Trial, error) {
	passed := Trial{Result: loop.GateResult{Command: "git commit", Passed: true}}
	s, err := q.loop.State()
	if err != nil || !s.Contract.SCM.Commit || s.Shadow {
		return passed, err
	}
	setup, err := q.git.Setups().Load(ctx, q.loop.SetupDir())
	if err != nil || !setup.Hooked {
		return passed, err
	}
	refusal, err := q.trySigning(ctx)
	if err != nil {
		return passed, err
	}
	if refusal != nil {
		return Trial{*refusal, loop.Refusal{Signing: true}}, nil
	}
	if copies == nil {
		return passed, nil
	}
	ws, release, err := copies.Take(ctx, worker, at)
	if err != nil {
		return passed, err
	}
	defer release()
	refusal, err = q.committer(s).tryHooks(ctx, ws, at)
	if err != nil || refusal == nil {
		return passed, err
	}
	return Trial{*refusal, explain(*refusal, nil)}, nil
}

func (q *Queue) trySigning(ctx context.Context) (*loop.GateResult, error) {
	tooSlow := &repo.Error{Output: "The signer did not answer in " + loop.Duration(signTimeout) + "."}
	ctx, cancel := context.WithTimeoutCause(ctx, signTimeout, tooSlow)
	defer cancel()
	err := q.git.Commits().TrySigning(ctx)
	if failed, ok := errors.AsType[*repo.Error](err); ok && !failed.DiskFull() {
		return FailedCommit(loop.Excerpt(failed.Output, loop.MaxMessage)), nil
	}
	return nil, err
}

// tryHooks runs git's hooks on a commit that changes nothing, and returns their refusal, or nil. A hook may reject only
// the commit message. So if a plain message is refused, tryHooks tries again with the message of the last commit.
func (m committer) tryHooks(ctx context.Context, ws workspace.Workspace, at loop.Checkpoint) (*loop.GateResult, error) {
	if _, err := ws.Install(ctx, workspace.ForBase); err != nil {
		return nil, err
	}
	trial := repo.Commit{Parent: at.Head, Tree: at.Head, Message: "chore: try the commit hooks", IsTrial: true}
	_, refusal, err := m.runHooks(ctx, ws, trial)
	if err != nil || refusal == nil || at.Head == "" {
		return refusal, err
	}
	last, err := m.queue.git.Commits().Read(ctx, at.Head)
	if err != nil {
		return nil, err
	}
	trial.Message = last.Message
	_, refusal, err = m.runHooks(ctx, ws, trial)
	return refusal, err
}

// explain works out the cause of git's refusal of a commit that changes the named files.
func explain(refusal loop.GateResult, changed []string) loop.Refusal {
	if (&repo.Error{Output: refusal.Output}).IsSigning() {
		return loop.Refusal{Signing: true}
	}
	program, line := loop.MissingProgram(refusal.Output)
	// If a git hook cannot find a program, ralph normally blames the machine. It does not if the task has changed a
	// manifest or the script named in the error, because the task may then have removed the program or added the call
	// to it.
	mayBeTheCause := func(name string) bool {
		return workspace.IsManifest(name) || strings.Contains(line, path.Base(name)+":")
	}
	if slices.ContainsFunc(changed, mayBeTheCause) {
		return loop.Refusal{}
	}
	return loop.Refusal{Missing: program}
}

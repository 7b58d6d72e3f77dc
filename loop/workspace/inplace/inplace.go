// Package inplace makes the project's own folder a workspace.
//
// In that folder the agent works among the user's files, commits and stashes. This package tells the user's changes
// from the agent's, restores the user's files exactly, and reports what an agent has destroyed.
package inplace

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/filecopy"
	"ralph/loop/folder"
	"ralph/loop/proc"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/secret/leak"
	"ralph/loop/store"
	"ralph/loop/workspace"
)

// Tree is the project's own folder, as a [workspace.Workspace].
type Tree struct {
	Folder folder.Folder
	// Runner runs the folder's programs. Open sets it to run them on this machine.
	workspace.Runner
	loop    *store.Loop
	trusted *protect.Trusted
	git     *repo.Repo
}

// Open returns the project's own folder as a workspace. It changes nothing.
func Open(ctx context.Context, l *store.Loop, trusted *protect.Trusted) (*Tree, error) {
	git, err := l.Repo(ctx)
	files := l.Project.Files()
	return &Tree{Folder: files, Runner: workspace.Local{Folder: files}, loop: l, trusted: trusted, git: git}, err
}

// Files returns the project's folder.
func (t *Tree) Files() folder.Folder { return t.Folder }

// Prepare runs a program in the project's folder, exactly as Run does. It ignores the list of commits, because the
// project's repository has them all. The folder also has no services to wait for.
func (t *Tree) Prepare(ctx context.Context, command proc.Command, _ ...string) (proc.Exit, error) {
	return t.Run(ctx, command)
}

// RunAgent runs an agent in the project's folder. If the project is a git repository, it adds a suffix to git's
// committer name for the agent, so that the agent's commits can be told from the user's.
func (t *Tree) RunAgent(ctx context.Context, request agent.Request) agent.Result {
	if !t.git.IsShadow() {
		request.Env = slices.Concat(request.Env, t.git.Commits().AgentEnv())
	}
	return t.Runner.RunAgent(ctx, request)
}

// Install does nothing, because ralph never installs anything in the user's own folder.
func (*Tree) Install(context.Context, workspace.Occasion) (*loop.GateResult, error) { return nil, nil }

// Close does nothing, since the folder stays as it is.
func (*Tree) Close(context.Context) error { return nil }

// Take implements [workspace.Checkouts] for a loop whose gates cannot run on a copy.
// It returns the project's folder unchanged, because the folder already holds the work.
func (t *Tree) Take(context.Context, int, loop.Checkpoint) (workspace.Workspace, func(), error) {
	return t, func() {}, nil
}

// scan lists the uncommitted changes that go into a checkpoint. It skips the files that are not an agent's work. It
// also skips the new key files, .env files and dependency folders, and returns those separately.
func (t *Tree) scan(ctx context.Context) (repo.Scan, leak.Privates, error) {
	scan, err := t.scanAll(ctx)
	if err != nil {
		return scan, nil, err
	}
	private, err := t.privateFiles(ctx, scan)
	return scan.Without(func(d repo.Dirty) bool { return private.Holds(d.Path) }), private, err
}

// scanAll lists the uncommitted changes, and skips the files that are not an agent's work. Unlike scan, it includes new
// key files, .env files and dependency folders.
func (t *Tree) scanAll(ctx context.Context) (repo.Scan, error) {
	notWork, err := t.trusted.NotWork()
	if err != nil {
		return repo.Scan{}, err
	}
	scan, err := t.git.WorkTree().Scan(ctx)
	return scan.Without(func(d repo.Dirty) bool { return notWork(d.Path) }), err
}

// Capture stores the folder's files as a checkpoint, which has the user's changes as well as the agent's. It leaves out
// the files that are never part of the work, such as the task files and new key files.
func (t *Tree) Capture(ctx context.Context) (workspace.Snapshot, error) {
	scan, private, err := t.scan(ctx)
	if err != nil {
		return workspace.Snapshot{}, err
	}
	return t.snapshot(ctx, scan, private)
}

func (t *Tree) snapshot(ctx context.Context, scan repo.Scan, private leak.Privates) (workspace.Snapshot, error) {
	at, err := t.git.WorkTree().Checkpoint(ctx, scan)
	snapshot := workspace.NewSnapshot(at, scan)
	snapshot.Private = private
	return snapshot, err
}

// IgnoredChanges lists the ignored files that were written after the time `since`, leaving out caches.
func (t *Tree) IgnoredChanges(ctx context.Context, since time.Time) ([]string, error) {
	changed, err := workspace.IgnoredChanges(ctx, t.git, since)
	return filecopy.Names(changed), err
}

// Commit makes a commit, and runs git's hooks for it in the project's folder. It uses a temporary git folder in place
// of the project's own, so that no branch of the user's moves.
func (t *Tree) Commit(ctx context.Context, commit repo.Commit) (string, error) {
	s, err := t.loop.State()
	if err != nil {
		return "", err
	}
	private := repo.Private{
		Tree:    t.git,
		Project: t.git.Dir,
		GitDir:  filepath.Join(t.loop.Dir(), "commit.git"),
		Branch:  cmp.Or(s.Branch, repo.WorkBranch),
	}
	defer func() { _ = filecopy.RemoveAll(private.GitDir) }()
	// Git's hooks and settings are restored before the commit. A gate may have run the agent's code in this folder, and
	// that code may have changed them.
	private.Setup, err = t.restoreSetup(ctx)
	if err != nil {
		return "", err
	}
	return private.Commit(ctx, commit, nil)
}

// Reset returns the folder to a checkpoint. If that undoes any changes, it saves them under a ref, and tells the user
// the ref's name in a warning.
func (t *Tree) Reset(ctx context.Context, to loop.Checkpoint) error {
	ref := t.loop.Ref("undone-" + store.Now().Format("150405.000"))
	taken, err := t.Restore(ctx, to, ref, "changes that ralph took back")
	if len(taken) > 0 {
		t.loop.Warn(fmt.Sprintf("Changes to %s were taken back, and are kept as %s", loop.Abbreviate(taken), ref))
	}
	return err
}

// Restore returns the files, the index and the branch to the checkpoint `to`. If that changes any file or moves the
// branch, it first saves the earlier state under the git ref `ref`. It returns the files that it changed. The caller
// must make sure that no commit of the user's is taken off the branch.
func (t *Tree) Restore(ctx context.Context, to loop.Checkpoint, ref, message string) ([]string, error) {
	// The restore ignores cancellation, because stopping halfway would leave a mix of both trees.
	ctx = context.WithoutCancel(ctx)
	s, err := t.loop.State()
	if err != nil {
		return nil, err
	}
	notWork, err := t.trusted.NotWork()
	if err != nil {
		return nil, err
	}
	if err := CheckBranch(s, t.git.Head().Branch(ctx)); err != nil {
		return nil, err
	}
	now, err := t.Capture(ctx)
	if err != nil {
		return nil, err
	}
	changes, err := t.git.Diff(ctx, now.Tree, to.Tree)
	if err != nil {
		return nil, err
	}

	taken := append(changes.Without(notWork).Paths(), repo.ChangedSubmodules(now.Checkpoint, to)...)
	if len(taken) > 0 || now.Head != to.Head {
		if err := t.git.Refs().Keep(ctx, ref, now.Checkpoint, message); err != nil {
			return nil, err
		}
	}
	if err := t.restoreFiles(ctx, repo.Restore{From: now.Checkpoint, To: to, Spare: notWork, Ref: ref}); err != nil {
		return nil, err
	}
	t.git.WorkTree().QuitMerge(ctx)
	if err := t.git.Index().Restore(ctx, repo.IndexOf(to)); err != nil {
		return nil, err
	}
	return taken, t.git.Head().Move(ctx, now.Head, to.Head, "ralph: go back")
}

// restoreFiles restores the files with git. It then writes ralph's own copies over the files that git does not store
// exactly.
func (t *Tree) restoreFiles(ctx context.Context, restore repo.Restore) error {
	kept := newKeeper(t.loop, "restored")
	defer kept.tell("These files were in the way of a restore, or hold more than git stores")
	restore.MoveAway = func(name string) error { return kept.move(t.Folder, name) }
	exact, err := t.exactCopies().differing(ctx, restore.To.Tree, restore.Spare)
	if err != nil {
		return err
	}
	for _, file := range exact {
		if err := kept.copy(t.Folder, file.name); err != nil {
			return err
		}
	}
	if _, err := t.git.WorkTree().RestoreFiles(ctx, restore); err != nil {
		return err
	}
	for _, file := range exact {
		if err := filecopy.One(file.copy, t.Folder.Path(file.name)); err != nil {
			return err
		}
	}
	return nil
}

// CheckBranch returns a [*loop.BlockedError] unless the given branch is the one that the loop works on. A commit or a
// restore on another branch would change work that does not belong to the loop. It always returns nil for a project
// that is not a git repository.
func CheckBranch(s loop.State, branch string) error {
	if s.Shadow || branch == s.Branch {
		return nil
	}
	const detached = "a detached head"
	from := cmp.Or(s.Branch, detached)
	to := cmp.Or(branch, detached)
	return loop.Block(loop.Problemf("the work tree was moved from %s to %s", from, to).
		Fix("move it back and run %s, or start afresh with --new", loop.TermResume))
}

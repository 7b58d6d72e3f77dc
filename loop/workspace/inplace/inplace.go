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

// Open returns the project's own folder. It changes nothing.
func Open(ctx context.Context, l *store.Loop, trusted *protect.Trusted) (*Tree, error) {
	git, err := l.Repo(ctx)
	files := l.Project.Files()
	return &Tree{Folder: files, Runner: workspace.Local{Folder: files}, loop: l, trusted: trusted, git: git}, err
}

// Files is the project's folder.
func (t *Tree) Files() folder.Folder { return t.Folder }

// Prepare runs a program like Run. The folder already has every commit, and has no services to wait for.
func (t *Tree) Prepare(ctx context.Context, command proc.Command, _ ...string) (proc.Exit, error) {
	return t.Run(ctx, command)
}

// RunAgent runs an agent whose git marks its commits, so that they can be told from the user's.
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

// scan lists the uncommitted changes. It skips the files that are not an agent's work, and the private files such as
// new keys. It also returns the private files.
func (t *Tree) scan(ctx context.Context) (repo.Scan, leak.Privates, error) {
	scan, err := t.scanAll(ctx)
	if err != nil {
		return scan, nil, err
	}
	private, err := t.privateFiles(ctx, scan)
	return scan.Without(func(d repo.Dirty) bool { return private.Holds(d.Path) }), private, err
}

// scanAll lists the uncommitted changes, including private files. It skips the files that are not an agent's work.
func (t *Tree) scanAll(ctx context.Context) (repo.Scan, error) {
	notWork, err := t.trusted.NotWork()
	if err != nil {
		return repo.Scan{}, err
	}
	scan, err := t.git.WorkTree().Scan(ctx)
	return scan.Without(func(d repo.Dirty) bool { return notWork(d.Path) }), err
}

// Capture stores the folder's files, whoever has changed them.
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

// IgnoredChanges lists the ignored files that were written since a time.
func (t *Tree) IgnoredChanges(ctx context.Context, since time.Time) ([]string, error) {
	changed, err := workspace.IgnoredChanges(ctx, t.git, since)
	return filecopy.Names(changed), err
}

// Commit runs the hooks in the project's folder, but through a private git folder, so that no branch moves.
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
	// A gate may have run the agent's code in this folder.
	private.Setup, err = t.restoreSetup(ctx)
	if err != nil {
		return "", err
	}
	return private.Commit(ctx, commit, nil)
}

// Reset returns the folder to a checkpoint. It warns the user of the changes that it undid, and names their ref.
func (t *Tree) Reset(ctx context.Context, to loop.Checkpoint) error {
	ref := t.loop.Ref("undone-" + store.Now().Format("150405.000"))
	taken, err := t.Restore(ctx, to, ref, "changes that ralph took back")
	if len(taken) > 0 {
		t.loop.Warn(fmt.Sprintf("Changes to %s were taken back, and are kept as %s", loop.Abbreviate(taken), ref))
	}
	return err
}

// Restore returns the files, the index and the branch to a checkpoint, and saves their earlier state under ref.
// It returns the files that it changed. The caller must make sure that no commit of the user's is taken off the branch.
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

// restoreFiles restores the files with git, and then copies back the files that git does not store exactly.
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

// CheckBranch returns a [*loop.BlockedError] unless branch is the loop's branch.
// A commit or a restore on another branch would change work that does not belong to the loop.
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

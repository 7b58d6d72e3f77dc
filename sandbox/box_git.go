package sandbox

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/repo"
	"ralph/sandbox/internal/link"
	"ralph/sandbox/internal/twin"
)

// These shell scripts maintain the git repository in a container. That repository has only those of the user's commits
// that the host sends, with their history. Each script runs in the workspace's folder, which is passed before the
// script's own arguments.
const (
	gitPrelude = `cd "$1"; shift; git() { command git -c core.hooksPath=/dev/null -c gc.auto=0 "$@"; }
`
	// haveScript creates the container's git repository if necessary, and prints commits that it already has. Its
	// arguments are git's object format, the content of .git/shallow, the content of .git/info/exclude, and a git
	// folder to borrow objects from.
	haveScript = gitPrelude + `[ -f .git/HEAD ] || { rm -rf .git; git init -q --template= --object-format="$1"; }
[ -z "$2" ] || printf %s "$2" >.git/shallow
mkdir -p .git/info; printf %s "$3" >.git/info/exclude
if [ -n "$4" ] && [ -d "$4/objects" ] && [ ! -e "$4/shallow" ] &&
	[ "$(git --git-dir="$4" rev-parse --show-object-format)" = "$1" ]; then
	mkdir -p .git/objects/info; echo "$4/objects" >.git/objects/info/alternates
	git --git-dir="$4" rev-list --no-walk --all | head -n 20
fi
git for-each-ref --format='%(objectname)' refs/ralph/given`
	// unpackScript reads a git pack from stdin into the repository. It points refs/ralph/given at the commit in its
	// argument, so that haveScript later reports that commit.
	unpackScript = gitPrelude + `git index-pack --stdin >/dev/null; git update-ref refs/ralph/given "$1"`
	// pointScript moves a branch to a commit, makes it the current branch, and resets the index. It also clears any
	// unfinished merge or lock file that a program has left.
	pointScript = gitPrelude + `(cd .git; rm -rf ./*.lock rebase-* sequencer MERGE_* CHERRY_PICK_HEAD REVERT_HEAD)
git symbolic-ref HEAD "refs/heads/$1"
if [ -n "$2" ]; then git update-ref HEAD "$2"; git reset -q; else git update-ref -d HEAD; git read-tree --empty; fi`
	// packScript prints a git pack that holds the commit in its first argument. Its second argument is a commit that
	// the host already has, whose objects are left out.
	packScript = gitPrelude + `{ echo "$1"; [ -z "$2" ] || echo "^$2"; } | git pack-objects -q --revs --stdout`
)

// boxGit is the git repository in a container's workspace, as the host sees it.
type boxGit struct {
	box *box
	// branch is the name of the branch that is checked out in the container.
	branch string
	// at is the checkpoint whose commit should be the repository's HEAD, or nil. isPointed says that HEAD has been
	// moved to that commit.
	at        *loop.Checkpoint
	isPointed bool
	// report describes the container's files and git index as they were at the last fetch. strays lists the commits of
	// the agent's own stashes and branches that have been copied to the host.
	report twin.Report
	strays []string
}

// head returns the commit that should be the repository's HEAD, or "" if there is none.
func (g *boxGit) head() string {
	if g.at == nil {
		return ""
	}
	return g.at.Head
}

// project returns the project's repository on the host.
func (g *boxGit) project() *repo.Repo { return g.box.run.git }

// forget discards what is known about the repository's state. It is called when the repository's container is closed.
func (g *boxGit) forget() {
	g.isPointed = false
	g.report = twin.Report{}
	g.strays = nil
}

func (g *boxGit) script(
	ctx context.Context, stdin io.Reader, stdout io.Writer, script string, args ...string,
) error {
	argv := slices.Concat([]string{"/bin/sh", "-ec", script, "ralph", g.box.workspace()}, args)
	return g.box.chore(ctx, stdin, stdout, argv...)
}

// update sends the given commits to the container's repository, and moves its HEAD to the commit of the checkpoint
// g.at. If that fails, as when a program has damaged the repository, update deletes the repository and makes it again.
func (g *boxGit) update(ctx context.Context, commits []string) error {
	if (g.at == nil || g.isPointed) && len(commits) == 0 {
		return nil
	}
	err := g.point(ctx, commits)
	if err == nil || ctx.Err() != nil || errors.Is(err, link.ErrBroken) {
		return err
	}
	if err := g.script(ctx, nil, nil, gitPrelude+"rm -rf .git"); err != nil {
		return err
	}
	g.isPointed = false
	return g.point(ctx, commits)
}

func (g *boxGit) point(ctx context.Context, commits []string) error {
	shape, err := g.project().Shape()
	if err != nil {
		return err
	}
	answer := bounded{room: maxAnswer}
	seed := g.box.session.instance.Seed
	err = g.script(ctx, nil, &answer, haveScript, shape.Hash, shape.Shallow, shape.Exclude, seed)
	if err != nil {
		return err
	}
	have := strings.Fields(string(answer.data))
	if g.head() != "" {
		commits = append([]string{g.at.Head}, commits...)
	}
	if len(commits) > 0 && !slices.Equal(commits, have) {
		err = twin.Pipe(func(w io.Writer) error { return g.project().Objects().WritePack(ctx, w, commits, have) },
			func(pack io.Reader) error { return g.script(ctx, pack, nil, unpackScript, commits[0]) })
	}
	if err != nil || g.at == nil || g.isPointed {
		return err
	}
	if err := g.script(ctx, nil, nil, pointScript, g.branch, g.at.Head); err != nil {
		return err
	}
	g.isPointed = true
	return nil
}

// fetchCommit copies a commit from the container into the project's repository.
func (g *boxGit) fetchCommit(ctx context.Context, commit string) error {
	if !repo.IsObjectID(commit) {
		return errors.New("the container named no commit")
	}
	return twin.Pipe(func(w io.Writer) error { return g.script(ctx, nil, w, packScript, commit, g.head()) },
		func(pack io.Reader) error { return g.project().Objects().ReadPack(ctx, pack) })
}

// maxStrays is the most stashes and branches that are kept from one container.
const maxStrays = 100

// fetchStrays copies the commits of the agent's own stashes and branches to the host. It skips any commit that cannot
// be copied, as may happen in a damaged repository.
func (g *boxGit) fetchStrays(ctx context.Context) {
	for _, commit := range g.report.Strays[:min(len(g.report.Strays), maxStrays)] {
		if len(g.strays) >= maxStrays || slices.Contains(g.strays, commit) {
			continue
		}
		if err := g.fetchCommit(ctx, commit); err == nil && g.project().Commits().Exists(ctx, commit) {
			g.strays = append(g.strays, commit)
		}
	}
}

// indexChanges returns the files that the agent has added to git's index, and the ignored files that it has removed
// from the index, as of the last fetch. It leaves out the names for which isForeign is true.
func (g *boxGit) indexChanges(ctx context.Context, tree string, isForeign func(string) bool) (added, dropped []string) {
	if len(g.report.Added)+len(g.report.Removed) == 0 || g.at == nil {
		return nil, nil
	}
	// The container reports every file that is in its index but not in HEAD as added. The agent did not add those that
	// are already in the git tree `tree`, so they are found here and left out.
	beyondHead, err := g.project().Diff(ctx, g.at.Head, tree)
	if err != nil {
		return nil, nil
	}
	isDeletion := func(c repo.Change) bool { return !c.To.Exists() }
	isInTree := repo.Among(slices.DeleteFunc(slices.Clone(beyondHead), isDeletion).Paths())
	isNotAdded := func(name string) bool { return isInTree(name) || isForeign(name) }
	added = slices.DeleteFunc(slices.Clone(g.report.Added), isNotAdded)
	return added, g.project().WorkTree().Ignored(ctx, slices.DeleteFunc(slices.Clone(g.report.Removed), isForeign))
}

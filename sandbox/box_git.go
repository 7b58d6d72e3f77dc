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

// The container's repository has the history of the commits that it is given, and nothing else of the user's. The first
// argument of each script is the workspace.
const (
	gitPrelude = `cd "$1"; shift; git() { command git -c core.hooksPath=/dev/null -c gc.auto=0 "$@"; }
`
	// haveScript prepares the repository, and prints the commits that it has. Its arguments are the hash function, the
	// shallow commits, the paths to exclude, and a git folder with a whole history to borrow objects from.
	haveScript = gitPrelude + `[ -f .git/HEAD ] || { rm -rf .git; git init -q --template= --object-format="$1"; }
[ -z "$2" ] || printf %s "$2" >.git/shallow
mkdir -p .git/info; printf %s "$3" >.git/info/exclude
if [ -n "$4" ] && [ -d "$4/objects" ] && [ ! -e "$4/shallow" ] &&
	[ "$(git --git-dir="$4" rev-parse --show-object-format)" = "$1" ]; then
	mkdir -p .git/objects/info; echo "$4/objects" >.git/objects/info/alternates
	git --git-dir="$4" rev-list --no-walk --all | head -n 20
fi
git for-each-ref --format='%(objectname)' refs/ralph/given`
	// unpackScript reads a pack. Its argument is the commit to remember as given.
	unpackScript = gitPrelude + `git index-pack --stdin >/dev/null; git update-ref refs/ralph/given "$1"`
	// pointScript moves a branch to a commit, and checks it out. It clears any merge or lock that a program has left.
	pointScript = gitPrelude + `(cd .git; rm -rf ./*.lock rebase-* sequencer MERGE_* CHERRY_PICK_HEAD REVERT_HEAD)
git symbolic-ref HEAD "refs/heads/$1"
if [ -n "$2" ]; then git update-ref HEAD "$2"; git reset -q; else git update-ref -d HEAD; git read-tree --empty; fi`
	// packScript prints a pack with a commit. Its second argument is a commit that the host already has.
	packScript = gitPrelude + `{ echo "$1"; [ -z "$2" ] || echo "^$2"; } | git pack-objects -q --revs --stdout`
)

// boxGit is the git repository in a container's workspace, as the host sees it.
type boxGit struct {
	box *box
	// branch is the name of the branch that the repository shows.
	branch string
	// at is the checkpoint that the repository should show, and isPointed says that it does.
	at        *loop.Checkpoint
	isPointed bool
	// report is what the container reported at the last fetch. strays lists the agent's commits that have been fetched.
	report twin.Report
	strays []string
}

// head returns the commit that the repository should show, or "" if there is none.
func (g *boxGit) head() string {
	if g.at == nil {
		return ""
	}
	return g.at.Head
}

// project returns the project's repository on the host.
func (g *boxGit) project() *repo.Repo { return g.box.run.git }

// forget discards what is known about a repository whose container has gone.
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

// update sends the repository some commits, and makes it show its checkpoint. If a program has damaged the repository,
// it is made again.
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

// fetchStrays fetches the agent's own stashes and branches. It skips any that fail, as in a damaged repository.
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

// indexChanges returns the files that the agent has added to git's index or dropped from it, as of the last fetch. It
// leaves out the names for which isForeign is true.
func (g *boxGit) indexChanges(ctx context.Context, tree string, isForeign func(string) bool) (added, dropped []string) {
	if len(g.report.Added)+len(g.report.Removed) == 0 || g.at == nil {
		return nil, nil
	}
	// A file that the tree already has does not count as added, even if the head lacks it.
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

package sandbox

import (
	"context"
	"errors"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/proc"
	"ralph/loop/repo"
	"ralph/loop/tail"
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
	// commitScript makes a commit and prints its id. It takes the folder of hooks and the tree, and reads the message.
	commitScript = `git -c core.hooksPath=/dev/null read-tree --reset -i "$2"
git -c core.hooksPath="$1" -c commit.gpgsign=false commit --quiet --allow-empty --cleanup=whitespace --file=- >&2
git rev-parse HEAD`
	// trialScript runs the hooks as commitScript does, but makes no commit, because a post-commit hook might publish
	// it.
	trialScript = `git -c core.hooksPath=/dev/null read-tree --reset -i "$2"
message=.git/COMMIT_EDITMSG; { cat; echo; } >$message
export GIT_INDEX_FILE=.git/index GIT_EDITOR=:
[ ! -x "$1/pre-commit" ] || "$1/pre-commit" >&2
[ ! -x "$1/prepare-commit-msg" ] || "$1/prepare-commit-msg" $message message >&2
[ ! -x "$1/commit-msg" ] || "$1/commit-msg" $message >&2`
)

func (m *machine) gitScript(
	ctx context.Context, stdin io.Reader, stdout io.Writer, script string, args ...string,
) error {
	argv := slices.Concat([]string{"/bin/sh", "-ec", script, "ralph", m.box.workspace()}, args)
	return m.box.chore(ctx, stdin, stdout, argv...)
}

// Point records the checkpoint that the container's git is to show. It takes effect before the next program.
func (m *machine) Point(_ context.Context, at loop.Checkpoint) error {
	// The services are restarted, so that the gates test services which run the new code.
	if m.guest.ForChecks && m.at != nil && m.at.Tree != at.Tree {
		m.box.stopServices()
	}
	m.at, m.isPointed, m.report = &at, false, twin.Report{}
	return nil
}

// updateGit sends the container's git some commits, and makes it show the latest Point. If a program has damaged the
// repository, it is made again.
func (m *machine) updateGit(ctx context.Context, commits []string) error {
	if (m.at == nil || m.isPointed) && len(commits) == 0 {
		return nil
	}
	err := m.point(ctx, commits)
	if err == nil || ctx.Err() != nil || errors.Is(err, link.ErrBroken) {
		return err
	}
	if err := m.gitScript(ctx, nil, nil, gitPrelude+"rm -rf .git"); err != nil {
		return err
	}
	m.isPointed = false
	return m.point(ctx, commits)
}

func (m *machine) point(ctx context.Context, commits []string) error {
	shape, err := m.run.git.Shape()
	if err != nil {
		return err
	}
	answer := bounded{room: maxAnswer}
	seed := m.box.session.instance.Seed
	err = m.gitScript(ctx, nil, &answer, haveScript, shape.Hash, shape.Shallow, shape.Exclude, seed)
	if err != nil {
		return err
	}
	have := strings.Fields(string(answer.data))
	if m.at != nil && m.at.Head != "" {
		commits = append([]string{m.at.Head}, commits...)
	}
	if len(commits) > 0 && !slices.Equal(commits, have) {
		err = twin.Pipe(func(w io.Writer) error { return m.run.git.Objects().WritePack(ctx, w, commits, have) },
			func(pack io.Reader) error { return m.gitScript(ctx, pack, nil, unpackScript, commits[0]) })
	}
	if err != nil || m.at == nil || m.isPointed {
		return err
	}
	if err := m.gitScript(ctx, nil, nil, pointScript, m.guest.Branch, m.at.Head); err != nil {
		return err
	}
	m.isPointed = true
	return nil
}

// fetchCommit copies a commit from the container into the project's repository.
func (m *machine) fetchCommit(ctx context.Context, commit string) error {
	if !repo.IsObjectID(commit) {
		return errors.New("the container named no commit")
	}
	known := ""
	if m.at != nil {
		known = m.at.Head
	}
	return twin.Pipe(func(w io.Writer) error { return m.gitScript(ctx, nil, w, packScript, commit, known) },
		func(pack io.Reader) error { return m.run.git.Objects().ReadPack(ctx, pack) })
}

// maxStrays is the most stashes and branches that are kept from one container.
const maxStrays = 100

// fetchStrays fetches the agent's own stashes and branches. It skips any that fail, as in a damaged repository.
func (m *machine) fetchStrays(ctx context.Context) {
	for _, commit := range m.report.Strays[:min(len(m.report.Strays), maxStrays)] {
		if len(m.strays) >= maxStrays || slices.Contains(m.strays, commit) {
			continue
		}
		if err := m.fetchCommit(ctx, commit); err == nil && m.run.git.Commits().Exists(ctx, commit) {
			m.strays = append(m.strays, commit)
		}
	}
}

// Strays returns the agent's stashes and branches that any fetch has found.
func (m *machine) Strays(context.Context) []string { return m.strays }

// IndexChanges returns the files that the agent has added to git's index or dropped from it, as of the last fetch. It
// names only files that the copy has.
func (m *machine) IndexChanges(ctx context.Context, tree string) (added, dropped []string) {
	if len(m.report.Added)+len(m.report.Removed) == 0 || m.at == nil {
		return nil, nil
	}
	// A file that the tree already has does not count as added, even if the head lacks it.
	beyondHead, err := m.run.git.Diff(ctx, m.at.Head, tree)
	if err != nil {
		return nil, nil
	}
	isDeletion := func(c repo.Change) bool { return !c.To.Exists() }
	isInTree := repo.Among(slices.DeleteFunc(slices.Clone(beyondHead), isDeletion).Paths())
	isForeign := func(name string) bool {
		info, err := m.guest.Files.Lstat(name)
		return !twin.IsSafe(name) || err != nil || info.IsDir() || slices.Contains(m.twin.Withheld, name)
	}
	isNotAdded := func(name string) bool { return isInTree(name) || isForeign(name) }
	added = slices.DeleteFunc(slices.Clone(m.report.Added), isNotAdded)
	return added, m.run.git.WorkTree().Ignored(ctx, slices.DeleteFunc(slices.Clone(m.report.Removed), isForeign))
}

// mayHaveHooks reports whether a commit may run a hook. The set-up may have installed one in the workspace.
func (m *machine) mayHaveHooks() bool {
	dir := m.guest.Setup.HooksDir()
	return dir == "" || repo.HasCommitHook(dir)
}

// Commit runs the hooks in the container. The commit itself is made on the host, which has the signing key.
func (m *machine) Commit(ctx context.Context, wanted repo.Commit) (string, error) {
	from, err := m.run.setUps.get(ctx)
	if err != nil {
		return "", err
	}
	switch hasHooks := from.HooksLack == "" && m.mayHaveHooks(); {
	case wanted.IsTrial && (!hasHooks || wanted.Tree == ""):
		return "", nil
	case !hasHooks:
		return m.run.git.Commits().Create(ctx, wanted)
	}
	files := loop.Checkpoint{Head: wanted.Parent, Tree: wanted.Tree + "^{tree}"}
	carrier, err := m.run.git.Commits().FromCheckpoint(ctx, files, "the tree to commit")
	if err != nil {
		return "", err
	}
	m.at, m.isPointed = &loop.Checkpoint{Head: wanted.Parent, Tree: wanted.Tree}, false
	if err := m.enter(ctx, carrier); err != nil {
		return "", m.fault(ctx, err)
	}
	wanted.Tree = carrier
	id, err := m.runHooks(ctx, wanted)
	if err != nil || wanted.IsTrial {
		return "", err
	}
	if err := m.fetchCommit(ctx, id); err != nil {
		return "", m.fault(ctx, err)
	}
	made, err := m.run.git.Commits().Read(ctx, id)
	if err != nil {
		return "", err
	}
	// A hook that runs after the commit may have added a commit of its own, with another message.
	if made.Parent == wanted.Parent {
		wanted.Message = made.Message
	}
	wanted.Tree = id
	return m.run.git.Commits().Create(ctx, wanted)
}

// runHooks makes a commit with hooks in the container, which must have its tree, and returns the commit's id.
func (m *machine) runHooks(ctx context.Context, wanted repo.Commit) (string, error) {
	script := commitScript
	if wanted.IsTrial {
		script = trialScript
	}
	hooks, err := m.sendHooks(ctx)
	if err != nil {
		return "", m.fault(ctx, err)
	}
	id, output := bounded{room: maxAnswer}, new(tail.Buffer)
	exit, err := m.runEntered(ctx, proc.Command{
		Argv: []string{"/bin/sh", "-ec", script, "ralph", hooks, wanted.Tree}, Env: m.run.git.Commits().Identity(ctx),
		Stdin: strings.NewReader(wanted.Message), Stdout: &id, Stderr: output,
	})
	m.isPointed = false
	switch {
	case err != nil:
		return "", err
	case exit.Stopped:
		return "", context.Cause(ctx)
	case exit.Code != 0:
		return "", &repo.Error{Command: "git commit", Code: exit.Code, Output: output.String()}
	}
	return strings.TrimSpace(string(id.data)), nil
}

// sendHooks returns the container's folder of hooks. If the hooks are not among the project's files, it copies them in.
func (m *machine) sendHooks(ctx context.Context) (string, error) {
	if m.guest.Setup.HooksDir() == "" {
		return m.guest.Setup.HooksPath, nil
	}
	dir := path.Join(m.box.workspace(), ".git", "hooks")
	for name, text := range hookTexts(m.guest.Setup) {
		info, err := os.Stat(path.Join(m.guest.Setup.HooksDir(), name))
		if err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
			continue
		}
		const script = `mkdir -p "$2"; rm -f "$2/$3"; cat >"$2/$3"; chmod 755 "$2/$3"`
		err = m.gitScript(ctx, strings.NewReader(text), nil, script, dir, name)
		if err != nil {
			return "", err
		}
	}
	return dir, nil
}

// tryHooks returns a program that the hooks need and that the container lacks, or "". Hooks often use a program that
// only the user's own machine has.
func (m *machine) tryHooks(ctx context.Context, origin loop.Checkpoint) string {
	if origin.Head == "" {
		return ""
	}
	_, err := m.runHooks(ctx, repo.Commit{Tree: origin.Head, Message: "chore: try the commit hooks", IsTrial: true})
	refusal, isRefusal := errors.AsType[*repo.Error](err)
	if !isRefusal {
		return ""
	}
	program, _ := loop.MissingProgram(refusal.Output)
	return program
}

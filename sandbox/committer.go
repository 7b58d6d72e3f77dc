package sandbox

import (
	"context"
	"errors"
	"os"
	"path"
	"strings"

	"ralph/loop"
	"ralph/loop/proc"
	"ralph/loop/repo"
	"ralph/loop/tail"
)

// These scripts run git's commit hooks in the container's workspace. Their arguments are the folder of the hooks and
// the tree to commit. They read the commit's message from stdin.
const (
	// commitScript makes a commit and prints its id.
	commitScript = `git -c core.hooksPath=/dev/null read-tree --reset -i "$2"
git -c core.hooksPath="$1" -c commit.gpgsign=false commit --quiet --allow-empty --cleanup=whitespace --file=- >&2
git rev-parse HEAD`
	// trialScript runs the hooks that come before a commit. It makes no commit, because a post-commit hook might
	// publish that commit.
	trialScript = `git -c core.hooksPath=/dev/null read-tree --reset -i "$2"
message=.git/COMMIT_EDITMSG; { cat; echo; } >$message
export GIT_INDEX_FILE=.git/index GIT_EDITOR=:
[ ! -x "$1/pre-commit" ] || "$1/pre-commit" >&2
[ ! -x "$1/prepare-commit-msg" ] || "$1/prepare-commit-msg" $message message >&2
[ ! -x "$1/commit-msg" ] || "$1/commit-msg" $message >&2`
)

// committer makes commits for one workspace in a sandbox. It runs git's hooks in the workspace's container, because
// they are the project's code. It makes the commit itself on the host, which has the signing key.
type committer struct {
	machine *machine
	// project is the project's repository on the host. setup holds that repository's git hooks as they were when the
	// loop began.
	project *repo.Repo
	setup   repo.Setup
}

func (m *machine) committer() committer { return committer{m, m.run.git, m.guest.Setup} }

// Commit makes a commit, and runs the project's git hooks for it in the container. If the set-up has found that the
// container lacks a program which the hooks need, the commit is made without them.
func (m *machine) Commit(ctx context.Context, wanted repo.Commit) (string, error) {
	return m.committer().commit(ctx, wanted)
}

// mayHaveHooks reports whether a commit may run a hook. It is always true if the hooks' folder is in the work tree,
// because the container's set-up may have installed a hook there.
func (c committer) mayHaveHooks() bool {
	dir := c.setup.HooksDir()
	return dir == "" || repo.HasCommitHook(dir)
}

func (c committer) commit(ctx context.Context, wanted repo.Commit) (string, error) {
	m, commits := c.machine, c.project.Commits()
	from, err := m.run.setUps.get(ctx)
	if err != nil {
		return "", err
	}
	switch hasHooks := from.HooksLack == "" && c.mayHaveHooks(); {
	case wanted.IsTrial && (!hasHooks || wanted.Tree == ""):
		return "", nil
	case !hasHooks:
		return commits.Create(ctx, wanted)
	}
	// The container needs the git tree that is to be committed, but only commits can be sent to it. So the tree is
	// wrapped in a temporary commit.
	files := loop.Checkpoint{Head: wanted.Parent, Tree: wanted.Tree + "^{tree}"}
	carrier, err := commits.FromCheckpoint(ctx, files, "the tree to commit")
	if err != nil {
		return "", err
	}
	m.git.at = &loop.Checkpoint{Head: wanted.Parent, Tree: wanted.Tree}
	m.git.isPointed = false
	if err := m.enter(ctx, carrier); err != nil {
		return "", m.fault(ctx, err)
	}
	wanted.Tree = carrier
	id, err := c.runHooks(ctx, wanted)
	if err != nil || wanted.IsTrial {
		return "", err
	}
	if err := m.git.fetchCommit(ctx, id); err != nil {
		return "", m.fault(ctx, err)
	}
	made, err := commits.Read(ctx, id)
	if err != nil {
		return "", err
	}
	// The message is taken from the commit that was made in the container, because git's hooks may have edited it. If
	// that commit has a different parent, a post-commit hook has made an extra commit, so the original message is kept.
	if made.Parent == wanted.Parent {
		wanted.Message = made.Message
	}
	wanted.Tree = id
	return commits.Create(ctx, wanted)
}

// runHooks makes a commit in the container, running git's hooks, and returns the commit's id. The container must
// already have wanted.Tree. If wanted.IsTrial is set, runHooks runs the hooks but makes no commit.
func (c committer) runHooks(ctx context.Context, wanted repo.Commit) (string, error) {
	script := commitScript
	if wanted.IsTrial {
		script = trialScript
	}
	hooks, err := c.sendHooks(ctx)
	if err != nil {
		return "", c.machine.fault(ctx, err)
	}
	id, output := bounded{room: maxAnswer}, new(tail.Buffer)
	exit, err := c.machine.runEntered(ctx, proc.Command{
		Argv: []string{"/bin/sh", "-ec", script, "ralph", hooks, wanted.Tree}, Env: c.project.Commits().Identity(ctx),
		Stdin: strings.NewReader(wanted.Message), Stdout: &id, Stderr: output,
	})
	c.machine.git.isPointed = false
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

// sendHooks returns the folder in the container that holds git's hooks. If the hooks are not among the project's files,
// it first copies them there from the host.
func (c committer) sendHooks(ctx context.Context) (string, error) {
	if c.setup.HooksDir() == "" {
		return c.setup.HooksPath, nil
	}
	dir := path.Join(c.machine.box.workspace(), ".git", "hooks")
	for name, text := range hookTexts(c.setup) {
		info, err := os.Stat(path.Join(c.setup.HooksDir(), name))
		if err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
			continue
		}
		const script = `mkdir -p "$2"; rm -f "$2/$3"; cat >"$2/$3"; chmod 755 "$2/$3"`
		err = c.machine.git.script(ctx, strings.NewReader(text), nil, script, dir, name)
		if err != nil {
			return "", err
		}
	}
	return dir, nil
}

// missingProgram does a trial run of git's commit hooks in the container, on the commit of the checkpoint `origin`. It
// returns the name of a program that they need and that the container lacks, or "". Hooks often use a program that only
// the user's own machine has.
func (c committer) missingProgram(ctx context.Context, origin loop.Checkpoint) string {
	if origin.Head == "" || !c.mayHaveHooks() {
		return ""
	}
	_, err := c.runHooks(ctx, repo.Commit{Tree: origin.Head, Message: "chore: try the commit hooks", IsTrial: true})
	refusal, isRefusal := errors.AsType[*repo.Error](err)
	if !isRefusal {
		return ""
	}
	program, _ := loop.MissingProgram(refusal.Output)
	return program
}

// hookTexts returns the content of each file in git's folder of hooks, by the file's name. The result is empty if that
// folder is in the work tree.
func hookTexts(setup repo.Setup) map[string]string {
	texts := map[string]string{}
	entries, _ := os.ReadDir(setup.HooksDir())
	for _, entry := range entries {
		text, _ := os.ReadFile(path.Join(setup.HooksDir(), entry.Name()))
		texts[entry.Name()] = string(text)
	}
	return texts
}

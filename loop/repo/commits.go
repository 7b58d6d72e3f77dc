package repo

import (
	"context"
	"strings"

	"ralph/loop"
)

// Commits creates and reads single commits. It also knows the committer's name and address that new commits get.
type Commits struct{ repo *Repo }

// Commits gives access to single commits.
func (r *Repo) Commits() Commits { return Commits{r} }

// Commit describes a commit that has been read or is about to be made.
type Commit struct {
	// Parent is the first parent. It is empty for a repository's first commit.
	Parent string
	// Tree is the id of a tree, or of a commit that has the tree.
	Tree    string
	Message string
	// Merged is the second parent of a merge.
	Merged string
	// IsTrial makes [Private.Commit] only check whether git's hooks would accept this commit, without creating it.
	IsTrial bool
}

// Create stores a commit without moving any branch or running any hook.
// It signs the commit if the repository's settings ask for signed commits.
func (c Commits) Create(ctx context.Context, commit Commit) (string, error) {
	if l, _ := c.repo.layout(); l.signsCommits {
		return c.store(ctx, commit, "--gpg-sign")
	}
	return c.store(ctx, commit)
}

// store creates a commit with `git commit-tree`, and returns its id. The commit is unsigned unless `flags` asks git to
// sign it.
func (c Commits) store(ctx context.Context, commit Commit, flags ...string) (string, error) {
	l, err := c.repo.layout()
	if err != nil {
		return "", err
	}
	args := append([]string{"commit-tree", c.repo.orEmptyTree(commit.Tree) + "^{tree}"}, flags...)
	if commit.Parent != "" {
		args = append(args, "-p", commit.Parent)
	}
	if commit.Merged != "" {
		args = append(args, "-p", commit.Merged)
	}
	return c.repo.run(ctx, call{args: args, env: l.fallbackIdentity, stdin: strings.TrimSpace(commit.Message) + "\n"})
}

// FromCheckpoint returns a commit that holds a checkpoint's files. If the checkpoint has no uncommitted changes, the
// result is its head. Otherwise the result is a new, unsigned commit on top of the head.
func (c Commits) FromCheckpoint(ctx context.Context, at loop.Checkpoint, message string) (string, error) {
	if at.Tree == at.Head && at.Head != "" {
		return at.Head, nil
	}
	return c.store(ctx, Commit{Parent: at.Head, Tree: at.Tree, Message: message})
}

// Read returns the first parent and the message of a commit. The result's Tree is the commit's own id.
func (c Commits) Read(ctx context.Context, id string) (Commit, error) {
	out, err := c.repo.git(ctx, "rev-list", "--max-count=1", "--format=%P%n%B", id)
	lines := append(strings.SplitN(out, "\n", 3), "", "")
	parent, _, _ := strings.Cut(lines[1], " ")
	return Commit{Parent: parent, Tree: id, Message: strings.TrimSpace(lines[2])}, err
}

// Exists reports whether the repository has the given commit.
func (c Commits) Exists(ctx context.Context, commit string) bool {
	_, err := c.repo.git(ctx, "cat-file", "-e", commit+"^{commit}")
	return err == nil
}

// TrySigning checks that git can sign, by signing a commit that goes on no branch.
// It does nothing in a repository that does not sign its commits.
func (c Commits) TrySigning(ctx context.Context) error {
	l, err := c.repo.layout()
	if err != nil || !l.signsCommits {
		return err
	}
	args := []string{"commit-tree", "--gpg-sign", c.repo.emptyTree()}
	_, err = c.repo.run(ctx, call{args: args, env: l.fallbackIdentity, stdin: "a trial of the signer\n"})
	return err
}

// Identity returns the environment variables that make git on another machine use the same committer's name and email
// address as in this repository. They set the author too.
func (c Commits) Identity(ctx context.Context) []string {
	ident, err := c.repo.git(ctx, "var", "GIT_COMMITTER_IDENT")
	if err != nil {
		l, _ := c.repo.layout()
		return l.fallbackIdentity
	}
	name, rest, _ := strings.Cut(ident, " <")
	email, _, _ := strings.Cut(rest, ">")
	return identityEnv(name, email)
}

func identityEnv(name, email string) []string {
	return []string{
		"GIT_AUTHOR_NAME=" + name, "GIT_AUTHOR_EMAIL=" + email,
		"GIT_COMMITTER_NAME=" + name, "GIT_COMMITTER_EMAIL=" + email,
	}
}

// agentMark is the suffix that is added to the committer's name in the commits and reflog entries that an agent makes.
const agentMark = " (ralph agent)"

// AgentEnv returns the variables that mark a program's commits and reflog entries as an agent's.
// Only the committer's name changes, and the user stays the author.
func (c Commits) AgentEnv() []string {
	l, _ := c.repo.layout()
	return []string{"GIT_COMMITTER_NAME=" + strings.TrimSuffix(l.committer, agentMark) + agentMark}
}

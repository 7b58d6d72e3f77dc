package repo

import (
	"context"
	"slices"
	"strings"

	"ralph/loop"
)

// Commit is a commit that is about to be made.
type Commit struct {
	// Parent is empty for a repository's first commit.
	Parent, Tree string
	Message      string
	// Merged is the second parent of a merge.
	Merged string
	// IsTrial has [Private.Commit] only ask the hooks whether they would accept the commit.
	IsTrial bool
}

// CommitTree stores a commit, on no branch. It runs no hook, and signs the commit if the repository asks for that.
func (r *Repo) CommitTree(ctx context.Context, c Commit) (string, error) {
	if l, _ := r.layout(); l.signs {
		return r.commitTree(ctx, c, "--gpg-sign")
	}
	return r.commitTree(ctx, c)
}

func (r *Repo) commitTree(ctx context.Context, c Commit, flags ...string) (string, error) {
	l, err := r.layout()
	if err != nil {
		return "", err
	}
	args := append([]string{"commit-tree", r.tree(c.Tree) + "^{tree}"}, flags...)
	if c.Parent != "" {
		args = append(args, "-p", c.Parent)
	}
	if c.Merged != "" {
		args = append(args, "-p", c.Merged)
	}
	return r.run(ctx, call{args: args, env: l.identity, stdin: strings.TrimSpace(c.Message) + "\n"})
}

// Pack returns an unsigned commit that holds a checkpoint's tree: its head, or a new one on top of that.
func (r *Repo) Pack(ctx context.Context, at loop.Checkpoint, message string) (string, error) {
	if at.Tree == at.Head && at.Head != "" {
		return at.Head, nil
	}
	return r.commitTree(ctx, Commit{Parent: at.Head, Tree: at.Tree, Message: message})
}

// ReadCommit returns a commit with its first parent. Its Tree is the commit's own id.
func (r *Repo) ReadCommit(ctx context.Context, id string) (Commit, error) {
	out, err := r.git(ctx, "rev-list", "--max-count=1", "--format=%P%n%B", id)
	lines := append(strings.SplitN(out, "\n", 3), "", "")
	parent, _, _ := strings.Cut(lines[1], " ")
	return Commit{Parent: parent, Tree: id, Message: strings.TrimSpace(lines[2])}, err
}

// Keep stores a checkpoint under ref.
func (r *Repo) Keep(ctx context.Context, ref string, at loop.Checkpoint, message string) error {
	commit, err := r.Pack(ctx, at, message)
	if err != nil {
		return err
	}
	// With a reflog, a second use of the name loses nothing.
	return r.updateRef(ctx, "--create-reflog", "-m", loop.Headline(message), ref, commit)
}

// KeepTrees points ref at a commit that holds the trees, so that git does not prune them.
func (r *Repo) KeepTrees(ctx context.Context, ref string, trees []string) error {
	var request strings.Builder
	for _, tree := range trees {
		request.WriteString(tree + "^{tree}\n")
	}
	found, err := r.run(ctx, call{args: []string{"cat-file", "--batch-check=040000 tree %(objectname)\t%(objectname)"}, stdin: request.String()})
	if err != nil {
		return err
	}
	entries := slices.DeleteFunc(strings.Split(found, "\n"), func(line string) bool { return strings.HasSuffix(line, " missing") })
	slices.Sort(entries)
	all, err := r.run(ctx, call{args: []string{"mktree"}, stdin: strings.Join(append(slices.Compact(entries), ""), "\n")})
	if err != nil {
		return err
	}
	commit, err := r.commitTree(ctx, Commit{Tree: all, Message: "the checkpoints that a loop may need again"})
	if err != nil {
		return err
	}
	return r.updateRef(ctx, ref, commit)
}

func (r *Repo) updateRef(ctx context.Context, args ...string) error {
	l, err := r.layout()
	if err != nil {
		return err
	}
	_, err = r.run(ctx, call{args: append([]string{"update-ref"}, args...), env: l.identity})
	return err
}

// MoveHead moves the branch that is checked out, if it is still at from. It changes no file.
func (r *Repo) MoveHead(ctx context.Context, from, to, why string) error {
	switch to {
	case from:
		return nil
	case "":
		return r.updateRef(ctx, "-d", "HEAD", from)
	}
	return r.updateRef(ctx, "-m", why, "HEAD", to, from)
}

// SetHead makes the head follow branch or, if branch is "", detaches it at commit. It moves no branch and changes no file.
func (r *Repo) SetHead(ctx context.Context, branch, commit string) error {
	if branch == "" {
		return r.updateRef(ctx, "--no-deref", "HEAD", commit)
	}
	_, err := r.git(ctx, "symbolic-ref", "HEAD", "refs/heads/"+branch)
	return err
}

// Resolve returns the commit that ref names, or "".
func (r *Repo) Resolve(ctx context.Context, ref string) string {
	if branch, isBranch := strings.CutPrefix(ref, branchPrefix); isBranch {
		if commit, ok := r.readBranch(branch); ok {
			return commit
		}
	}
	commit, _ := r.git(ctx, "rev-parse", "--quiet", "--verify", ref+"^{commit}")
	return commit
}

// Forget deletes a ref, if it exists.
func (r *Repo) Forget(ctx context.Context, ref string) error { return r.updateRef(ctx, "-d", ref) }

// Fetch copies commits from another repository on this machine. It sets no ref.
func (r *Repo) Fetch(ctx context.Context, from string, commits ...string) error {
	args := []string{"fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc", from}
	// Only version 2 of the protocol serves a commit that no ref names.
	env := []string{"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_PARAMETERS='protocol.version=2'"}
	_, err := r.run(ctx, call{args: append(args, commits...), env: env})
	return err
}

// RefName makes text fit to be one part of a ref's name.
func RefName(text string) string {
	name := strings.Map(func(r rune) rune {
		if r <= ' ' || r == 0x7f || strings.ContainsRune(`~^:?*[\/@{}.`, r) {
			return '-'
		}
		return r
	}, text)
	return strings.Trim(strings.ToValidUTF8(name[:min(len(name), 100)], ""), "-")
}

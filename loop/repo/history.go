package repo

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"ralph/loop/filecopy"
	"ralph/loop/folder"
)

// History answers questions about commits, and about who made them.
type History struct{ repo *Repo }

// History returns that part of the repository.
func (r *Repo) History() History { return History{r} }

// revisions lists, newest first, the commits that to has and from does not.
func (h History) revisions(ctx context.Context, from, to string, flags ...string) ([]string, error) {
	if from == to || to == "" {
		return nil, nil
	}
	args := []string{"rev-list", to}
	if from != "" {
		args = append(args, "^"+from)
	}
	out, err := h.repo.git(ctx, append(args, flags...)...)
	return strings.Fields(out), err
}

// Between lists, newest first, the commits that lead from one commit to another, without those that were merged in.
func (h History) Between(ctx context.Context, from, to string) ([]string, error) {
	return h.revisions(ctx, from, to, "--first-parent")
}

// Unpushed is Between without the commits that a remote is known to have.
func (h History) Unpushed(ctx context.Context, from, to string) ([]string, error) {
	return h.revisions(ctx, from, to, "--first-parent", "--not", "--remotes")
}

// HeadAt returns the commit that the head had reached at a time, going by the commits' dates.
func (h History) HeadAt(ctx context.Context, at time.Time) string {
	commit, _ := h.repo.git(ctx, "rev-list", "--max-count=1", "--first-parent", before(at), "HEAD")
	return commit
}

func before(at time.Time) string { return "--min-age=" + strconv.FormatInt(at.Unix(), 10) }

// Keeps reports whether head has every change of the commits up to tip, as it does after a rebase.
func (h History) Keeps(ctx context.Context, head, tip string) bool {
	out, err := h.repo.git(ctx, "cherry", head, tip)
	return err == nil && !strings.Contains(out, "+")
}

// StillHas reports whether head has the work up to a commit, perhaps after a rebase, and has not reverted that commit.
func (h History) StillHas(ctx context.Context, head, commit string) bool {
	if commit == "" || head == commit {
		return true
	}
	if !h.Descends(ctx, head, commit) && !h.Keeps(ctx, head, commit) {
		return false
	}
	reverts, err := h.revisions(ctx, commit, head, "--fixed-strings", "--grep=This reverts commit "+commit)
	return err == nil && len(reverts) == 0
}

// AddedSince reports whether the commits that to has and from does not were all made since a time.
func (h History) AddedSince(ctx context.Context, from, to string, since time.Time) bool {
	older, err := h.revisions(ctx, from, to, "--max-count=1", before(since.Add(-time.Second)))
	return err == nil && len(older) == 0
}

// Descends reports whether commit is ancestor or comes after it. Every commit comes after "".
func (h History) Descends(ctx context.Context, commit, ancestor string) bool {
	if commit == ancestor || ancestor == "" {
		return true
	}
	_, err := h.repo.git(ctx, "merge-base", "--is-ancestor", ancestor, commit)
	return err == nil
}

// MergeBase returns the last commit that two commits have in common.
func (h History) MergeBase(ctx context.Context, one, other string) (string, error) {
	return h.repo.git(ctx, "merge-base", one, other)
}

// agentMark ends the committer's name in the commits, and in the reflog entries, that an agent makes.
const agentMark = " (ralph agent)"

// AgentEnv is the environment with which a program's git marks what it does as an agent's. The author stays the user.
func (r *Repo) AgentEnv() []string {
	l, _ := r.layout()
	return []string{"GIT_COMMITTER_NAME=" + strings.TrimSuffix(l.committer, agentMark) + agentMark}
}

// Step is a commit, or a move of the head to one.
type Step struct {
	Commit string
	// ByAgent says that it was made with [Repo.AgentEnv].
	ByAgent bool
}

// Commits lists, newest first, the commits that lead from one commit to another, and who made each.
func (h History) Commits(ctx context.Context, from, to string) ([]Step, error) {
	if from == to || to == "" {
		return nil, nil
	}
	args := []string{"rev-list", "--first-parent", "--format=%H %cn", to}
	if from != "" {
		args = append(args, "^"+from)
	}
	out, err := h.repo.git(ctx, args...)
	var steps []Step
	for line := range strings.Lines(out) {
		if id, name, _ := strings.Cut(strings.TrimSpace(line), " "); id != "commit" {
			steps = append(steps, Step{id, strings.HasSuffix(name, agentMark)})
		}
	}
	return steps, err
}

// CommittedByAgent lists the files that an agent's commits have changed, of those that lead to a commit since a time.
func (h History) CommittedByAgent(ctx context.Context, to string, since time.Time) ([]string, error) {
	if to == "" {
		return nil, nil
	}
	commits, err := h.revisions(ctx, "", to, "--first-parent", "--max-age="+strconv.FormatInt(since.Unix(), 10),
		"--fixed-strings", "--committer="+agentMark)
	if err != nil || len(commits) == 0 {
		return nil, err
	}
	args := []string{"diff-tree", "--stdin", "-r", "-z", "--root", "--name-only", "--no-renames", "--no-commit-id"}
	out, err := h.repo.run(ctx, call{args: args, stdin: strings.Join(commits, "\n") + "\n"})
	return splitNul(out), err
}

// HeadMovedSince reports whether the head may have moved since a time, even if it has come back.
func (h History) HeadMovedSince(since time.Time) bool {
	l, _ := h.repo.layout()
	log := filecopy.List(l.gitDir, "logs/HEAD", nil)
	return len(log) > 0 && log[0].ChangedSince(since)
}

// maxMoves is more than the head moves during one task.
const maxMoves = 2000

// Moves returns the moves of the head since a time, newest first. There are none where reflogs are switched off.
func (h History) Moves(ctx context.Context, since time.Time) []Step {
	out, _ := h.repo.git(ctx, "log", "--walk-reflogs", "--max-count="+strconv.Itoa(maxMoves), "--no-show-signature",
		"--date=unix", "--format=%H %gd %gn", "HEAD", "--")
	var moves []Step
	for line := range strings.Lines(out) {
		var commit string
		var at int64
		if _, err := fmt.Sscanf(line, "%s HEAD@{%d}", &commit, &at); err != nil || at < since.Unix() {
			break
		}
		moves = append(moves, Step{commit, strings.HasSuffix(strings.TrimSpace(line), agentMark)})
	}
	return moves
}

// Stashes returns the commits of the repository's stashes.
func (h History) Stashes(ctx context.Context) []string {
	l, _ := h.repo.layout()
	return h.stashesIn(ctx, l.common)
}

func (h History) stashesIn(ctx context.Context, gitDir string) []string {
	// Most repositories have none, and these files say so without a call of git.
	has := func(name string) bool { return folder.Exists(filepath.Join(gitDir, name)) }
	if !slices.ContainsFunc([]string{"logs/refs/stash", "reftable"}, has) {
		return nil
	}
	out, _ := h.repo.git(ctx, "rev-list", "--walk-reflogs", "refs/stash")
	return strings.Fields(out)
}

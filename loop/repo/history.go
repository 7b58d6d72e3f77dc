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

// History gives access to the repository's history.
func (r *Repo) History() History { return History{r} }

// list runs `git rev-list` for the commits that are in the history of `to` but not in the history of `from`.
func (h History) list(ctx context.Context, from, to string, flags ...string) ([]string, error) {
	out, err := h.revList(ctx, from, to, flags...)
	return strings.Fields(out), err
}

// revList is like list, but returns git's output as it is.
func (h History) revList(ctx context.Context, from, to string, flags ...string) (string, error) {
	if from == to || to == "" {
		return "", nil
	}
	args := []string{"rev-list", to}
	if from != "" {
		args = append(args, "^"+from)
	}
	return h.repo.git(ctx, append(args, flags...)...)
}

// Between lists the commits after `from`, up to and including `to`, newest first. It follows only first parents.
func (h History) Between(ctx context.Context, from, to string) ([]string, error) {
	return h.list(ctx, from, to, "--first-parent")
}

// Unpushed lists the same commits as [History.Between], except for those that are on a remote branch.
func (h History) Unpushed(ctx context.Context, from, to string) ([]string, error) {
	return h.list(ctx, from, to, "--first-parent", "--not", "--remotes")
}

// HeadAt returns the commit that HEAD had reached at the time `at`, going by the commits' dates.
func (h History) HeadAt(ctx context.Context, at time.Time) string {
	commit, _ := h.repo.git(ctx, "rev-list", "--max-count=1", "--first-parent", notAfter(at), "HEAD")
	return commit
}

// notAfter returns the option that limits `git rev-list` to commits that were made no later than the time `at`.
func notAfter(at time.Time) string { return "--min-age=" + strconv.FormatInt(at.Unix(), 10) }

// HasChangesOf reports whether the history of the commit `head` contains the changes of the commit `tip` and of all its
// ancestors, even if a rebase has changed their ids.
func (h History) HasChangesOf(ctx context.Context, head, tip string) bool {
	out, err := h.repo.git(ctx, "cherry", head, tip)
	return err == nil && !strings.Contains(out, "+")
}

// RevertMark is the text that `git revert` puts in its commit's message, before the id of the reverted commit.
const RevertMark = "This reverts commit "

// StillHas reports whether the work in `commit` is still in the history of the commit `head`. Work that was rebased
// counts as present, and a commit that was reverted does not. It reports true if `commit` is "".
func (h History) StillHas(ctx context.Context, head, commit string) bool {
	if commit == "" || head == commit {
		return true
	}
	if !h.Descends(ctx, head, commit) && !h.HasChangesOf(ctx, head, commit) {
		return false
	}
	reverts, err := h.list(ctx, commit, head, "--fixed-strings", "--grep="+RevertMark+commit)
	return err == nil && len(reverts) == 0
}

// AddedSince reports whether all commits after `from`, up to and including `to`, were made at or after the time
// `since`.
func (h History) AddedSince(ctx context.Context, from, to string, since time.Time) bool {
	older, err := h.list(ctx, from, to, "--max-count=1", notAfter(since.Add(-time.Second)))
	return err == nil && len(older) == 0
}

// Descends reports whether `ancestor` is in the history of `commit`. Every commit descends from itself and from "".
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

// Attribution says who made a commit, or who moved the head to a commit.
type Attribution struct {
	Commit string
	// ByAgent is true if an agent made the commit or moved the head. ralph tells by the committer's name, which
	// [Commits.AgentEnv] sets for an agent.
	ByAgent bool
}

// Commits lists the same commits as [History.Between], and says for each whether an agent made it.
func (h History) Commits(ctx context.Context, from, to string) ([]Attribution, error) {
	out, err := h.revList(ctx, from, to, "--first-parent", "--format=%H %cn")
	var commits []Attribution
	for line := range strings.Lines(out) {
		// Git prints a line "commit ID" before each formatted line.
		if id, name, _ := strings.Cut(strings.TrimSpace(line), " "); id != "commit" {
			commits = append(commits, Attribution{id, strings.HasSuffix(name, agentMark)})
		}
	}
	return commits, err
}

// CommittedByAgent lists the files that were changed by the commits that an agent has made since the given time. It
// searches the history of the commit `to`.
func (h History) CommittedByAgent(ctx context.Context, to string, since time.Time) ([]string, error) {
	if to == "" {
		return nil, nil
	}
	commits, err := h.list(ctx, "", to, "--first-parent", "--max-age="+strconv.FormatInt(since.Unix(), 10),
		"--fixed-strings", "--committer="+agentMark)
	if err != nil || len(commits) == 0 {
		return nil, err
	}
	args := []string{"diff-tree", "--stdin", "-r", "-z", "--root", "--name-only", "--no-renames", "--no-commit-id"}
	out, err := h.repo.run(ctx, call{args: args, stdin: joinLines(commits)})
	return splitNul(out), err
}

// HeadMovedSince reports whether HEAD may have moved after the time `since`, even if it has come back. It goes by the
// time of HEAD's reflog file, and so reports false if there is no such file.
func (h History) HeadMovedSince(since time.Time) bool {
	l, _ := h.repo.layout()
	log := filecopy.List(l.gitDir, "logs/HEAD", nil)
	return len(log) > 0 && log[0].ChangedSince(since)
}

// maxMoves is the number of reflog entries that Moves reads. The head moves far less often during one task.
const maxMoves = 2000

// Moves reads HEAD's reflog, and returns each commit that HEAD has moved to since the given time, newest first. It
// returns at most maxMoves commits, and none if reflogs are switched off.
func (h History) Moves(ctx context.Context, since time.Time) []Attribution {
	out, _ := h.repo.git(ctx, "log", "--walk-reflogs", "--max-count="+strconv.Itoa(maxMoves), "--no-show-signature",
		"--date=unix", "--format=%H %gd %gn", "HEAD", "--")
	var moves []Attribution
	for line := range strings.Lines(out) {
		var commit string
		var at int64
		_, err := fmt.Sscanf(line, "%s HEAD@{%d}", &commit, &at)
		if err != nil || at < since.Unix() {
			break
		}
		moves = append(moves, Attribution{commit, strings.HasSuffix(strings.TrimSpace(line), agentMark)})
	}
	return moves
}

// Stashes returns the commits of the repository's stashes.
func (h History) Stashes(ctx context.Context) []string {
	l, _ := h.repo.layout()
	return h.stashesIn(ctx, l.common)
}

func (h History) stashesIn(ctx context.Context, gitDir string) []string {
	// Most repositories have no stash. Looking for the stash's reflog is cheaper than asking git.
	has := func(name string) bool { return folder.Exists(filepath.Join(gitDir, name)) }
	if !slices.ContainsFunc([]string{"logs/refs/stash", "reftable"}, has) {
		return nil
	}
	out, _ := h.repo.git(ctx, "rev-list", "--walk-reflogs", "refs/stash")
	return strings.Fields(out)
}

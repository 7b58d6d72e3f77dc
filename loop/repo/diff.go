package repo

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"ralph/loop"
)

// tree names a checkpoint's tree for git. An empty one is the empty tree.
func (r *Repo) tree(rev string) string {
	if rev != "" {
		return rev
	}
	l, _ := r.layout()
	return l.emptyTree
}

// ChangedPaths lists the files that differ between two trees.
func (r *Repo) ChangedPaths(ctx context.Context, from, to string, flags ...string) ([]string, error) {
	if from == to {
		return nil, nil
	}
	out, err := r.git(ctx, slices.Concat([]string{"diff-tree", "-r", "-z", "--name-only", "--no-renames"}, flags, []string{r.tree(from), r.tree(to)})...)
	return splitNul(out), err
}

// Patch is the diffstat and the diff between two trees, leaving out the files and folders in except.
func (r *Repo) Patch(ctx context.Context, from, to string, except []string) (string, error) {
	args := []string{"diff-tree", "-r", "--stat=200", "--patch", "--find-renames", r.tree(from), r.tree(to), "--"}
	for _, path := range except {
		args = append(args, ":(exclude,literal)"+path)
	}
	return r.git(ctx, args...)
}

// Conflicted lists the files in which conflict markers were added between two trees.
func (r *Repo) Conflicted(ctx context.Context, from, to string) ([]string, error) {
	return r.ChangedPaths(ctx, from, to, "-G^(<{7}|>{7}) ")
}

// Read returns the contents of paths in a tree, in order. That of a missing file is nil.
func (r *Repo) Read(ctx context.Context, tree string, paths []string) ([][]byte, error) {
	var request strings.Builder
	for _, path := range paths {
		// A newline would start another request.
		fmt.Fprintf(&request, "%s:%s\n", r.tree(tree), strings.ReplaceAll(path, "\n", " "))
	}
	out, err := r.run(ctx, call{args: []string{"cat-file", "--batch=%(objectsize)"}, stdin: request.String()})
	if err != nil {
		return nil, err
	}
	contents := make([][]byte, len(paths))
	reply := bufio.NewReader(strings.NewReader(out + "\n"))
	for i := range paths {
		head, _ := reply.ReadString('\n')
		if size, err := strconv.Atoi(strings.TrimSpace(head)); err == nil {
			content := make([]byte, size+1)
			if _, err := io.ReadFull(reply, content); err != nil {
				return nil, fmt.Errorf("read %s from git: %w", paths[i], err)
			}
			contents[i] = content[:size]
		}
	}
	return contents, nil
}

// sized is git's --numstat of the change between two trees.
type sized struct{ from, to, numstat string }

// size remembers its last answer, because an iteration asks the same question twice.
func (r *Repo) size(ctx context.Context, from, to string) (string, error) {
	if known := r.latest.Load(); known != nil && known.from == from && known.to == to {
		return known.numstat, nil
	}
	if from == to {
		return "", nil
	}
	numstat, err := r.git(ctx, "diff-tree", "-r", "-z", "--numstat", "--no-renames", r.tree(from), r.tree(to))
	if err == nil {
		r.latest.Store(&sized{from, to, numstat})
	}
	return numstat, err
}

// Stat is the size of the change between two checkpoints, less the files that skip matches.
func (r *Repo) Stat(ctx context.Context, from, to loop.Checkpoint, skip func(string) bool) (loop.Stat, error) {
	numstat, err := r.size(ctx, from.Tree, to.Tree)
	var stat loop.Stat
	for _, entry := range splitNul(numstat) {
		if fields := strings.SplitN(entry, "\t", 3); len(fields) == 3 && !skip(fields[2]) {
			insertions, _ := strconv.Atoi(fields[0]) // "-" for a binary file
			deletions, _ := strconv.Atoi(fields[1])
			stat.Files, stat.Insertions, stat.Deletions = stat.Files+1, stat.Insertions+insertions, stat.Deletions+deletions
		}
	}
	return stat, err
}

// HeadAt returns the commit that the head had reached at a time, going by the commits' dates.
func (r *Repo) HeadAt(ctx context.Context, at time.Time) string {
	commit, _ := r.git(ctx, "rev-list", "--max-count=1", "--first-parent", "--min-age="+strconv.FormatInt(at.Unix(), 10), "HEAD")
	return commit
}

// Keeps reports whether head has every change of the commits up to tip, as it does after a rebase.
func (r *Repo) Keeps(ctx context.Context, head, tip string) bool {
	out, err := r.git(ctx, "cherry", head, tip)
	return err == nil && !strings.Contains(out, "+")
}

// AddedSince reports whether the commits that to has and from does not were all made since a time.
func (r *Repo) AddedSince(ctx context.Context, from, to string, since time.Time) bool {
	args := []string{"rev-list", "--max-count=1", "--min-age=" + strconv.FormatInt(since.Unix()-1, 10), to}
	if from != "" {
		args = append(args, "^"+from)
	}
	older, err := r.git(ctx, args...)
	return from == to || err == nil && older == ""
}

// CommitsBetween counts the commits that to has and from does not.
func (r *Repo) CommitsBetween(ctx context.Context, from, to string) int {
	if from == to || to == "" {
		return 0
	}
	args := []string{"rev-list", "--count", to}
	if from != "" {
		args = append(args, "^"+from)
	}
	out, _ := r.git(ctx, args...)
	count, _ := strconv.Atoi(out)
	return count
}

// Descends reports whether commit is ancestor or comes after it. Every commit comes after "".
func (r *Repo) Descends(ctx context.Context, commit, ancestor string) bool {
	if commit == ancestor || ancestor == "" {
		return true
	}
	_, err := r.git(ctx, "merge-base", "--is-ancestor", ancestor, commit)
	return err == nil
}

package repo

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Diff returns the changes that turn one tree into another. The caller must not modify the result, which is cached.
func (r *Repo) Diff(ctx context.Context, from, to string) (Changes, error) {
	if from == to {
		return nil, nil
	}
	if changes, known := r.diffs.find(from, to); known {
		return changes, nil
	}
	out, err := r.git(ctx, "diff-tree", "-r", "-z", "--raw", "--numstat", "--no-renames", "--ignore-submodules=none",
		r.orEmptyTree(from), r.orEmptyTree(to))
	if err != nil {
		return nil, err
	}
	changes := parseChanges(out)
	r.diffs.add(from, to, changes)
	return changes, nil
}

// Renames maps each file that was moved between two trees, with or without edits, to its old path.
func (r *Repo) Renames(ctx context.Context, from, to string) (map[string]string, error) {
	out, err := r.git(ctx, "diff-tree", "-r", "-z", "--name-status", "--find-renames", "--diff-filter=R",
		r.orEmptyTree(from), r.orEmptyTree(to))
	oldPaths := map[string]string{}
	for fields := splitNul(out); len(fields) >= 3; fields = fields[3:] {
		oldPaths[fields[2]] = fields[1]
	}
	return oldPaths, err
}

// parseChanges turns git's --raw output into Changes. If --numstat output for the same files follows, it also fills in
// the numbers of inserted and deleted lines.
func parseChanges(out string) Changes {
	var changes Changes
	fields := splitNul(out)
	for ; len(fields) > 1 && strings.HasPrefix(fields[0], ":"); fields = fields[2:] {
		// A raw line starts with the old mode, the new mode, the old id and the new id.
		words := strings.Fields(fields[0][1:])
		from := parseEntry(words[0], words[2])
		to := parseEntry(words[1], words[3])
		changes = append(changes, Change{Path: fields[1], From: from, To: to})
	}
	for i, line := range fields[:min(len(fields), len(changes))] {
		counts := strings.SplitN(line, "\t", 3)
		// Git prints "-" for both counts of a binary file, and Atoi then returns 0.
		changes[i].Insertions, _ = strconv.Atoi(counts[0])
		changes[i].Deletions, _ = strconv.Atoi(counts[1])
	}
	return changes
}

func parseEntry(mode, id string) Entry {
	if mode == "000000" {
		return Entry{}
	}
	return Entry{mode, id}
}

// diffCache remembers the latest results of [Repo.Diff], because the steps of a task compare the same trees several
// times. A Repo shares its cache with every Repo that its [Repo.View] returns.
type diffCache struct {
	mu sync.Mutex
	// latest holds the cached results, the newest first.
	latest []cachedDiff
}

type cachedDiff struct {
	from, to string
	changes  Changes
}

const (
	// maxCachedDiffs is the number of results that a diffCache holds.
	maxCachedDiffs = 64
	// maxCachedChanges limits the total number of changed files in the diffs that a diffCache holds. The newest diff is
	// always kept, and does not count towards the limit.
	maxCachedChanges = 10_000
)

func (d *diffCache) find(from, to string) (Changes, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, known := range d.latest {
		if known.from == from && known.to == to {
			return known.changes, true
		}
	}
	return nil, false
}

func (d *diffCache) add(from, to string, changes Changes) {
	// A name such as HEAD may stand for another tree next time, so only results for object ids are cached.
	isFixed := func(tree string) bool { return tree == "" || IsObjectID(tree) }
	if !isFixed(from) || !isFixed(to) {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.latest = slices.Insert(d.latest, 0, cachedDiff{from, to, changes})
	size := 0
	for i := 1; i < len(d.latest); i++ {
		size += len(d.latest[i].changes)
		if i == maxCachedDiffs || size > maxCachedChanges {
			d.latest = slices.Delete(d.latest, i, len(d.latest))
			return
		}
	}
}

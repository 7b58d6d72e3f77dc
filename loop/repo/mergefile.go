package repo

import (
	"context"
	"os"
	"path/filepath"
	"slices"
)

// MergeFile returns the file onto with the change from one version to another made to it.
// It returns false if the change conflicts with onto, or if one of the three is no text file.
func (r *Repo) MergeFile(ctx context.Context, from, to, onto Entry) (Entry, bool, error) {
	versions := []Entry{onto, from, to}
	if slices.ContainsFunc(versions, func(e Entry) bool { return e.Mode != modeFile && e.Mode != modeExecutable }) {
		return Entry{}, false, nil
	}
	dir, err := os.MkdirTemp("", "ralph-merge-")
	if err != nil {
		return Entry{}, false, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	files := []string{filepath.Join(dir, "onto"), filepath.Join(dir, "from"), filepath.Join(dir, "to")}
	for i, version := range versions {
		content, err := r.readObjects(ctx, []string{version.ID})
		if err != nil {
			return Entry{}, false, err
		}
		if err := os.WriteFile(files[i], content[0], 0o600); err != nil {
			return Entry{}, false, err
		}
	}
	if _, err := r.git(ctx, append([]string{"merge-file", "--quiet"}, files...)...); err != nil {
		return Entry{}, false, context.Cause(ctx)
	}
	merged := onto
	if from.Mode != to.Mode {
		merged.Mode = to.Mode
	}
	merged.ID, err = r.git(ctx, "hash-object", "-w", "--no-filters", files[0])
	return merged, err == nil, err
}

package repo

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"ralph/loop/filecopy"
)

// WorkTree scans, stores and restores the work tree as a whole.
type WorkTree struct{ repo *Repo }

// WorkTree gives access to the work tree as a whole.
func (r *Repo) WorkTree() WorkTree { return WorkTree{r} }

// CheckOut makes the index and the tracked files match a tree. It destroys edits and overwrites any file in the way,
// so it must not be used on a user's own work tree.
func (w WorkTree) CheckOut(ctx context.Context, tree string) error {
	_, err := w.repo.git(ctx, "read-tree", "--reset", "-u", "--no-recurse-submodules", w.repo.orEmptyTree(tree))
	return err
}

// CheckOutChanges is a faster [WorkTree.CheckOut] of the tree `to`, for use when the index holds the tree `from`. It
// looks only at the files that differ between the two trees.
func (w WorkTree) CheckOutChanges(ctx context.Context, from, to string) error {
	_, err := w.repo.git(ctx, "read-tree", "--reset", "-u", "--no-recurse-submodules",
		w.repo.orEmptyTree(from), w.repo.orEmptyTree(to))
	return err
}

// IsMerging reports whether a merge, rebase, cherry-pick or revert is in progress.
func (w WorkTree) IsMerging() bool {
	l, err := w.repo.layout()
	if err != nil {
		return false
	}
	markers := []string{"MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"}
	return slices.ContainsFunc(markers, func(name string) bool {
		_, err := os.Stat(filepath.Join(l.gitDir, name))
		return err == nil
	})
}

// QuitMerge makes git forget a merge, rebase, cherry-pick or revert that is in progress. It changes no file.
func (w WorkTree) QuitMerge(ctx context.Context) {
	for _, command := range []string{"merge", "rebase", "cherry-pick", "revert"} {
		if w.IsMerging() {
			// The error is dropped. Each command is tried in turn, and one that is not in progress may fail harmlessly.
			_, _ = w.repo.git(ctx, command, "--quit")
		}
	}
}

// IsIgnoreFile reports whether the path `name` is that of a .gitignore file.
func IsIgnoreFile(name string) bool { return path.Base(name) == ".gitignore" }

// Ignored returns those of the given paths that git's ignore rules match, whether or not git tracks the files.
func (w WorkTree) Ignored(ctx context.Context, names []string) []string {
	if len(names) == 0 {
		return nil
	}
	// The error is dropped because git exits with 1 if no name is ignored.
	args := []string{"check-ignore", "--no-index", "-z", "--stdin"}
	out, _ := w.repo.run(ctx, call{args: args, stdin: joinNul(names)})
	return splitNul(out)
}

// Unversioned lists the paths in a work tree that no checkpoint holds. A folder's name ends with a slash.
type Unversioned struct {
	// Ignored lists the paths that an ignore rule matches, including paths in submodules.
	Ignored []string
	// Hidden lists the tracked files that are marked skip-worktree or assume-unchanged, so that git sees no edits.
	Hidden []string
	// Foreign lists nested repositories and huge untracked files. It also lists the folder of any submodule that is not
	// checked out but has files in it.
	Foreign []string
}

// All lists the ignored, hidden and foreign paths together.
func (u Unversioned) All() []string { return slices.Concat(u.Ignored, u.Hidden, u.Foreign) }

// Unversioned lists the paths in the work tree that no checkpoint holds, such as ignored files. A fresh checkout would
// lack them.
func (w WorkTree) Unversioned(ctx context.Context) (Unversioned, error) {
	var found Unversioned
	status, err := w.repo.git(ctx, "status", "--porcelain", "-z", "--ignored=matching", "--untracked-files=all",
		"--no-renames", "--ignore-submodules")
	if err != nil {
		return found, err
	}
	for _, line := range splitNul(status) {
		if name, ignored := strings.CutPrefix(line, "!! "); ignored {
			found.Ignored = append(found.Ignored, name)
		} else if name, untracked := strings.CutPrefix(line, "?? "); untracked && !w.isStorable(name) {
			found.Foreign = append(found.Foreign, name)
		}
	}

	index, err := w.repo.git(ctx, "ls-files", "-z", "-v", "--stage")
	if err != nil {
		return found, err
	}
	for _, line := range splitNul(index) {
		details, name, _ := strings.Cut(line, "\t")
		// Git marks skip-worktree with S, and assume-unchanged with a letter in lower case.
		isHidden := details[0] == 'S' || details[0] >= 'a'
		switch {
		case strings.HasPrefix(details[2:], modeSubmodule):
			if err := w.addUnversionedOfSubmodule(ctx, name, &found); err != nil {
				return found, err
			}
		case isHidden && w.repo.Disk().holdsFile(name):
			found.Hidden = append(found.Hidden, name)
		}
	}
	return found, nil
}

func (w WorkTree) addUnversionedOfSubmodule(ctx context.Context, name string, found *Unversioned) error {
	if !IsRoot(w.repo.path(name)) {
		// This submodule is not checked out, so its folder should be empty. If it is not, the folder is added to
		// found.Foreign. List counts the folder itself, so an empty folder gives one item.
		if len(filecopy.List(w.repo.Dir, name, nil)) > 1 {
			found.Foreign = append(found.Foreign, name+"/")
		}
		return nil
	}
	inner, err := w.repo.Submodules().open(name).WorkTree().Unversioned(ctx)
	for _, file := range slices.Concat(inner.Ignored, inner.Foreign) {
		found.Ignored = append(found.Ignored, name+"/"+file)
	}
	return err
}

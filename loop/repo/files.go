package repo

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Disk compares and writes the work tree's files.
type Disk struct{ repo *Repo }

// Disk returns that part of the repository.
func (r *Repo) Disk() Disk { return Disk{r} }

// Compare looks at the files that changes would write or delete, as they are now. Pending holds the changes that
// have not been made yet. Obstacles holds every file or folder that making them would destroy: whatever is neither
// the old nor the new version, whether git tracks it, ignores it or has never seen it.
func (d Disk) Compare(ctx context.Context, changes Changes) (pending Changes, obstacles []string, err error) {
	found, err := d.entriesOnDisk(ctx, changes)
	if err != nil {
		return nil, nil, err
	}
	var deleted []string
	for _, change := range changes {
		if !change.To.Exists() {
			deleted = append(deleted, change.Path)
		}
	}
	goes := Among(deleted)
	for i, change := range changes {
		if found[i] == change.To {
			continue
		}
		pending = append(pending, change)
		if found[i] != change.From {
			obstacles = append(obstacles, change.Path)
		} else if blocker := d.blocker(change, goes); blocker != "" {
			obstacles = append(obstacles, blocker)
		}
	}
	slices.Sort(obstacles)
	return pending, slices.Compact(obstacles), nil
}

// unknownEntry stands for something that git cannot store, such as a named pipe.
var unknownEntry = Entry{Mode: "unknown"}

// entriesOnDisk returns, for each change, the entry that git would make of the file at its path.
// A folder counts as no file, or as the old commit where a submodule belongs.
func (d Disk) entriesOnDisk(ctx context.Context, changes Changes) ([]Entry, error) {
	l, err := d.repo.layout()
	if err != nil {
		return nil, err
	}
	found := make([]Entry, len(changes))
	var regular []int
	var names strings.Builder
	for i, change := range changes {
		switch info, exists := d.repo.lstat(change.Path); {
		case !exists:
		case info.IsDir() && change.From.IsSubmodule():
			found[i] = change.From
		case info.IsDir():
		case info.Mode().IsRegular():
			found[i].Mode = l.modeOf(info, change)
			regular = append(regular, i)
			fmt.Fprintln(&names, quotePath(change.Path))
		case info.Mode()&fs.ModeSymlink != 0:
			if found[i], err = d.linkEntry(ctx, change.Path); err != nil {
				return nil, err
			}
		default:
			found[i] = unknownEntry
		}
	}
	if len(regular) == 0 {
		return found, nil
	}
	ids, err := d.repo.run(ctx, call{args: []string{"hash-object", "--stdin-paths"}, stdin: names.String()})
	if err != nil {
		return nil, err
	}
	for i, id := range strings.Fields(ids) {
		found[regular[i]].ID = id
	}
	return found, nil
}

// modeOf is the mode that git sees on a regular file.
func (l layout) modeOf(info fs.FileInfo, change Change) string {
	switch {
	case !l.trustsModes && change.From.Exists():
		return change.From.Mode
	case l.trustsModes && info.Mode()&0o100 != 0:
		return modeExecutable
	}
	return modeFile
}

func (d Disk) linkEntry(ctx context.Context, name string) (Entry, error) {
	target, err := os.Readlink(d.repo.path(name))
	if err != nil {
		return Entry{}, err
	}
	id, err := d.repo.run(ctx, call{args: []string{"hash-object", "--stdin"}, stdin: target})
	return Entry{modeLink, id}, err
}

func (r *Repo) path(name string) string { return filepath.Join(r.Dir, name) }

// lstat describes what is at name. It follows no link on the way there.
func (r *Repo) lstat(name string) (fs.FileInfo, bool) {
	if r.Disk().fileOnTheWay(name) != "" {
		return nil, false
	}
	info, err := os.Lstat(r.path(name))
	return info, err == nil
}

// fileOnTheWay returns the file or link that stands where a folder of name should be, if there is one.
func (d Disk) fileOnTheWay(name string) string {
	for _, dir := range parents(name) {
		if info, err := os.Lstat(d.repo.path(dir)); err == nil && !info.IsDir() {
			return dir
		}
	}
	return ""
}

// blocker returns a file that keeps the new version of a change from being written, and that no deletion removes.
func (d Disk) blocker(change Change, goes func(string) bool) string {
	if !change.To.Exists() {
		return ""
	}
	if file := d.fileOnTheWay(change.Path); file != "" {
		if goes(file) {
			return ""
		}
		return file
	}
	info, exists := d.repo.lstat(change.Path)
	if !exists || !info.IsDir() || change.To.IsSubmodule() {
		return ""
	}
	err := fs.WalkDir(os.DirFS(d.repo.Dir), change.Path, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !goes(name) {
			return fs.ErrExist
		}
		return err
	})
	if err != nil {
		return change.Path
	}
	return ""
}

// workScratchPrefix starts the name of the folder in which WriteFiles prepares its files.
const workScratchPrefix = ".ralph-new-files-"

// Write makes changes in the work tree, for which [Repo.Compare] must have found no obstacle.
// Each file is replaced in one step, so a crash leaves its old or its new version and the call can be repeated.
func (d Disk) Write(ctx context.Context, changes Changes) error {
	var written Changes
	for _, change := range changes {
		if change.To.Exists() {
			written = append(written, change)
		} else {
			d.remove(change.Path)
		}
	}
	if len(written) == 0 {
		return nil
	}
	// The scratch folder is in the work tree because a rename cannot cross file systems.
	scratch, err := os.MkdirTemp(d.repo.Dir, workScratchPrefix)
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	if err := os.WriteFile(filepath.Join(scratch, ".gitignore"), []byte("*\n"), 0o600); err != nil {
		return err
	}
	env := []string{"GIT_INDEX_FILE=" + filepath.Join(scratch, "index")}
	if err := d.repo.setEntries(ctx, env, written); err != nil {
		return err
	}
	files := filepath.Join(scratch, "files")
	if _, err := d.repo.run(ctx, call{args: []string{"checkout-index", "--all", "--prefix=" + files + "/"}, env: env}); err != nil {
		return err
	}
	for _, change := range written {
		if err := d.replace(change, filepath.Join(files, change.Path)); err != nil {
			return err
		}
	}
	return nil
}

// remove deletes a file, and the folders that this leaves empty.
func (d Disk) remove(name string) {
	if d.fileOnTheWay(name) != "" {
		return
	}
	for _, empty := range slices.Backward(append(parents(name), name)) {
		if err := os.Remove(d.repo.path(empty)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return
		}
	}
}

// replace moves a prepared file to the path of its change.
func (d Disk) replace(change Change, prepared string) error {
	target := d.repo.path(change.Path)
	if change.To.IsSubmodule() {
		return os.MkdirAll(target, 0o777)
	}
	var err error
	switch old, exists := d.repo.lstat(change.Path); {
	case !exists:
		err = os.MkdirAll(filepath.Dir(target), 0o777)
	case old.IsDir():
		err = removeEmptyFolders(target)
	case old.Mode().IsRegular() && change.From.Mode == change.To.Mode:
		// A file that only its owner could read stays so.
		err = os.Chmod(prepared, old.Mode().Perm())
	}
	if err != nil {
		return err
	}
	return os.Rename(prepared, target)
}

// removeEmptyFolders removes dir and the folders in it. It fails if there is a file among them.
func removeEmptyFolders(dir string) error {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		if err := removeEmptyFolders(filepath.Join(dir, entry.Name())); err != nil {
			return err
		}
	}
	return os.Remove(dir)
}

// SetEntries gives each changed path its new entry in the index. It changes no file.
func (r *Repo) SetEntries(ctx context.Context, changes Changes) error {
	if len(changes) == 0 {
		return nil
	}
	return r.setEntries(ctx, nil, changes)
}

// SetIndex is SetEntries for a work tree that ralph is going to scan.
func (r *Repo) SetIndex(ctx context.Context, changes Changes) error {
	if err := r.SetEntries(ctx, changes); err != nil {
		return err
	}
	r.refresh(ctx, changes)
	return nil
}

// fewPaths is how many paths git matches against the index sooner than it looks at every file.
const fewPaths = 100

// refresh stores the times of changed files in the index. Without them, every later scan would read those files again.
// That is all that a failure costs.
func (r *Repo) refresh(ctx context.Context, changes Changes) {
	present := slices.DeleteFunc(slices.Clone(changes), func(change Change) bool { return change.To == Entry{} })
	if len(present) > fewPaths {
		_, _ = r.git(ctx, "update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh")
	} else if len(present) > 0 {
		args := append([]string{"add", "--refresh", "--"}, present.Paths()...)
		_, _ = r.run(ctx, call{args: args, env: []string{"GIT_LITERAL_PATHSPECS=1"}})
	}
}

func (r *Repo) setEntries(ctx context.Context, env []string, changes Changes) error {
	var removals, additions strings.Builder
	for _, change := range changes {
		if change.To.Exists() {
			fmt.Fprintf(&additions, "%s %s\t%s\x00", change.To.Mode, change.To.ID, change.Path)
		} else {
			fmt.Fprintf(&removals, "0 %s\t%s\x00", r.tree(""), change.Path)
		}
	}
	args := []string{"update-index", "--add", "--replace", "-z", "--index-info"}
	_, err := r.run(ctx, call{args: args, env: env, stdin: removals.String() + additions.String()})
	return err
}

// Staged returns the changes that would make the index hold tree.
func (r *Repo) Staged(ctx context.Context, tree string) (Changes, error) {
	out, err := r.git(ctx, "diff-index", "--cached", "-R", "-z", "--raw", "--no-renames", "--ignore-submodules=none",
		"--ita-invisible-in-index", r.tree(tree))
	return parseChanges(out), err
}

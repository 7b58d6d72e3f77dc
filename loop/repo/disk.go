package repo

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Disk compares and writes individual files of the work tree. It changes neither the index nor a ref.
type Disk struct{ repo *Repo }

// Disk gives access to single files of the work tree.
func (r *Repo) Disk() Disk { return Disk{r} }

// Compare checks changes against the files on disk. It returns the changes that have not been made yet, and the
// obstacles: the files and folders that making those changes would destroy. A file is an obstacle if it is neither
// the old nor the new version, whether git tracks the file, ignores it or has never seen it.
func (d Disk) Compare(ctx context.Context, changes Changes) (pending Changes, obstacles []string, err error) {
	found, err := d.entriesOnDisk(ctx, changes)
	if err != nil {
		return nil, nil, err
	}
	deleted, _ := changes.splitDeletions()
	isDeleted := Among(deleted.Paths())
	for i, change := range changes {
		if found[i] == change.To {
			continue
		}
		pending = append(pending, change)
		if found[i] != change.From {
			obstacles = append(obstacles, change.Path)
		} else if blocker := d.blocker(change, isDeleted); blocker != "" {
			obstacles = append(obstacles, blocker)
		}
	}
	slices.Sort(obstacles)
	return pending, slices.Compact(obstacles), nil
}

// unknownEntry stands for something that git cannot store, such as a named pipe.
var unknownEntry = Entry{Mode: "unknown"}

// entriesOnDisk looks at each changed path on disk, and returns the mode and object id that git would record for the
// file there. A folder gets the zero Entry, like a missing file. A submodule's folder gets the entry that the submodule
// had before the change.
func (d Disk) entriesOnDisk(ctx context.Context, changes Changes) ([]Entry, error) {
	l, err := d.repo.layout()
	if err != nil {
		return nil, err
	}
	found := make([]Entry, len(changes))
	var regular []int
	var quotedPaths []string
	for i, change := range changes {
		info, exists := d.lstat(change.Path)
		switch {
		case !exists:
		case info.IsDir() && change.From.IsSubmodule():
			found[i] = change.From
		case info.IsDir():
		case info.Mode().IsRegular():
			found[i].Mode = l.modeOf(info, change.From)
			regular = append(regular, i)
			quotedPaths = append(quotedPaths, quotePath(change.Path))
		case info.Mode()&fs.ModeSymlink != 0:
			found[i], err = d.linkEntry(ctx, change.Path)
			if err != nil {
				return nil, err
			}
		default:
			found[i] = unknownEntry
		}
	}
	if len(regular) == 0 {
		return found, nil
	}

	ids, err := d.repo.run(ctx, call{args: []string{"hash-object", "--stdin-paths"}, stdin: joinLines(quotedPaths)})
	if err != nil {
		return nil, err
	}
	for i, id := range strings.Fields(ids) {
		found[regular[i]].ID = id
	}
	return found, nil
}

// quotePath quotes a path so that git can read it from one line of input.
func quotePath(name string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`).Replace(name) + `"`
}

// modeOf returns the mode that git would record for a regular file on disk. The parameter `old` is the file's previous
// entry, whose mode is kept if git is set to ignore the execute bit.
func (l layout) modeOf(info fs.FileInfo, old Entry) string {
	switch {
	case !l.trustsModes && old.Exists():
		return old.Mode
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

// lstat describes the work tree's file at the path `name`, and reports whether it exists. The file is reported as
// missing if one of its parent folders is a symbolic link.
func (d Disk) lstat(name string) (fs.FileInfo, bool) {
	if d.fileOnTheWay(name) != "" {
		return nil, false
	}
	info, err := os.Lstat(d.repo.path(name))
	return info, err == nil
}

// holdsFile reports whether the path `name` is a file, a link or a submodule, and none of its parent folders is a
// symbolic link. Git refuses to add any other path to an index.
func (d Disk) holdsFile(name string) bool {
	info, exists := d.lstat(name)
	return exists && (!info.IsDir() || IsRoot(d.repo.path(name)))
}

// fileOnTheWay checks the parent folders of the path `name`. It returns the first that is a file or a link instead of a
// folder, or "" if there is none.
func (d Disk) fileOnTheWay(name string) string {
	for _, dir := range parents(name) {
		if info, err := os.Lstat(d.repo.path(dir)); err == nil && !info.IsDir() {
			return dir
		}
	}
	return ""
}

// blocker returns the file or folder that keeps a change's new version from being written, or "" if there is none.
// Files that are about to be deleted block nothing.
func (d Disk) blocker(change Change, isDeleted func(string) bool) string {
	if !change.To.Exists() {
		return ""
	}
	if file := d.fileOnTheWay(change.Path); file != "" {
		if isDeleted(file) {
			return ""
		}
		return file
	}
	info, exists := d.lstat(change.Path)
	if !exists || !info.IsDir() || change.To.IsSubmodule() {
		return ""
	}

	// A folder exists at the path where the new file must be written. The folder blocks the change unless every file in
	// it is about to be deleted.
	err := fs.WalkDir(os.DirFS(d.repo.Dir), change.Path, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !isDeleted(name) {
			return fs.ErrExist
		}
		return err
	})
	if err != nil {
		return change.Path
	}
	return ""
}

// scratchFilesPrefix starts the name of the temporary folder in which [Disk.Write] prepares its files.
const scratchFilesPrefix = ".ralph-new-files-"

// Write applies the changes to the files of the work tree. The caller must first have checked with [Disk.Compare] that
// the changes destroy no other file. Each file is replaced in one step, so a crash leaves its old or its new version
// and the call can be repeated.
func (d Disk) Write(ctx context.Context, changes Changes) error {
	deleted, written := changes.splitDeletions()
	for _, change := range deleted {
		d.remove(change.Path)
	}
	if len(written) == 0 {
		return nil
	}

	// The scratch folder is in the work tree because a rename cannot cross file systems.
	scratch, err := os.MkdirTemp(d.repo.Dir, scratchFilesPrefix)
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	if err := os.WriteFile(filepath.Join(scratch, ".gitignore"), []byte("*\n"), 0o600); err != nil {
		return err
	}

	env := withIndex(filepath.Join(scratch, "index"))
	if err := d.repo.Index().setEntriesIn(ctx, env, written); err != nil {
		return err
	}
	files := filepath.Join(scratch, "files")
	args := []string{"checkout-index", "--all", "--prefix=" + files + "/"}
	if _, err := d.repo.run(ctx, call{args: args, env: env}); err != nil {
		return err
	}

	for _, change := range written {
		if err := d.replace(change, filepath.Join(files, change.Path)); err != nil {
			return err
		}
	}
	return nil
}

// remove deletes a file, and then each parent folder that has become empty. It does nothing if a file or a symbolic
// link stands in the place of one of the parent folders.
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

// replace moves the file at the path `prepared`, which holds a change's new version, to its place in the work tree. If
// the new version is a submodule, replace only creates the submodule's folder.
func (d Disk) replace(change Change, prepared string) error {
	target := d.repo.path(change.Path)
	if change.To.IsSubmodule() {
		return os.MkdirAll(target, 0o777)
	}
	var err error
	old, exists := d.lstat(change.Path)
	switch {
	case !exists:
		err = os.MkdirAll(filepath.Dir(target), 0o777)
	case old.IsDir():
		err = removeEmptyFolders(target)
	case old.Mode().IsRegular() && change.From.Mode == change.To.Mode:
		// The new version gets the old permissions, so that a private file does not become readable by others.
		err = os.Chmod(prepared, old.Mode().Perm())
	}
	if err != nil {
		return err
	}
	return os.Rename(prepared, target)
}

// removeEmptyFolders removes dir and the folders below it. It fails if any of the folders holds a file.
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

package inplace

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io/fs"
	"os"
	"path/filepath"

	"ralph/loop"
	"ralph/loop/filecopy"
	"ralph/loop/repo"
)

// exactCopies holds the user's files that a checkout would not bring back exactly. Such a file has an unusual mode, or
// is changed on its way into git by a filter or by a conversion of line ends. An example is a notebook with outputs.
// Each copy is stored under the file's path and git's id for the file.
//
// The copies belong to the project and not to a loop, because a new loop may take over an unfinished task.
type exactCopies struct {
	dir string
	git *repo.Repo
}

func (t *Tree) exactCopies() exactCopies {
	return exactCopies{filepath.Join(t.loop.Project.Dir(), "exact"), t.git}
}

// exactCopy pairs the path of a file in the work tree with the full path of ralph's copy of that file.
type exactCopy struct{ name, copy string }

func (e exactCopies) folderOf(name string) string {
	sum := sha256.Sum256([]byte(name))
	return filepath.Join(e.dir, hex.EncodeToString(sum[:12]))
}

// save copies the files of the work tree that git cannot restore exactly. The work tree's files must match the git tree
// `tree`. It returns the files that were not copied because of the size limit.
func (e exactCopies) save(ctx context.Context, tree string) (tooLarge []string, err error) {
	files, err := e.git.Trees().Files(ctx, tree)
	if err != nil {
		return nil, err
	}
	// A folder is created and removed again, to find out which permissions new files get under the user's umask.
	probe := filepath.Join(e.dir, "umask")
	_ = os.Remove(probe)
	if err := os.MkdirAll(probe, 0o777); err != nil {
		return nil, err
	}
	usual, err := os.Stat(probe)
	if err != nil {
		return nil, err
	}
	_ = os.Remove(probe)
	budget := filecopy.Budget{From: e.git.Dir, To: e.dir}
	for _, file := range files {
		info, err := os.Lstat(filepath.Join(e.git.Dir, file.Path))
		if err != nil || !info.Mode().IsRegular() || isAsCheckedOut(info, file, usual.Mode().Perm()) {
			continue
		}
		if !budget.Allows([]filecopy.Item{{Name: file.Path, Info: info}}) {
			tooLarge = append(tooLarge, file.Path)
		} else if err := e.saveOne(file.Path, file.ID); err != nil {
			return nil, err
		}
	}
	return tooLarge, nil
}

func isAsCheckedOut(info fs.FileInfo, file repo.File, usual fs.FileMode) bool {
	if !file.IsExecutable() {
		usual &^= 0o111
	}
	return info.Size() == file.Size && info.Mode() == usual
}

func (e exactCopies) saveOne(name, id string) error {
	copied := filepath.Join(e.folderOf(name), id)
	if e.agrees(exactCopy{name, copied}) {
		return nil
	}
	return filecopy.One(filepath.Join(e.git.Dir, name), copied)
}

// agrees reports whether a file in the work tree has the same size, mode and modification time as ralph's saved copy of
// the file.
func (e exactCopies) agrees(file exactCopy) bool {
	info, err := os.Lstat(file.copy)
	return err == nil && filecopy.Item{Name: file.name, Info: info}.SameIn(e.git.Dir)
}

// follow is called after a commit, and updates ralph's copies of the files that git cannot restore exactly. For each
// changed file that already has a copy of an older version, it saves a copy of the new version.
func (e exactCopies) follow(changes repo.Changes) {
	for _, change := range changes {
		if _, err := os.Stat(e.folderOf(change.Path)); err == nil && change.To.Exists() {
			_ = e.saveOne(change.Path, change.To.ID) // If the copy fails, a restore still gives git's version.
		}
	}
}

// differing returns the saved file copies that must be written back to restore the work tree to the git tree `tree`. A
// copy is needed if it is of the version in `tree`, and the file on disk differs from it in size, mode or modification
// time. Files for which `spare` returns true are skipped.
func (e exactCopies) differing(ctx context.Context, tree string, spare func(string) bool) ([]exactCopy, error) {
	if entries, _ := os.ReadDir(e.dir); len(entries) == 0 {
		return nil, nil
	}
	files, err := e.git.Trees().Files(ctx, tree)
	var found []exactCopy
	for _, file := range files {
		one := exactCopy{file.Path, filepath.Join(e.folderOf(file.Path), file.ID)}
		if _, err := os.Lstat(one.copy); err == nil && !spare(file.Path) && !e.agrees(one) {
			found = append(found, one)
		}
	}
	return found, err
}

// saveExactly copies the user's files that git could not restore exactly, such as files that a filter alters. The
// project's folder must match the checkpoint `at`.
func (t *Tree) saveExactly(ctx context.Context, s loop.State, at loop.Checkpoint) error {
	copies := t.exactCopies()
	// At the start of a loop, the file copies that earlier loops have saved are deleted. They stay if a task is
	// unfinished, because undoing that task would need them.
	if !s.Baselined && !s.HasJobInPlace() {
		if err := filecopy.RemoveAll(copies.dir); err != nil {
			return err
		}
	}
	tooLarge, err := copies.save(ctx, at.Tree)
	if len(tooLarge) > 0 && !s.Baselined {
		text := "If ralph has to restore these files, they come back as git has them: " + loop.Abbreviate(tooLarge)
		t.loop.Note(loop.Note{Text: text})
	}
	return err
}

// Package plan knows the files that `ralph plan` writes and `ralph build` works
// through: where they are, what a good one holds, and how to put them away.
package plan

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/tasks"
)

// The plan's files, relative to the project.
const (
	Index    = "IMPLEMENTATION_PLAN.md"
	Dir      = "plan"
	Progress = "PROGRESS.md"
)

// ErrNoPlan is returned by [Archive] and [Clean] when they find nothing.
var ErrNoPlan = loop.Problemf("there is no plan here").Fix("`ralph plan` writes one")

// MayWrite reports whether planning may change the file at a slash-separated
// path: the index, and Markdown directly in the plan's folder.
func MayWrite(file string) bool {
	file = path.Clean(file)
	return file == Index || path.Dir(file) == Dir && path.Ext(file) == ".md"
}

// TaskFiles returns the plan/NNN-slug.md files, whether or not the index links to them.
func TaskFiles(fsys fs.FS) []string {
	// A plan folder that is a link holds somebody else's files.
	if info, err := fs.Lstat(fsys, Dir); err != nil || !info.IsDir() {
		return nil
	}
	entries, _ := fs.ReadDir(fsys, Dir)
	var linked map[string]bool
	var files []string
	for _, entry := range entries {
		file := path.Join(Dir, entry.Name())
		if _, ok := tasks.Number(file); !ok || entry.IsDir() {
			continue
		}
		// 2027-roadmap.md is a task only if the index says so.
		if strings.IndexByte(entry.Name(), '-') != 3 {
			if linked == nil {
				linked = linkedFiles(fsys)
			}
			if !linked[file] {
				continue
			}
		}
		files = append(files, file)
	}
	return files
}

func linkedFiles(fsys fs.FS) map[string]bool {
	linked := map[string]bool{}
	if list, err := tasks.Open(fsys, Index, ""); err == nil {
		for file := range list.Files {
			linked[file] = true
		}
	}
	return linked
}

// contents returns the files that make up the plan. The index is last, so that
// it is still there if putting the others away fails.
func contents(root *os.Root) ([]string, error) {
	files := TaskFiles(root.FS())
	for _, file := range []string{Progress, Index} {
		if info, err := root.Lstat(file); err == nil && !info.IsDir() {
			files = append(files, file)
		}
	}
	if len(files) == 0 {
		return nil, ErrNoPlan
	}
	return files, nil
}

// Archive moves the index, the task files and the progress file to a new folder
// .ralph/TIMESTAMP, and returns that folder and the files' former paths.
func Archive(root *os.Root, now time.Time) (dir string, moved []string, err error) {
	files, err := contents(root)
	if err != nil {
		return "", nil, err
	}
	if dir, err = newFolder(root, path.Join(".ralph", now.Format("20060102-150405"))); err != nil {
		return "", nil, fmt.Errorf("make a folder for the archive: %w", err)
	}
	for i, file := range files {
		to := path.Join(dir, file)
		if err = root.MkdirAll(path.Dir(to), 0o755); err == nil {
			err = root.Rename(file, to)
		}
		if err != nil {
			return dir, files[:i], fmt.Errorf("archive %s (%d of %d files are in %s): %w", file, i, len(files), dir, err)
		}
	}
	return dir, files, nil
}

// newFolder makes the folder name, or name-2 if that exists, and so on.
func newFolder(root *os.Root, name string) (string, error) {
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return "", err
	}
	for dir, n := name, 2; ; dir, n = fmt.Sprintf("%s-%d", name, n), n+1 {
		if err := root.Mkdir(dir, 0o755); !errors.Is(err, fs.ErrExist) {
			return dir, err
		}
	}
}

// Clean deletes the files that [Archive] would move, and returns their paths.
func Clean(root *os.Root) (deleted []string, err error) {
	files, err := contents(root)
	if err != nil {
		return nil, err
	}
	for i, file := range files {
		if err := root.Remove(file); err != nil {
			return files[:i], fmt.Errorf("delete the plan: %w", err)
		}
	}
	return files, nil
}

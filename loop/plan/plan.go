// Package plan owns the files that `ralph plan` writes and `ralph build` works through. It knows where they are, checks
// that they are well written, and archives or deletes them.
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

// These are the paths of the plan's files, relative to the project.
const (
	Index    = "IMPLEMENTATION_PLAN.md"
	Dir      = "plan"
	Progress = "PROGRESS.md"
)

// ErrNoPlan is returned by [Archive] and [Clean] when the project has none of the plan's files.
var ErrNoPlan = loop.Problemf("there is no plan here").Fix("`ralph plan` writes one")

// MayWrite reports whether an agent that is planning may change a file. It may change the index, and Markdown files
// directly in the plan's folder. The path must use slashes.
func MayWrite(file string) bool {
	file = path.Clean(file)
	return file == Index || path.Dir(file) == Dir && path.Ext(file) == ".md"
}

// TaskFiles returns the plan/NNN-slug.md files, whether or not the index links to them.
func TaskFiles(fsys fs.FS) []string {
	// If the plan's folder is a symbolic link, no files are returned, because ralph must not move or delete the files
	// behind the link.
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
		// A task file's name normally starts with three digits. Any other numbered file, such as 2027-roadmap.md,
		// counts as a task file only if the plan's index links to it.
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

// planFiles returns the files that make up the plan. The index comes last, so that it stays in place if moving or
// deleting another file fails.
func planFiles(root *os.Root) ([]string, error) {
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
	files, err := planFiles(root)
	if err != nil {
		return "", nil, err
	}
	dir, err = newFolder(root, path.Join(".ralph", now.Format("20060102-150405")))
	if err != nil {
		return "", nil, fmt.Errorf("make a folder for the archive: %w", err)
	}
	for i, file := range files {
		if err := move(root, file, path.Join(dir, file)); err != nil {
			err = fmt.Errorf("archive %s (%d of %d files are in %s): %w", file, i, len(files), dir, err)
			return dir, files[:i], err
		}
	}
	return dir, files, nil
}

func move(root *os.Root, from, to string) error {
	if err := root.MkdirAll(path.Dir(to), 0o755); err != nil {
		return err
	}
	return root.Rename(from, to)
}

// newFolder creates a folder and returns its path. If the name is taken, it tries name-2, name-3 and so on.
func newFolder(root *os.Root, name string) (string, error) {
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return "", err
	}
	dir := name
	for n := 2; ; n++ {
		if err := root.Mkdir(dir, 0o755); !errors.Is(err, fs.ErrExist) {
			return dir, err
		}
		dir = fmt.Sprintf("%s-%d", name, n)
	}
}

// Clean deletes the files that [Archive] would move, and returns their paths.
func Clean(root *os.Root) (deleted []string, err error) {
	files, err := planFiles(root)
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

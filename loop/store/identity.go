package store

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"ralph/loop/folder"
	"ralph/loop/repo"
)

// A project and its folder in the state directory name each other. The folder has the project's path in rootFile,
// and the project has the folder's name in a tag. The tag travels with the project, so it is found again after a
// rename, and under another spelling of its path.
const rootFile = "root"

// taggedFile says that the project is a repository which has had its tag, so that one without the tag is another.
const taggedFile = "tagged"

// tagPath is where the project at root keeps its tag, out of git's sight.
func tagPath(root string) string {
	if gitDir := repo.GitDir(root); gitDir != "" {
		return filepath.Join(gitDir, "ralph-project")
	}
	return filepath.Join(root, RunsDir, ".project")
}

func readTag(root string) string {
	name, _ := os.ReadFile(tagPath(root))
	return string(name)
}

func recordedRoot(dir string) string {
	root, _ := os.ReadFile(filepath.Join(dir, rootFile))
	return string(root)
}

// findFolder returns the folder below projects that belongs to the project at root, or is to be made for it.
func findFolder(projects, root string) string {
	if name := readTag(root); name != "" && name == repo.RefName(name) {
		dir := filepath.Join(projects, name)
		if recordedRoot(dir) != "" && !belongsToAnother(dir, root) {
			return dir
		}
	}
	for key := root; ; key += "+" {
		sum := sha256.Sum256([]byte(key))
		dir := filepath.Join(projects, fmt.Sprintf("%s-%x", repo.RefName(filepath.Base(root)), sum[:6]))
		if !belongsToAnother(dir, root) {
			return dir
		}
	}
}

// belongsToAnother reports whether the folder dir is in use by another project than the one at root.
// That is so for a copy of a project, and for a new one in the place of one that has moved or was deleted.
func belongsToAnother(dir, root string) bool {
	if readTag(root) != filepath.Base(dir) && folder.Exists(filepath.Join(dir, taggedFile)) {
		return true
	}
	owner := recordedRoot(dir)
	return owner != "" && !isSameFolder(owner, root) && readTag(owner) == filepath.Base(dir)
}

func isSameFolder(one, other string) bool {
	if one == other {
		return true
	}
	first, _ := os.Stat(one)
	second, _ := os.Stat(other)
	return os.SameFile(first, second)
}

// tag gives the project its tag. A project that cannot be written to is still found by its path.
func (p *Project) tag() {
	name := filepath.Base(p.dir)
	if readTag(p.Root) == name {
		return
	}
	if !repo.IsRoot(p.Root) {
		runs, err := p.ownDir(RunsDir)
		if err != nil {
			return
		}
		_ = runs.Close()
	}
	if writeDurably(tagPath(p.Root), []byte(name)) == nil && repo.IsRoot(p.Root) {
		_ = writeDurably(filepath.Join(p.dir, taggedFile), nil)
	}
}

// projectOfWorkspace returns the root of the project that dir is a workspace of, or "" if dir is in no workspace.
func projectOfWorkspace(dir string) string {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		loops := filepath.Dir(filepath.Dir(dir))
		if filepath.Base(dir) == workspacesDir && filepath.Base(loops) == loopsDir {
			return recordedRoot(filepath.Dir(loops))
		}
	}
	return ""
}

package store

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"ralph/loop/folder"
	"ralph/loop/repo"
)

// rootFile is the file, in a project's state folder, that holds the project's path. A second file links the other way,
// from the project to its state folder (see [tagPath]). It lets ralph find the state again after the project is
// renamed.
const rootFile = "root"

// taggedFile is an empty file in a project's state folder. It records that ralph has written .git/ralph-project into
// the project. So if a repository at the project's path later has no such file, ralph knows that it is a different
// project.
const taggedFile = "tagged"

// tagPath returns the path of the file that holds the name of a project's state folder. That file is inside the
// project, whose folder is `root`, and git does not track it.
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

// findFolder returns the state folder of the project whose folder is `root`. The state folder is a subfolder of the
// folder `projects`, and need not exist yet.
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

// belongsToAnother reports whether the state folder `dir` belongs to some other project than the one in the folder
// `root`. For example, `root` may be a copy of that other project, or a new project that has taken over its path.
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

// tag writes the name of the project's state folder into the project, so that the state is found again after a rename.
// Errors are ignored, because a project that cannot be written to is still found by its path.
func (p *Project) tag() {
	name := filepath.Base(p.dir)
	if readTag(p.Root) == name {
		return
	}
	if !repo.IsRoot(p.Root) {
		runs, err := p.openOwnDir(RunsDir)
		if err != nil {
			return
		}
		_ = runs.Close()
	}
	err := writeDurably(tagPath(p.Root), []byte(name))
	if err == nil && repo.IsRoot(p.Root) {
		_ = writeDurably(filepath.Join(p.dir, taggedFile), nil)
	}
}

// projectOfWorkspace returns the root of the project, if the folder `dir` lies in one of the copies that ralph has made
// of a project. Otherwise it returns "".
func projectOfWorkspace(dir string) string {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		loops := filepath.Dir(filepath.Dir(dir))
		if filepath.Base(dir) == workspacesDir && filepath.Base(loops) == loopsDir {
			return recordedRoot(filepath.Dir(loops))
		}
	}
	return ""
}

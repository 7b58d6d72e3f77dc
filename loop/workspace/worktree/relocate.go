package worktree

import (
	"bytes"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"ralph/loop/filecopy"
	"ralph/loop/folder"
)

// Package managers write the project's full path into files such as a virtual environment's scripts and pnpm's shims.
// If a copy kept those paths, its gates would run the code in the user's folder instead of the code in the copy.

// maxRelocated is the size in bytes of the largest file that is searched for the project's path.
const maxRelocated = 1 << 20

// relocate replaces the project's path with the copy's path in the symbolic links and installed scripts among `items`.
// The parameter `tree` is the copy's folder, into which those files have been copied.
func relocate(project, tree folder.Folder, items []filecopy.Item) error {
	// The pattern also checks the character after the project's path, so that a sibling folder whose name starts the
	// same is left alone.
	mention := regexp.MustCompile(regexp.QuoteMeta(string(project)) + `([^\w.-]|$)`)
	replacement := []byte(strings.ReplaceAll(string(tree), "$", "$$") + "${1}")
	for _, item := range items {
		if !item.IsLink() && !mayNameProject(item) {
			continue
		}
		file, err := tree.Read(item.Name)
		if err != nil {
			continue
		}
		moved := file.Data
		if item.IsLink() {
			moved = []byte(relocateLink(project, tree, item.Name, string(file.Data)))
		} else if !bytes.Contains(file.Data, []byte{0}) {
			moved = mention.ReplaceAll(file.Data, replacement)
		}
		if bytes.Equal(moved, file.Data) {
			continue
		}
		if err := tree.Write(item.Name, folder.File{Data: moved, Mode: file.Mode}); err != nil {
			return err
		}
	}
	return nil
}

func mayNameProject(item filecopy.Item) bool {
	name := path.Base(item.Name)
	if !item.Info.Mode().IsRegular() || item.Info.Size() > maxRelocated {
		return false
	}
	return slices.Contains([]string{"bin", ".bin"}, path.Base(path.Dir(item.Name))) ||
		slices.Contains([]string{".pth", ".egg-link"}, path.Ext(name)) ||
		slices.Contains([]string{"direct_url.json", "pyvenv.cfg", ".modules.yaml"}, name) ||
		strings.HasPrefix(name, "__editable__") || strings.HasPrefix(name, ".pnpm-workspace-state")
}

// relocateLink returns the target for a symbolic link that is copied from the project into the folder `tree`. If the
// original link points inside the project, the new link points to the matching file in `tree`. Otherwise it points to
// the same file as the original.
func relocateLink(project, tree folder.Folder, name, target string) string {
	if filepath.IsAbs(target) {
		if folder.Within(target, string(project)) {
			return string(tree) + target[len(project):]
		}
		return target
	}
	if reached := path.Join(path.Dir(name), target); !filepath.IsLocal(reached) {
		return project.Path(reached)
	}
	return target
}

// relocatedEnv returns new values for the variables that name paths in the project, such as VIRTUAL_ENV.
// The new values name the same paths in the copy.
func relocatedEnv(project, tree string) []string {
	var env []string
	for _, name := range []string{"PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "NODE_PATH", "GOWORK"} {
		var entries []string
		moved := false
		for _, entry := range filepath.SplitList(os.Getenv(name)) {
			if !folder.Within(entry, project) {
				entries = append(entries, entry)
				continue
			}
			moved = true
			entries = append(entries, tree+entry[len(project):])
			if name == "PATH" {
				// The original entry stays on PATH too. A copy leaves out the project's caches and very large folders,
				// so programs in those folders exist only in the project.
				entries = append(entries, entry)
			}
		}
		if moved {
			env = append(env, name+"="+strings.Join(entries, string(filepath.ListSeparator)))
		}
	}
	return env
}

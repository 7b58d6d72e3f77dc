package guard

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"ralph/loop/agent"
)

// inTree returns the paths in a work tree that can make the host run code, because ralph, git, an agent CLI or an
// editor reads them.
func inTree() []string {
	names := []string{
		".devcontainer", ".devcontainer.json",
		"ralph.toml", "ralph.local.toml", ".ralph/settings.json", ".ralph/settings.local.json", ".ralph-rules",
		".vscode/tasks.json", ".vscode/mcp.json", ".vscode/settings.json",
		".husky", ".githooks", ".pre-commit-config.yaml", "lefthook.yml",
		"HEAD", // Git would take a folder with this file for a repository.
	}
	for _, backend := range agent.Backends() {
		names = append(names, backend.ProjectSettings...)
	}
	return names
}

// inGitDir lists the files in a git folder that make git run a program, or look elsewhere for one.
const inGitDir = "config config.worktree commondir hooks"

// maxModuleDepth bounds the search for the git folders of submodules.
const maxModuleDepth = 6

// place is a path in a folder that is mounted into the container. Root is that folder, and Path is relative to it.
type place struct{ Root, Path string }

func (p place) String() string { return filepath.Join(p.Root, p.Path) }

func (p place) join(name string) place { return place{p.Root, path.Join(p.Path, name)} }

// real returns p and its file information, which is nil if p does not exist. If p's path leads through a symlink, real
// returns that symlink and its information instead.
func (p place) real() (place, fs.FileInfo) {
	at := place{Root: p.Root}
	var info fs.FileInfo
	for name := range strings.SplitSeq(p.Path, "/") {
		var err error
		at = at.join(name)
		if info, err = os.Lstat(at.String()); err != nil {
			return p, nil
		} else if info.Mode()&fs.ModeSymlink != 0 {
			break
		}
	}
	return at, info
}

func (p place) isDir() bool {
	_, info := p.real()
	return info != nil && info.IsDir()
}

func (p place) children() []place {
	if !p.isDir() {
		return nil
	}
	entries, _ := os.ReadDir(p.String())
	var places []place
	for _, entry := range entries {
		places = append(places, p.join(entry.Name()))
	}
	return places
}

// CommonDir returns the main repository's git folder if the project is a linked work tree, and otherwise "". It checks
// that the repository lists the project as one of its work trees. Otherwise a container could edit the project's .git
// file to get any host folder mounted.
func CommonDir(project string) string {
	pointer, _ := os.ReadFile(filepath.Join(project, ".git"))
	own, ok := strings.CutPrefix(strings.TrimSpace(string(pointer)), "gitdir: ")
	isLinked := ok && filepath.IsAbs(own) && filepath.Base(filepath.Dir(own)) == "worktrees"
	if !isLinked || strings.HasPrefix(own, project+"/") {
		return ""
	}
	back, _ := os.ReadFile(filepath.Join(own, "gitdir"))
	if strings.TrimSpace(string(back)) != filepath.Join(project, ".git") {
		return ""
	}
	return filepath.Dir(filepath.Dir(own))
}

// fixed returns the guarded paths that can be found without reading git's index. That leaves out the paths in nested
// repositories.
func (g Guard) fixed() []place {
	var places []place
	for _, name := range slices.Concat(inTree(), g.Extra) {
		places = append(places, place{g.Project, name})
	}
	places = append(places, ofRepository(place{g.Project, ".git"}, 0)...)
	if common := CommonDir(g.Project); common != "" {
		places = append(places, ofRepository(place{common, "."}, 0)...)
	}
	return places
}

// ofRepository returns the paths to guard for the repository whose .git is at the given place. If .git is a file
// instead of a folder, only that file is returned.
func ofRepository(git place, depth int) []place {
	if !git.isDir() {
		return []place{git}
	}
	var places []place
	for name := range strings.FieldsSeq(inGitDir) {
		places = append(places, git.join(name))
	}
	for _, tree := range git.join("worktrees").children() {
		places = append(places, tree.join("config.worktree"), tree.join("commondir"))
	}
	return append(places, ofModules(git.join("modules"), depth)...)
}

// ofModules returns the paths to guard in the submodules' git folders at or below dir. It searches subfolders too,
// because a submodule's name may have slashes in it.
func ofModules(dir place, depth int) []place {
	if _, info := dir.real(); info == nil || depth > maxModuleDepth {
		return nil
	} else if _, head := dir.join("HEAD").real(); head != nil {
		return ofRepository(dir, depth+1)
	}
	var places []place
	for _, child := range dir.children() {
		places = append(places, ofModules(child, depth+1)...)
	}
	return places
}

// links returns the symlinks at and below dir, down to the given depth.
func links(dir place, depth int) []place {
	if _, info := dir.real(); info != nil && info.Mode()&fs.ModeSymlink != 0 {
		return []place{dir}
	}
	var found []place
	if depth > 0 {
		for _, child := range dir.children() {
			found = append(found, links(child, depth-1)...)
		}
	}
	return found
}

package workspace

import (
	"path"
	"slices"

	"ralph/loop/filecopy"
	"ralph/loop/folder"
)

// IsCache reports whether `dir` is a cache folder, such as __pycache__. A tool fills such a folder only to run faster,
// and makes it again by itself.
func IsCache(tree folder.Folder, dir string) bool {
	caches := []string{
		"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".tox", ".nox", ".gradle", ".turbo",
		".parcel-cache", ".next", ".nuxt", ".svelte-kit", ".vite", ".zig-cache", ".ccache",
	}
	name := path.Base(dir)
	if slices.Contains(caches, name) || name == ".cache" && path.Base(path.Dir(dir)) == "node_modules" {
		return true
	}
	// Cargo's build folder is recognised by its name, "target", and the file CACHEDIR.TAG in it. That file alone does
	// not prove that a folder is a cache, because uv also puts it in Python's virtual environments.
	return name == "target" && tree.Has(path.Join(dir, "CACHEDIR.TAG"))
}

// IsDependencies reports whether `dir` is a folder in which a package manager installs dependencies, such as
// node_modules.
func IsDependencies(tree folder.Folder, dir string) bool {
	switch path.Base(dir) {
	case "node_modules", "bower_components", ".pnpm-store", "Pods", ".venv", "venv", "site-packages":
		return true
	case "vendor":
		return tree.Has(path.Join(dir, "autoload.php")) || tree.Has(path.Join(dir, "modules.txt")) ||
			tree.Has(path.Join(dir, "bundle"))
	case "env", ".env":
		return tree.Has(path.Join(dir, "pyvenv.cfg"))
	}
	return false
}

// IsDisposable reports whether the folder dir can be made again by installing or building.
func IsDisposable(tree folder.Folder, dir string) bool {
	built := slices.Contains([]string{"build", "dist", "target", "coverage", "htmlcov"}, path.Base(dir))
	return built || path.Ext(dir) == ".egg-info" || IsCache(tree, dir) || IsDependencies(tree, dir)
}

func isGitFolder(dir string) bool { return path.Base(dir) == ".git" }

// Inside returns the outermost parent folder of the path `name` for which `match` returns true, or "" if there is none.
// If the path ends with a slash, it names a folder, and that folder is tried too.
func Inside(tree folder.Folder, name string, match func(folder.Folder, string) bool) string {
	found := ""
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if match(tree, dir) {
			found = dir
		}
	}
	return found
}

// ListFiles lists the path `name` and everything below it. It leaves out each folder for which `skip` returns true,
// together with that folder's content.
func ListFiles(tree folder.Folder, name string, skip func(folder.Folder, string) bool) []filecopy.Item {
	if Inside(tree, name, skip) != "" {
		return nil
	}
	return filecopy.List(string(tree), path.Clean(name), func(dir string) bool { return skip(tree, dir) })
}

// Package realpath tells where a file is, or would be once it is written.
package realpath

import "path/filepath"

// Of returns the given path with its symbolic links resolved. If the end of the path does not exist yet, Of resolves
// the part that does exist.
func Of(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if dir := filepath.Dir(path); dir != path {
		return filepath.Join(Of(dir), filepath.Base(path))
	}
	return path
}

// Below returns `path` relative to the folder `dir`, with forward slashes, and reports whether `path` is that folder or
// lies inside it. It follows no symbolic links.
func Below(dir, path string) (name string, isInside bool) {
	name, err := filepath.Rel(dir, path)
	return filepath.ToSlash(name), err == nil && filepath.IsLocal(name)
}

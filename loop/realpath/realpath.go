// Package realpath tells where a file is, or would be once it is written.
package realpath

import "path/filepath"

// Of follows the symbolic links in as much of path as exists.
func Of(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if dir := filepath.Dir(path); dir != path {
		return filepath.Join(Of(dir), filepath.Base(path))
	}
	return path
}

package testrun

import (
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// endsWith reports whether a path ends with the path `end`. Only whole elements match, so "ab/c" does not end with
// "b/c".
func endsWith(file, end string) bool { return file == end || strings.HasSuffix(file, "/"+end) }

func withoutExt(file string) string { return strings.TrimSuffix(file, path.Ext(file)) }

func isGo(file string) bool { return strings.HasSuffix(file, ".go") }

// isScript reports whether a file is JavaScript or TypeScript.
func isScript(file string) bool {
	return slices.Contains([]string{".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts"}, path.Ext(file))
}

// maxFileSize is the size in bytes of the largest file that is read.
const maxFileSize = 16 << 20

// readFile returns the text of a regular file, or "" if the file is missing or too large.
func readFile(fsys fs.FS, name string) string {
	if fsys == nil {
		return ""
	}
	if info, err := fs.Stat(fsys, name); err != nil || !info.Mode().IsRegular() || info.Size() > maxFileSize {
		return ""
	}
	file, err := fsys.Open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, maxFileSize))
	return string(data)
}

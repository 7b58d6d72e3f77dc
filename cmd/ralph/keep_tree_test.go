//go:build linux

package main

import (
	"crypto/sha1"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// fileState is a file or a link. The zero value is a path at which there is neither.
type fileState struct {
	mode    fs.FileMode
	content string
}

func (f fileState) exists() bool { return f != fileState{} }

func (f fileState) String() string {
	if !f.exists() {
		return "nothing"
	}
	return fmt.Sprintf("%v %q", f.mode, f.content)
}

// blob is the id that git gives the content.
func (f fileState) blob() string {
	return fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(f.content), f.content)))
}

// asEntry is the file as git would record it.
func (f fileState) asEntry() gitEntry {
	switch {
	case !f.exists():
		return gitEntry{}
	case f.mode&fs.ModeSymlink != 0:
		return gitEntry{mode: "120000", blob: f.blob()}
	case f.mode&0o100 != 0:
		return gitEntry{mode: "100755", blob: f.blob()}
	}
	return gitEntry{mode: "100644", blob: f.blob()}
}

// gitEntry is a path in the index or in a commit.
type gitEntry struct {
	mode, blob   string
	skipWorktree bool
}

// treeState is a work tree and its index at one moment, without ralph's own files and the list.
type treeState struct {
	files map[string]fileState
	index map[string]gitEntry
}

// noted reads a tree that a scene's `note` has saved.
func (d desk) noted(name string) treeState {
	d.Helper()
	listing, err := os.ReadFile(d.path(name + ".index"))
	d.must(err)
	tree := treeState{files: d.filesIn(d.path(name)), index: map[string]gitEntry{}}
	for _, record := range nulSeparated(string(listing)) {
		facts, path, _ := strings.Cut(record, "\t")
		fields := strings.Fields(facts)
		tree.index[path] = gitEntry{skipWorktree: fields[0] == "S", mode: fields[1], blob: fields[2]}
	}
	delete(tree.files, "todo.md")
	delete(tree.index, "todo.md")
	return tree
}

func (d desk) filesIn(root string) map[string]fileState {
	d.Helper()
	files := map[string]fileState{}
	d.must(filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name := strings.TrimPrefix(path, root+"/")
		own := name == ".git" || name == ".ralph"
		if own && entry.IsDir() {
			return fs.SkipDir
		}
		if !own && !entry.IsDir() {
			files[name] = d.fileAt(path)
		}
		return nil
	}))
	return files
}

func (d desk) fileAt(path string) fileState {
	d.Helper()
	info, err := os.Lstat(path)
	d.must(err)
	if info.Mode()&fs.ModeSymlink != 0 {
		target, err := os.Readlink(path)
		d.must(err)
		return fileState{mode: fs.ModeSymlink, content: target}
	}
	content, err := os.ReadFile(path)
	d.must(err)
	return fileState{mode: info.Mode(), content: string(content)}
}

func (d desk) committed(commit string) map[string]gitEntry {
	d.Helper()
	entries := map[string]gitEntry{}
	for _, record := range nulSeparated(d.sh("git ls-tree -rz " + commit)) {
		facts, path, _ := strings.Cut(record, "\t")
		fields := strings.Fields(facts)
		entries[path] = gitEntry{mode: fields[0], blob: fields[2]}
	}
	delete(entries, "todo.md")
	return entries
}

func nulSeparated(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == 0 })
}

// differing returns the sorted paths at which two maps differ.
func differing[T comparable](a, b map[string]T) []string {
	both := maps.Clone(a)
	maps.Copy(both, b)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(both)), func(path string) bool { return a[path] == b[path] })
}

// overlap reports whether two lists have paths that begin with the same name, and so might be in each other's way.
func overlap(a, b []string) bool {
	top := func(path string) string { return strings.Split(path, "/")[0] }
	return slices.ContainsFunc(a, func(one string) bool {
		return slices.ContainsFunc(b, func(other string) bool { return top(one) == top(other) })
	})
}

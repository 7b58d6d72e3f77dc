package repo

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"ralph/loop/filecopy"
)

// Patch is the diffstat and the diff between two trees, leaving out the files and folders in except.
func (r *Repo) Patch(ctx context.Context, from, to string, except []string) (string, error) {
	return r.git(ctx, diffArgs(r.tree(from), r.tree(to), except, "--stat=200", "--patch", "--find-renames")...)
}

// Conflicted lists the files in which conflict markers were added between two trees, and those that a merge has
// moved aside because a folder took their name.
func (r *Repo) Conflicted(ctx context.Context, from, to string) ([]string, error) {
	out, err := r.git(ctx, "diff-tree", "-r", "-z", "--name-only", "-G^(<{7}|>{7}) ", r.tree(from), r.tree(to))
	if err != nil {
		return nil, err
	}
	conflicted := splitNul(out)
	changes, err := r.Diff(ctx, from, to)
	// Git adds the name of the side that the file came from.
	movedAside := regexp.MustCompile(`~(HEAD|[0-9a-f]{7,} \(.*\))$`)
	for _, change := range changes {
		if !change.From.Exists() && movedAside.MatchString(change.Path) {
			conflicted = append(conflicted, change.Path)
		}
	}
	return conflicted, err
}

// Read returns the contents of paths in a tree, in order. That of a missing file is nil.
func (r *Repo) Read(ctx context.Context, tree string, paths []string) ([][]byte, error) {
	root, err := r.readTree(ctx, tree, paths)
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, len(paths))
	for i, name := range paths {
		if !path.IsAbs(name) {
			entries[i] = root.holder(name).entries[path.Base(name)]
		}
	}
	return r.contents(ctx, entries)
}

func (r *Repo) readObjects(ctx context.Context, names []string) ([][]byte, error) {
	request := strings.Join(append(names, ""), "\n")
	out, err := r.run(ctx, call{args: []string{"cat-file", "--batch=%(objectsize)"}, stdin: request})
	if err != nil {
		return nil, err
	}
	contents := make([][]byte, len(names))
	reply := bufio.NewReader(strings.NewReader(out + "\n"))
	for i := range names {
		head, _ := reply.ReadString('\n')
		if size, err := strconv.Atoi(strings.TrimSpace(head)); err == nil {
			content := make([]byte, size+1)
			if _, err := io.ReadFull(reply, content); err != nil {
				return nil, fmt.Errorf("read %s from git: %w", names[i], err)
			}
			contents[i] = content[:size]
		}
	}
	return contents, nil
}

// Store stores data as git would store a regular file at name, and returns its entry.
func (r *Repo) Store(ctx context.Context, name string, data []byte) (Entry, error) {
	id, err := r.run(ctx, call{args: []string{"hash-object", "-w", "--stdin", "--path=" + name}, stdin: string(data)})
	entry := Entry{modeFile, id}
	if info, exists := r.lstat(name); exists {
		l, _ := r.layout()
		entry.Mode = l.modeOf(info, Change{})
	}
	return entry, err
}

// File is an entry of a tree, with its path and the size of its content.
type File struct {
	Entry
	Path string
	Size int64
}

// IsExecutable reports whether the entry is a regular file with its execute bit set.
func (e Entry) IsExecutable() bool { return e.Mode == modeExecutable }

// FileMode is the mode of the entry's file on disk.
func (e Entry) FileMode() fs.FileMode {
	switch e.Mode {
	case modeLink:
		return fs.ModeSymlink | 0o777
	case modeExecutable:
		return 0o755
	}
	return 0o644
}

// Files lists everything in a tree.
func (r *Repo) Files(ctx context.Context, tree string) ([]File, error) {
	out, err := r.git(ctx, "ls-tree", "-r", "-z", "--long", r.tree(tree))
	var files []File
	for _, line := range splitNul(out) {
		details, name, _ := strings.Cut(line, "\t")
		if words := strings.Fields(details); len(words) == 4 {
			size, _ := strconv.ParseInt(words[3], 10, 64) // a submodule has "-"
			files = append(files, File{Entry{words[0], words[2]}, name, size})
		}
	}
	return files, err
}

// Unversioned is what a work tree holds that no checkpoint does. A folder's name ends with a slash.
type Unversioned struct {
	// Ignored is what an ignore rule matches, also in submodules.
	Ignored []string
	// Hidden holds the tracked files whose changes git was told not to look at.
	Hidden []string
	// Foreign holds nested repositories, huge untracked files, and folders that stand in for a submodule.
	Foreign []string
}

// All lists every path.
func (u Unversioned) All() []string { return slices.Concat(u.Ignored, u.Hidden, u.Foreign) }

// Unversioned lists what a checkout of the work tree's checkpoint would lack.
func (r *Repo) Unversioned(ctx context.Context) (Unversioned, error) {
	var found Unversioned
	status, err := r.git(ctx, "status", "--porcelain", "-z", "--ignored=matching", "--untracked-files=all", "--no-renames",
		"--ignore-submodules")
	if err != nil {
		return found, err
	}
	for _, line := range splitNul(status) {
		if name, ignored := strings.CutPrefix(line, "!! "); ignored {
			found.Ignored = append(found.Ignored, name)
		} else if name, untracked := strings.CutPrefix(line, "?? "); untracked && !r.storable(name) {
			found.Foreign = append(found.Foreign, name)
		}
	}
	index, err := r.git(ctx, "ls-files", "-z", "-v", "--stage")
	if err != nil {
		return found, err
	}
	for _, line := range splitNul(index) {
		// Git marks skip-worktree with S, and assume-unchanged with a letter in lower case.
		details, name, _ := strings.Cut(line, "\t")
		switch hidden := details[0] == 'S' || details[0] >= 'a'; {
		case strings.HasPrefix(details[2:], modeSubmodule):
			err = r.addSubmodule(ctx, name, &found)
		case hidden && r.holdsFile(name):
			found.Hidden = append(found.Hidden, name)
		}
		if err != nil {
			return found, err
		}
	}
	return found, nil
}

func (r *Repo) addSubmodule(ctx context.Context, name string, found *Unversioned) error {
	if !IsRoot(r.path(name)) {
		if len(filecopy.List(r.Dir, name, nil)) > 1 {
			found.Foreign = append(found.Foreign, name+"/")
		}
		return nil
	}
	inner, err := r.At(r.path(name)).Unversioned(ctx)
	for _, file := range slices.Concat(inner.Ignored, inner.Foreign) {
		found.Ignored = append(found.Ignored, name+"/"+file)
	}
	return err
}

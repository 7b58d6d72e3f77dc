package repo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"ralph/loop"
)

// MaxFile is the size above which an untracked file is left alone: it is in no checkpoint and no commit.
const MaxFile = 100 << 20

// Scan is how the work tree differs from its head commit. It is the one costly
// question on a large repository, so an iteration asks it once.
type Scan struct {
	// Head is empty before the first commit, and Branch when the head is detached.
	Head, Branch string
	// Dirty holds the files that are the caller's to checkpoint and commit.
	Dirty []Dirty
	// Left holds the other changes: files that the caller passed over or that
	// are too large, and changes inside another repository.
	Left []Dirty
}

// Dirty is a path that differs from the head commit.
type Dirty struct {
	Path              string
	Untracked, Staged bool
}

// Scan lists the uncommitted changes.
func (r *Repo) Scan(ctx context.Context) (Scan, error) {
	out, err := r.git(ctx, "status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind",
		"--untracked-files=all", "--no-renames", "--ignore-submodules=dirty")
	if err != nil {
		return Scan{}, err
	}
	var scan Scan
	for _, entry := range splitNul(out) {
		switch kind, rest, _ := strings.Cut(entry, " "); kind {
		case "#":
			scan.readHeader(rest)
		case "?":
			if dirty := (Dirty{Path: rest, Untracked: true}); r.storable(rest) {
				scan.Dirty = append(scan.Dirty, dirty)
			} else {
				scan.Left = append(scan.Left, dirty)
			}
		case "1":
			scan.Dirty = append(scan.Dirty, Dirty{Path: lastField(rest, 8), Staged: rest[0] != '.'})
		case "u":
			scan.Dirty = append(scan.Dirty, Dirty{Path: lastField(rest, 10), Staged: true})
		}
	}
	return scan, nil
}

func (s *Scan) readHeader(header string) {
	switch name, value, _ := strings.Cut(header, " "); {
	case name == "branch.oid" && value != "(initial)":
		s.Head = value
	case name == "branch.head" && value != "(detached)":
		s.Branch = value
	}
}

func lastField(entry string, fields int) string {
	parts := strings.SplitN(entry, " ", fields)
	return parts[len(parts)-1]
}

// storable reports whether git can and should take an untracked path in.
func (r *Repo) storable(name string) bool {
	info, err := os.Lstat(filepath.Join(r.Dir, name))
	if err != nil || info.IsDir() || info.Size() > MaxFile {
		return false
	}
	if info.Mode().IsRegular() {
		file, err := os.Open(filepath.Join(r.Dir, name))
		return err == nil && file.Close() == nil
	}
	return true
}

// Without returns the scan with the files that match passed over.
func (s Scan) Without(match func(Dirty) bool) Scan {
	all := s.Dirty
	s.Dirty, s.Left = nil, slices.Clone(s.Left)
	for _, dirty := range all {
		if match(dirty) {
			s.Left = append(s.Left, dirty)
		} else {
			s.Dirty = append(s.Dirty, dirty)
		}
	}
	return s
}

// Paths returns the dirty files' paths.
func (s Scan) Paths() []string {
	paths := make([]string, len(s.Dirty))
	for i, dirty := range s.Dirty {
		paths[i] = dirty.Path
	}
	return paths
}

// Clean is the checkpoint of a work tree with no change from head.
func Clean(head string) loop.Checkpoint { return loop.Checkpoint{Head: head, Tree: head} }

// Checkpoint stores the scan's files as a git tree. It touches neither the index nor a branch.
func (r *Repo) Checkpoint(ctx context.Context, scan Scan) (loop.Checkpoint, error) {
	if len(scan.Dirty) == 0 {
		return Clean(scan.Head), nil
	}
	l, err := r.layout()
	if err != nil {
		return loop.Checkpoint{}, err
	}
	temp, err := os.MkdirTemp(filepath.Dir(l.index), scratchPrefix)
	if err != nil {
		return loop.Checkpoint{}, fmt.Errorf("make a checkpoint: %w", err)
	}
	defer func() { _ = os.RemoveAll(temp) }()
	index := filepath.Join(temp, "index")
	env := []string{"GIT_INDEX_FILE=" + index}

	// A second name for the real index is the quickest start, unless that holds changes which were passed over.
	// Git replaces an index and never writes into one.
	if scan.leavesStaged() || !linked(l.index, index) {
		if _, err := r.run(ctx, call{args: []string{"read-tree", cmp.Or(scan.Head, "--empty")}, env: env}); err != nil {
			return loop.Checkpoint{}, err
		}
	}
	if err := r.stage(ctx, env, scan.Paths()); err != nil {
		return loop.Checkpoint{}, err
	}
	tree, err := r.run(ctx, call{args: []string{"write-tree"}, env: env})
	return loop.Checkpoint{Head: scan.Head, Tree: tree}, err
}

// scratchPrefix starts the name of a checkpoint's folder beside the index.
const scratchPrefix = "ralph-index-"

// RemoveScratch deletes what a process that was killed during a checkpoint left in the git folder.
func (r *Repo) RemoveScratch() {
	l, _ := r.layout()
	entries, _ := os.ReadDir(filepath.Dir(l.index))
	for _, entry := range entries {
		if l.index != "" && strings.HasPrefix(entry.Name(), scratchPrefix) {
			_ = os.RemoveAll(filepath.Join(filepath.Dir(l.index), entry.Name()))
		}
	}
}

func linked(file, name string) bool {
	err := os.Link(file, name)
	return err == nil || errors.Is(err, fs.ErrNotExist)
}

func (s Scan) leavesStaged() bool {
	return slices.ContainsFunc(s.Left, func(d Dirty) bool { return d.Staged })
}

// stage makes the index agree with the work tree on paths, without looking at any other file.
func (r *Repo) stage(ctx context.Context, env, paths []string) error {
	var gone, present []string
	for _, name := range paths {
		if r.holdsFile(name) {
			present = append(present, name)
		} else {
			gone = append(gone, name)
		}
	}
	update := func(paths []string, flags ...string) error {
		if len(paths) == 0 {
			return nil
		}
		_, err := r.run(ctx, call{args: slices.Concat([]string{"update-index"}, flags, []string{"-z", "--stdin"}), env: env, stdin: nulList(paths)})
		return err
	}
	if err := update(gone, "--force-remove"); err != nil {
		return err
	}
	return update(present, "--add", "--remove", "--replace")
}

// holdsFile reports whether name is a file, a link or a submodule, with no link
// on the way to it. Git refuses any other path.
func (r *Repo) holdsFile(name string) bool {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if info, err := os.Lstat(filepath.Join(r.Dir, dir)); err != nil || !info.IsDir() {
			return false
		}
	}
	info, err := os.Lstat(filepath.Join(r.Dir, name))
	return err == nil && (!info.IsDir() || IsRoot(filepath.Join(r.Dir, name)))
}

// Tracks reports whether git tracks the file, or any file in the folder, of that name.
func (r *Repo) Tracks(ctx context.Context, name string) bool {
	out, _ := r.git(ctx, "ls-files", "--", ":(literal)"+name)
	return out != ""
}

package repo

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// maxFile is the size above which an untracked file is left alone: it is in no checkpoint and no commit.
const maxFile = 100 << 20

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
	// Ignored holds the files, and the folders with a final slash, that an ignore rule matches. Only Survey sets it.
	Ignored []string
}

// Dirty is a path that differs from the head commit.
type Dirty struct {
	Path                        string
	Untracked, Staged, Unmerged bool
	// Unstorable marks what no commit here can hold: a change inside another repository, or a huge file.
	Unstorable bool
}

// Scan lists the uncommitted changes.
func (r *Repo) Scan(ctx context.Context) (Scan, error) { return r.scan(ctx, call{}) }

// Survey is a Scan that lists what is ignored too. With refresh it lets git update
// the index, without which every scan of a copied repository would read every
// file. That takes a lock, so it is only for a loop that could recover from a kill.
func (r *Repo) Survey(ctx context.Context, refresh bool) (Scan, error) {
	return r.scan(ctx, call{args: []string{"--ignored=matching"}, env: []string{"GIT_OPTIONAL_LOCKS=" + strconv.FormatBool(refresh)}})
}

func (r *Repo) scan(ctx context.Context, c call) (Scan, error) {
	c.args = append([]string{"status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind",
		"--untracked-files=all", "--no-renames", "--ignore-submodules=none"}, c.args...)
	out, err := r.run(ctx, c)
	if err != nil {
		return Scan{}, err
	}
	var scan Scan
	for _, entry := range splitNul(out) {
		switch kind, rest, _ := strings.Cut(entry, " "); kind {
		case "#":
			scan.readHeader(rest)
		case "!":
			scan.Ignored = append(scan.Ignored, rest)
		case "?":
			scan.Dirty = append(scan.Dirty, Dirty{Path: rest, Untracked: true, Unstorable: !r.storable(rest)})
		case "1":
			// "S." is a submodule whose commit is the same, so that only its own files differ.
			inside := strings.HasPrefix(rest, ".M S.")
			scan.Dirty = append(scan.Dirty, Dirty{Path: lastField(rest, 8), Staged: rest[0] != '.', Unstorable: inside})
		case "u":
			scan.Dirty = append(scan.Dirty, Dirty{Path: lastField(rest, 10), Staged: true, Unmerged: true})
		}
	}
	return scan.Without(func(d Dirty) bool { return d.Unstorable }), nil
}

// Unmerged lists the files of a merge or rebase whose conflicts are not resolved.
func (s Scan) Unmerged() []string {
	return s.Without(func(d Dirty) bool { return !d.Unmerged }).Paths()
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
	if err != nil || info.IsDir() || info.Size() > maxFile {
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

// Tracks reports whether git tracks the file, or any file in the folder, of that name.
func (r *Repo) Tracks(ctx context.Context, name string) bool {
	out, _ := r.git(ctx, "ls-files", "--", ":(literal)"+name)
	return out != ""
}

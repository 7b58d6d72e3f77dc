package repo

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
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
	// Left holds the other changes: files that the caller passed over, and those that no commit can hold.
	Left []Dirty
	// Submodules lists those that have uncommitted changes of their own.
	Submodules []string
}

// Dirty is a path that differs from the head commit.
type Dirty struct {
	Path                        string
	Untracked, Staged, Unmerged bool
	// New marks a file that the index has and the head commit does not.
	New bool
	// Added marks an untracked file that was added to the index of a private repository.
	Added bool
	// Dropped marks a file that was taken out of the index and is ignored. It counts as deleted, even if it is still there.
	Dropped bool
	// Unstorable marks what no commit here can hold: a repository that is no submodule, or a huge file.
	Unstorable bool
}

// Scan lists the uncommitted changes.
func (r *Repo) Scan(ctx context.Context) (Scan, error) {
	out, err := r.git(ctx, "status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind",
		"--untracked-files=all", "--no-renames", "--ignore-submodules=none")
	if err != nil {
		return Scan{}, err
	}
	var scan Scan
	for _, entry := range splitNul(out) {
		switch kind, rest, _ := strings.Cut(entry, " "); kind {
		case "#":
			scan.readHeader(rest)
		case "?":
			scan.Dirty = append(scan.Dirty, Dirty{Path: rest, Untracked: true, Unstorable: !r.storable(rest)})
		case "1":
			scan.readChange(rest, !r.isView)
		case "u":
			scan.Dirty = append(scan.Dirty, Dirty{Path: lastField(rest, 10), Staged: true, Unmerged: true})
		}
	}
	isUntracked := Among(scan.Without(func(d Dirty) bool { return !d.Untracked }).Paths())
	for i, dirty := range scan.Dirty {
		scan.Dirty[i].Dropped = dirty.Dropped && !isUntracked(dirty.Path)
	}
	return scan.Without(func(d Dirty) bool { return d.Unstorable }), nil
}

// readChange reads git's line about a tracked file. It starts with a letter each for the index and the file. For a
// submodule, "S" and three more letters then tell of a new commit, of changed files and of untracked files.
func (s *Scan) readChange(line string, hasHead bool) {
	name, staged, changed := lastField(line, 8), hasHead && line[0] != '.', line[1] != '.'
	if line[3] == 'S' && line[5:7] != ".." {
		s.Submodules = append(s.Submodules, name)
		changed = line[4] != '.'
	}
	if staged || changed {
		isNew := hasHead && (line[0] == 'A' || line[1] == 'A')
		s.Dirty = append(s.Dirty, Dirty{Path: name, Staged: staged, New: isNew, Dropped: staged && line[0] == 'D'})
	}
}

// RefreshIndex stores the files' times in the index. Without them, every scan of a copied repository would read
// every file. It takes a lock, so it is only for a loop that could recover from a kill.
func (r *Repo) RefreshIndex(ctx context.Context) {
	args := []string{"status", "--porcelain", "--untracked-files=no", "--ignore-submodules"}
	_, _ = r.run(ctx, call{args: args, env: []string{"GIT_OPTIONAL_LOCKS=1"}}) // the scan that follows reports a failure
}

// Unstorable lists the changes that no commit can hold.
func (s Scan) Unstorable() []string {
	return Scan{Dirty: s.Left}.Without(func(d Dirty) bool { return !d.Unstorable }).Paths()
}

// Unmerged lists the files of a merge or rebase whose conflicts are not resolved.
func (s Scan) Unmerged() []string {
	return Scan{Dirty: slices.Concat(s.Dirty, s.Left)}.Without(func(d Dirty) bool { return !d.Unmerged }).Paths()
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

// IsIgnoreFile reports whether the file at name tells git what to ignore.
func IsIgnoreFile(name string) bool { return path.Base(name) == ".gitignore" }

// Ignored returns those of names that the ignore rules match, whether or not git tracks them.
func (r *Repo) Ignored(ctx context.Context, names []string) []string {
	if len(names) == 0 {
		return nil
	}
	// Git exits 1 if it ignores none.
	out, _ := r.run(ctx, call{args: []string{"check-ignore", "--no-index", "-z", "--stdin"}, stdin: nulList(names)})
	return splitNul(out)
}

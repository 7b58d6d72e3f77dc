// Package guard protects the host from a container that has the project's work tree mounted. It guards the files that
// the host's git, ralph, agent CLI or editor would run, such as git's hooks.
//
// Guarded files that exist are mounted read-only. That is not enough, because the container can create new ones, and
// because Linux drops the mount of a file that the host replaces, as git does with its config. So the guarded paths are
// also checked afterwards. Any change is undone, except for harmless edits that everyday git commands make.
package guard

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/filecopy"
)

const (
	// maxCopy is how many bytes of content a [Snapshot] keeps for one guarded file or folder. For a file that does not
	// fit, it keeps only the size and the time of the last change.
	maxCopy = 1 << 20
	// linkDepth is how many levels of the .ralph folder are searched for symlinks. That is enough to reach a loop's
	// files in .ralph/runs/ID.
	linkDepth = 3
)

// Guard watches one project.
type Guard struct {
	Project string
	// Extra are more paths to guard, relative to Project.
	Extra []string
}

// Mounts maps each path that is mounted read-only to a text that identifies the file which was mounted. The text
// changes if the file is replaced.
type Mounts map[string]string

// ReadOnly returns the guarded paths to mount read-only. It leaves out any path that does not exist, and any that leads
// through a symlink, because the engine would follow the link.
func (g Guard) ReadOnly() []string {
	var paths []string
	for _, p := range g.fixed() {
		if _, info := p.real(); info != nil && (info.IsDir() || info.Mode().IsRegular()) {
			paths = append(paths, p.String())
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Identify returns, for each path, a text that changes if the file there is replaced. It reports false if a path does
// not exist, or leads through a symlink.
func Identify(paths []string) (Mounts, bool) {
	mounts := Mounts{}
	for _, path := range paths {
		if resolved, err := filepath.EvalSymlinks(path); err != nil || resolved != path {
			return nil, false
		}
		mounts[path] = identity(path)
	}
	return mounts, true
}

func (m Mounts) intact(path string) bool { return m[path] != "" && m[path] == identity(path) }

// file records the state of one file, folder or symlink in a [Snapshot].
type file struct {
	Mode fs.FileMode
	// Content is a file's content or a symlink's target. If a file is too large or cannot be read, Stamp holds its size
	// and the time of its last change instead.
	Content []byte `json:",omitempty"`
	Stamp   string `json:",omitempty"`
}

func (f file) equal(other file) bool {
	return f.Mode.Type() == other.Mode.Type() && f.Mode&0o100 == other.Mode&0o100 &&
		f.Stamp == other.Stamp && bytes.Equal(f.Content, other.Content)
}

// Snapshot records the content of the guarded paths before a container has had a chance to change them.
type Snapshot struct {
	Places []Copy
	// Nested lists the nested repositories, such as submodules, that git's index records. Index is the result of
	// indexStamp at the time when they were listed.
	Nested []string
	Index  string
}

// Copy records the content of the guarded file or folder at Place. The keys of Files are paths relative to Place.
type Copy struct {
	Place place
	Files map[string]file
}

// Take records the current state of the guarded paths. The parameter `earlier` is the previous Snapshot, or the zero
// value. It lets Take skip the search for nested repositories, if there were none and git's index has not changed.
func (g Guard) Take(ctx context.Context, earlier Snapshot) Snapshot {
	s := Snapshot{Nested: earlier.Nested, Index: g.indexStamp()}
	if s.Index == "" || s.Index != earlier.Index || len(s.Nested) > 0 {
		s.Nested = g.nested(ctx)
	}
	for _, p := range g.places(s.Nested) {
		s.Places = append(s.Places, Copy{p, read(p)})
	}
	return s
}

// places returns the guarded files and folders that exist, including those of the given nested repositories.
func (g Guard) places(nested []string) []place {
	all := append(g.fixed(), links(place{g.Project, ".ralph"}, linkDepth)...)
	for _, dir := range nested {
		all = append(all, ofRepository(place{g.Project, dir + "/.git"}, 0)...)
	}
	var found []place
	for _, p := range all {
		if p, info := p.real(); info != nil && !slices.Contains(found, p) {
			found = append(found, p)
		}
	}
	return found
}

func read(p place) map[string]file {
	files, room := map[string]file{}, int64(maxCopy)
	_ = filepath.Walk(p.String(), func(name string, info fs.FileInfo, err error) error {
		if info == nil || strings.HasSuffix(name, ".sample") && info.Mode().IsRegular() {
			// Sample hooks are skipped, because git never runs them.
			return nil
		}
		f := file{Mode: info.Mode()}
		switch {
		case f.Mode&fs.ModeSymlink != 0:
			target, _ := os.Readlink(name)
			f.Content = []byte(target)
		case f.Mode.IsRegular() && info.Size() <= room:
			room -= info.Size()
			f.Content, err = os.ReadFile(name)
		case !f.Mode.IsDir():
			err = errors.ErrUnsupported
		}
		if err != nil {
			f.Stamp = fmt.Sprint(info.Size(), filecopy.ChangeTime(info).UnixNano())
		} else if f.Mode.IsDir() {
			return nil
		}
		files["."+filepath.ToSlash(strings.TrimPrefix(name, p.String()))] = f
		return nil
	})
	return files
}

// Disarmed describes a change to Path that was undone. The change may have been the user's own, so the changed version
// is kept at the path Saved.
type Disarmed struct {
	Path, Saved string
	// Missing names the changed files that could not be restored, because they were too large to record.
	Missing []string
}

// String tells the user what was undone.
func (d Disarmed) String() string {
	state := "it is as it was"
	if len(d.Missing) > 0 {
		state = "ralph had no copy of " + loop.Abbreviate(d.Missing) + " to put back"
	}
	return fmt.Sprintf("%s changed while the sandbox was open, and the host would act on it: "+
		"%s, and the change is in %s", d.Path, state, d.Saved)
}

// Disarm undoes the changes to guarded paths since the [Snapshot] s was taken, and returns what it has undone. It does
// not bring back a guarded path that has been deleted, and it leaves harmless edits to git's config alone. It also
// skips a file that is still mounted read-only, because only the host can have changed that.
func (g Guard) Disarm(ctx context.Context, s Snapshot, mounts Mounts) ([]Disarmed, error) {
	before := map[place]map[string]file{}
	for _, c := range s.Places {
		before[c.Place] = c.Files
	}
	var disarmed []Disarmed
	var errs []error
	check := func(nested []string) {
		for _, p := range g.places(nested) {
			if at, info := p.real(); at != p || info == nil || mounts.intact(p.String()) {
				continue
			}
			if now := read(p); !maps.EqualFunc(before[p], now, file.equal) && !harmlessAt(ctx, p, before[p], now) {
				undone, err := putBack(p, before[p], now)
				disarmed = append(disarmed, undone)
				errs = append(errs, err)
			}
		}
	}
	// The paths that the snapshot already covers are restored before ralph looks for new nested repositories. That
	// search runs git, which is safe only after git's config has been restored.
	check(s.Nested)
	if s.Index == "" || s.Index != g.indexStamp() || len(s.Nested) > 0 {
		check(slices.DeleteFunc(g.nested(ctx), func(dir string) bool { return slices.Contains(s.Nested, dir) }))
	}
	return disarmed, errors.Join(errs...)
}

// harmlessAt reports whether the change to the guarded file at p is harmless, like those that `git init`, `git push -u`
// or `git worktree add` makes.
func harmlessAt(ctx context.Context, p place, before, after map[string]file) bool {
	now, isFile := after["."]
	if !isFile || !now.Mode.IsRegular() || now.Stamp != "" {
		return false
	}
	switch path.Base(p.Path) {
	case "config", "config.worktree":
		return harmlessEdit(ctx, before["."].Content, now.Content)
	case "commondir":
		return path.Base(path.Dir(path.Dir(p.Path))) == "worktrees" && string(now.Content) == "../..\n"
	}
	return false
}

// putBack undoes the changes to the guarded file or folder at p. It moves the changed version aside, and restores the
// files that `before` records. If a file's content was not recorded, for example because of its size, the file is
// restored only if `now` shows it unchanged.
func putBack(p place, before, now map[string]file) (Disarmed, error) {
	undone := Disarmed{Path: p.String()}
	root, err := os.OpenRoot(p.Root)
	if err != nil {
		return undone, err
	}
	defer func() { _ = root.Close() }()
	saved := place{p.Root, p.Path + ".disarmed-" + time.Now().Format("20060102-150405.000")}
	if err := root.Rename(p.Path, saved.Path); err != nil {
		return undone, loop.Problemf("%s was changed from the sandbox and cannot be moved aside: %v", p, err).
			Fix("look at it before you run anything here")
	}
	undone.Saved = saved.String()
	var errs []error
	// If the renamed file is a symlink, it is replaced by a text file that holds its target, so that no program follows
	// the link.
	if target, err := root.Readlink(saved.Path); err == nil {
		errs = append(errs, root.Remove(saved.Path), root.WriteFile(saved.Path, []byte(target+"\n"), 0o644))
	}
	for name, f := range before {
		target := path.Join(p.Path, name)
		errs = append(errs, root.MkdirAll(path.Dir(target), 0o755))
		switch {
		case f.Mode&fs.ModeSymlink != 0:
			errs = append(errs, root.Symlink(string(f.Content), target))
		case f.Stamp == "":
			errs = append(errs, root.WriteFile(target, f.Content, f.Mode.Perm()))
		case f.equal(now[name]):
			errs = append(errs, root.Rename(path.Join(saved.Path, name), target))
		default:
			undone.Missing = append(undone.Missing, target)
		}
	}
	return undone, errors.Join(errs...)
}

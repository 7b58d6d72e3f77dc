package control

import (
	"bytes"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/journal"
	"ralph/loop/repo"
)

// apart holds the untracked paths that are never the agent's work. It is fixed
// at the baseline, so an agent that rewrites .gitignore cannot get a user's
// secrets committed, or deleted along with its own work.
type apart struct {
	// ignored holds files, and folders with a final slash. Artefacts are what the gates leave.
	ignored, artefacts []string
}

func (a apart) holds(name string) bool { return a.ignores(name) || has(a.artefacts, name) }

func has(sorted []string, name string) bool {
	_, found := slices.BinarySearch(sorted, name)
	return found
}

func (a apart) ignores(name string) bool {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if has(a.ignored, dir+"/") {
			return true
		}
	}
	return has(a.ignored, name)
}

func (l *Loop) apart(s loop.State) (apart, error) {
	return l.apartness.get(s.Pins.Apart, func() (apart, error) {
		pinned, err := pinnedSince(l, s, func(s loop.State) (journal.Files, error) { return l.journal.Pinned(s.Pins.Apart) })
		names := func(file string) []string {
			return strings.FieldsFunc(string(pinned[file].Data), func(r rune) bool { return r == 0 })
		}
		return apart{names("ignored"), names("artefacts")}, err
	})
}

func (l *Loop) pinApart(a apart) (string, error) {
	file := func(names []string) journal.File {
		return journal.File{Data: []byte(strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), "\x00")), Mode: 0o644}
	}
	return l.journal.Pin(journal.Files{"ignored": file(a.ignored), "artefacts": file(a.artefacts)})
}

// setApart pins what git ignores and what the baseline's gates made, given the
// survey before them and the scan after.
func (l *Loop) setApart(s loop.State, before, after repo.Scan) (string, error) {
	earlier, err := l.apart(s)
	if err != nil {
		return "", err
	}
	a := apart{ignored: append(ignoredIn(before), earlier.ignored...)}
	known := setOf(before.Paths())
	for _, d := range after.Dirty {
		if d.Untracked && !known[d.Path] {
			a.artefacts = append(a.artefacts, d.Path)
		}
	}
	// Those of the previous loop were there before these gates ran.
	for _, d := range after.Left {
		if d.Untracked && slices.Contains(earlier.artefacts, d.Path) {
			a.artefacts = append(a.artefacts, d.Path)
		}
	}
	if len(a.artefacts) > 0 {
		l.Note(loop.Note{Text: "The gates leave files that git does not ignore, and that ralph commits only if the agent writes them too: " + Some(a.artefacts)})
	}
	return l.pinApart(a)
}

// takenOver lists the text files that were passed over and that an agent, which started at a time, has written since.
func takenOver(b bench, scan repo.Scan, since time.Time) []string {
	var names []string
	for _, d := range scan.Left {
		cached := slices.ContainsFunc(strings.Split(d.Path, "/"), func(part string) bool { return slices.Contains(unprotectable, part) })
		if info, err := b.root.Lstat(d.Path); d.Untracked && !cached && err == nil && info.ModTime().After(since) && isText(b.root, d.Path) {
			names = append(names, d.Path)
		}
	}
	return names
}

// isText tells a source or lock file from a build's product, as git does.
func isText(root *os.Root, name string) bool {
	file, err := root.Open(name)
	if err != nil {
		return true
	}
	defer func() { _ = file.Close() }()
	start, _ := io.ReadAll(io.LimitReader(file, 8000))
	return !bytes.Contains(start, []byte{0})
}

// moveArtefacts adds files to the gates' artefacts and takes others out, and reports whether that changed them.
func (l *Loop) moveArtefacts(t *trial, in, out []string) (moved bool, err error) {
	if len(in)+len(out) == 0 {
		return false, nil
	}
	err = l.withFiles(func() (err error) {
		t.state, err = l.repinApart(func(a apart) apart {
			kept := slices.DeleteFunc(slices.Clone(a.artefacts), func(name string) bool { return slices.Contains(out, name) })
			moved = len(in) > 0 || len(kept) < len(a.artefacts)
			return apart{a.ignored, append(kept, in...)}
		})
		return err
	})
	return moved, err
}

// repinApart changes what is kept apart. The caller holds the files.
func (l *Loop) repinApart(change func(apart) apart) (loop.State, error) {
	s, err := l.State()
	if err != nil {
		return s, err
	}
	a, err := l.apart(s)
	if err != nil {
		return s, err
	}
	pins := s.Pins
	if pins.Apart, err = l.pinApart(change(a)); err != nil || pins == s.Pins {
		return s, err
	}
	return l.record(loop.Event{Pinned: &pins})
}

// ignoredIn returns what a survey found ignored, apart from ralph's own folder.
func ignoredIn(survey repo.Scan) []string {
	return slices.DeleteFunc(survey.Ignored, func(name string) bool { return within(name, ralphDir) })
}

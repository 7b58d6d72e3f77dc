package control

import (
	"path"
	"slices"
	"strings"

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

func (a apart) holds(name string) bool {
	has := func(names []string, name string) bool {
		_, found := slices.BinarySearch(names, name)
		return found
	}
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if has(a.ignored, dir+"/") {
			return true
		}
	}
	return has(a.ignored, name) || has(a.artefacts, name)
}

func (l *Loop) apart(s loop.State) (apart, error) {
	return l.apartness.get(s.Pins.Apart, func() (apart, error) {
		pinned, err := l.journal.Pinned(s.Pins.Apart)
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
	a := apart{ignored: slices.DeleteFunc(before.Ignored, func(name string) bool { return within(name, ralphDir) })}
	known := setOf(before.Paths())
	for _, d := range after.Dirty {
		if d.Untracked && !known[d.Path] {
			a.artefacts = append(a.artefacts, d.Path)
		}
	}
	// Those of the previous loop were there before these gates ran.
	for _, d := range after.Left {
		if d.Untracked && earlier.holds(d.Path) {
			a.artefacts = append(a.artefacts, d.Path)
		}
	}
	if len(a.artefacts) > 0 {
		l.Note(loop.Note{Text: "The gates leave files that git does not ignore, and ralph will not commit: " + Some(a.artefacts)})
	}
	return l.pinApart(a)
}

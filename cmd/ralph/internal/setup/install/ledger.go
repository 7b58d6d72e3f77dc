package install

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"

	"ralph/loop"
	"ralph/loop/jsontext"
)

// ledger is the content of installed.json. It records what `ralph install` has done, so that `ralph uninstall` can undo
// exactly that. It holds the text that ralph wrote, but none of the user's own settings.
type ledger struct {
	Records []record `json:"records"`
	// Made lists the folders and settings files that install has created.
	Made     []string        `json:"made,omitempty"`
	WasEmpty emptyContainers `json:"hollows,omitempty"`
}

// record describes the installation of one client, for the user or for one project.
type record struct {
	Client  string `json:"client"`
	Project string `json:"project,omitempty"`
	Binary  string `json:"binary"`
	Parts   []part `json:"parts"`
}

func readLedger(stateDir string) (*ledger, *file, error) {
	f, err := readFile(filepath.Join(stateDir, "installed.json"))
	if err != nil {
		return nil, nil, err
	}
	f.mode = 0o600
	l := &ledger{}
	if f.before.exists {
		if err := json.Unmarshal([]byte(f.before.text), l); err != nil {
			return nil, nil, loop.Problemf("%s is damaged (%v)", f.path, err).Fix("delete it and install again")
		}
	}
	if l.WasEmpty == nil {
		l.WasEmpty = emptyContainers{}
	}
	return l, f, nil
}

func (l *ledger) put(r record) {
	l.Records = append(l.Records, r)
	slices.SortFunc(l.Records, func(a, b record) int {
		return cmp.Or(cmp.Compare(a.Project, b.Project), cmp.Compare(a.Client, b.Client))
	})
}

// index returns the position of an installation's record, or -1 if the ledger has no such record.
func (l *ledger) index(client, project string) int {
	return slices.IndexFunc(l.Records, func(r record) bool { return r.Client == client && r.Project == project })
}

// take removes the record of one installation, and returns the files and settings that the record listed.
func (l *ledger) take(client, project string) []part {
	i := l.index(client, project)
	if i < 0 {
		return nil
	}
	parts := l.Records[i].Parts
	l.Records = slices.Delete(l.Records, i, i+1)
	return parts
}

// sharedWithOthers returns every part in the ledger that occupies the same file, or the same entry of a settings file,
// as p. Several clients can share a part. For example, Copilot and VS Code read the same folders.
func (l *ledger) sharedWithOthers(p part) []part {
	var shared []part
	for _, r := range l.Records {
		if i := slices.IndexFunc(r.Parts, p.samePlace); i >= 0 {
			shared = append(shared, r.Parts[i])
		}
	}
	return shared
}

// noteMade records that install has created some files or folders.
func (l *ledger) noteMade(paths ...string) {
	l.Made = append(l.Made, paths...)
	slices.Sort(l.Made)
	l.Made = slices.Compact(l.Made)
}

// forget takes path off the list of what install has created, and reports whether it was on that list.
func (l *ledger) forget(path string) bool {
	i, found := slices.BinarySearch(l.Made, path)
	if found {
		l.Made = slices.Delete(l.Made, i, i+1)
	}
	return found
}

func (l *ledger) content() content {
	if len(l.Records) == 0 {
		return content{}
	}
	return content{true, jsontext.Of(l) + "\n"}
}

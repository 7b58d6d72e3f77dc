package install

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"

	"ralph/loop"
)

// ledger is what install has done, so that uninstall can undo that and no more.
// It holds ralph's own text only.
type ledger struct {
	Records []record `json:"records"`
	// Made lists the folders and settings files that did not exist before.
	Made    []string `json:"made,omitempty"`
	Hollows hollows  `json:"hollows,omitempty"`
}

// record is one client's installation in one scope.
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
	if f.was.exists {
		if err := json.Unmarshal([]byte(f.was.text), l); err != nil {
			return nil, nil, loop.Problemf("%s is damaged (%v)", f.path, err).Fix("delete it and install again")
		}
	}
	if l.Hollows == nil {
		l.Hollows = hollows{}
	}
	return l, f, nil
}

func (l *ledger) put(r record) {
	l.Records = append(l.Records, r)
	slices.SortFunc(l.Records, func(a, b record) int {
		return cmp.Or(cmp.Compare(a.Project, b.Project), cmp.Compare(a.Client, b.Client))
	})
}

// take removes a record from the ledger and returns its parts.
func (l *ledger) take(client, project string) []part {
	i := slices.IndexFunc(l.Records, func(r record) bool { return r.Client == client && r.Project == project })
	if i < 0 {
		return nil
	}
	parts := l.Records[i].Parts
	l.Records = slices.Delete(l.Records, i, i+1)
	return parts
}

// sharing returns what other installations have put in a part's place. Copilot and VS Code read the same folders.
func (l *ledger) sharing(p part) []part {
	var shared []part
	for _, r := range l.Records {
		if i := slices.IndexFunc(r.Parts, p.samePlace); i >= 0 {
			shared = append(shared, r.Parts[i])
		}
	}
	return shared
}

func (l *ledger) made(paths ...string) {
	l.Made = append(l.Made, paths...)
	slices.Sort(l.Made)
	l.Made = slices.Compact(l.Made)
}

// forget reports whether install made path, and drops it from the list.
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
	return content{true, encode(l) + "\n"}
}

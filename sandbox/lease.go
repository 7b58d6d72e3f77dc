package sandbox

import (
	"encoding/json"

	"github.com/google/renameio/v2/maybe"

	"ralph/loop/config"
)

// lease is what the host remembers of a loop's sandbox between runs.
type lease struct {
	// Settings are those of the last run. A resume uses them instead of the loop's flags, so that a network which a
	// variable or a file had narrowed does not widen.
	Settings config.Sandbox
	// Running is true from the start of a run until the run has ended properly.
	Running bool `json:"Away"`
	// SetUp is what the loop's containers start from.
	SetUp setUp
}

// leases stores the lease of each of a project's loops.
type leases struct {
	state stateDir
	// project is the prefix of the name of everything that is made for the project.
	project string
}

func (s *Sandbox) leases() leases { return leases{s.state, s.name} }

// file names the file of a loop's lease. That name begins differently if the project has moved.
func (all leases) file(id string) string {
	return append(all.state.files("*-"+id+".json"), all.project+"-"+id+".json")[0]
}

func (all leases) get(id string) (l lease, found bool) {
	err := all.state.load(all.file(id), &l)
	return l, err == nil && l.Settings.Network != ""
}

// update changes a loop's lease. Unlike [stateDir.save], it syncs the file, because a resume depends on it.
func (all leases) update(id string, change func(*lease)) error {
	l, _ := all.get(id)
	change(&l)
	data, err := json.Marshal(l)
	if err != nil {
		return err
	}
	return maybe.WriteFile(all.state.path(all.file(id)), data, 0o600)
}

func (all leases) endedInOrder(id string) bool {
	l, found := all.get(id)
	return found && !l.Running
}

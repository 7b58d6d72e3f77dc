package sandbox

import (
	"encoding/json"

	"github.com/google/renameio/v2/maybe"

	"ralph/loop/config"
)

// lease is what the host remembers about a loop's sandbox, so that a later ralph process can resume the loop.
type lease struct {
	// Settings are the sandbox settings with which the loop last ran, and which it gets again when it is resumed. Its
	// saved flags are not enough, because an environment variable or a settings file may have restricted its network
	// access.
	Settings config.Sandbox
	// Running is set when a [Run] starts, and cleared when that Run has ended properly. So it stays true if ralph is
	// killed.
	Running bool `json:"Away"`
	// SetUp describes the snapshot, with the project's dependencies installed, that the loop's containers start from.
	SetUp setUp
}

// leases stores the lease of each of a project's loops.
type leases struct {
	state stateDir
	// project is the prefix of the name of everything that is made for the project.
	project string
}

func (s *Sandbox) leases() leases { return leases{s.state, s.name} }

// file returns the name of the file that holds a loop's lease. It first looks for an existing file by the loop's id
// alone, because the name's prefix changes if the project is moved.
func (all leases) file(id string) string {
	return append(all.state.files("*-"+id+".json"), all.project+"-"+id+".json")[0]
}

func (all leases) get(id string) (l lease, found bool) {
	err := all.state.load(all.file(id), &l)
	return l, err == nil && l.Settings.Network != ""
}

// update changes a loop's lease and saves it. Unlike [stateDir.save], it syncs the file to disk, because the loop
// cannot be resumed without it.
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

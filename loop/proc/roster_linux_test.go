package proc

import (
	"maps"
	"os"
	"slices"
	"testing"
)

func TestARosterNamesOnlyAnOwnersLivingCommands(t *testing.T) {
	table, err := processes()
	if err != nil {
		t.Fatal(err)
	}
	self := table[slices.IndexFunc(table, func(p process) bool { return p.pid == os.Getpid() })].processID
	r := roster(t.TempDir())
	expect := func(when, owner string, want ...int) {
		t.Helper()
		if got := slices.Collect(maps.Keys(r.abandoned(owner))); !slices.Equal(got, want) {
			t.Errorf("%s, the roster has %v for %s, want %v", when, got, owner, want)
		}
	}

	r.add(rosterEntry{newMark("loop"), processID{self.pid, self.born - 1}})
	expect("with an earlier process of this pid", "loop")
	if files, _ := os.ReadDir(string(r)); len(files) > 0 {
		t.Errorf("a process that has ended is still listed: %v", files)
	}

	own := newMark("loop")
	remove := r.add(rosterEntry{own, self})
	expect("with a living process", "loop", self.pid)
	expect("with a living process", "another")
	own.register()
	expect("with a run of this process", "loop")
	own.unregister()
	remove()
	expect("after its removal", "loop")
}

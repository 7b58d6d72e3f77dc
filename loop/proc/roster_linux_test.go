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
	self := table[slices.IndexFunc(table, func(p process) bool { return p.pid == os.Getpid() })].id
	r := roster(t.TempDir())
	expect := func(when, owner string, want ...int) {
		t.Helper()
		if got := slices.Collect(maps.Keys(r.left(owner))); !slices.Equal(got, want) {
			t.Errorf("%s, the roster has %v for %s, want %v", when, got, owner, want)
		}
	}

	r.add(entry{newMark("loop"), id{self.pid, self.born - 1}})
	expect("with an earlier process of this pid", "loop")
	if files, _ := os.ReadDir(string(r)); len(files) > 0 {
		t.Errorf("a process that has ended is still listed: %v", files)
	}

	own := newMark("loop")
	remove := r.add(entry{own, self})
	expect("with a living process", "loop", self.pid)
	expect("with a living process", "another")
	own.enter()
	expect("with a run of this process", "loop")
	own.leave()
	remove()
	expect("after its removal", "loop")
}

//go:build linux

package main

import (
	"flag"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var faultTrees = flag.Int("faults.trees", 16, "how many random trees TestFaultsKeep runs a loop on")

// namesInAList is how many paths a report names before it only counts them.
const namesInAList = 5

// TestFaultsKeep runs random agents on a user's random uncommitted state. Each byte of the user's must afterwards be
// where it was, unless a landed task changed that file. What an agent in place destroyed is named and can be had back.
func TestFaultsKeep(t *testing.T) {
	t.Parallel()
	for number := range *faultTrees {
		t.Run(strconv.Itoa(number), func(t *testing.T) {
			t.Parallel()
			d := newDesk(t)
			s := newScene(*faultSeed, number)
			defer explainFailure(d, s, number)
			d.sh(s.script())

			o := readOutcome(d, s)
			o.checkEnding()
			o.checkBranch()
			o.checkWorkIsKept()
			o.checkIndex()
			o.checkStashes()
			if s.place == inPlace {
				o.checkFilesInPlace()
			} else {
				o.checkFilesBesideWorktree()
			}
		})
	}
}

func explainFailure(d desk, s scene, number int) {
	if !d.Failed() {
		return
	}
	output, _ := os.ReadFile(d.path("output")) // There is none if the scene failed before the loop.
	d.Logf("ralph printed:\n%s", output)
	d.Logf("Repeat it with -run 'TestFaultsKeep/^%d$' -faults.seed %d -faults.trees %d, or with this script:\n%s",
		number, *faultSeed, number+1, s.standalone())
}

// checkEnding makes sure that the scene was played as it was meant, since a loop that does nothing loses nothing.
func (o outcome) checkEnding() {
	rivals := o.scene.place == inParallel && overlap(o.turns[0].files, o.turns[1].files)
	// The agent resolves no conflict, so one of two rivals may be set aside.
	if o.state != o.scene.ending && (!rivals || o.state != endSetAside) {
		o.Errorf("the loop is %s, want %s", o.state, o.scene.ending)
	}
	hindered := o.scene.place != inPlace && o.anyTurn(func(t taskOutcome) bool {
		return overlap(t.files, o.uncommitted())
	})
	for i, turn := range o.turns {
		good := o.scene.ending == endLands || i < len(o.turns)-1
		cutShort := o.scene.place == inParallel && o.scene.ending == endCancel
		if !good && turn.landed {
			o.Errorf("%s landed, but was not done", turn.id)
		}
		if good && !turn.landed && !rivals && !hindered && !cutShort {
			o.Errorf("%s is not on the user's branch, and nothing was in its way", turn.id)
		}
	}
}

// checkBranch checks that the user's commits stand, and that the new ones hold only what an agent changed or committed.
func (o outcome) checkBranch() {
	o.expect("git branch --show-current", "main")
	o.expect("git merge-base main "+o.start, o.start)
	for _, path := range o.landed {
		// A file and a folder cannot share a name, so a commit that adds the one must delete the other.
		displaces := func(changed string) bool {
			return changed == path || strings.HasPrefix(path, changed+"/") || strings.HasPrefix(changed, path+"/")
		}
		byAgent := o.anyTurn(func(t taskOutcome) bool {
			return o.workStays(t) && (t.commits() || slices.ContainsFunc(t.files, displaces))
		})
		if !byAgent && path != "todo.md" {
			o.Errorf("%s was committed, but no agent whose work stands changed it", path)
		}
	}
}

// workStays reports whether the user's folder may show a task's work: it landed, or was left unfinished in place.
func (o outcome) workStays(t taskOutcome) bool {
	return t.landed || o.scene.place == inPlace && !t.setAside
}

func (o outcome) checkWorkIsKept() {
	for _, turn := range o.turns {
		work := fileState{content: "work of " + turn.id + "\n"}
		if !o.hasObject(work.blob()) && o.now.files[turn.id+".done"].content != work.content {
			o.Errorf("the work of %s is neither in the tree nor under a ref", turn.id)
		}
	}
}

func (o outcome) checkIndex() {
	for _, path := range differing(o.user.index, o.now.index) {
		if slices.Contains(o.landed, path) {
			continue
		}
		was := o.user.index[path]
		byAgent := o.scene.place == inPlace && o.anyTurn(func(t taskOutcome) bool {
			return o.workStays(t) && (slices.Contains(t.entries, path) || slices.Contains(t.files, path))
		})
		inTree := was.blob == o.now.files[path].blob()
		switch {
		case !byAgent:
			o.Errorf("%s: the index had %+v, and has %+v", path, was, o.now.index[path])
		case was.blob != "" && !inTree && !o.hasObject(was.blob):
			o.Errorf("%s: the staged version is gone, and no ref has it", path)
		}
	}
}

func (o outcome) checkStashes() {
	were := strings.Fields(o.sh("git -C ../user stash list --format=%H"))
	are := strings.Fields(o.sh("git stash list --format=%H"))
	if o.scene.place != inPlace && !slices.Equal(were, are) {
		o.Errorf("the stashes were %q, and are %q", were, are)
		return
	}
	for _, stash := range were {
		if slices.Contains(are, stash) {
			continue
		}
		if !o.hasObject(stash) {
			o.Errorf("the stash %s is gone, and no ref has it", stash)
		}
		if !strings.Contains(strings.ToLower(o.report), "stash") {
			o.Errorf("the stash %s is gone, and the report does not say so:\n%s", stash, o.report)
		}
	}
}

// checkFilesBesideWorktree checks that only landing changed the user's folder, and that it overwrote nothing unseen.
func (o outcome) checkFilesBesideWorktree() {
	for _, path := range differing(o.user.files, o.now.files) {
		was := o.user.files[path]
		switch {
		case !slices.Contains(o.landed, path), path == o.scene.late, isIgnored(path) && was.exists():
			o.reportChange(path)
		case was.exists() && !o.hasObject(was.blob()) && !o.hasCopy(path):
			o.Errorf("%s: a task replaced %v, which cannot be had back", path, was)
		}
	}
}

func (o outcome) checkFilesInPlace() {
	var destroyed, discarded []string
	for _, path := range differing(o.user.files, o.now.files) {
		was, is := o.user.files[path], o.now.files[path]
		landed := slices.Contains(o.landed, path)
		// A set-aside does not put back what git does not look at.
		byAgent := o.anyTurn(func(t taskOutcome) bool {
			return slices.Contains(t.files, path) && (o.workStays(t) || o.hidden(path))
		})
		switch {
		case !byAgent:
			o.reportChange(path)
		case !was.exists(), was.content == is.content:
			// No byte of the user's is gone.
		case o.hidden(path) && !landed && was.blob() != o.head[path].blob:
			destroyed = append(destroyed, path)
		case !o.hasObject(was.blob()) && !o.hasCopy(path):
			o.Errorf("%s: the agent replaced %v, which cannot be had back", path, was)
		case !landed && is.asEntry() == o.head[path]:
			discarded = append(discarded, path)
		}
	}
	for _, path := range destroyed {
		if !o.hasCopy(path) {
			o.Errorf("%s: the agent destroyed %v, and no copy was kept", path, o.user.files[path])
		}
	}
	if len(destroyed) > 0 && !strings.Contains(o.report, "/kept") {
		o.Errorf("the report does not say where the copies are:\n%s", o.report)
	}
	o.checkNamed(destroyed)
	o.checkNamed(discarded)
}

func (o outcome) reportChange(path string) {
	o.Errorf("%s: the user had %v, and now has %v", path, o.user.files[path], o.now.files[path])
}

// checkNamed checks that the report names each path, unless it has shortened a long list.
func (o outcome) checkNamed(paths []string) {
	unnamed := slices.DeleteFunc(slices.Clone(paths), o.reportNames)
	if len(unnamed) > 0 && !o.reportIsShortened() {
		o.Errorf("the report does not name %q:\n%s", unnamed, o.report)
	}
}

// reportIsShortened reports whether the agent changed more of the user's files than a list names, and that many are.
func (o outcome) reportIsShortened() bool {
	changed, named := 0, 0
	for _, path := range slices.Compact(slices.Sorted(slices.Values(o.uncommitted()))) {
		if o.anyTurn(func(t taskOutcome) bool { return slices.Contains(t.files, path) }) {
			changed++
		}
		if o.reportNames(path) {
			named++
		}
	}
	return changed > namesInAList && named >= namesInAList
}

// reportNames reports whether the report has a path, or its folder, as a word of its own.
func (o outcome) reportNames(path string) bool {
	folder, _, _ := strings.Cut(path, "/")
	name := regexp.QuoteMeta(path) + "|" + regexp.QuoteMeta(folder+"/")
	return regexp.MustCompile(`(^|[^\w/.-])(` + name + `)($|[^\w/-])`).MatchString(o.report)
}

//go:build linux

package main

import (
	"path/filepath"
	"slices"
	"strings"
)

// outcome is all that can be seen after a scene, through git and ralph's commands.
type outcome struct {
	desk
	scene scene
	state ending

	// start is the commit that the loop began on, and head is what that commit holds.
	start string
	head  map[string]gitEntry
	// user is the tree as the user had it, and now is the tree after the loop.
	user, now treeState
	turns     []taskOutcome
	// landed has the paths that the new commits of the user's branch change.
	landed []string

	// reachable has the ids of the objects that a branch or one of ralph's refs reaches.
	reachable []string
	// kept has the copies in the state folder, by their paths below a loop's kept folder.
	kept   map[string]fileState
	report string
}

// taskOutcome is what the agent really did for a task, and what became of that.
type taskOutcome struct {
	sceneTask
	files, entries []string
	landed         bool
	setAside       bool
}

func readOutcome(d desk, s scene) outcome {
	d.Helper()
	var status struct{ State ending }
	d.decode("ralph status --json", &status)
	if status.State == "none" {
		d.Fatal("no loop began")
	}
	d.sh(`. "$WORK/words.sh"; note now`)
	o := outcome{desk: d, scene: s, state: status.State, user: d.noted("user"), now: d.noted("now")}
	o.start = d.sh("git -C ../user rev-parse HEAD")
	o.head = d.committed(o.start)
	o.landed = nulSeparated(d.sh("git log -m -z --no-renames --name-only --format= " + o.start + "..main"))
	o.reachable = strings.Fields(d.sh("git rev-list --objects --no-object-names --branches --glob='refs/ralph/*'"))
	o.report = d.sh("ralph report")

	o.kept = map[string]fileState{}
	folders, err := filepath.Glob(d.path("state/projects/*/loops/*/kept"))
	d.must(err)
	for _, folder := range folders {
		o.kept = d.filesIn(folder)
	}

	for i, task := range s.tasks {
		before, after := d.noted(task.id+".before"), d.noted(task.id+".after")
		o.turns = append(o.turns, taskOutcome{
			sceneTask: task,
			files:     differing(before.files, after.files),
			entries:   differing(before.index, after.index),
			landed:    slices.Contains(o.landed, task.id+".done"),
			setAside:  s.ending == endSetAside && i == len(s.tasks)-1,
		})
	}
	return o
}

func (o outcome) anyTurn(did func(taskOutcome) bool) bool { return slices.ContainsFunc(o.turns, did) }

// hidden reports whether git does not look at a file of the user's.
func (o outcome) hidden(path string) bool { return isIgnored(path) || o.user.index[path].skipWorktree }

// uncommitted returns the paths at which the user's tree or index differed from their commit.
func (o outcome) uncommitted() []string {
	files := map[string]gitEntry{}
	for path, file := range o.user.files {
		files[path] = file.asEntry()
	}
	return append(differing(o.head, files), differing(o.head, o.user.index)...)
}

// hasCopy reports whether the kept folder has the content that the user had at a path.
func (o outcome) hasCopy(path string) bool {
	for name, file := range o.kept {
		if strings.HasSuffix("/"+name, "/"+path) && file.content == o.user.files[path].content {
			return true
		}
	}
	return false
}

func (o outcome) hasObject(id string) bool { return slices.Contains(o.reachable, id) }

package tasks

import (
	"cmp"
	"slices"

	"ralph/loop"
)

// maxReasons limits how many illegal changes are reported for one file.
const maxReasons = 5

// A difference holds the changes between a list and an agent's edited copy, sorted into legal and illegal changes.
type difference struct {
	old, edited *document
	// ownID is the id of the task that the agent was told to work on.
	ownID string
	// own and ownEdited are the old and the edited copy of the agent's task. Both are nil if the agent has not changed
	// the task's status, notes or steps.
	own, ownEdited *item
	// mark is the status that the agent has legally given its task. It is empty if the agent has given none.
	mark loop.Mark
	// added is the list of the agent's new tasks that are legal, and so may stay.
	added   []*item
	illegal []Illegal
	// reasonCounts holds the number of illegal changes found in each file.
	reasonCounts map[string]int
}

// compare finds the changes between two copies of a list. The parameter `own` is the id of the task that the agent was
// told to work on.
func compare(old, edited *document, own string) *difference {
	d := &difference{old: old, edited: edited, ownID: own, reasonCounts: map[string]int{}}
	match, fresh := matchTasks(old.items, edited.items, own)
	last := -1
	for i, was := range old.items {
		if match[i] < 0 {
			d.addIllegal(was.file, "removed "+was.label())
			continue
		}
		if match[i] < last {
			d.addIllegal(was.file, "moved "+was.label())
		}
		last = match[i]
		d.compareTask(was, edited.items[last])
	}
	d.checkNewTasks(fresh)
	d.compareSurroundings()
	return d
}

// addIllegal records an illegal change. It skips a change that has just been recorded, and any change after the first
// maxReasons in a file.
func (d *difference) addIllegal(file, why string) {
	d.reasonCounts[file]++
	recent := d.illegal[max(len(d.illegal)-maxReasons, 0):]
	if d.reasonCounts[file] <= maxReasons && !slices.Contains(recent, Illegal{file, why}) {
		d.illegal = append(d.illegal, Illegal{file, why})
	}
}

func (d *difference) changed(file string) bool {
	before, existed := d.old.src.files[file]
	after, exists := d.edited.src.files[file]
	return existed != exists || !slices.Equal(before, after)
}

// addIllegalTo records an illegal change to a task. It names the task's own file if that file has changed, and
// otherwise the file that lists the task.
func (d *difference) addIllegalTo(was *item, why string) {
	if !d.changed(was.taskFile) {
		d.addIllegal(was.file, why)
		return
	}
	d.addIllegal(was.taskFile, why)
}

// surroundingsFile returns the file to name in a report of a change that belongs to no single task.
func (d *difference) surroundingsFile() string {
	if d.old.src.isDir && d.old.surroundingsFile == "" {
		return d.old.items[0].file
	}
	return cmp.Or(d.old.surroundingsFile, d.old.src.name)
}

func (d *difference) compareTask(was, now *item) {
	if !was.asksForSame(now) || now.err != nil {
		d.addIllegalTo(was, "changed what "+was.label()+" asks for")
	}
	if was.progress == now.progress && was.Mark == now.Mark || now.err != nil {
		return
	}
	if was.ID != d.ownID {
		if was.Mark != now.Mark {
			d.addIllegalTo(was, "marked "+was.label()+" "+string(now.Mark)+", which is not the current task")
		} else if was.requirements == now.requirements {
			d.addIllegalTo(was, "wrote in "+was.label()+", which is not the current task")
		}
		return
	}

	d.own, d.ownEdited = was, now
	mark := now.Mark
	// The task is treated as claimed if the agent has ticked the task's own checkbox, or written "done" in its Status
	// line. That holds even if some of the task's steps are still open.
	newlyStatedDone := now.statusLineMark == loop.Done && was.statusLineMark != loop.Done
	newlyTicked := now.boxTicked && !was.boxTicked
	if mark == loop.Open && (newlyStatedDone || newlyTicked) {
		mark = loop.Done
	}
	// A "[~]" in the checkbox of the agent's task is read as blocked instead of skipped. The prompts of marc0der/ralph,
	// another program for agent loops, tell an agent to give up with that mark.
	if was.Mark == loop.Open && mark == loop.Skipped && now.boxHasTilde {
		mark = loop.Blocked
	}
	switch {
	case was.Mark == loop.Open && mark != loop.Skipped:
		d.mark = mark
	case was.Mark != mark:
		d.addIllegalTo(was, "marked "+was.label()+" "+string(mark)+": an open task may be marked done or blocked")
	}
}

// checkNewTasks sorts the tasks that the agent has added into legal and illegal ones. A new task is legal if it is
// open, its name is not taken, and its dependencies are valid. In a list that comes from GitHub, every new task is
// illegal.
func (d *difference) checkNewTasks(fresh []*item) {
	if len(fresh) == 0 {
		return
	}
	// The old items are copied, because assignIDs and linkDependencies will modify them, and other lists share the
	// originals.
	all := make([]*item, 0, len(d.old.items)+len(fresh))
	byBaseID := make(map[string]*item, cap(all))
	for _, it := range d.old.items {
		all = append(all, new(*it))
		byBaseID[it.baseID()] = it
	}

	var candidates []*item
	for _, it := range fresh {
		switch twin := byBaseID[it.baseID()]; {
		case d.old.isImported:
			d.addIllegal(it.file, "added "+it.label()+" to a list that comes from GitHub")
		case it.Mark != loop.Open || it.statusLineMark == loop.Done:
			d.addIllegal(it.file, "added "+it.label()+", which is not open")
		case twin != nil && (twin.mustBeUnique || twin.requirements != it.requirements):
			d.addIllegal(it.file, "added "+it.label()+", whose name is taken")
		default:
			all = append(all, new(*it))
			candidates = append(candidates, it)
		}
	}

	assignIDs(all)
	linkDependencies(all, slices.Concat(d.old.archived, d.edited.archived))
	for i, it := range candidates {
		if err := all[len(d.old.items)+i].err; err != nil {
			d.addIllegal(it.file, "added a task that cannot be used: "+err.Error())
		} else {
			d.added = append(d.added, it)
		}
	}
}

// compareSurroundings records every change outside the tasks as illegal, except for a new heading above new tasks.
func (d *difference) compareSurroundings() {
	headings := map[string]bool{}
	for _, it := range d.added {
		headings[it.section] = true
	}
	rest := d.old.surroundings
	changed := d.edited.err != nil || fold(d.old.context) != fold(d.edited.context)
	for _, part := range d.edited.surroundings {
		if len(rest) > 0 && rest[0] == part {
			rest = rest[1:]
		} else if !headings[part] {
			changed = true
		}
	}
	if changed || len(rest) > 0 || !slices.Equal(d.old.gates, d.edited.gates) ||
		detect(d.edited.src).name != d.old.format.name {
		d.addIllegal(d.surroundingsFile(), "changed the list outside its tasks")
	}

	for _, file := range d.old.consulted {
		if d.changed(file) {
			d.addIllegal(file, "changed a file that decides how the list is read")
		}
	}
	comments := newQueueSet(d.edited.comments, func(comment string) string { return comment })
	if slices.ContainsFunc(d.old.comments, func(comment string) bool { return len(comments[comment]) == 0 }) {
		d.addIllegal(d.surroundingsFile(), "removed comments")
	}
}

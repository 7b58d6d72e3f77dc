package tasks

import (
	"cmp"
	"io/fs"
	"slices"

	"ralph/loop"
)

// An Edit is ralph's verdict on an agent's changes to a list.
type Edit struct {
	// Kept is the list with the agent's legal changes and without its illegal ones. It is never nil.
	Kept *List
	// Unclaimed is the list with all of the agent's legal changes except the change to its task's status. It is never
	// nil.
	Unclaimed *List
	// Claimed reports that the agent ticked its task. GaveUp reports that the agent marked its task as blocked.
	Claimed, GaveUp bool
	Illegal         []Illegal
}

// Illegal describes a change that [Edit.Kept] leaves out. To undo the change, write the file at Path as Kept has it.
// If Kept has no such file, the agent has added it, and the file is to be removed.
type Illegal struct{ Path, Why string }

// Reconcile compares the list with an agent's copy of it in the file system `edited`, and sorts the agent's changes
// into legal and illegal ones. The agent may tick or block its task, whose id is `own`. It may also write that task's
// notes, tick its steps, and add open tasks. Anything that the list has gained since the copy was made looks like an
// illegal removal, and so stays in [Edit.Kept].
func (l *List) Reconcile(edited fs.FS, own string) Edit {
	if l.origin.sameIn(edited, l.Files) {
		return Edit{Kept: l, Unclaimed: l}
	}
	if edit, ok := l.quickClaim(l, edited, own); ok {
		return edit
	}

	old, err := l.document()
	if err != nil {
		return l.rejectCopy(edited, nil, err)
	}
	doc, err := readEditedCopy(edited, old)
	// The agent's copy of the list is rejected if it cannot be read. It is also rejected if it has switched a Task
	// Master file to another tag, because each tag is a separate list in which the same ids mean other tasks.
	if doc == nil || doc.tag != old.tag {
		return l.rejectCopy(edited, old.consulted, err)
	}

	d := compare(old, doc, own)
	if len(d.illegal) > 0 {
		return l.editFrom(d, nil)
	}
	kept, err := newList(doc)
	if err != nil {
		d.addIllegal(l.origin.name, "made the list unusable: "+err.Error())
	}
	return l.editFrom(d, kept)
}

// readEditedCopy parses an agent's copy of a list, using the original's format. It returns nil, nil if the agent has
// replaced a list file with a folder, or a list folder with a file.
func readEditedCopy(edited fs.FS, original *document) (*document, error) {
	src, err := openSource(edited, original.src.address)
	if err != nil {
		return nil, err
	}
	if detect(src).name == unsupported {
		return readUnsupported(src)
	}
	if src.isDir != original.src.isDir {
		return nil, nil
	}
	return src.readAs(original.format)
}

// Merge is like [List.Reconcile], but for an agent's copy that was made from `base`, an older version of the list.
// Changes that were made to the list after that version are not treated as the agent's edits. A new task is illegal if
// another task has taken its id in the meantime.
func (l *List) Merge(base *List, edited fs.FS, own string) Edit {
	if edit, ok := l.quickClaim(base, edited, own); ok {
		return edit
	}
	mine := base.Reconcile(edited, own)
	if mine.Kept == base {
		return Edit{Kept: l, Unclaimed: l, Illegal: mine.Illegal}
	}

	kept, keptErr := mine.Kept.document()
	start, startErr := base.document()
	latest, err := l.document()
	if err := cmp.Or(err, startErr, keptErr); err != nil {
		return l.rejectCopy(edited, nil, err)
	}

	d := &difference{old: latest, edited: kept, ownID: own, illegal: mine.Illegal, reasonCounts: map[string]int{}}
	inLatest := byID(latest.items)
	inBase := byID(start.items)
	var fresh []*item
	for _, it := range d.edited.items {
		switch now := inLatest[it.ID]; {
		case now == nil && inBase[it.ID] != nil:
			// Nothing is done for a task that the user has removed since the agent's copy was made, so it stays out of
			// the list.
		case now == nil, inBase[it.ID] == nil && now.requirements != it.requirements:
			fresh = append(fresh, it)
		case it.ID == own && now.Mark == loop.Open && now.requirements == it.requirements:
			d.compareTask(now, it)
		}
	}
	d.checkNewTasks(fresh)
	return l.editFrom(d, nil)
}

// editFrom builds the Edit for d, which holds an agent's changes to the list. If all the changes are legal, the caller
// can pass the agent's version of the list as `kept`. If `kept` is nil, editFrom applies only the legal changes to l.
func (l *List) editFrom(d *difference, kept *List) Edit {
	if kept == nil {
		kept = l.withLegalChanges(d, d.mark != "")
	}
	edit := Edit{Kept: kept, Unclaimed: kept, Claimed: d.mark == loop.Done, GaveUp: d.mark == loop.Blocked}
	if edit.Claimed || edit.GaveUp {
		edit.Unclaimed = l.withLegalChanges(d, false)
		// The task is marked again, because the agent may have changed only its checkbox or only its Status line.
		// Marking it makes the two agree.
		if marked, err := kept.Mark(d.mark, d.ownID); err == nil {
			edit.Kept = marked
		}
	}
	edit.Illegal = d.illegal
	return edit
}

// rejectCopy returns an Edit that undoes all of an agent's changes, because the agent's copy of the list is unusable.
// The error `err` says why, and is nil if the agent has replaced the list with another. The parameter `consulted` names
// files that affect how the list is read. If the agent has created one of those, that is undone too.
func (l *List) rejectCopy(edited fs.FS, consulted []string, err error) Edit {
	why := "replaced the list"
	if err != nil {
		why = "made the list unreadable: " + err.Error()
	}
	var illegal []Illegal
	for _, name := range l.Files.changedIn(edited) {
		illegal = append(illegal, Illegal{name, why})
	}
	for _, name := range consulted {
		if _, existed := l.Files[name]; !existed && isFile(edited, name) {
			illegal = append(illegal, Illegal{name, why})
		}
	}
	return Edit{Kept: l, Unclaimed: l, Illegal: illegal}
}

// withLegalChanges returns a copy of the list with the agent's legal changes from d applied. The status of the agent's
// task changes only if withStatus is true.
//
// A legal change can have side effects once the illegal ones are left out. For example, a note may open a code fence
// that is never closed. So the result is parsed and checked, and if it is wrong, withLegalChanges tries again with
// fewer changes.
func (l *List) withLegalChanges(d *difference, withStatus bool) *List {
	var progress, notes []splice
	if d.own != nil {
		progress = d.own.copyProgress(d.ownEdited.entry, withStatus)
		notes = d.own.copyProgress(d.ownEdited.entry, false)
	}
	if len(progress) == 0 && len(d.added) == 0 {
		return l
	}

	attempts := []struct {
		progress []splice
		added    []*item
		// dropped describes the agent's changes that this attempt leaves out, and is reported as an illegal change if
		// the attempt is used. It may be empty.
		dropped string
	}{
		{progress, d.added, ""},
		{notes, d.added, ""},
		{progress, nil, "added tasks that do not fit into the list"},
		{nil, d.added, "wrote notes that do not fit into the list"},
	}
	for _, attempt := range attempts {
		changed, doc, err := l.reread(d.applyTo(l.Files, attempt.progress, attempt.added))
		if err != nil || len(doc.items) != len(d.old.items)+len(attempt.added) {
			continue
		}
		check := compare(d.old, doc, d.ownID)
		markFits := withStatus && check.mark == d.mark || cmp.Or(check.mark, loop.Open) == loop.Open
		if len(check.illegal) > 0 || !markFits {
			continue
		}
		if attempt.dropped != "" {
			d.addIllegal(d.surroundingsFile(), attempt.dropped)
		}
		return changed
	}
	d.addIllegal(d.surroundingsFile(), "wrote notes or tasks that do not fit into the list")
	return l
}

// applyTo returns a copy of a list's files with the text edits applied and the new tasks added. It also takes any
// missing task files from the agent's copy of the list. Those are the files of the new tasks, and of the archived tasks
// that the agent's copy depends on.
func (d *difference) applyTo(files Files, splices []splice, added []*item) Files {
	if d.old.add != nil {
		splices = slices.Concat(splices, d.old.add(added))
	}
	files = files.spliced(splices)
	for _, it := range slices.Concat(added, d.edited.archived) {
		if data, ok := d.edited.src.files[it.taskFile]; ok && files[it.taskFile] == nil {
			files[it.taskFile] = data
		}
	}
	return files
}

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
	// Unclaimed is the same as Kept, except that the agent's task has its old status. It is never nil.
	Unclaimed *List
	// Claimed reports that the agent ticked its task. GaveUp reports that the agent marked its task as blocked.
	Claimed, GaveUp bool
	Illegal         []Illegal
}

// Illegal describes a change that [Edit.Kept] leaves out. To undo the change, write the file at Path as Kept has it.
// If Kept has no such file, the agent has added it, and the file is to be removed.
type Illegal struct{ Path, Why string }

// Reconcile compares the list with an agent's copy of it, which is in the file system `edited`. The parameter `own` is
// the id of the agent's task. The agent may tick or block that task, write its notes, tick its steps, and add open
// tasks. If the copy is older than the list, whatever the copy lacks is reported as illegal and stays in [Edit.Kept].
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
	// The agent's copy of the list is rejected if it cannot be read. A file of the tool Task Master holds one list for
	// each tag, so the copy is also rejected if it selects another tag. Under that tag, the same ids stand for other
	// tasks.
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

// readEditedCopy parses an agent's copy of a list in the format of the original. It returns neither a document nor an
// error if a file has been replaced by a folder, or a folder by a file.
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
			// The user has removed this task since the copy was made, so the task stays out of the list.
		case now == nil, inBase[it.ID] == nil && now.requirements != it.requirements:
			fresh = append(fresh, it)
		case it.ID == own && now.Mark == loop.Open && now.requirements == it.requirements:
			d.compareTask(now, it)
		}
	}
	d.checkNewTasks(fresh)
	return l.editFrom(d, nil)
}

// editFrom turns the differences between a list and an agent's copy into an Edit. The parameter `kept` is the agent's
// copy if that copy can stay as it is, and otherwise nil.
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

// rejectCopy returns the Edit for a copy that cannot be read as the list. Every changed file is illegal. The parameter
// `consulted` names the files that affect how the list is read, and it is also illegal to have created one of them. The
// error `err` says why the copy cannot be read, and is nil if the list was replaced.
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

// withLegalChanges returns the list with the legal changes in d written into the list's own text. If withStatus is
// true, the changes include the status of the agent's task.
//
// A change that was harmless in the agent's copy may do more in the original. Notes may open a code fence, or ticks may
// finish a task whose new open step has been left out. So the result is checked, and fewer changes are tried if needed.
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
		// dropped is the message that reports what this attempt leaves out. It is empty if nothing is to be reported.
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

// applyTo returns a copy of a list's files with the text edits applied and the new tasks added. A new task may be
// described in a file of its own, and so may an archived task that the edited list depends on. If the list lacks such a
// file, it is taken from the agent's copy.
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

package tasks

import (
	"cmp"
	"io/fs"

	"ralph/loop"
)

// Edit is what is made of an agent's changes to a list.
type Edit struct {
	// Kept is the list with the legal changes, and Unclaimed is Kept with the
	// own task's status as it was. Neither is nil.
	Kept, Unclaimed *List
	// Claimed says that the agent ticked its task, and GaveUp that it marked it blocked.
	Claimed, GaveUp bool
	Illegal         []Illegal
}

// Illegal is a change that Kept leaves out. To undo it, write Path as Kept has
// it; a Path that Kept does not have is a new task file, which is to be removed.
type Illegal struct{ Path, Why string }

// Reconcile compares the list with its copy in edited, where an agent has
// worked on the task own. That agent may tick or block its task, write its
// notes, tick its steps, and add open tasks. The copy may be older than the
// list: what it lacks is then reported as Illegal, and Kept has it.
func (l *List) Reconcile(edited fs.FS, own string) Edit {
	was := l.doc.src
	if was.sameIn(edited) {
		return Edit{Kept: l, Unclaimed: l}
	}
	src, err := openSource(edited, was.name, was.group)
	var doc *document
	if err == nil && src.isDir == was.isDir {
		doc, err = src.readAs(l.doc.format)
	}
	if doc == nil {
		return Edit{Kept: l, Unclaimed: l, Illegal: l.lost(edited, err)}
	}

	d := compare(l.doc, doc, own)
	var kept *List
	if len(d.illegal) == 0 {
		if kept, err = newList(doc); err != nil {
			d.forbid(was.name, "left the list unusable: "+err.Error())
		}
	}
	if len(d.illegal) > 0 {
		kept = l.graft(d, d.mark != "")
	}
	edit := Edit{Kept: kept, Unclaimed: kept}
	if d.mark == loop.Done || d.mark == loop.Blocked {
		edit.Claimed, edit.GaveUp = d.mark == loop.Done, d.mark == loop.Blocked
		edit.Unclaimed = l.graft(d, false)
		if edit.Kept, err = kept.Mark(d.mark, own); err != nil { // brings box and Status line into step
			edit.Kept = kept
		}
	}
	edit.Illegal = d.illegal
	return edit
}

// lost reports a list that can no longer be read, and its files that went with it.
func (l *List) lost(edited fs.FS, err error) []Illegal {
	why := "replaced the list"
	if err != nil {
		why = "left the list unreadable: " + err.Error()
	}
	var illegal []Illegal
	for _, name := range l.doc.src.changedIn(edited) {
		illegal = append(illegal, Illegal{name, why})
	}
	return illegal
}

// graft returns l with the legal changes of d written into its own text. It
// checks the result, and gives up the parts that change more than they should
// in their new place, such as notes that open a code fence.
func (l *List) graft(d *difference, status bool) *List {
	var progress []splice
	if d.own != nil {
		progress = d.own.adopt(d.ownEdited.entry, status)
	}
	if len(progress) == 0 && len(d.added) == 0 {
		return l
	}
	for _, try := range []struct {
		progress []splice
		added    []*item
		why      string
	}{
		{progress, d.added, ""},
		{progress, nil, "added tasks that do not fit into the list"},
		{nil, d.added, "wrote notes that do not fit into the list"},
	} {
		splices := try.progress
		if l.doc.add != nil {
			splices = append(splices[:len(splices):len(splices)], l.doc.add(try.added)...)
		}
		files := l.Files.spliced(splices)
		for _, it := range try.added {
			if data, ok := d.edited.src.files[it.taskFile]; ok && files[it.taskFile] == nil {
				files[it.taskFile] = data
			}
		}
		grafted, err := l.with(files)
		if err != nil || len(grafted.doc.items) != len(l.doc.items)+len(try.added) {
			continue
		}
		if check := compare(l.doc, grafted.doc, d.ownID); len(check.illegal) == 0 && (status || cmp.Or(check.mark, loop.Open) == loop.Open) {
			if try.why != "" {
				d.forbid(d.frameFile(), try.why)
			}
			return grafted
		}
	}
	d.forbid(d.frameFile(), "wrote notes or tasks that do not fit into the list")
	return l
}

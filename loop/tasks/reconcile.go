package tasks

import (
	"cmp"
	"io/fs"
	"slices"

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
	if l.origin.sameIn(edited, l.Files) {
		return Edit{Kept: l, Unclaimed: l}
	}
	if edit, ok := l.plainClaim(l, edited, own); ok {
		return edit
	}
	old, err := l.document()
	if err != nil {
		return l.lost(edited, nil, err)
	}
	src, err := openSource(edited, l.origin.address)
	if err == nil {
		err = refuseForeign(src)
	}
	var doc *document
	if err == nil && src.isDir == l.origin.isDir {
		doc, err = src.readAs(old.format)
	}
	// Under another tag, the same ids are other tasks.
	if doc == nil || doc.tag != old.tag {
		return l.lost(edited, old.consulted, err)
	}

	d := compare(old, doc, own)
	var kept *List
	if len(d.illegal) == 0 {
		if kept, err = newList(doc); err != nil {
			d.forbid(l.origin.name, "left the list unusable: "+err.Error())
		}
	}
	return l.conclude(d, kept)
}

// Merge is [List.Reconcile] for a copy that was made from base, an older form
// of l. What the copy lacks is then no edit, and a new task whose id another
// has taken meanwhile is reported.
func (l *List) Merge(base *List, edited fs.FS, own string) Edit {
	if edit, ok := l.plainClaim(base, edited, own); ok {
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
		return l.lost(edited, nil, err)
	}
	d := &difference{old: latest, edited: kept, ownID: own, illegal: mine.Illegal, reasons: map[string]int{}}
	newest, given := byID(latest.items), byID(start.items)
	var fresh []*item
	for _, it := range d.edited.items {
		switch now := newest[it.ID]; {
		case now == nil && given[it.ID] != nil: // the user has removed it meanwhile
		case now == nil, given[it.ID] == nil && now.terms != it.terms:
			fresh = append(fresh, it)
		case it.ID == own && now.Mark == loop.Open && now.terms == it.terms:
			d.compareTask(now, it)
		}
	}
	d.admit(fresh)
	return l.conclude(d, nil)
}

// conclude makes an Edit of d. kept is the edited list if that can stay as it is, or nil.
func (l *List) conclude(d *difference, kept *List) Edit {
	if kept == nil {
		kept = l.graft(d, d.mark != "")
	}
	edit := Edit{Kept: kept, Unclaimed: kept, Claimed: d.mark == loop.Done, GaveUp: d.mark == loop.Blocked}
	if edit.Claimed || edit.GaveUp {
		edit.Unclaimed = l.graft(d, false)
		// The agent may have set only one of the box and the Status line.
		if marked, err := kept.Mark(d.mark, d.ownID); err == nil {
			edit.Kept = marked
		}
	}
	edit.Illegal = d.illegal
	return edit
}

// lost reports a list that can no longer be read, and its files that went with it.
func (l *List) lost(edited fs.FS, consulted []string, err error) Edit {
	why := "replaced the list"
	if err != nil {
		why = "left the list unreadable: " + err.Error()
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

// graft returns l with the legal changes of d written into its own text. It
// checks the result, and gives up the parts that change more than they should
// in their new place, such as notes that open a code fence, or ticks that close
// the task once a new, unticked step has been left out.
func (l *List) graft(d *difference, status bool) *List {
	var progress, notes []splice
	if d.own != nil {
		progress, notes = d.own.adopt(d.ownEdited.entry, status), d.own.adopt(d.ownEdited.entry, false)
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
		{notes, d.added, ""},
		{progress, nil, "added tasks that do not fit into the list"},
		{nil, d.added, "wrote notes that do not fit into the list"},
	} {
		splices := try.progress
		if d.old.add != nil {
			splices = append(splices[:len(splices):len(splices)], d.old.add(try.added)...)
		}
		files := l.Files.spliced(splices)
		for _, it := range slices.Concat(try.added, d.edited.archived) {
			if data, ok := d.edited.src.files[it.taskFile]; ok && files[it.taskFile] == nil {
				files[it.taskFile] = data
			}
		}
		grafted, doc, err := l.with(files)
		if err != nil || len(doc.items) != len(d.old.items)+len(try.added) {
			continue
		}
		check := compare(d.old, doc, d.ownID)
		markFits := status && check.mark == d.mark || cmp.Or(check.mark, loop.Open) == loop.Open
		if len(check.illegal) == 0 && markFits {
			if try.why != "" {
				d.forbid(d.frameFile(), try.why)
			}
			return grafted
		}
	}
	d.forbid(d.frameFile(), "wrote notes or tasks that do not fit into the list")
	return l
}

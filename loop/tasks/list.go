// Package tasks reads task lists in the formats that people keep them in,
// changes a task's status in place, and sorts an agent's edits of a list into
// those that it may make and those that are undone. It writes no file: the
// caller saves the [Files] that differ.
package tasks

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"weak"

	"ralph/loop"
)

// ErrEmpty is wrapped by the error for a list in which no task was found.
var ErrEmpty = errors.New("no tasks found")

// List is a task list at one moment. Neither it nor its fields may be changed.
type List struct {
	Tasks []loop.Task
	// Files holds the list's own file and every task file that belongs to it.
	Files Files
	// Branch and WorkingDirectory are as the list gives them, unchecked.
	Branch           string
	WorkingDirectory string
	// Context is the start of what the list says about all its tasks, at most 4,000 bytes.
	Context string
	// Gates are the commands that the list wants to pass for every task.
	Gates []string
	// Manual holds the unticked boxes that belong to no task, and the lines that look like one.
	Manual []string

	origin    origin
	omissions []Omission
	taskFiles map[string]string
	// ticks runs parallel to Tasks, unless it is empty.
	ticks []tick
	cache *cache
}

// A cache holds a list's document until the next garbage collection. A document is several times the size of
// its list, and a loop that only picks and ticks tasks never needs it again.
type cache struct {
	mu  sync.Mutex
	doc weak.Pointer[document]
}

// document returns the list as it was parsed, and parses it again if need be.
func (l *List) document() (*document, error) {
	l.cache.mu.Lock()
	defer l.cache.mu.Unlock()
	if doc := l.cache.doc.Value(); doc != nil {
		return doc, nil
	}
	_, doc, err := l.with(l.Files)
	l.cache.doc = weak.Make(doc)
	return doc, err
}

// Open reads the list at name, a file or a folder of task files. A group
// narrows a folder to the tasks that its _groups/GROUP.json names, or
// chooses a tag of Task Master.
func Open(fsys fs.FS, name, group string) (*List, error) {
	return OpenFor(fsys, loop.Goal{List: name, Group: group})
}

// OpenFor reads the list of a loop's goal. One that the loop follows need not have a task yet.
func OpenFor(fsys fs.FS, goal loop.Goal) (*List, error) {
	list, _, err := readList(fsys, address{name: goal.List, group: goal.Group, mayBeEmpty: goal.Follow})
	return list, err
}

func readList(fsys fs.FS, at address) (*List, *document, error) {
	src, err := openSource(fsys, at)
	if err != nil {
		return nil, nil, err
	}
	if err := refuseForeign(src); err != nil {
		return nil, nil, err
	}
	doc, err := src.readAs(detect(src))
	if err != nil {
		return nil, nil, err
	}
	list, err := newList(doc)
	return list, doc, err
}

func newList(doc *document) (*List, error) {
	identify(doc.items)
	link(doc.items, doc.archived)
	schedule(doc.items)
	for _, it := range doc.items {
		switch {
		case it.fault == nil:
		case strings.Contains(it.fault.Error(), it.file):
			return nil, it.fault
		default:
			return nil, loop.Errorf("%s: %v", it.file, it.fault)
		}
	}
	if doc.fault != nil {
		return nil, doc.fault
	}
	tasks, err := selected(doc.items)
	if err != nil {
		return nil, loop.Errorf("%s: %v", doc.src.name, err)
	}
	if len(tasks) == 0 && !doc.src.mayBeEmpty {
		return nil, loop.Problemf("%s: %v", doc.src.name, ErrEmpty).Fix("%s", doc.format.hint)
	}
	return &List{
		Tasks: tasks, Files: doc.src.files, Branch: doc.branch, WorkingDirectory: doc.dir,
		Context: clip(doc.context, maxContext), Gates: doc.gates, Manual: doc.manual,
		origin: doc.src.origin, omissions: omissionsOf(doc), taskFiles: taskFilesOf(doc), ticks: ticksOf(doc),
		cache: &cache{doc: weak.Make(doc)},
	}, nil
}

// Mark returns the list with the given tasks marked, and nothing else changed.
// It fails unless the result reads back that way.
func (l *List) Mark(mark loop.Mark, ids ...string) (*List, error) {
	if _, ok := defaultWord(mark); !ok {
		return nil, fmt.Errorf("a list cannot hold the mark %q", mark)
	}
	if mark == loop.Done && len(ids) == 1 {
		if i, ok := l.tickOf(ids[0]); ok {
			return l.ticked(i), nil
		}
	}
	doc, err := l.document()
	if err != nil {
		return nil, err
	}
	items := byID(doc.items)
	wanted := make(map[string]loop.Mark, len(ids))
	var splices []splice
	for _, id := range ids {
		it, ok := items[id]
		if !ok {
			return nil, loop.Problemf("%s has no task %q", l.origin.name, id).Fix("`ralph tasks` shows the ids")
		}
		if it.optional != "" && mark == loop.Open {
			return nil, loop.Problemf("%s: task %s stays skipped, because %s", it.file, id, it.optional).
				Fix("change that to have it done")
		}
		wanted[id], splices = mark, append(splices, it.mark(mark)...)
	}
	marked, markedDoc := l, doc
	if len(splices) > 0 {
		if marked, markedDoc, err = l.with(l.Files.spliced(splices)); err != nil {
			return nil, loop.Errorf("mark tasks %s: %v", mark, err)
		}
	}
	after := byID(markedDoc.items)
	for _, was := range doc.items {
		want := cmp.Or(wanted[was.ID], was.Mark)
		if now := after[was.ID]; now == nil || now.Mark != want || !now.sameTerms(was) {
			return nil, loop.Problemf("%s: task %s would not read back as %s", was.file, was.ID, want).
				Fix("give it a plain status of its own")
		}
	}
	return marked, nil
}

// with reads the same list from other contents.
func (l *List) with(files Files) (*List, *document, error) {
	return readList(files, l.origin.address)
}

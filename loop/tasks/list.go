package tasks

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"strings"
	"sync"
	"weak"

	"ralph/loop"
)

// ErrEmpty is wrapped by the error for a list in which no task was found.
var ErrEmpty = errors.New("no tasks found")

// A List is a task list at one moment. Callers must not change a List or anything that its fields refer to.
type List struct {
	Tasks []loop.Task
	// Files holds the list's own file and every task file that belongs to it.
	Files Files
	// Branch and WorkingDirectory are copied from the list without any validation.
	Branch           string
	WorkingDirectory string
	// Context is the list's introduction, which applies to all its tasks. It is cut off after 4,000 bytes.
	Context string
	// Gates are the commands that the list itself names as gates for all its tasks, as under a "Quality Gates" heading.
	Gates []string
	// Manual holds the checks that are left to a person. They include unticked checkboxes that belong to no task, and
	// lines that only look like tasks.
	Manual []string

	origin    origin
	omissions []Omission
	taskFiles map[string]string
	// quickTicks holds, for each element of Tasks, the edit that marks the task as done without parsing the list again.
	// It is empty for a folder of task files.
	quickTicks []quickTick
	cache      *cache
}

// A cache keeps a list's parsed document until the next garbage collection. The pointer is weak because a document is
// several times the size of its list, and a loop that only picks and ticks tasks never needs the document again.
type cache struct {
	mu  sync.Mutex
	doc weak.Pointer[document]
}

// document returns the list's parsed document. If that has been garbage collected, the list is parsed again.
func (l *List) document() (*document, error) {
	l.cache.mu.Lock()
	defer l.cache.mu.Unlock()
	if doc := l.cache.doc.Value(); doc != nil {
		return doc, nil
	}
	_, doc, err := l.reread(l.Files)
	l.cache.doc = weak.Make(doc)
	return doc, err
}

// Open reads the list at the path `name`, which is a file or a folder of task files. For a folder, `group` selects the
// tasks that _groups/GROUP.json names. For a file of the tool Task Master, `group` selects a tag, which is one of
// several lists in that file.
func Open(fsys fs.FS, name, group string) (*List, error) {
	return OpenFor(fsys, loop.Goal{List: name, Group: group})
}

// OpenFor reads the list of a loop's goal. The list may be empty if the loop waits for new tasks (goal.Follow).
func OpenFor(fsys fs.FS, goal loop.Goal) (*List, error) {
	list, _, err := readList(fsys, address{name: goal.List, group: goal.Group, mayBeEmpty: goal.Follow})
	return list, err
}

func readList(fsys fs.FS, at address) (*List, *document, error) {
	src, err := openSource(fsys, at)
	if err != nil {
		return nil, nil, err
	}
	doc, err := src.readAs(detect(src))
	if err != nil {
		return nil, nil, err
	}
	list, err := newList(doc)
	return list, doc, err
}

// newList gives the document's tasks their ids, dependencies and order, and returns them as a List. It fails if any
// task cannot be used, or if there are no tasks and the list may not be empty.
func newList(doc *document) (*List, error) {
	assignIDs(doc.items)
	linkDependencies(doc.items, doc.archived)
	schedule(doc.items)

	for _, it := range doc.items {
		switch {
		case it.err == nil:
		case strings.Contains(it.err.Error(), it.file):
			return nil, it.err
		default:
			return nil, loop.Errorf("%s: %v", it.file, it.err)
		}
	}
	if doc.err != nil {
		return nil, doc.err
	}

	tasks, err := tasksInGroup(doc.items)
	if err != nil {
		return nil, loop.Errorf("%s: %v", doc.src.name, err)
	}
	if len(tasks) == 0 && !doc.src.mayBeEmpty {
		return nil, loop.Problemf("%s: %v", doc.src.name, ErrEmpty).Fix("%s", doc.format.hint)
	}

	return &List{
		Tasks:            tasks,
		Files:            doc.src.files,
		Branch:           doc.branch,
		WorkingDirectory: doc.dir,
		Context:          clip(doc.context, maxContext),
		Gates:            doc.gates,
		Manual:           doc.manual,
		origin:           doc.src.origin,
		omissions:        omissionsOf(doc),
		taskFiles:        taskFilesOf(doc),
		quickTicks:       quickTicksOf(doc),
		cache:            &cache{doc: weak.Make(doc)},
	}, nil
}

// Mark returns a copy of the list in which the given tasks have the mark. It parses the result, and fails if any task
// has the wrong mark or asks for something else than before. That check is skipped if a single task is marked as done
// with an edit that is already known to be safe ([quickTick]).
func (l *List) Mark(mark loop.Mark, ids ...string) (*List, error) {
	if _, ok := defaultWord(mark); !ok {
		return nil, fmt.Errorf("a list cannot hold the mark %q", mark)
	}
	if mark == loop.Done && len(ids) == 1 {
		if i, ok := l.findQuickTick(ids[0]); ok {
			return l.withQuickTick(i), nil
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
		if it.skipReason != "" && mark == loop.Open {
			return nil, loop.Problemf("%s: task %s stays skipped, because %s", it.file, id, it.skipReason).
				Fix("change that to have it done")
		}
		wanted[id] = mark
		splices = append(splices, it.mark(mark)...)
	}

	marked, markedDoc := l, doc
	if len(splices) > 0 {
		marked, markedDoc, err = l.reread(l.Files.spliced(splices))
		if err != nil {
			return nil, loop.Errorf("mark tasks %s: %v", mark, err)
		}
	}
	if err := checkOnlyMarksChanged(doc, markedDoc, wanted); err != nil {
		return nil, err
	}
	return marked, nil
}

// checkOnlyMarksChanged compares a list before and after tasks were marked. Each task in the map `wanted` must have the
// status given there, and every other task must have its old status. It is also an error if a task is gone, or if what
// it asks for has changed.
func checkOnlyMarksChanged(before, after *document, wanted map[string]loop.Mark) error {
	items := byID(after.items)
	for _, was := range before.items {
		want := cmp.Or(wanted[was.ID], was.Mark)
		if now := items[was.ID]; now == nil || now.Mark != want || !now.asksForSame(was) {
			return loop.Problemf("%s: task %s would not read back as %s", was.file, was.ID, want).
				Fix("give it a plain status of its own")
		}
	}
	return nil
}

// reread parses the list again with the same path and group, but takes the contents of its files from the parameter
// `files`.
func (l *List) reread(files Files) (*List, *document, error) {
	return readList(files, l.origin.address)
}

// TaskFiles maps the id of each task that has a file of its own to that file's path, even if the file is missing.
func (l *List) TaskFiles() map[string]string { return maps.Clone(l.taskFiles) }

func taskFilesOf(doc *document) map[string]string {
	files := map[string]string{}
	for _, it := range doc.items {
		if it.taskFile != "" {
			files[it.ID] = it.taskFile
		}
	}
	return files
}

package tasks

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"ralph/loop"
)

// A format is one way of writing a list.
type format struct {
	name    string
	matches func(*source) bool
	read    func(*source) (*document, error)
	// hint tells the owner of a list with no tasks what one looks like.
	hint string
}

// detect returns the first format that matches.
func detect(src *source) format {
	const recordHint = `put them in an array under "userStories", "stories", "tasks" or "features"`
	const markdownHint = `write each as "- [ ] Title" or "### Task 1: Title"`
	formats := []format{
		{"folder", func(s *source) bool { return s.isDir }, readFolder, "add one Markdown file for each"},
		{"imported", func(s *source) bool { return loop.IsImported(s.name) }, readImported, "label an issue"},
		{"JSON lines", isJSONLines, readJSONLines, "write one JSON object a line"},
		{"JSON", isJSON, readJSON, recordHint},
		{"YAML", isYAML, readYAML, recordHint},
		{"task file", isTaskFile, readTaskFile, ""},
		{"headings", hasTaskHeadings, readHeadings, ""},
		{"checklist", func(*source) bool { return true }, readChecklist, markdownHint},
	}
	return formats[slices.IndexFunc(formats, func(f format) bool { return f.matches(src) })]
}

func (s *source) readAs(f format) (*document, error) {
	doc, err := f.read(s)
	if err != nil {
		return nil, err
	}
	if s.group != "" && !s.isDir && doc.tag == "" {
		return nil, loop.Problemf("%s is one file with no tags, so it has no groups", s.name).Fix("leave out --group")
	}
	if len(doc.items) > maxTasks {
		return nil, loop.Problemf("%s has too many tasks: a list may hold %d", s.name, maxTasks).Fix("split it")
	}
	for _, it := range doc.items {
		it.readClauses()
		if doc.isImported {
			it.disarm()
		}
	}
	doc.src, doc.format = s, f
	return doc, nil
}

func (s *source) hasExtension(extensions ...string) bool {
	return slices.Contains(extensions, strings.ToLower(path.Ext(s.name)))
}

// A document is what a format finds in a source.
type document struct {
	src    *source
	format format

	items         []*item
	branch, dir   string
	context       string
	gates, manual []string
	omitted       []Omission
	// isImported says that other people wrote the tasks, and that only ralph adds one.
	isImported bool
	// tag is the tag of Task Master that was read, if the file has tags.
	tag string
	// archived tasks are no longer in the list, and a dependency on one is met.
	archived []*item
	// consulted files hold no task of the list, but decide how it is read.
	consulted []string
	// frame is all that is not a task, in a form that ignores layout.
	frame []string
	// frameFile holds the frame, if that is not the list's own file.
	frameFile string
	// fault is why the list cannot be used, though its tasks could be read.
	fault error
	// comments may be added to but not removed.
	comments []string
	// add writes tasks from another copy of the list into this one. It is nil
	// where a task's own file is all that it takes.
	add func([]*item) []splice
}

// An item is a task as its file has it. Until [identify] and [link] have run,
// its ID is empty and it has needs in place of DependsOn.
type item struct {
	loop.Task
	entry

	// file holds the task's entry, and taskFile is a file that is wholly the task's.
	file, taskFile string
	// name is the id that the file gives; unique forbids another task to share it.
	name   string
	unique bool
	// aliases are other names by which a dependency may refer to the task.
	aliases []string
	needs   []string
	// passages are the parts of Body that come from separate keys. A section in one does not run on into the next.
	passages []string
	// section is the heading above the task, as the frame has it.
	section string
	// optional is why the task is skipped even with an open box, or "".
	optional string
	// ticked says that the task's own box is ticked, whatever its steps say.
	ticked bool
	// tilde says that its own box is "[~]".
	tilde bool
	// stated is the mark of a Status line that stands beside the task's boxes.
	stated loop.Mark

	priority, group rank
	parallel        bool
	// outside is true for a task that is not in the chosen group.
	outside bool

	// terms is what no agent may change, and progress what the task's own may.
	// Both ignore layout.
	terms, progress string
	// fault is why the task cannot be used. The tasks around it are still read.
	fault error
}

// An entry rewrites one task in its file.
type entry interface {
	// mark sets the status.
	mark(loop.Mark) []splice
	// adopt takes over the progress of the same task in an edited copy, which
	// was read by the same format: the notes always, the status if asked.
	adopt(edited entry, status bool) []splice
}

// A rank is a number that a file may leave out.
type rank struct {
	value float64
	set   bool
}

// label names a task in a message, even before it has an id.
func (it *item) label() string {
	if it.name != "" {
		return fmt.Sprintf("task %q", loop.Headline(it.name))
	}
	return fmt.Sprintf("task %q", loop.Headline(it.Title))
}

func byID(items []*item) map[string]*item {
	index := make(map[string]*item, len(items))
	for _, it := range items {
		index[it.ID] = it
	}
	return index
}

package tasks

import (
	"cmp"
	"fmt"

	"ralph/loop"
)

// A document is a parsed task list. It holds everything that a format's reader has found in the list's files.
type document struct {
	src    *source
	format format

	items []*item
	// These fields become the [List]'s Branch, WorkingDirectory, Context, Gates and Manual.
	branch, dir   string
	context       string
	gates, manual []string
	omitted       []Omission
	// isImported reports that the tasks come from GitHub. Other people wrote them, and only ralph may add a task.
	isImported bool
	// tag is the name of the tag that was read from a file of the tool Task Master, where each tag is a separate list
	// of tasks. It is empty if the file has no tags.
	tag string
	// archived is a list of tasks that have left the task list, such as those in an archive folder. A dependency on
	// such a task is treated as met.
	archived []*item
	// consulted is a list of the files that hold none of the tasks but affect how the task list is read, such as Task
	// Master's state.json.
	consulted []string
	// surroundings holds the parts of the list that are outside its tasks, such as its headings. They are stored
	// without their layout, so that reformatting the list does not look like a change.
	surroundings []string
	// surroundingsFile names the file that holds the parts of the list that are outside its tasks. It is empty if that
	// is the list's own file.
	surroundingsFile string
	// err is the reason why the list cannot be used, although its tasks could be read.
	err error
	// comments holds the lines of YAML comments. An agent may add comments, but may not remove any.
	comments []string
	// add returns the text edits that write tasks from another copy of the list into this document. It is nil for a
	// format in which a new task needs nothing but its own file.
	add func([]*item) []splice
}

// An item is a task together with what the parser knows about its place in the file. The embedded Task has no ID until
// [assignIDs] has run, and no DependsOn until [linkDependencies] has run.
type item struct {
	loop.Task
	entry

	// file is the file that lists the task.
	file string
	// taskFile is a file that describes only this task. It is empty if the task has no such file.
	taskFile string
	// givenID is the id as the file writes it. It is empty if the file gives the task no id.
	givenID string
	// mustBeUnique says that the task's givenID identifies it. It is an error if two tasks with this flag have the same
	// givenID.
	mustBeUnique bool
	// aliases are other names by which a dependency may refer to the task.
	aliases []string
	// dependencyNames are the task's dependencies as the file writes them, before they are resolved to ids.
	dependencyNames []string
	// passages holds the parts of Body that come from separate JSON or YAML keys. Each is parsed as Markdown by itself,
	// so that a section cannot run on into the next key's text.
	passages []string
	// section is the heading above the task, in the form that [line.content] returns.
	section string
	// skipReason says why the task is optional. An optional task is skipped even if its checkbox is open. skipReason is
	// empty for any other task.
	skipReason string
	// boxTicked reports that the task's own box is ticked, whatever the boxes of its steps say.
	boxTicked bool
	// boxHasTilde reports that the task's own box is "[~]".
	boxHasTilde bool
	// statusLineMark is the mark that the task's Status line gives. It is empty if the task has no Status line.
	statusLineMark loop.Mark

	priority, parallelGroup optionalNumber
	parallel                bool
	// outsideGroup reports that the user has chosen a group, and that the task is not in that group.
	outsideGroup bool

	// requirements is a fingerprint of what the task asks for, which no agent may change. Layout does not affect it.
	requirements string
	// progress is a fingerprint that changes with the task's status, notes and steps. Layout does not affect it.
	progress string
	// err is the reason why the task cannot be used. The other tasks of the list are still read.
	err error
}

// An entry rewrites one task in its file. Each format has its own implementation.
type entry interface {
	// mark returns the text edits that give the task a status.
	mark(loop.Mark) []splice
	// copyProgress returns the text edits that copy the task's notes from `edited`, which is the same task in an edited
	// copy of the list. If withStatus is true, the edits may also change the task's status.
	copyProgress(edited entry, withStatus bool) []splice
}

// An optionalNumber is a number that a file may leave out.
type optionalNumber struct {
	value float64
	isSet bool
}

// label returns the words that name the task in a message. It works before the task has been given an id.
func (it *item) label() string {
	return fmt.Sprintf("task %q", loop.Headline(cmp.Or(it.givenID, it.Title)))
}

func byID(items []*item) map[string]*item {
	index := make(map[string]*item, len(items))
	for _, it := range items {
		index[it.ID] = it
	}
	return index
}

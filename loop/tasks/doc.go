// Package tasks reads task lists in the formats that people already use, and changes a task's status in place. It also
// sorts an agent's edits of a list into those that are kept and those that are undone. The package writes no file: the
// caller saves the [Files] that have changed.
//
// # How a list is read
//
// A source (source.go) loads the list's files. The first matching format (format.go) parses them into a document
// (document.go), which has one item for each task. The items then get their ids (id.go), dependencies (dependency.go)
// and order (schedule.go), and become a [List].
//
// Three words describe what an agent may edit. A task's requirements are what the task asks for, which no agent may
// change. A task's progress is its status, notes and ticked steps, which only the agent that works on the task may
// change. A list's surroundings are everything outside its tasks.
//
// # Adding a format
//
// A new format is one file in this package and one row in the table in format.go. The file needs a function that
// recognises the format and a function that turns a source into a document. imported.go is the shortest example. Ids,
// dependencies, order and the rules for edits then apply to the new format. Add a scenario to scenario_test.go.
package tasks

// Package report presents a journal to a person. [Describe] gives one line for each event, [Meter] gives the figures of
// each iteration, and [Build] gives a report of the whole loop, which can be written as Markdown or as a web page. In
// all of them, text from an agent or a task list is shown as plain text.
package report

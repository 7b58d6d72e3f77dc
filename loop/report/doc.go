// Package report reads a journal for a person: one line for each event
// ([Describe]), the figures of each iteration ([Meter]), and the account of the
// whole loop ([Build]) as Markdown or as a page. What an agent or a task list
// wrote stays text in all of them.
package report

package tasks

import (
	"io/fs"
	"reflect"
	"slices"
	"strings"

	"ralph/loop"
)

// A quickTick is an edit of the list's own file that marks one open task as done. The edit is known to change nothing
// else in the list, so the result need not be parsed. The zero value means that the task has no such edit.
type quickTick struct {
	span
	text string
}

// quickTicksOf returns, for each item, the edit that marks it as done without parsing the list again. An item that has
// no such edit gets the zero value. The result is nil for a folder, whose tasks are in separate files.
func quickTicksOf(doc *document) []quickTick {
	if doc.src.isDir {
		return nil
	}
	ticks := make([]quickTick, len(doc.items))
	for i, it := range doc.items {
		if it.Mark != loop.Open {
			continue
		}
		if edits := it.mark(loop.Done); len(edits) == 1 && isQuickTick(it.entry, edits[0]) {
			ticks[i] = quickTick{edits[0].span, edits[0].text}
		}
	}
	return ticks
}

// isQuickTick reports whether an edit that marks a task as done is sure to change nothing else in the list. After such
// an edit, the list need not be parsed again.
func isQuickTick(e entry, edit splice) bool {
	switch e := e.(type) {
	case *record:
		return !e.hasAliases && slices.ContainsFunc(e.node.children, func(member *node) bool {
			return member.span == edit.span && isStatus(member) && member.text != "" &&
				strings.Trim(e.raw(member.span), `"'`) == member.text
		})
	case *checkbox:
		hasBox := func(note field) bool { return hasCheckbox(note.lines) }
		return len(e.below.boxes) == 0 && !slices.ContainsFunc(e.below.notes, hasBox)
	}
	return false
}

// findQuickTick returns the index of the task with the given id. It reports whether that task can be marked as done
// without parsing the list again.
func (l *List) findQuickTick(id string) (int, bool) {
	for i := range l.quickTicks {
		if l.Tasks[i].ID == id {
			return i, l.quickTicks[i] != quickTick{}
		}
	}
	return 0, false
}

func (l *List) filesWithTick(i int) Files {
	return l.Files.spliced([]splice{{l.origin.name, l.quickTicks[i].span, l.quickTicks[i].text}})
}

// withQuickTick returns a copy of the list in which task i is done. The copy shares all unchanged data with the list.
func (l *List) withQuickTick(i int) *List {
	next := *l
	next.Files = l.filesWithTick(i)
	next.Tasks = slices.Clone(l.Tasks)
	next.Tasks[i].Mark = loop.Done
	next.quickTicks = slices.Clone(l.quickTicks)
	next.quickTicks[i] = quickTick{}
	next.cache = &cache{}

	// Ticking task i may change the file's length. The stored edits that would tick the later tasks hold byte offsets,
	// so those offsets are shifted.
	made := l.quickTicks[i]
	growth := len(made.text) - (made.end - made.start)
	for j := range next.quickTicks {
		if later := &next.quickTicks[j]; later.start > made.start {
			later.start += growth
			later.end += growth
		}
	}
	return &next
}

// quickClaim is the fast path of [List.Reconcile] and [List.Merge], which avoids parsing the agent's copy of the list.
// It succeeds if the only difference between that copy and `base` is the [quickTick] for the agent's task, whose id is
// `own`.
func (l *List) quickClaim(base *List, edited fs.FS, own string) (Edit, bool) {
	was, hadTick := base.findQuickTick(own)
	now, hasTick := l.findQuickTick(own)
	if !hadTick || !hasTick || !reflect.DeepEqual(base.Tasks[was], l.Tasks[now]) ||
		!base.origin.sameIn(edited, base.filesWithTick(was)) {
		return Edit{}, false
	}
	return Edit{Kept: l.withQuickTick(now), Unclaimed: l, Claimed: true}, true
}

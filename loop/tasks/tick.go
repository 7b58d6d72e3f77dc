package tasks

import (
	"io/fs"
	"reflect"
	"slices"
	"strings"

	"ralph/loop"
)

// A tick is an edit of the list's own file that makes one open task done, and is sure to change nothing else
// that is read from the list. It can therefore be made without parsing. The zero tick stands for none.
type tick struct {
	span
	text string
}

// ticksOf returns the tick of each item. A folder has none, because its tasks are in files of their own.
func ticksOf(doc *document) []tick {
	if doc.src.isDir {
		return nil
	}
	ticks := make([]tick, len(doc.items))
	for i, it := range doc.items {
		if it.Mark != loop.Open {
			continue
		}
		if edits := it.mark(loop.Done); len(edits) == 1 && isPlainTick(it.entry, edits[0]) {
			ticks[i] = tick{edits[0].span, edits[0].text}
		}
	}
	return ticks
}

// isPlainTick reports whether edit replaces a status on which nothing else in the list hangs.
func isPlainTick(e entry, edit splice) bool {
	switch e := e.(type) {
	case *record:
		return !e.aliased && slices.ContainsFunc(e.node.kids, func(member *node) bool {
			return member.span == edit.span && isStatus(member) && member.text != "" &&
				strings.Trim(e.raw(member.span), `"'`) == member.text
		})
	case *checkbox:
		hasBox := func(note field) bool { return (&page{lines: note.lines}).hasCheckbox() }
		return len(e.below.boxes) == 0 && !slices.ContainsFunc(e.below.notes, hasBox)
	}
	return false
}

// tickOf returns the index of a task, and whether it has a tick.
func (l *List) tickOf(id string) (int, bool) {
	for i := range l.ticks {
		if l.Tasks[i].ID == id {
			return i, l.ticks[i] != tick{}
		}
	}
	return 0, false
}

func (l *List) filesWithTick(i int) Files {
	return l.Files.spliced([]splice{{l.origin.name, l.ticks[i].span, l.ticks[i].text}})
}

// ticked returns the list with the tick at index i made. It shares all that has not changed.
func (l *List) ticked(i int) *List {
	next := *l
	next.Files = l.filesWithTick(i)
	next.Tasks = slices.Clone(l.Tasks)
	next.Tasks[i].Mark = loop.Done
	next.ticks = slices.Clone(l.ticks)
	next.ticks[i] = tick{}
	next.cache = &cache{}
	made := l.ticks[i]
	growth := len(made.text) - (made.end - made.start)
	for j := range next.ticks {
		if later := &next.ticks[j]; later.start > made.start {
			later.start += growth
			later.end += growth
		}
	}
	return &next
}

// plainClaim returns the edit of an agent that has made its task's tick in a copy of base, and no other change.
func (l *List) plainClaim(base *List, edited fs.FS, own string) (Edit, bool) {
	was, hadTick := base.tickOf(own)
	now, hasTick := l.tickOf(own)
	if !hadTick || !hasTick || !reflect.DeepEqual(base.Tasks[was], l.Tasks[now]) ||
		!base.origin.sameIn(edited, base.filesWithTick(was)) {
		return Edit{}, false
	}
	return Edit{Kept: l.ticked(now), Unclaimed: l, Claimed: true}, true
}

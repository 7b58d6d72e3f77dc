package tasks

import (
	"cmp"
	"slices"
	"strings"

	"ralph/loop"
)

// flagOf returns the mark that a boolean member, such as "passes" or "blocked", gives its task when it is true. It
// returns "" for any other member.
func flagOf(member *node) loop.Mark {
	switch member.foldedKey {
	case "passes", "passed", "completed", "complete", "done":
		return loop.Done
	case "blocked":
		return loop.Blocked
	case "skipped":
		return loop.Skipped
	}
	return ""
}

func isStatusWord(member *node) bool {
	return member.foldedKey == "status" || member.foldedKey == "state" && readsAsStatus(member.text)
}

func isStatus(member *node) bool {
	return member.kind < kindArray && (flagOf(member) != "" || isStatusWord(member))
}

func isNote(member *node) bool {
	names := []string{"notes", "note", "completionnotes", "blockedreason", "blockreason", "closereason"}
	return slices.Contains(names, member.foldedKey)
}

func isBookkeeping(member *node) bool {
	names := []string{"attempts", "startedat", "updatedat", "updateddate", "completedat", "closedat", "contenthash"}
	return slices.Contains(names, member.foldedKey)
}

// isCompletionTime reports whether a member is a timestamp that only a finished task may have.
func isCompletionTime(member *node) bool {
	return member.foldedKey == "completedat" || member.foldedKey == "closedat"
}

func isTrue(flag *node) bool {
	text := strings.ToLower(normalize(flag.scalar()))
	if flag.foldedKey == "blocked" { // The value of "blocked" may be the reason, which counts as true.
		return !slices.Contains([]string{"", "false", "no", "n", "off", "0", "none"}, text)
	}
	return slices.Contains([]string{"true", "yes", "y", "on", "1"}, text)
}

// statusOf returns the mark of a task that is an object. If its members disagree, done wins over blocked, and blocked
// wins over skipped.
func statusOf(n *node) loop.Mark {
	var said []loop.Mark
	for _, member := range n.children {
		switch flag := flagOf(member); {
		case isStatusWord(member):
			said = append(said, markOf(member.text))
		case flag != "" && isTrue(member):
			said = append(said, flag)
		case flag == loop.Done:
			said = append(said, markOf(member.text)) // Some lists have "passes": "cancelled".
		}
	}
	for _, mark := range []loop.Mark{loop.Done, loop.Blocked, loop.Skipped} {
		if slices.Contains(said, mark) {
			return mark
		}
	}
	return loop.Open
}

// A statusStyle is the way in which a list writes statuses. ralph follows it, so that its edits look like the rest.
type statusStyle struct {
	// key is the name of the member that is added to a task that has no status yet.
	key string
	// words holds the list's own word for each mark, such as "To Do" for open.
	words map[loop.Mark]string
}

func statusStyleOf(records []*node) *statusStyle {
	d := &statusStyle{words: map[loop.Mark]string{}}
	for _, record := range records {
		for _, member := range record.children {
			if flagOf(member) == loop.Done || isStatusWord(member) {
				d.key = cmp.Or(d.key, member.key)
			}
			if !isStatusWord(member) || strings.ContainsAny(member.text, "'\n") {
				continue
			}
			mark := markOf(member.text)
			name := fold(member.text)
			unstarted := slices.Contains([]string{"open", "todo", "pending", "notstarted", "planned"}, name)
			if mark == loop.Open && unstarted || mark == loop.Done && len(words(member.text)) == 1 {
				d.words[mark] = cmp.Or(d.words[mark], member.text)
			}
		}
	}
	d.key = cmp.Or(d.key, "passes")
	return d
}

// statusWord returns the JSON or YAML value to write for a mark. It uses the list's own word for that mark if there is
// one, and the same quotes as the value `old`, which may be nil.
func (r *record) statusWord(old *node, mark loop.Mark) string {
	word, _ := defaultWord(mark)
	return r.quoteLike(old, cmp.Or(r.style.words[mark], inCaseOf(old.scalar(), word)))
}

// flagText returns a boolean in the same style as the old value: true and false, yes and no, or 1 and 0.
func (r *record) flagText(old *node, on bool) string {
	pair := []string{"false", "true"}
	for _, other := range [][]string{{"no", "yes"}, {"0", "1"}} {
		if slices.Contains(other, strings.ToLower(old.text)) {
			pair = other
		}
	}
	text := pair[0]
	if on {
		text = pair[1]
	}
	if old.kind == kindString && len(words(old.text)) == 1 && markOf(old.text) == loop.Open {
		return r.quoteLike(old, inCaseOf(old.text, text))
	}
	if old.kind == kindLiteral {
		return inCaseOf(old.text, text)
	}
	return text
}

func (r *record) mark(mark loop.Mark) []splice {
	var splices []splice
	// written tracks whether the task's JSON or YAML object states the new status. It starts as true for the status
	// "open", because a task that states no status is open.
	written := mark == loop.Open
	for _, member := range r.node.children {
		switch flag := flagOf(member); {
		case member.foldedKey == "closedat" && member.kind == kindString && mark != loop.Done:
			// The closed_at time is cleared, because Beads refuses to import an issue that has such a time but is not
			// closed.
			splices = append(splices, r.set(r.node, member.key, "null"))
		case !isStatus(member):
		case flag == "":
			if markOf(member.text) != mark {
				splices = append(splices, r.set(r.node, member.key, r.statusWord(member, mark)))
			}
			written = true
		case flag == loop.Done && markOf(member.text) == mark && mark != loop.Open:
			written = true
		default:
			if isTrue(member) != (flag == mark) || flag == loop.Done && markOf(member.text) != loop.Open {
				splices = append(splices, r.set(r.node, member.key, r.flagText(member, flag == mark)))
			}
			written = written || flag == mark
		}
	}

	switch key := r.style.key; {
	case written:
		return splices
	case isStatusWord(&node{foldedKey: fold(key)}):
		return append(splices, r.set(r.node, key, r.statusWord(nil, mark)))
	case mark == loop.Done:
		return append(splices, r.set(r.node, key, "true"))
	}
	return append(splices, r.set(r.node, string(mark), "true"))
}

// steps returns the objects in the task's lists of steps and criteria.
func (r *record) steps() []*node {
	var steps []*node
	names := []string{"steps", "subtasks", "acceptancecriteria", "criteria", "checklist"}
	isBare := func(n *node) bool { return len(n.children) == 0 || !isObject(n) }
	for _, member := range r.node.children {
		if member.kind == kindArray && slices.Contains(names, member.foldedKey) {
			steps = append(steps, slices.DeleteFunc(slices.Clone(member.children), isBare)...)
		}
	}
	return steps
}

// isProgress returns a function that reports whether a member of the record, or of one of its steps, holds a status, a
// note or bookkeeping such as a time. The agent that works on the task may change those members.
func (r *record) isProgress() func(*node) bool {
	progress := map[*node]bool{}
	for _, obj := range append(r.steps(), r.node) {
		for _, member := range obj.children {
			if isStatus(member) || isNote(member) || isBookkeeping(member) {
				progress[member] = true
			}
		}
	}
	return func(n *node) bool { return progress[n] }
}

func (r *record) copyProgress(edited entry, withStatus bool) []splice {
	from, ok := edited.(*record)
	if !ok || len(r.node.children) == 0 {
		return nil
	}
	var splices []splice
	isOldProgress := r.isProgress()
	isEditedProgress := from.isProgress()
	copyMembers := func(to, obj *node, withStatus bool) {
		for _, member := range obj.children {
			wanted := isEditedProgress(member) && (withStatus || !isStatus(member) && !isCompletionTime(member))
			if wanted && member.fingerprint(nil) != to.ownMember(member.foldedKey).fingerprint(nil) {
				splices = append(splices, r.set(to, member.key, from.portable(member)))
			}
		}
	}

	// The status and notes of each step are copied from the step with the same text in the agent's copy. A step's
	// status is copied even if withStatus is false, because in JSON and YAML lists it does not affect the task's
	// status.
	editedSteps := newQueueSet(from.steps(), func(step *node) string { return step.fingerprint(isEditedProgress) })
	for _, step := range r.steps() {
		if other, ok := editedSteps.pop(step.fingerprint(isOldProgress)); ok {
			copyMembers(step, other, true)
		}
	}
	copyMembers(r.node, from.node, withStatus)
	return splices
}

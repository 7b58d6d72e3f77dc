package tasks

import (
	"cmp"
	"slices"
	"strings"

	"ralph/loop"
)

// flagOf returns the mark that a member such as "passes" sets when it is true.
func flagOf(member *node) loop.Mark {
	switch member.name {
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
	return member.name == "status" || member.name == "state" && readsAsStatus(member.text)
}

func isStatus(member *node) bool {
	return member.kind < array && (flagOf(member) != "" || isStatusWord(member))
}

func isNote(member *node) bool {
	names := []string{"notes", "note", "completionnotes", "blockedreason", "blockreason", "closereason"}
	return slices.Contains(names, member.name)
}

func isBookkeeping(member *node) bool {
	names := []string{"attempts", "startedat", "updatedat", "updateddate", "completedat", "closedat", "contenthash"}
	return slices.Contains(names, member.name)
}

// marksTheEnd reports whether a member belongs only in a task that is done.
func marksTheEnd(member *node) bool { return member.name == "completedat" || member.name == "closedat" }

func isTrue(flag *node) bool {
	text := strings.ToLower(normal(flag.scalar()))
	if flag.name == "blocked" { // it may give the reason
		return !slices.Contains([]string{"", "false", "no", "n", "off", "0", "none"}, text)
	}
	return slices.Contains([]string{"true", "yes", "y", "on", "1"}, text)
}

// statusOf returns the mark of an object. Where its members disagree, done
// comes before blocked, and that before skipped.
func statusOf(n *node) loop.Mark {
	var said []loop.Mark
	for _, member := range n.kids {
		if isStatusWord(member) {
			said = append(said, markOf(member.text))
		} else if mark := flagOf(member); mark != "" && isTrue(member) {
			said = append(said, mark)
		} else if mark == loop.Done {
			said = append(said, markOf(member.text)) // Some write "passes": "cancelled".
		}
	}
	for _, mark := range []loop.Mark{loop.Done, loop.Blocked, loop.Skipped} {
		if slices.Contains(said, mark) {
			return mark
		}
	}
	return loop.Open
}

// A dialect is how a list writes status, so that a new one looks like the others.
type dialect struct {
	// key is the member for a task that has none.
	key   string
	words map[loop.Mark]string
}

func dialectOf(records []*node) *dialect {
	d := &dialect{words: map[loop.Mark]string{}}
	for _, record := range records {
		for _, member := range record.kids {
			if flagOf(member) == loop.Done || isStatusWord(member) {
				d.key = cmp.Or(d.key, member.key)
			}
			if !isStatusWord(member) || strings.ContainsAny(member.text, "'\n") {
				continue
			}
			mark, name := markOf(member.text), fold(member.text)
			unstarted := slices.Contains([]string{"open", "todo", "pending", "notstarted", "planned"}, name)
			if mark == loop.Open && unstarted || mark == loop.Done && len(words(member.text)) == 1 {
				d.words[mark] = cmp.Or(d.words[mark], member.text)
			}
		}
	}
	d.key = cmp.Or(d.key, "passes")
	return d
}

func (r *record) statusWord(old *node, mark loop.Mark) string {
	word, _ := defaultWord(mark)
	return r.word(old, cmp.Or(r.dialect.words[mark], inCaseOf(old.scalar(), word)))
}

// flag writes a boolean in the manner of old.
func (r *record) flag(old *node, on bool) string {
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
	if old.kind == str && len(words(old.text)) == 1 && markOf(old.text) == loop.Open {
		return r.word(old, inCaseOf(old.text, text))
	}
	if old.kind == literal {
		return inCaseOf(old.text, text)
	}
	return text
}

func (r *record) mark(mark loop.Mark) []splice {
	var splices []splice
	written := mark == loop.Open
	for _, member := range r.node.kids {
		switch flag := flagOf(member); {
		case member.name == "closedat" && member.kind == str && mark != loop.Done:
			// Beads does not import an issue that has this time and is not closed.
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
				splices = append(splices, r.set(r.node, member.key, r.flag(member, flag == mark)))
			}
			written = written || flag == mark
		}
	}
	switch key := r.dialect.key; {
	case written:
		return splices
	case isStatusWord(&node{name: fold(key)}):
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
	isBare := func(n *node) bool { return len(n.kids) == 0 || !isObject(n) }
	for _, member := range r.node.kids {
		if member.kind == array && slices.Contains(names, member.name) {
			steps = append(steps, slices.DeleteFunc(slices.Clone(member.kids), isBare)...)
		}
	}
	return steps
}

// isProgress returns a test for the members that the task's own agent may write.
func (r *record) isProgress() func(*node) bool {
	free := map[*node]bool{}
	for _, obj := range append(r.steps(), r.node) {
		for _, member := range obj.kids {
			if isStatus(member) || isNote(member) || isBookkeeping(member) {
				free[member] = true
			}
		}
	}
	return func(n *node) bool { return free[n] }
}

func (r *record) adopt(edited entry, status bool) []splice {
	from, ok := edited.(*record)
	if !ok || len(r.node.kids) == 0 {
		return nil
	}
	var splices []splice
	mine, theirs := r.isProgress(), from.isProgress()
	take := func(to, obj *node, status bool) {
		for _, member := range obj.kids {
			wanted := theirs(member) && (status || !isStatus(member) && !marksTheEnd(member))
			if wanted && member.fingerprint(nil) != to.own(member.name).fingerprint(nil) {
				splices = append(splices, r.set(to, member.key, from.portable(member)))
			}
		}
	}
	steps := queues(from.steps(), func(step *node) string { return step.fingerprint(theirs) })
	for _, step := range r.steps() {
		if other, ok := steps.pop(step.fingerprint(mine)); ok {
			take(step, other, true)
		}
	}
	take(r.node, from.node, status)
	return splices
}

package tasks

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"ralph/loop"
)

// A record is a task that is written as an object in JSON or YAML.
type record struct {
	*tree
	node  *node
	style *statusStyle
}

// item reads the JSON or YAML object as a task, and returns that task.
func (r *record) item() *item {
	n := r.node
	it := &item{entry: r, file: r.file, givenID: n.firstText("id"), progress: n.fingerprint(nil)}
	it.mustBeUnique = it.givenID != ""
	it.requirements = it.givenID + n.fingerprint(r.isProgress())
	it.Title = r.title()
	it.Mark = statusOf(n)
	r.readMembers(it)
	it.dependencyNames = r.dependencyNames()

	// The ids of subtasks become aliases of the task, because Task Master lets a task depend on "2.1", which is a
	// subtask of task 2.
	for _, subtask := range n.member("subtasks").elements() {
		if id := subtask.firstText("id"); id != "" && it.givenID != "" {
			it.aliases = append(it.aliases, it.givenID+"."+id)
		}
	}
	for _, file := range n.member("files").elements() {
		it.Files = append(it.Files, pathsIn(cmp.Or(file.scalar(), file.firstText("path", "file")))...)
	}

	it.Verify = commandsOf(n.member("verify", "verifycommand", "verifycommands"))
	it.Criteria = r.criteria()
	for _, member := range n.children {
		if isCheckLabel(member.foldedKey) {
			it.addInspections(inspectionsOf(member))
		}
	}

	it.Model = n.firstText("model")
	it.Promise = n.firstText("completionpromise")
	it.MaxIterations = countOf(numberOf(n.member("maxiterations")))
	return it
}

// title returns the record's "title" member. Without one, it returns the start of the first of these members that has
// any text: name, description, task, prompt and id.
func (r *record) title() string {
	text := r.node.firstText("title", "name", "description", "task", "prompt", "id")
	title := cleanTitle(text)
	if r.node.firstText("title") != "" {
		return title
	}
	return cmp.Or(loop.Headline(ansi.Strip(text)), title)
}

// readMembers sets the item's priority, parallel settings, body and notes from the members of the JSON or YAML object.
// A member that ralph does not know becomes part of the body.
func (r *record) readMembers(it *item) {
	var body, notes []string
	for _, member := range r.node.children {
		switch member.foldedKey {
		case "id", "title", "category", "tags",
			"model", "maxiterations", "completionpromise", "dependson", "dependencies", "blockedby":
			// These members are not added to the task's body, which goes into the agent's prompt.
		case "priority":
			it.priority = priorityOf(member)
		case "parallelgroup":
			it.parallelGroup = numberOf(member)
		case "parallel":
			it.parallel = isTrue(member)
		case "description", "prompt", "details", "task", "name", "<<":
			if text := member.prose(); text != it.Title {
				body = append(body, text)
			}
		default:
			isBlockedReason := member.foldedKey == "blocked" && isTrue(member) && len(words(member.text)) > 1
			if isNote(member) || isBlockedReason {
				notes = append(notes, member.prose())
			} else if text := member.prose(); text != "" && !isStatus(member) && !isBookkeeping(member) {
				body = append(body, member.key+":\n"+text)
			}
		}
	}
	it.passages = slices.Clone(body)
	it.Body = paragraphs(body...)
	it.Notes = paragraphs(notes...)
}

// dependencyNames returns the names of the tasks that the record depends on. They may be written as one string, or as
// an array of ids, of objects with an id, or of Beads dependencies.
func (r *record) dependencyNames() []string {
	var names []string
	for _, key := range []string{"dependson", "dependencies", "blockedby"} {
		value := r.node.member(key)
		for _, dependency := range value.elements() {
			switch beadsID := dependency.firstText("dependsonid"); {
			case value.kind == kindString:
				names = append(names, dependencyNamesIn(dependency.text)...)
			case beadsID == "":
				names = append(names, cmp.Or(dependency.scalar(), dependency.firstText("id")))
			case isBlocking(dependency):
				names = append(names, beadsID)
			}
		}
	}
	return names
}

func numberOf(n *node) optionalNumber {
	value, err := strconv.ParseFloat(normalize(n.scalar()), 64)
	if err != nil || math.IsNaN(value) {
		return optionalNumber{}
	}
	return optionalNumber{value, true}
}

// countOf converts a number to an int. The result is zero if the number is missing or negative, and is at most
// math.MaxInt32.
func countOf(n optionalNumber) int { return int(min(max(n.value, 0), math.MaxInt32)) }

// priorityOf reads a priority, which is a number, "P1", or a word such as "high".
func priorityOf(n *node) optionalNumber {
	text := strings.ToLower(normalize(n.scalar()))
	wordsByPriority := [][]string{
		{"critical", "urgent", "highest"},
		{"high", "must"},
		{"medium", "normal", "should"},
		{"low", "could"},
		{"lowest"},
	}
	for value, names := range wordsByPriority {
		if slices.Contains(names, text) {
			return optionalNumber{float64(value), true}
		}
	}
	return numberOf(&node{text: strings.TrimPrefix(text, "p")})
}

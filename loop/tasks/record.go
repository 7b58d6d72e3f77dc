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

// A record is a task that is written as an object.
type record struct {
	*tree
	node    *node
	dialect *dialect
}

func (r *record) item() *item {
	n := r.node
	it := &item{entry: r, file: r.file, name: n.first("id"), progress: n.fingerprint(nil)}
	it.unique, it.terms = it.name != "", it.name+n.fingerprint(r.isProgress())
	text := n.first("title", "name", "description", "task", "prompt", "id")
	if it.Title = title(text); n.first("title") == "" {
		it.Title = cmp.Or(loop.Headline(ansi.Strip(text)), it.Title)
	}
	it.Mark = statusOf(n)
	var body, notes []string
	for _, member := range n.kids {
		switch member.name {
		case "id", "title", "category", "tags":
		case "priority":
			it.priority = priority(member)
		case "parallelgroup":
			it.group = number(member)
		case "parallel":
			it.parallel = isTrue(member)
		case "model", "maxiterations", "completionpromise", "dependson", "dependencies", "blockedby":
		case "description", "prompt", "details", "task", "name", "<<":
			if text := member.prose(); text != it.Title {
				body = append(body, text)
			}
		default:
			if isNote(member) || member.name == "blocked" && isTrue(member) && len(words(member.text)) > 1 {
				notes = append(notes, member.prose())
			} else if text := member.prose(); text != "" && !isStatus(member) && !isBookkeeping(member) {
				body = append(body, member.key+":\n"+text)
			}
		}
	}
	it.passages = slices.Clone(body)
	it.Body, it.Notes = paragraphs(body...), paragraphs(notes...)
	for _, name := range []string{"dependson", "dependencies", "blockedby"} {
		needs := n.get(name)
		for _, need := range needs.each() {
			if needs.kind == str {
				it.needs = append(it.needs, references(need.text)...)
			} else if id := need.first("dependsonid"); id == "" {
				it.needs = append(it.needs, cmp.Or(need.scalar(), need.first("id")))
			} else if blocks(need) {
				it.needs = append(it.needs, id)
			}
		}
	}
	// Task Master lets a task depend on "2.1", which is a subtask of task 2.
	for _, subtask := range n.get("subtasks").each() {
		if id := subtask.first("id"); id != "" && it.name != "" {
			it.aliases = append(it.aliases, it.name+"."+id)
		}
	}
	for _, file := range n.get("files").each() {
		it.Files = append(it.Files, paths(cmp.Or(file.scalar(), file.first("path", "file")))...)
	}
	it.Verify = commands(n.get("verify", "verifycommand", "verifycommands"))
	it.Criteria = r.criteria()
	for _, member := range n.kids {
		if isCheckLabel(member.name) {
			it.inspect(inspectionsOf(member))
		}
	}
	it.Model, it.Promise = n.first("model"), n.first("completionpromise")
	it.MaxIterations = count(number(n.get("maxiterations")))
	return it
}

// paragraphs joins the texts that are not blank.
func paragraphs(texts ...string) string {
	texts = slices.DeleteFunc(texts, func(text string) bool { return strings.TrimSpace(text) == "" })
	return strings.TrimSpace(strings.Join(texts, "\n\n"))
}

// commands reads gates: a string, a {command, expect} object, an object of
// named commands, or an array of these.
func commands(n *node) []string {
	var found []string
	for _, check := range n.each() {
		command := check.get("command", "commands", "cmd", "run")
		switch {
		case check.kind == str && check.scalar() != "":
			found = append(found, check.scalar())
		case command != nil:
			if meansSuccess(check.first("expect", "expected")) {
				found = append(found, commands(command)...)
			}
		case check.kind == object:
			for _, named := range check.kids {
				if isCommand(named.scalar()) {
					found = append(found, named.scalar())
				}
			}
		}
	}
	return found
}

func number(n *node) rank {
	value, err := strconv.ParseFloat(normal(n.scalar()), 64)
	if err != nil || math.IsNaN(value) {
		return rank{}
	}
	return rank{value, true}
}

func count(r rank) int { return int(min(max(r.value, 0), math.MaxInt32)) }

// priority reads a number, "P1", or a word such as "high".
func priority(n *node) rank {
	text := strings.ToLower(normal(n.scalar()))
	for value, names := range [][]string{
		{"critical", "urgent", "highest"}, {"high", "must"}, {"medium", "normal", "should"}, {"low", "could"},
		{"lowest"},
	} {
		if slices.Contains(names, text) {
			return rank{float64(value), true}
		}
	}
	return number(&node{text: strings.TrimPrefix(text, "p")})
}

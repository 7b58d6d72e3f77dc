package install

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// A settings file is edited as text, at offsets from a parser that knows comments.
// Removing an entry is the exact inverse of adding it, so no copy of the user's
// file, which may hold secrets, is needed to restore it.

// hollows remembers the containers that were empty before install filled them:
// for each place, the container's text, or "" if install made it.
type hollows map[string]string

func place(file string, at []string) string { return file + "#" + strings.Join(at, "/") }

const (
	space = " \t\r\n"
	// maxBrackets bounds how deep the parser can recurse.
	maxBrackets = 50_000
)

// entry is a member of an object or an item of an array.
type entry struct {
	name  string
	start int
	value hujson.Value
}

func entries(container hujson.Value) []entry {
	var all []entry
	switch v := container.Value.(type) {
	case *hujson.Object:
		for _, m := range v.Members {
			name, _ := m.Name.Value.(hujson.Literal)
			all = append(all, entry{name.String(), m.Name.StartOffset, m.Value})
		}
	case *hujson.Array:
		for _, item := range v.Elements {
			all = append(all, entry{"", item.StartOffset, item})
		}
	}
	return all
}

func parse(text string) (hujson.Value, error) {
	if strings.Count(text, "{")+strings.Count(text, "[") > maxBrackets {
		return hujson.Value{}, fmt.Errorf("it has over %d objects and arrays", maxBrackets)
	}
	return hujson.Parse([]byte(text + "\n"))
}

// valueless reports whether text has nothing but white space and comments.
func valueless(text string) bool {
	root, err := parse(text + "{}")
	return err == nil && root.StartOffset == len(text)
}

// descend returns the deepest container on the way to at, and how many steps led there.
func descend(text string, at []string) (hujson.Value, int, error) {
	value, err := parse(text)
	if err != nil {
		return value, 0, errors.New(strings.TrimPrefix(err.Error(), "hujson: "))
	}
	for depth, name := range at {
		if value.Value.Kind() != '{' {
			return value, 0, fmt.Errorf("what should hold %q is not an object", name)
		}
		all := entries(value)
		i := lastNamed(all, name)
		if i < 0 {
			return value, depth, nil
		}
		value = all[i].value
	}
	return value, len(at), nil
}

// lastNamed finds the member that counts when a name is repeated.
func lastNamed(all []entry, name string) int {
	for i, e := range slices.Backward(all) {
		if e.name == name {
			return i
		}
	}
	return -1
}

// index finds the part's entry in its container.
func (p part) index(container hujson.Value) int {
	if p.Form == jsonMember {
		return lastNamed(entries(container), p.Key)
	}
	return slices.IndexFunc(entries(container), func(e entry) bool { return strings.Contains(standard(e.value), p.Key) })
}

// brackets is the part's container with nothing in it.
func (p part) brackets() string {
	if p.Form == jsonItem {
		return "[]"
	}
	return "{}"
}

func standard(value hujson.Value) string {
	value = value.Clone()
	value.Minimize()
	return value.String()
}

func findJSON(text string, p part) (presence, error) {
	if valueless(text) {
		return absent, nil
	}
	container, depth, err := descend(text, p.At)
	if err != nil || depth < len(p.At) {
		return absent, err
	}
	if byte(container.Value.Kind()) != p.brackets()[0] {
		return absent, fmt.Errorf("%q should have the form %s", p.At[depth-1], p.brackets())
	}
	i := p.index(container)
	if i < 0 {
		return absent, nil
	}
	var theirs, ours any
	err = errors.Join(json.Unmarshal([]byte(standard(entries(container)[i].value)), &theirs), json.Unmarshal([]byte(p.Text), &ours))
	return presenceOf(err == nil && reflect.DeepEqual(theirs, ours)), nil
}

func addJSON(text string, p part, was hollows) (string, error) {
	if valueless(text) {
		text += "{}"
		was[place(p.File, nil)] = ""
	}
	for {
		container, depth, err := descend(text, p.At)
		if err != nil {
			return "", err
		}
		here := place(p.File, p.At[:depth])
		if _, known := was[here]; !known && blank(text, container) {
			was[here] = text[container.StartOffset:container.EndOffset]
		}
		switch {
		case depth == len(p.At) && p.Form == jsonItem:
			return insert(text, container, "", p.Text), nil
		case depth == len(p.At):
			return insert(text, container, encode(p.Key)+": ", p.Text), nil
		case depth == len(p.At)-1:
			text = insert(text, container, encode(p.At[depth])+": ", p.brackets())
		default:
			text = insert(text, container, encode(p.At[depth])+": ", "{}")
		}
		was[place(p.File, p.At[:depth+1])] = ""
	}
}

func removeJSON(text string, p part, was hollows) (string, error) {
	container, _, err := descend(text, p.At)
	if err != nil {
		return "", err
	}
	text = remove(text, container, p.index(container))
	for depth := len(p.At); depth >= 0; depth-- {
		container, reached, err := descend(text, p.At[:depth])
		here := place(p.File, p.At[:depth])
		before, known := was[here]
		if err != nil || reached < depth || !known || !blank(text, container) {
			return text, err
		}
		delete(was, here)
		if before != "" || depth == 0 {
			return text[:container.StartOffset] + before + text[container.EndOffset:], nil
		}
		parent, _, _ := descend(text, p.At[:depth-1])
		text = remove(text, parent, lastNamed(entries(parent), p.At[depth-1]))
	}
	return text, nil
}

func blank(text string, container hujson.Value) bool {
	return strings.Trim(text[container.StartOffset+1:container.EndOffset-1], space) == ""
}

// insert adds an entry at the end of a container, laid out like its neighbours.
// The end matters: Codex remembers which hooks are trusted by their position.
func insert(text string, container hujson.Value, label, value string) string {
	nl, closer := newline(text), container.EndOffset-1
	end := len(strings.TrimRight(text[:closer], space))
	outer := indentAt(text, container.StartOffset)
	all := entries(container)
	step := cmp.Or(outer[:min(len(outer), indentStep(text))], "  ")
	inner := outer + step
	if len(all) > 0 && len(indentAt(text, all[0].start)) > len(outer) {
		inner = indentAt(text, all[0].start)
		step = inner[len(outer):]
	}
	added := strings.ReplaceAll("\n"+inner+label+indented(value, inner, step), "\n", nl)
	switch {
	case blank(text, container):
		return text[:end] + added + nl + outer + text[closer:]
	case !strings.Contains(text[end:closer], "\n"):
		added = " " + label + value
	}
	if len(all) == 0 {
		return text[:end] + added + text[end:]
	}
	last := all[len(all)-1].value
	if last.AfterExtra != nil { // a trailing comma
		return text[:end] + added + "," + text[end:]
	}
	return text[:last.EndOffset] + "," + text[last.EndOffset:end] + added + text[end:]
}

// remove takes out entry i of a container, one comma, and no comment outside the entry.
func remove(text string, container hujson.Value, i int) string {
	all := entries(container)
	value := all[i].value
	before, after := text[:all[i].start], text[value.EndOffset:]
	if i < len(all)-1 || value.AfterExtra != nil {
		after = after[:len(value.AfterExtra)] + after[len(value.AfterExtra)+1:]
	} else if i > 0 {
		comma := all[i-1].value.EndOffset + len(all[i-1].value.AfterExtra)
		before = before[:comma] + before[comma+1:]
	}
	trimmed := strings.TrimRight(before, space)
	gap, next := before[len(trimmed):], after[:len(after)-len(strings.TrimLeft(after, space))]
	if strings.Contains(gap, "\n") && !strings.Contains(next, "\n") {
		return before + after // what follows must not join a comment on the line above
	}
	return trimmed + after
}

// indentAt is the indentation of the line that holds offset.
func indentAt(text string, offset int) string {
	line := text[strings.LastIndexByte(text[:offset], '\n')+1 : offset]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

// indentStep is the width of the file's first indented member.
func indentStep(text string) int {
	for line := range strings.Lines(text) {
		if rest := strings.TrimLeft(line, " \t"); rest != line && strings.HasPrefix(rest, `"`) {
			return len(line) - len(rest)
		}
	}
	return 0
}

package install

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"ralph/loop/jsontext"

	"github.com/tailscale/hujson"
)

// ralph edits a JSON settings file as text, and uses a parser only to find where to edit. Removing one of ralph's
// entries gives back exactly the text from before the entry was added. So ralph needs no backup of the file, which
// could hold secrets.
//
// In this file, a container is a JSON object or array.

// emptyContainers records the JSON objects and arrays that were empty or missing before `ralph install` added to them,
// so that an uninstall can restore them. Each key is a [containerKey]. The value is the old text, such as "{}", or ""
// if the object or array was missing.
type emptyContainers map[string]string

// containerKey returns a string that identifies one JSON object or array in a file. The parameter `at` is the path of
// keys that leads to it.
func containerKey(file string, at []string) string { return file + "#" + strings.Join(at, "/") }

const (
	space = " \t\r\n"
	// maxBrackets is the most opening brackets and braces that a JSON settings file may have. The limit bounds how deep
	// the parser recurses.
	maxBrackets = 50_000
)

// entry is a member of a JSON object, or an item of a JSON array.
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

// hasNoValue reports whether text has nothing but white space and comments.
func hasNoValue(text string) bool {
	root, err := parse(text + "{}")
	return err == nil && root.StartOffset == len(text)
}

// descend parses `text` as JSON, and follows the path of keys `at` until the path ends or a key is missing. It returns
// the value that it reached, and the number of keys that it followed.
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

// lastNamed returns the index of the last member with the given name, or -1 if there is none. If a JSON object repeats
// a name, the last member is the one that takes effect.
func lastNamed(all []entry, name string) int {
	for i, e := range slices.Backward(all) {
		if e.name == name {
			return i
		}
	}
	return -1
}

// index returns the position of ralph's entry p in a JSON object or array, or -1 if the entry is not there.
func (p part) index(container hujson.Value) int {
	if p.Form == jsonMember {
		return lastNamed(entries(container), p.Key)
	}
	return slices.IndexFunc(entries(container), func(e entry) bool {
		return strings.Contains(plainJSON(e.value), p.Key)
	})
}

// brackets returns "[]" if the entry p belongs in a JSON array, and "{}" if it belongs in an object.
func (p part) brackets() string {
	if p.Form == jsonItem {
		return "[]"
	}
	return "{}"
}

// plainJSON returns a value without its comments, trailing commas and white space.
func plainJSON(value hujson.Value) string {
	value = value.Clone()
	value.Minimize()
	return value.String()
}

func findJSON(text string, p part) (presence, error) {
	if hasNoValue(text) {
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
	return presenceOf(equalJSON(plainJSON(entries(container)[i].value), p.Text)), nil
}

// equalJSON reports whether two texts are valid JSON with the same meaning, whatever the order of their members.
func equalJSON(a, b string) bool {
	var decodedA, decodedB any
	errA := json.Unmarshal([]byte(a), &decodedA)
	errB := json.Unmarshal([]byte(b), &decodedB)
	return errA == nil && errB == nil && reflect.DeepEqual(decodedA, decodedB)
}

// addJSON returns the JSON text with the entry p added. It creates any objects or arrays that are missing on the way to
// the entry, and notes in wasEmpty each one that was empty or missing.
func addJSON(text string, p part, wasEmpty emptyContainers) (string, error) {
	if hasNoValue(text) {
		text += "{}"
		wasEmpty[containerKey(p.File, nil)] = ""
	}
	for {
		container, depth, err := descend(text, p.At)
		if err != nil {
			return "", err
		}
		here := containerKey(p.File, p.At[:depth])
		if _, known := wasEmpty[here]; !known && isEmpty(text, container) {
			wasEmpty[here] = text[container.StartOffset:container.EndOffset]
		}
		switch {
		case depth == len(p.At) && p.Form == jsonItem:
			return insert(text, container, "", p.Text), nil
		case depth == len(p.At):
			return insert(text, container, jsontext.Of(p.Key)+": ", p.Text), nil
		case depth == len(p.At)-1:
			text = insert(text, container, jsontext.Of(p.At[depth])+": ", p.brackets())
		default:
			text = insert(text, container, jsontext.Of(p.At[depth])+": ", "{}")
		}
		wasEmpty[containerKey(p.File, p.At[:depth+1])] = ""
	}
}

// removeJSON returns the JSON text without ralph's entry p. If that leaves an enclosing object or array empty, wasEmpty
// says how to restore it. One that was empty before the install gets its old text back, and one that the install
// created is removed.
func removeJSON(text string, p part, wasEmpty emptyContainers) (string, error) {
	container, _, err := descend(text, p.At)
	if err != nil {
		return "", err
	}
	text = remove(text, container, p.index(container))

	for depth := len(p.At); depth >= 0; depth-- {
		container, reached, err := descend(text, p.At[:depth])
		here := containerKey(p.File, p.At[:depth])
		before, known := wasEmpty[here]
		if err != nil || reached < depth || !known || !isEmpty(text, container) {
			return text, err
		}
		delete(wasEmpty, here)
		if before != "" || depth == 0 {
			return text[:container.StartOffset] + before + text[container.EndOffset:], nil
		}
		parent, _, _ := descend(text, p.At[:depth-1])
		text = remove(text, parent, lastNamed(entries(parent), p.At[depth-1]))
	}
	return text, nil
}

// isEmpty reports whether a JSON object or array has only white space between its brackets. The parameter `text` is the
// whole file.
func isEmpty(text string, container hujson.Value) bool {
	return strings.Trim(text[container.StartOffset+1:container.EndOffset-1], space) == ""
}

// insert returns `text` with a new last entry in a JSON object or array, indented like the other entries. For an
// object, `label` is the entry's quoted name and a colon. For an array, it is empty. The entry goes last so that no
// other entry moves, because Codex identifies trusted hooks by their positions.
func insert(text string, container hujson.Value, label, value string) string {
	nl := newline(text)
	closer := container.EndOffset - 1
	end := len(strings.TrimRight(text[:closer], space))
	all := entries(container)

	outer := indentAt(text, container.StartOffset)
	step := cmp.Or(outer[:min(len(outer), indentStep(text))], "  ")
	inner := outer + step
	if len(all) > 0 && len(indentAt(text, all[0].start)) > len(outer) {
		inner = indentAt(text, all[0].start)
		step = inner[len(outer):]
	}

	added := strings.ReplaceAll("\n"+inner+label+indented(value, inner, step), "\n", nl)
	switch {
	case isEmpty(text, container):
		return text[:end] + added + nl + outer + text[closer:]
	case !strings.Contains(text[end:closer], "\n"):
		added = " " + label + value
	}
	if len(all) == 0 {
		return text[:end] + added + text[end:]
	}
	last := all[len(all)-1].value
	if hasTrailingComma := last.AfterExtra != nil; hasTrailingComma {
		return text[:end] + added + "," + text[end:]
	}
	return text[:last.EndOffset] + "," + text[last.EndOffset:end] + added + text[end:]
}

// remove returns `text` without entry i of a JSON object or array, and without the comma that separated the entry from
// its neighbour. Comments outside the entry are kept.
func remove(text string, container hujson.Value, i int) string {
	all := entries(container)
	value := all[i].value
	before := text[:all[i].start]
	after := text[value.EndOffset:]
	// The comma after the entry is removed too. If the entry is the last one and has no comma after it, the comma
	// before it is removed instead.
	if i < len(all)-1 || value.AfterExtra != nil {
		after = after[:len(value.AfterExtra)] + after[len(value.AfterExtra)+1:]
	} else if i > 0 {
		comma := all[i-1].value.EndOffset + len(all[i-1].value.AfterExtra)
		before = before[:comma] + before[comma+1:]
	}

	trimmed := strings.TrimRight(before, space)
	spaceBefore := before[len(trimmed):]
	spaceAfter := after[:len(after)-len(strings.TrimLeft(after, space))]
	if strings.Contains(spaceBefore, "\n") && !strings.Contains(spaceAfter, "\n") {
		// The line break before the removed entry is kept, because the line above may end in a // comment. The text
		// after the entry would otherwise join that comment.
		return before + after
	}
	return trimmed + after
}

// indentAt returns the indentation of the line that holds offset.
func indentAt(text string, offset int) string {
	line := text[strings.LastIndexByte(text[:offset], '\n')+1 : offset]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

// indentStep returns how far the first indented member in text is indented, or 0 if no member is indented.
func indentStep(text string) int {
	for line := range strings.Lines(text) {
		if rest := strings.TrimLeft(line, " \t"); rest != line && strings.HasPrefix(rest, `"`) {
			return len(line) - len(rest)
		}
	}
	return 0
}

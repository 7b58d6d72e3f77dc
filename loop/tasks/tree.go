package tasks

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"ralph/loop"
)

// maxDepth bounds the nesting of JSON and YAML.
const maxDepth = 64

var errTooDeep = loop.Problemf("values are nested more than 64 deep").Fix("flatten them")

// A tree is a JSON or YAML text whose values know where they are written.
type tree struct {
	file, text string
	yaml       bool
	// aliased is true for YAML in which one value may stand in several places.
	aliased bool
	root    *node
}

type kind uint8

const (
	null    kind = iota
	literal      // a number or a boolean
	str
	array
	object
)

// A node is one value. Its methods take nil for a value that is not there.
type node struct {
	kind kind
	text string
	kids []*node
	span
	// key is set for a member of an object, and name is the key folded.
	key, name string
	keySpan   span
	// block is true for YAML that is laid out by indentation, not by brackets.
	block bool
	// detached is true for YAML whose span starts right after its key's colon.
	detached bool
}

// own returns the member with the first of the folded names that n has.
func (n *node) own(names ...string) *node {
	if n == nil || n.kind != object {
		return nil
	}
	for _, name := range names {
		for _, kid := range slices.Backward(n.kids) {
			if kid.name == name {
				return kid
			}
		}
	}
	return nil
}

// get is own, but it also looks in what YAML merges in with "<<".
func (n *node) get(names ...string) *node {
	if kid := n.own(names...); kid != nil {
		return kid
	}
	for _, base := range n.own("<<").each() {
		if kid := base.get(names...); kid != nil {
			return kid
		}
	}
	return nil
}

// each returns the elements of an array, or else the value itself.
func (n *node) each() []*node {
	switch {
	case n == nil || n.kind == null:
		return nil
	case n.kind == array:
		return n.kids
	}
	return []*node{n}
}

// scalar returns the text of a string, number or boolean.
func (n *node) scalar() string {
	if n == nil {
		return ""
	}
	return strings.TrimSpace(n.text)
}

// first returns the first of the named members that says something.
func (n *node) first(names ...string) string {
	for _, name := range names {
		if text := n.get(name).scalar(); text != "" {
			return text
		}
	}
	return ""
}

// canonical writes n so that layout, escapes and the order of keys make no
// difference, leaving out the members that skip selects at any depth.
func (n *node) canonical(out *strings.Builder, skip func(*node) bool) {
	kids := n.kids
	switch n.kind {
	case null, literal, str:
		text := n.scalar()
		if n.kind == literal {
			text = strings.ToLower(text)
			if number, err := strconv.ParseFloat(text, 64); err == nil {
				text = strconv.FormatFloat(number, 'g', -1, 64)
			}
		}
		out.WriteString(strconv.Itoa(len(text)))
		out.WriteByte(':')
		out.WriteString(text)
		return
	case object:
		kids = slices.Clone(kids)
		slices.SortStableFunc(kids, func(a, b *node) int { return strings.Compare(a.name, b.name) })
	case array:
	}
	out.WriteByte('(')
	for _, kid := range kids {
		if skip == nil || !skip(kid) {
			out.WriteString(kid.name)
			out.WriteByte('=')
			kid.canonical(out, skip)
		}
	}
	out.WriteByte(')')
}

// fingerprint returns what canonical writes.
func (n *node) fingerprint(skip func(*node) bool) string {
	if n == nil {
		return ""
	}
	var out strings.Builder
	n.canonical(&out, skip)
	return out.String()
}

// inline writes n as JSON on one line, which is also YAML.
func (n *node) inline() string {
	parts := make([]string, len(n.kids))
	for i, kid := range n.kids {
		if parts[i] = kid.inline(); n.kind == object {
			parts[i] = quote(kid.key) + ": " + parts[i]
		}
	}
	switch n.kind {
	case object:
		return "{" + strings.Join(parts, ", ") + "}"
	case array:
		return "[" + strings.Join(parts, ", ") + "]"
	case str:
		return quote(n.text)
	case literal:
		return n.text
	default:
		return "null"
	}
}

func quote(text string) string {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return strings.TrimSuffix(out.String(), "\n")
}

// prose writes n for an agent to read: a scalar as it is, an array as bullets.
func (n *node) prose() string {
	if n == nil || n.kind < array {
		return n.scalar()
	}
	var parts []string
	for _, kid := range n.kids {
		switch text := kid.prose(); {
		case text == "":
		case n.kind == array:
			parts = append(parts, "- "+strings.ReplaceAll(text, "\n", "\n  "))
		case kid.kind >= array:
			parts = append(parts, kid.key+":\n"+text)
		default:
			parts = append(parts, kid.key+": "+text)
		}
	}
	return strings.Join(parts, "\n")
}

func (t *tree) raw(s span) string { return t.text[s.start:s.end] }

// portable returns n in a form that may be written anywhere in a file like t.
func (t *tree) portable(n *node) string {
	if raw := t.raw(n.span); !t.yaml || n.kind == str && raw == n.text && !strings.ContainsAny(raw, ",[]{}") {
		return raw
	}
	return n.inline()
}

// word writes a status word with the quotes that the value before it had.
func (t *tree) word(old *node, word string) string {
	switch {
	case !t.yaml || old != nil && strings.HasPrefix(t.raw(old.span), `"`):
		return quote(word)
	case old != nil && strings.HasPrefix(t.raw(old.span), "'"):
		return "'" + word + "'"
	}
	return word
}

// set gives a member of obj, which has at least one, a value. A new member
// goes last and is laid out like the one before it.
func (t *tree) set(obj *node, key, value string) splice {
	if old := obj.own(fold(key)); old != nil {
		if old.detached {
			value = " " + value
		}
		return splice{t.file, old.span, value}
	}
	last := obj.kids[len(obj.kids)-1]
	if obj.block {
		end := lineEnd(t.text, last.end)
		indent := strings.Repeat(" ", last.keySpan.start-lineStart(t.text, last.keySpan.start))
		return splice{t.file, span{end, end}, newline(t.text) + indent + key + ": " + value}
	}
	colon := ": "
	if !t.yaml {
		key = quote(key)
		if t.raw(span{last.keySpan.end, last.start}) == ":" {
			colon = ":"
		}
	}
	gap := t.spaceBefore(last.keySpan.start)
	return splice{t.file, span{last.end, last.end}, "," + gap + key + colon + value}
}

// spaceBefore returns the white space that ends at offset, from its last line break on.
func (t *tree) spaceBefore(offset int) string {
	space := t.text[len(strings.TrimRight(t.text[:offset], " \t\r\n")):offset]
	if i := strings.LastIndexAny(space, "\r\n"); i >= 0 {
		return newline(t.text) + space[i+1:]
	}
	return space
}

// extend writes element, a value of the tree from, at the end of list, which is not empty.
func (t *tree) extend(list *node, from *tree, element *node) splice {
	last, eol := list.kids[len(list.kids)-1], newline(t.text)
	if !list.block {
		gap, text := t.spaceBefore(last.start), from.portable(element)
		to := strings.TrimLeft(gap, "\r\n")
		text = reindent(text, strings.TrimLeft(from.spaceBefore(element.start), "\r\n"), to, eol)
		return splice{t.file, span{last.end, last.end}, "," + gap + strings.TrimPrefix(text, to)}
	}
	end := lineEnd(t.text, last.end)
	indent := indentation(t.text[lineStart(t.text, list.kids[0].start):])
	text := indent + "- " + element.inline()
	lines := from.raw(span{lineStart(from.text, element.start), element.end})
	if element.block && strings.HasPrefix(strings.TrimSpace(lines), "- ") {
		text = reindent(lines, indentation(lines), indent, eol)
	}
	return splice{t.file, span{end, end}, eol + text}
}

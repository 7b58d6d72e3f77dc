package tasks

import (
	"strings"

	"ralph/loop"
	"ralph/loop/jsontext"
)

// maxDepth limits how deeply things may be nested. It applies to values in JSON and YAML, to Markdown lists and quotes,
// and to the parents of an issue in a Beads file.
const maxDepth = 64

var errTooDeep = loop.Problemf("values are nested more than 64 deep").Fix("flatten them")

// A tree is a parsed JSON or YAML file. Each value knows its offset in the text, so that it can be replaced in place.
type tree struct {
	file, text string
	isYAML     bool
	// hasAliases is true for a YAML file that uses aliases. In such a file, changing one value may change several
	// tasks.
	hasAliases bool
	root       *node
}

func (t *tree) raw(s span) string { return t.text[s.start:s.end] }

// portable returns the text of a node in a form that can be inserted at any place in another file of the same format,
// which is JSON or YAML.
func (t *tree) portable(n *node) string {
	raw := t.raw(n.span)
	if !t.isYAML || n.kind == kindString && raw == n.text && !strings.ContainsAny(raw, ",[]{}") {
		return raw
	}
	return n.inline()
}

// quoteLike returns a word as a JSON or YAML string, with the same kind of quotes as the value `old`, which may be nil.
func (t *tree) quoteLike(old *node, word string) string {
	switch {
	case !t.isYAML || old != nil && strings.HasPrefix(t.raw(old.span), `"`):
		return jsontext.Of(word)
	case old != nil && strings.HasPrefix(t.raw(old.span), "'"):
		return "'" + word + "'"
	}
	return word
}

// set returns the text edit that gives an object's member a value. A missing member is added last, in the layout of the
// member before it. The object must have at least one member.
func (t *tree) set(obj *node, key, value string) splice {
	if old := obj.ownMember(fold(key)); old != nil {
		if old.startsAtColon {
			value = " " + value
		}
		return splice{t.file, old.span, value}
	}

	last := obj.children[len(obj.children)-1]
	if obj.isBlockStyle {
		end := lineEnd(t.text, last.end)
		indent := strings.Repeat(" ", last.keySpan.start-lineStart(t.text, last.keySpan.start))
		return splice{t.file, span{end, end}, newline(t.text) + indent + key + ": " + value}
	}

	colon := ": "
	if !t.isYAML {
		key = jsontext.Of(key)
		if t.raw(span{last.keySpan.end, last.start}) == ":" {
			colon = ":"
		}
	}
	gap := t.spaceBefore(last.keySpan.start)
	return splice{t.file, span{last.end, last.end}, "," + gap + key + colon + value}
}

// spaceBefore returns the white space just before offset. If that spans lines, only the last line break is included.
func (t *tree) spaceBefore(offset int) string {
	space := t.text[len(strings.TrimRight(t.text[:offset], " \t\r\n")):offset]
	if i := strings.LastIndexAny(space, "\r\n"); i >= 0 {
		return newline(t.text) + space[i+1:]
	}
	return space
}

// appendElement returns the text edit that appends `element`, a value from the file `from`, to the array `list`. The
// array must not be empty.
func (t *tree) appendElement(list *node, from *tree, element *node) splice {
	last := list.children[len(list.children)-1]
	eol := newline(t.text)
	if !list.isBlockStyle {
		gap := t.spaceBefore(last.start)
		text := from.portable(element)
		to := strings.TrimLeft(gap, "\r\n")
		text = reindent(text, strings.TrimLeft(from.spaceBefore(element.start), "\r\n"), to, eol)
		return splice{t.file, span{last.end, last.end}, "," + gap + strings.TrimPrefix(text, to)}
	}

	end := lineEnd(t.text, last.end)
	indent := indentation(t.text[lineStart(t.text, list.children[0].start):])
	text := indent + "- " + element.inline()
	lines := from.raw(span{lineStart(from.text, element.start), element.end})
	if element.isBlockStyle && strings.HasPrefix(strings.TrimSpace(lines), "- ") {
		text = reindent(lines, indentation(lines), indent, eol)
	}
	return splice{t.file, span{end, end}, eol + text}
}

package tasks

import (
	"slices"
	"strconv"
	"strings"

	"ralph/loop/jsontext"
)

type kind uint8

const (
	kindNull    kind = iota
	kindLiteral      // This is a number or a boolean.
	kindString
	kindArray
	kindObject
)

// A node is one JSON or YAML value. A nil node stands for a missing value, which the methods that read values accept.
type node struct {
	kind     kind
	text     string
	children []*node
	span
	// key is the node's key if the node is a member of an object. foldedKey is the result of [fold] for that key.
	key, foldedKey string
	keySpan        span
	// isBlockStyle is true for a YAML array or object that is laid out by indentation, not by brackets.
	isBlockStyle bool
	// startsAtColon is true if the byte range of a YAML value begins directly after its key's colon. Any text that
	// replaces that range must begin with a space.
	startsAtColon bool
}

// ownMember returns the object's member with the first of the given names that the object has, or nil. The names must
// be in the form that [fold] returns. If a key occurs twice, the last occurrence wins.
func (n *node) ownMember(names ...string) *node {
	if n == nil || n.kind != kindObject {
		return nil
	}
	for _, name := range names {
		for _, child := range slices.Backward(n.children) {
			if child.foldedKey == name {
				return child
			}
		}
	}
	return nil
}

// member is like [node.ownMember], but also finds the members that YAML merges into the object with "<<".
func (n *node) member(names ...string) *node {
	if child := n.ownMember(names...); child != nil {
		return child
	}
	for _, base := range n.ownMember("<<").elements() {
		if child := base.member(names...); child != nil {
			return child
		}
	}
	return nil
}

// elements returns the elements of an array. It returns nothing for null, and any other value as a single element.
func (n *node) elements() []*node {
	switch {
	case n == nil || n.kind == kindNull:
		return nil
	case n.kind == kindArray:
		return n.children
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

// firstText returns the text of the first of the named members that is a non-empty string, number or boolean.
func (n *node) firstText(names ...string) string {
	for _, name := range names {
		if text := n.member(name).scalar(); text != "" {
			return text
		}
	}
	return ""
}

// writeCanonical writes the node in a form that layout, escapes and the order of keys do not affect. It leaves out the
// values for which the function `skip` reports true, at any depth. That function may be nil.
func (n *node) writeCanonical(out *strings.Builder, skip func(*node) bool) {
	children := n.children
	switch n.kind {
	case kindNull, kindLiteral, kindString:
		text := n.scalar()
		if n.kind == kindLiteral {
			text = strings.ToLower(text)
			if number, err := strconv.ParseFloat(text, 64); err == nil {
				text = strconv.FormatFloat(number, 'g', -1, 64)
			}
		}
		out.WriteString(strconv.Itoa(len(text)))
		out.WriteByte(':')
		out.WriteString(text)
		return
	case kindObject:
		children = slices.Clone(children)
		slices.SortStableFunc(children, func(a, b *node) int { return strings.Compare(a.foldedKey, b.foldedKey) })
	case kindArray:
	}
	out.WriteByte('(')
	for _, child := range children {
		if skip == nil || !skip(child) {
			out.WriteString(child.foldedKey)
			out.WriteByte('=')
			child.writeCanonical(out, skip)
		}
	}
	out.WriteByte(')')
}

// fingerprint returns a string that is equal for two nodes with the same meaning. It ignores the values for which the
// function `skip` reports true. That function may be nil.
func (n *node) fingerprint(skip func(*node) bool) string {
	if n == nil {
		return ""
	}
	var out strings.Builder
	n.writeCanonical(&out, skip)
	return out.String()
}

// inline returns the node as JSON on one line, which is also valid YAML.
func (n *node) inline() string {
	parts := make([]string, len(n.children))
	for i, child := range n.children {
		parts[i] = child.inline()
		if n.kind == kindObject {
			parts[i] = jsontext.Of(child.key) + ": " + parts[i]
		}
	}
	switch n.kind {
	case kindObject:
		return "{" + strings.Join(parts, ", ") + "}"
	case kindArray:
		return "[" + strings.Join(parts, ", ") + "]"
	case kindString:
		return jsontext.Of(n.text)
	case kindLiteral:
		return n.text
	default:
		return "null"
	}
}

// prose returns the node as text for an agent: an array as bullets, and an object as "key: value" lines.
func (n *node) prose() string {
	if n == nil || n.kind < kindArray {
		return n.scalar()
	}
	var parts []string
	for _, child := range n.children {
		switch text := child.prose(); {
		case text == "":
		case n.kind == kindArray:
			parts = append(parts, "- "+strings.ReplaceAll(text, "\n", "\n  "))
		case child.kind >= kindArray:
			parts = append(parts, child.key+":\n"+text)
		default:
			parts = append(parts, child.key+": "+text)
		}
	}
	return strings.Join(parts, "\n")
}

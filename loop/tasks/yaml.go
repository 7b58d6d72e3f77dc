package tasks

import (
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"ralph/loop"
)

func isYAML(src *source) bool { return src.hasExtension(".yaml", ".yml") }

func readYAML(src *source) (*document, error) {
	t, comments, err := parseYAML(src.name, src.text)
	if err != nil {
		return nil, err
	}
	doc, err := readRecords(src, t)
	if err != nil {
		return nil, err
	}
	doc.comments = comments
	return doc, nil
}

// parseYAML reads one YAML document, and also returns the lines of its comments.
func parseYAML(file, text string) (*tree, []string, error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var first, second yaml.Node
	err := decoder.Decode(&first)
	if errors.Is(err, io.EOF) {
		return &tree{file: file, text: text, yaml: true, root: &node{}}, nil, nil
	}
	if err == nil {
		if err = decoder.Decode(&second); errors.Is(err, io.EOF) || err == nil && second.Content[0].Tag == "!!null" {
			err = nil
		} else if err == nil {
			err = errors.New("more than one document")
		}
	}
	if err != nil {
		return nil, nil, loop.Problemf("%s: invalid YAML: %s",
			file, squeeze(strings.TrimPrefix(err.Error(), "yaml: "))).Fix("repair the file")
	}
	r := yamlReader{text: text, line: 1, column: 1}
	r.keepComments(&first)
	root := r.node(first.Content[0], -1, 0)
	if r.err != nil {
		return nil, nil, loop.Errorf("%s: %v", file, r.err)
	}
	return &tree{file: file, text: text, yaml: true, aliased: r.expanded > 0, root: root}, r.comments, nil
}

// A yamlReader finds the bytes of each value. The library gives only the line
// and column at which one starts.
type yamlReader struct {
	text                 string
	offset, line, column int
	comments             []string
	// aliased is the depth of aliases being expanded, and expanded what they have added.
	aliased, expanded int
	err               error
}

// seek returns the offset at which y starts. Values are sought in the order of the text.
func (r *yamlReader) seek(y *yaml.Node) int {
	for r.offset < len(r.text) && (r.line < y.Line || r.line == y.Line && r.column < y.Column) {
		char, size := utf8.DecodeRuneInString(r.text[r.offset:])
		r.offset += size
		r.column++
		if strings.ContainsRune("\n\u0085\u2028\u2029", char) ||
			char == '\r' && !strings.HasPrefix(r.text[r.offset:], "\n") {
			r.line, r.column = r.line+1, 1
		}
	}
	return r.offset
}

func (r *yamlReader) keepComments(y *yaml.Node) {
	for line := range strings.Lines(y.HeadComment + "\n" + y.LineComment + "\n" + y.FootComment) {
		if line = squeeze(line); line != "" {
			r.comments = append(r.comments, line)
		}
	}
}

// node converts y, whose parent is indented by indent columns.
func (r *yamlReader) node(y *yaml.Node, indent, depth int) *node {
	start := r.seek(y)
	n := &node{span: span{start, start}}
	if r.aliased > 0 {
		r.expanded += 64 + len(y.Value)
	}
	if depth > maxDepth {
		r.err = errTooDeep
	} else if r.expanded > maxBytes {
		r.err = errTooLarge
	}
	if r.err != nil {
		return n
	}
	r.keepComments(y)
	switch y.Kind {
	case yaml.AliasNode:
		r.aliased++
		n = r.node(y.Alias, indent, depth+1)
		r.aliased--
		n.span, n.block = span{start, min(start+1+len(y.Value), len(r.text))}, false
	case yaml.SequenceNode, yaml.MappingNode:
		r.collection(n, y, depth)
	default:
		switch n.kind, n.text = str, y.Value; y.Tag {
		case "!!null":
			n.kind, n.text = null, ""
		case "!!bool", "!!int", "!!float":
			n.kind = literal
		}
		if r.aliased == 0 {
			if after, ok := strings.CutPrefix(r.text[start:], "&"+y.Anchor+" "); ok && y.Value != "" {
				n.start = len(r.text) - len(strings.TrimLeft(after, " "))
			}
			n.end = r.scalarEnd(y, n.start, indent)
		}
	}
	return n
}

func (r *yamlReader) collection(n *node, y *yaml.Node, depth int) {
	n.kind, n.block = array, y.Style&yaml.FlowStyle == 0
	if y.Kind == yaml.MappingNode {
		n.kind = object
	}
	for i := 0; i < len(y.Content); i++ {
		var kid *node
		if n.kind == array {
			kid = r.node(y.Content[i], y.Column-1, depth+1)
		} else {
			indent := y.Content[i].Column - 1
			key := r.node(y.Content[i], indent, depth+1)
			i++
			kid = r.node(y.Content[i], indent, depth+1)
			kid.key, kid.name, kid.keySpan = key.text, fold(key.text), key.span
			if key.text == "<<" {
				kid.name = key.text
			}
			if r.aliased == 0 && (kid.block || kid.start == kid.end) {
				colon := key.end + strings.IndexByte(r.text[key.end:max(key.end, kid.start)], ':') + 1
				if !kid.block {
					kid.end = colon
				}
				kid.start, kid.detached = min(colon, kid.end), true
			}
		}
		n.kids, n.end = append(n.kids, kid), max(n.end, kid.end)
	}
	for !n.block && r.aliased == 0 && n.end < len(r.text) {
		if n.end++; r.text[n.end-1] == '#' {
			n.end = lineEnd(r.text, n.end)
		} else if r.text[n.end-1] == ']' || r.text[n.end-1] == '}' {
			return
		}
	}
}

func (r *yamlReader) scalarEnd(y *yaml.Node, start, indent int) int {
	rest := r.text[start:]
	switch {
	case y.Style&(yaml.DoubleQuotedStyle|yaml.SingleQuotedStyle) != 0:
		open := max(strings.IndexAny(rest, `"'`), 0)
		for i := open + 1; i < len(rest); i++ {
			if rest[open] == '"' && rest[i] == '\\' || rest[open] == '\'' && strings.HasPrefix(rest[i:], "''") {
				i++
			} else if rest[i] == rest[open] {
				return start + i + 1
			}
		}
	case y.Style == 0 && strings.HasPrefix(rest, y.Value):
		return start + len(y.Value)
	}
	// Any other scalar takes the lines that are indented below its parent.
	end := lineEnd(r.text, start)
	for next := nextLine(r.text, end); next < len(r.text); {
		stop := lineEnd(r.text, next)
		if line := r.text[next:stop]; strings.TrimSpace(line) != "" {
			if len(indentation(line)) <= indent {
				break
			}
			end = stop
		}
		next = nextLine(r.text, stop)
	}
	return end
}

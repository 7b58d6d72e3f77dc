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
	var first yaml.Node
	err := decoder.Decode(&first)
	if errors.Is(err, io.EOF) {
		return &tree{file: file, text: text, isYAML: true, root: &node{}}, nil, nil
	}
	if err == nil {
		err = expectEnd(decoder)
	}
	if err != nil {
		return nil, nil, loop.Problemf("%s: invalid YAML: %s",
			file, oneLine(strings.TrimPrefix(err.Error(), "yaml: "))).Fix("repair the file")
	}

	r := yamlReader{text: text, line: 1, column: 1}
	r.keepComments(&first)
	root := r.node(first.Content[0], -1, 0)
	if r.err != nil {
		return nil, nil, loop.Errorf("%s: %v", file, r.err)
	}
	return &tree{file: file, text: text, isYAML: true, hasAliases: r.expandedBytes > 0, root: root}, r.comments, nil
}

// expectEnd fails if the decoder's next YAML document has any content.
func expectEnd(decoder *yaml.Decoder) error {
	var next yaml.Node
	switch err := decoder.Decode(&next); {
	case errors.Is(err, io.EOF):
		return nil
	case err != nil:
		return err
	case next.Content[0].Tag != "!!null":
		return errors.New("more than one document")
	}
	return nil
}

// A yamlReader converts the YAML library's nodes into nodes with byte spans. The library itself gives only the line
// and column at which a value starts.
type yamlReader struct {
	text                 string
	offset, line, column int
	comments             []string
	// aliasDepth counts the aliases that are being expanded at the moment.
	aliasDepth int
	// expandedBytes estimates how many bytes the expansion of YAML aliases has added. It is checked against a limit, so
	// that a small file cannot fill the memory.
	expandedBytes int
	err           error
}

// seek returns the offset at which a value starts. It only moves forward, so values must be sought in file order.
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
		line = oneLine(line)
		if line != "" {
			r.comments = append(r.comments, line)
		}
	}
}

// node converts one of the YAML library's nodes into a [node]. The parameter `indent` is the number of columns by which
// the node's parent is indented.
func (r *yamlReader) node(y *yaml.Node, indent, depth int) *node {
	start := r.seek(y)
	n := &node{span: span{start, start}}
	if r.aliasDepth > 0 {
		r.expandedBytes += 64 + len(y.Value)
	}
	if depth > maxDepth {
		r.err = errTooDeep
	} else if r.expandedBytes > maxBytes {
		r.err = errTooLarge
	}
	if r.err != nil {
		return n
	}

	r.keepComments(y)
	switch y.Kind {
	case yaml.AliasNode:
		r.aliasDepth++
		n = r.node(y.Alias, indent, depth+1)
		r.aliasDepth--
		n.span = span{start, min(start+1+len(y.Value), len(r.text))}
		n.isBlockStyle = false
	case yaml.SequenceNode, yaml.MappingNode:
		r.collection(n, y, depth)
	default:
		r.scalar(n, y, indent)
	}
	return n
}

// scalar fills in the kind, text and span of a string, number, boolean or null.
func (r *yamlReader) scalar(n *node, y *yaml.Node, indent int) {
	switch y.Tag {
	case "!!null":
		n.kind = kindNull
	case "!!bool", "!!int", "!!float":
		n.kind, n.text = kindLiteral, y.Value
	default:
		n.kind, n.text = kindString, y.Value
	}
	if r.aliasDepth > 0 {
		return
	}
	// A YAML anchor such as "&name" is left out of the value's byte range, so that replacing the value keeps the
	// anchor.
	if after, ok := strings.CutPrefix(r.text[n.start:], "&"+y.Anchor+" "); ok && y.Value != "" {
		n.start = len(r.text) - len(strings.TrimLeft(after, " "))
	}
	n.end = r.scalarEnd(y, n.start, indent)
}

// collection fills in the kind, children and span of an array or object.
func (r *yamlReader) collection(n *node, y *yaml.Node, depth int) {
	n.isBlockStyle = y.Style&yaml.FlowStyle == 0
	n.kind = kindArray
	if y.Kind == yaml.MappingNode {
		n.kind = kindObject
	}

	for i := 0; i < len(y.Content); i++ {
		var child *node
		if n.kind == kindArray {
			child = r.node(y.Content[i], y.Column-1, depth+1)
		} else {
			child = r.member(y.Content[i], y.Content[i+1], depth+1)
			i++
		}
		n.children = append(n.children, child)
		n.end = max(n.end, child.end)
	}
	if !n.isBlockStyle && r.aliasDepth == 0 {
		n.end = r.afterClosingBracket(n.end)
	}
}

// member converts the key and the value of one member of an object.
func (r *yamlReader) member(yamlKey, yamlValue *yaml.Node, depth int) *node {
	indent := yamlKey.Column - 1
	key := r.node(yamlKey, indent, depth)
	n := r.node(yamlValue, indent, depth)
	n.key = key.text
	n.keySpan = key.span
	n.foldedKey = fold(key.text)
	if key.text == "<<" {
		n.foldedKey = key.text
	}

	// For an empty value or an indented block, the byte range is extended back to the key's colon. A replacement for
	// the value then goes on the key's own line.
	if r.aliasDepth == 0 && (n.isBlockStyle || n.start == n.end) {
		colon := key.end + strings.IndexByte(r.text[key.end:max(key.end, n.start)], ':') + 1
		if !n.isBlockStyle {
			n.end = colon
		}
		n.start = min(colon, n.end)
		n.startsAtColon = true
	}
	return n
}

// afterClosingBracket returns the offset after the next "]" or "}" that is not in a comment.
func (r *yamlReader) afterClosingBracket(offset int) int {
	for offset < len(r.text) {
		char := r.text[offset]
		offset++
		switch char {
		case '#':
			offset = lineEnd(r.text, offset)
		case ']', '}':
			return offset
		}
	}
	return offset
}

// scalarEnd returns the offset at which a scalar ends. indent is the indentation of the scalar's parent.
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

	// The scalar is neither quoted nor a plain value on one line. It therefore extends over the following lines that
	// are indented further than its parent.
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

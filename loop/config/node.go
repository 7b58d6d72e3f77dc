package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"ralph/loop"
)

// node is a parsed value from a configuration file, a flag or an environment variable. A value from a file also records
// its position in that file.
type node struct {
	kind kind
	// name is the value's key in its table. offset is the byte offset of that key in the file.
	name   string
	offset int
	text   string
	items  []*node
	fields map[string]*node
}

// kind is the type of a node, in the words that error messages use.
type kind string

const (
	// kindWord is the kind of a value from a flag or an environment variable. Such a value is plain text, and may be
	// parsed as any scalar.
	kindWord   kind = "a word"
	kindString kind = "a string"
	kindNumber kind = "a number"
	kindBool   kind = "true or false"
	kindDate   kind = "a date"
	kindList   kind = "a list"
	kindTable  kind = "a table"
	kindNull   kind = "null"
)

func word(text string) *node { return &node{kind: kindWord, text: text} }

func newTable(offset int) *node {
	return &node{kind: kindTable, offset: offset, fields: map[string]*node{}}
}

// entries returns a table's fields in the order in which they appear in the file. It leaves out fields that are null.
func (n *node) entries() []*node {
	entries := slices.SortedFunc(maps.Values(n.fields), func(a, b *node) int { return cmp.Compare(a.offset, b.offset) })
	return slices.DeleteFunc(entries, func(entry *node) bool { return entry.kind == kindNull })
}

func (n *node) put(name string, value *node) *node {
	value.name = name
	n.fields[name] = value
	return value
}

// placedError is an error together with the byte offset in a configuration file that the error refers to.
type placedError struct {
	offset int
	error
}

func (e placedError) Unwrap() error { return e.error }

// at returns err with the position of n in its file, so that the message can name the line.
func (n *node) at(err error) error { return placedError{n.offset, err} }

func (n *node) errorf(format string, args ...any) error { return n.at(loop.Errorf(format, args...)) }

// about puts the name of a setting before the message of err, as in "NAME: message". The name may be a [loop.Term]. If
// err is not a [placedError], about returns it unchanged.
func about(setting any, err error) error {
	if placed, ok := errors.AsType[placedError](err); ok {
		return placedError{placed.offset, loop.Errorf("%s: %v", setting, err)}
	}
	return err
}

// parseTOML parses a TOML text into a tree of nodes. The library's decoder checks the text but gives no positions, so
// the tree is then built with the library's parser.
func parseTOML(data []byte) (*node, error) {
	var checked map[string]any
	if err := toml.Unmarshal(data, &checked); err != nil {
		p := placedError{error: loop.Errorf("not valid TOML: %s", strings.TrimPrefix(err.Error(), "toml: "))}
		if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := bad.Position()
			for _, before := range bytes.SplitAfterN(data, []byte("\n"), line)[:line-1] {
				p.offset += len(before)
			}
		}
		return nil, explainSyntax(data, p.offset, p.error)
	}
	root := newTable(0)
	table := root
	var parser unstable.Parser
	for parser.Reset(data); parser.NextExpression(); {
		expr := parser.Expression()
		if expr.Kind == unstable.KeyValue {
			assign(table, expr)
			continue
		}
		parent, name, offset := descend(root, expr)
		if expr.Kind == unstable.Table {
			table = parent.child(name, offset)
			continue
		}
		if parent.fields[name] == nil {
			parent.put(name, &node{kind: kindList, offset: offset})
		}
		table = newTable(offset)
		parent.fields[name].items = append(parent.fields[name].items, table)
	}
	return root, parser.Error()
}

// child returns the table that n holds under the key `name`, and creates that table if it is missing. If the key holds
// a list of tables, child returns the last table in the list.
func (n *node) child(name string, offset int) *node {
	child := n.fields[name]
	switch {
	case child == nil:
		return n.put(name, newTable(offset))
	case len(child.items) > 0:
		return child.items[len(child.items)-1]
	}
	return child
}

// descend follows the dotted key of expr down from `table`, and creates any missing tables on the way. It returns the
// table that holds the key's last part, and the name and offset of that part.
func descend(table *node, expr *unstable.Node) (parent *node, name string, offset int) {
	for key := expr.Key(); key.Next(); {
		name, offset = string(key.Node().Data), int(key.Node().Raw.Offset)
		if !key.IsLast() {
			table = table.child(name, offset)
		}
	}
	return table, name, offset
}

func assign(table *node, expr *unstable.Node) {
	parent, name, offset := descend(table, expr)
	parent.put(name, tomlValue(expr.Value(), offset))
}

func tomlValue(value *unstable.Node, offset int) *node {
	n := &node{kind: kindDate, offset: offset, text: string(value.Data)}
	switch value.Kind {
	case unstable.String:
		n.kind = kindString
	case unstable.Bool:
		n.kind = kindBool
	case unstable.Integer:
		// The error is ignored, because toml.Unmarshal has already checked the number.
		whole, _ := strconv.ParseInt(n.text, 0, 64)
		n.kind, n.text = kindNumber, strconv.FormatInt(whole, 10)
	case unstable.Float:
		n.kind, n.text = kindNumber, strings.ReplaceAll(n.text, "_", "")
	case unstable.Array:
		n.kind = kindList
		for items := value.Children(); items.Next(); {
			n.items = append(n.items, tomlValue(items.Node(), max(offset, int(items.Node().Raw.Offset))))
		}
	case unstable.InlineTable:
		n = newTable(offset)
		for pairs := value.Children(); pairs.Next(); {
			assign(n, pairs.Node())
		}
	default:
	}
	return n
}

// parseJSON parses a JSON text into a tree of nodes. The text must hold an object.
func parseJSON(data []byte) (*node, error) {
	if err := json.Unmarshal(data, new(json.RawMessage)); err != nil {
		p := placedError{error: loop.Errorf("not valid JSON: %v", err)}
		if bad, ok := errors.AsType[*json.SyntaxError](err); ok {
			p.offset = max(int(bad.Offset)-1, 0)
		}
		return nil, explainSyntax(data, p.offset, p.error)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	root := jsonValue(decoder)
	if root.kind != kindTable {
		return nil, root.errorf("must hold a JSON object, not %s", root.kind)
	}
	return root, nil
}

// jsonValue reads the next value from the decoder, and returns it as a tree of nodes. The JSON text must already be
// known to be valid.
func jsonValue(decoder *json.Decoder) *node {
	token, _ := decoder.Token()
	n := &node{kind: kindNull, offset: int(decoder.InputOffset()), text: fmt.Sprint(token)}
	switch token := token.(type) {
	case string:
		n.kind = kindString
	case json.Number:
		n.kind = kindNumber
	case bool:
		n.kind = kindBool
	case json.Delim:
		n.kind = kindList
		if token == '{' {
			n = newTable(n.offset)
		}
		for decoder.More() {
			next := jsonValue(decoder)
			if n.kind == kindTable {
				n.put(next.text, jsonValue(decoder)).offset = next.offset
			} else {
				n.items = append(n.items, next)
			}
		}
		_, _ = decoder.Token()
	}
	return n
}

package config

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"ralph/loop"
	"ralph/loop/jsontext"
	"ralph/loop/textfile"
)

// Document is the text of a ralph.toml that can be edited. An edit keeps the comments, the order of the keys and the
// line endings as the user wrote them.
type Document struct {
	dir, text, newline string
	// original is the file's content as it was read. [Document.Bytes] needs it to write the text in the same encoding.
	original []byte
}

// ParseDocument parses data as the ralph.toml of the project in the folder dir. It returns an error if the settings in
// data are not valid.
func ParseDocument(dir string, data []byte) (Document, error) {
	doc := Document{dir: dir, text: textfile.Plain(data), newline: "\n", original: data}
	if strings.Contains(textfile.Decode(data), "\r\n") {
		doc.newline = "\r\n"
	}
	_, err := doc.read()
	return doc, err
}

// Bytes returns the document's text in the encoding and with the line endings of the original file.
func (doc Document) Bytes() []byte {
	return textfile.Encode(strings.ReplaceAll(doc.text, "\n", doc.newline), doc.original)
}

// read returns the settings that this document gives. It reads no other file, flag or environment variable, and does
// not work out the settings that depend on other settings.
func (doc Document) read() (*draft, error) {
	d := newDraft()
	d.dir, d.source = doc.dir, Source{Name: ProjectFile, Layer: layerProject, Project: true}
	return d, d.readData(ProjectFile, []byte(doc.text))
}

// Check returns an error if the document's settings contradict each other.
func (doc Document) Check() error {
	d, err := doc.read()
	if err != nil {
		return err
	}
	return cmp.Or(d.settleAgent(loop.Agent{}), d.settle(nil))
}

// Get returns the value of a scalar setting, written as it would be on the command line. It returns "" if the document
// does not set the key.
func (doc Document) Get(key Key) string {
	if d, _ := doc.read(); !d.IsDefault(key) {
		return d.row(key).show()
	}
	return ""
}

// Gates returns the document's gates. The command in [test] is not among them.
func (doc Document) Gates() []loop.Gate {
	d, _ := doc.read()
	return d.Contract.Gates
}

// With returns a copy of the document in which a scalar setting has the given value. The value is written as it would
// be on the command line. An empty value removes the setting.
func (doc Document) With(key Key, value string) (Document, error) {
	literal := ""
	if value = strings.TrimSpace(value); value != "" {
		r := newDraft().row(key)
		if err := r.decode(word(value)); err != nil {
			return doc, err
		}
		value = r.show()
		literal = value
		if isString := r.decode(&node{kind: kindString, text: value}) == nil; isString {
			literal = tomlString(value)
		}
	}
	if value == doc.Get(key) {
		return doc, nil
	}
	section, leaf, _ := strings.Cut(string(key), ".")
	return doc.checked(key, put(doc.text, section, leaf, literal))
}

// WithGates returns a copy of the document with its gates edited. gates[i] replaces the document's gate number i, or
// removes that gate if gates[i] has no command. Any further entries are appended as new gates.
func (doc Document) WithGates(gates []loop.Gate) (Document, error) {
	text, old := doc.text, doc.Gates()
	hasTables := slices.ContainsFunc(statements(text), func(s statement) bool { return s.path == "gate.0" })
	kept := slices.DeleteFunc(slices.Clone(gates), func(g loop.Gate) bool { return g.Command == "" })
	if !hasTables && !slices.Equal(old, kept) {
		text, old = remove(text, string(KeyGates)), nil
	}
	at := 0
	for i, g := range gates {
		section, was := "gate."+strconv.Itoa(at), loop.Gate{}
		switch {
		case g.Command == "":
			text = remove(text, section)
			continue
		case i < len(old):
			was = old[i]
		default:
			text = appendTable(text, "[[gate]]")
		}
		before := gateRows(&was)
		for j, r := range gateRows(&g) {
			if r.show() != before[j].show() {
				text = put(text, section, string(r.key), tomlString(r.show()))
			}
		}
		at++
	}
	return doc.checked(KeyGates, text)
}

// checked returns a copy of the document with the new `text`, which comes from editing the setting `key`. It returns an
// error if the new text is not valid. Unless `key` is KeyGates, it also returns an error if the text has not changed.
// Both can happen when the key is in an inline table.
func (doc Document) checked(key Key, text string) (Document, error) {
	edited := doc
	edited.text = text
	if _, err := edited.read(); err != nil || key != KeyGates && text == doc.text {
		return doc, loop.Problemf("%s is written in a form that ralph cannot edit", key).
			Fix("change it in %s by hand", ProjectFile)
	}
	return edited, nil
}

// tomlString returns text as a quoted TOML string, or "" if text is empty. It uses the JSON encoder, because a JSON
// string is a valid TOML string.
func tomlString(text string) string {
	if text == "" {
		return ""
	}
	return jsontext.Of(text)
}

// statement is one entry of a TOML text: either a table's header, or a key with its value.
type statement struct {
	// path is the statement's full dotted key in lower case, and table is the path of the TOML table that the statement
	// belongs to. Repeated tables are numbered from 0, so the second [[gate]] has the path "gate.1".
	path, table string
	// start and end are the byte offsets in the text at which the statement's lines begin and end. valueStart and
	// valueEnd are the offsets of its value.
	start, valueStart, valueEnd, end int
}

func statements(text string) []statement {
	var all []statement
	var parser unstable.Parser
	table, counts := "", map[string]int{}
	for parser.Reset([]byte(text)); parser.NextExpression(); {
		expr := parser.Expression()
		var s statement
		var parts []string
		for key := expr.Key(); key.Next(); {
			parts = append(parts, strings.ToLower(string(key.Node().Data)))
			s.valueEnd = int(key.Node().Raw.Offset + key.Node().Raw.Length)
		}
		s.start = strings.LastIndex(text[:s.valueEnd], "\n") + 1
		switch name := strings.Join(parts, "."); expr.Kind {
		case unstable.KeyValue:
			s.path = strings.TrimPrefix(table+"."+name, ".")
			s.valueStart = len(text) - len(strings.TrimLeft(text[s.valueEnd:], " \t="))
			s.valueEnd = int(expr.Raw.Offset + expr.Raw.Length)
		case unstable.ArrayTable:
			table = name + "." + strconv.Itoa(counts[name])
			counts[name]++
		default:
			table = name
		}
		s.path, s.table, s.end = cmp.Or(s.path, table), table, len(text)
		if rest := strings.Index(text[s.valueEnd:], "\n"); rest >= 0 {
			s.end = s.valueEnd + rest + 1
		}
		all = append(all, s)
	}
	return all
}

func (s statement) within(path string) bool {
	return strings.HasPrefix(s.path+".", strings.ToLower(path)+".")
}

// put returns the TOML text with the key section.leaf set to literal. If literal is empty, the key is removed.
func put(text, section, leaf, literal string) string {
	path := section + "." + leaf
	if literal == "" {
		return remove(text, path)
	}
	var last *statement
	for _, s := range statements(text) {
		if s.within(path) {
			return text[:s.valueStart] + literal + text[s.valueEnd:]
		} else if s.within(section) {
			last = &s
		}
	}
	switch {
	case last == nil:
		return appendTable(text, "["+section+"]") + leaf + " = " + literal + "\n"
	case last.table == "":
		leaf = path
	}
	return strings.TrimSuffix(text[:last.end], "\n") + "\n" + leaf + " = " + literal + "\n" + text[last.end:]
}

// remove returns the TOML text without the key at `path`. If `path` names a table, the table's header and all its keys
// are removed. Comments on lines of their own are kept.
func remove(text, path string) string {
	for _, s := range slices.Backward(statements(text)) {
		if s.within(path) {
			text = text[:s.start] + text[s.end:]
		}
	}
	return text
}

// appendTable returns the TOML text with a table's header added at its end. A blank line comes before the header,
// unless the text is empty or ends with a comment.
func appendTable(text, header string) string {
	text = strings.TrimRight(text, "\n")
	switch {
	case text == "":
	case strings.HasPrefix(text[strings.LastIndex(text, "\n")+1:], "#"):
		text += "\n"
	default:
		text += "\n\n"
	}
	return text + header + "\n"
}

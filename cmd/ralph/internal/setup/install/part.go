package install

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"ralph/loop/jsontext"
)

// part is one thing that install puts into a client's configuration: either a whole file of ralph's own, or one entry
// in a settings file that belongs to the user.
type part struct {
	File string `json:"file"`
	Form form   `json:"form"`
	// At is the path of keys that leads to the JSON object, JSON array or TOML table that holds the entry. It is empty
	// if a whole file is installed.
	At []string `json:"at,omitempty"`
	// Key is the name of the entry. For an item of an array, Key is a text that only ralph's item contains.
	Key string `json:"key,omitempty"`
	// Text is the content to install: the whole file, the JSON value or the TOML table.
	Text string `json:"text"`
	// Seed is the text with which the user's settings file is created if it does not exist.
	Seed string `json:"seed,omitempty"`
	// MayBeUsers is true for a setting that the user might have chosen on their own, without ralph. Uninstall removes
	// such a setting only if ralph has a record of adding it.
	MayBeUsers bool `json:"common,omitempty"`
}

// form says whether a [part] is a whole file, a member of a JSON object, an item of a JSON array or a TOML table.
type form string

const (
	wholeFile  form = "file"
	jsonMember form = "member"
	jsonItem   form = "item"
	tomlTable  form = "table"
)

// presence says what is found in the place where ralph would install a file or an entry: nothing, the same text that
// ralph would write, or a different text.
type presence int

const (
	absent presence = iota
	same
	different
)

func filePart(file, content string) part {
	return part{File: file, Form: wholeFile, Text: content}
}

func jsonFilePart[T any](file string, value T) part {
	return filePart(file, indented(jsontext.Of(value), "", "  ")+"\n")
}

// memberPart returns an entry to install in a JSON settings file. The entry sets `key` to `value` inside the top-level
// member named `object`.
func memberPart[T any](file, object, key string, value T) part {
	return part{File: file, Form: jsonMember, At: []string{object}, Key: key, Text: jsontext.Of(value), Seed: "{}\n"}
}

func (p part) samePlace(q part) bool {
	return p.File == q.File && p.Key == q.Key && slices.Equal(p.At, q.At)
}

func (p part) equal(q part) bool { return p.samePlace(q) && p.Text == q.Text }

// String describes the file or the settings entry in words, for messages to the user.
func (p part) String() string {
	switch p.Form {
	case wholeFile:
		return p.File
	case jsonItem:
		return "the " + p.At[len(p.At)-1] + " hook in " + p.File
	default:
		return strings.Join(p.At, ".") + "." + p.Key + " in " + p.File
	}
}

// findIn looks for p, which is a whole file or one settings entry, in the content planned for the file f. It reports
// whether p is absent, is there as ralph would write it, or is there with different text.
func (p part) findIn(f *file) (presence, error) {
	switch {
	case !f.planned.exists:
		return absent, nil
	case p.Form == wholeFile:
		return presenceOf(strings.ReplaceAll(f.planned.text, "\r\n", "\n") == p.Text), nil
	case p.Form == tomlTable:
		return findTOML(f.planned.text, p)
	}
	return findJSON(f.planned.text, p)
}

func presenceOf(equal bool) presence {
	if equal {
		return same
	}
	return different
}

// within returns a copy of p with its field File set to f.path. Several symbolic links may lead to the file f, and
// ralph's records must always call it by the same name.
func (p part) within(f *file) part {
	p.File = f.path
	return p
}

// addTo adds p, which is a whole file or one settings entry, to the content planned for the file f. The caller must
// have checked that p would overwrite nothing.
func (p part) addTo(f *file, l *ledger) (err error) {
	if !f.planned.exists && p.Form != wholeFile {
		f.planned.text = p.Seed
		l.noteMade(f.path)
	}
	f.planned.exists = true
	switch p.Form {
	case wholeFile:
		f.planned.text = p.Text
	case tomlTable:
		f.planned.text, err = addTOML(f.planned.text, p)
	default:
		f.planned.text, err = addJSON(f.planned.text, p.within(f), l.WasEmpty)
	}
	return err
}

// removeFrom removes p, which is a whole file or one settings entry, from the content planned for the file f. The
// caller must have checked that p is there unchanged. If ralph created a settings file and p was its last entry, the
// file is planned for deletion too.
func (p part) removeFrom(f *file, l *ledger) (err error) {
	switch p.Form {
	case wholeFile:
		f.planned = content{}
		return nil
	case tomlTable:
		f.planned.text = removeTOML(f.planned.text, p)
	default:
		f.planned.text, err = removeJSON(f.planned.text, p.within(f), l.WasEmpty)
	}
	if f.planned.text != p.Seed {
		return err
	}
	if wasMade := l.forget(f.path); wasMade && !f.link {
		f.planned = content{}
	}
	return err
}

func indented(value, prefix, indent string) string {
	var out bytes.Buffer
	_ = json.Indent(&out, []byte(value), prefix, indent)
	return out.String()
}

// newline returns the line ending that a text uses.
func newline(text string) string {
	if strings.Contains(text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

package install

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

// part is one thing that install puts in a client's configuration: a file of
// ralph's own, or an entry in a file that is the user's.
type part struct {
	File string `json:"file"`
	Form form   `json:"form"`
	// At leads to the object, array or table that holds the entry. Key is the
	// entry's name, or text that only ralph's item of an array contains.
	At  []string `json:"at,omitempty"`
	Key string   `json:"key,omitempty"`
	// Text is the file, the JSON value or the TOML table.
	Text string `json:"text"`
	// Seed is what the user's file starts as, if there is none.
	Seed string `json:"seed,omitempty"`
	// Common marks a setting that the user may have made for reasons of their own.
	Common bool `json:"common,omitempty"`
}

type form string

const (
	wholeFile  form = "file"
	jsonMember form = "member"
	jsonItem   form = "item"
	tomlTable  form = "table"
)

// presence is what a file has in a part's place.
type presence int

const (
	absent presence = iota
	same
	different
)

func whole(file, content string) part { return part{File: file, Form: wholeFile, Text: content} }

func wholeJSON[T any](file string, value T) part {
	return whole(file, indented(encode(value), "", "  ")+"\n")
}

func member[T any](file, object, key string, value T) part {
	return part{File: file, Form: jsonMember, At: []string{object}, Key: key, Text: encode(value), Seed: "{}\n"}
}

func (p part) samePlace(q part) bool {
	return p.File == q.File && p.Key == q.Key && slices.Equal(p.At, q.At)
}

func (p part) equal(q part) bool { return p.samePlace(q) && p.Text == q.Text }

// String names the part for a person.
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

// in says what f has in the part's place.
func (p part) in(f *file) (presence, error) {
	switch {
	case !f.now.exists:
		return absent, nil
	case p.Form == wholeFile:
		return presenceOf(strings.ReplaceAll(f.now.text, "\r\n", "\n") == p.Text), nil
	case p.Form == tomlTable:
		return findTOML(f.now.text, p)
	}
	return findJSON(f.now.text, p)
}

func presenceOf(equal bool) presence {
	if equal {
		return same
	}
	return different
}

// within is the part under the one name that the plan has for f, which other parts may reach by a link.
func (p part) within(f *file) part {
	p.File = f.path
	return p
}

// addTo puts the part, which must be absent, into f.
func (p part) addTo(f *file, l *ledger) (err error) {
	if !f.now.exists && p.Form != wholeFile {
		f.now.text = p.Seed
		l.made(f.path)
	}
	f.now.exists = true
	switch p.Form {
	case wholeFile:
		f.now.text = p.Text
	case tomlTable:
		f.now.text, err = addTOML(f.now.text, p)
	default:
		f.now.text, err = addJSON(f.now.text, p.within(f), l.Hollows)
	}
	return err
}

// takeFrom removes the part, which must be the same, from f; and f itself, if
// install made it and nothing else is left in it.
func (p part) takeFrom(f *file, l *ledger) (err error) {
	switch p.Form {
	case wholeFile:
		f.now = content{}
		return nil
	case tomlTable:
		f.now.text = removeTOML(f.now.text, p)
	default:
		f.now.text, err = removeJSON(f.now.text, p.within(f), l.Hollows)
	}
	if f.now.text == p.Seed && l.forget(f.path) && !f.link {
		f.now = content{}
	}
	return err
}

// encode gives the JSON of one of this package's own values, which always have one.
func encode[T any](value T) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return strings.TrimSpace(out.String())
}

func indented(value, prefix, indent string) string {
	var out bytes.Buffer
	_ = json.Indent(&out, []byte(value), prefix, indent)
	return out.String()
}

// newline is the line ending that a file uses.
func newline(text string) string {
	if strings.Contains(text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

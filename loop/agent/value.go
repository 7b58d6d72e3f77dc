package agent

import (
	"iter"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"
)

// value is the text of a JSON value; "" is one that is missing or null.
//
// Nearly all of a stream's bytes are in long strings that ralph does not need.
// value jumps over those, where gjson looks at each byte once for every level
// of nesting. It validates nothing, and gjson decodes what is finally wanted.
type value string

// borrow returns line as a value without copying it, which keeps memory flat at
// any speed of output. So a parser keeps no value beyond its line, only text, which is a copy.
func borrow(line []byte) value { return value(unsafe.String(unsafe.SliceData(line), len(line))) }

// get follows a path of keys through nested objects.
func (v value) get(path ...string) value {
	rest := string(v)
	for _, want := range path {
		if !strings.HasPrefix(rest, "{") {
			return ""
		}
		var key value
		for key, rest = next(rest[1:]); !key.is(want); key, rest = next(rest) {
			if key == "" {
				return ""
			}
			_, rest = next(rest)
		}
		rest = skipSeparators(rest)
	}
	if found, _ := next(rest); found != "null" {
		return found
	}
	return ""
}

// items yields the elements of an array.
func (v value) items() iter.Seq[value] {
	return func(yield func(value) bool) {
		if !strings.HasPrefix(string(v), "[") {
			return
		}
		for item, rest := next(string(v[1:])); item != "" && yield(item); {
			item, rest = next(rest)
		}
	}
}

// fields yields the keys and values of an object.
func (v value) fields() iter.Seq2[string, value] {
	return func(yield func(string, value) bool) {
		if !strings.HasPrefix(string(v), "{") {
			return
		}
		for key, rest := next(string(v[1:])); key != ""; key, rest = next(rest) {
			var field value
			if field, rest = next(rest); !yield(key.text(), field) {
				return
			}
		}
	}
}

// is reports whether v is the string word, which needs no escapes.
func (v value) is(word string) bool {
	return len(v) == len(word)+2 && v[0] == '"' && string(v[1:len(v)-1]) == word
}

func (v value) isTrue() bool { return v == "true" }

// text is a string's content, or any other value as it is written.
func (v value) text() string {
	if !strings.HasPrefix(string(v), `"`) {
		return strings.Clone(string(v))
	}
	return strings.Clone(gjson.Parse(string(v)).Str)
}

// start is about the first limit bytes of text, without decoding the rest.
func (v value) start(limit int) string {
	if len(v) <= limit {
		return v.text()
	}
	head := strings.TrimRight(string(v[:limit]), `\`)
	if v[0] == '"' {
		head = gjson.Parse(head + `"`).Str
	}
	return strings.ToValidUTF8(head, "") + "…"
}

// count is a number that cannot be negative.
func (v value) count() int64 { return max(gjson.Parse(string(v)).Int(), 0) }

// dollars is nil unless v is a number that is not negative.
func (v value) dollars() *float64 {
	if n := gjson.Parse(string(v)); n.Type == gjson.Number && n.Num >= 0 && n.Num < 1e9 {
		return &n.Num
	}
	return nil
}

// next returns the first key or value in s, and what follows it. It is "" at a
// closing bracket, and where s is cut short.
func next(s string) (value, string) {
	s = skipSeparators(s)
	if s == "" {
		return "", ""
	}
	end := 0
	switch s[0] {
	case '"':
		end = stringEnd(s)
	case '{', '[':
		end = bracketEnd(s)
	default:
		for end < len(s) && s[end] > ' ' && s[end] != ',' && s[end] != '}' && s[end] != ']' {
			end++
		}
	}
	if end == 0 {
		return "", ""
	}
	return value(s[:end]), s[end:]
}

func skipSeparators(s string) string {
	for s != "" && (s[0] <= ' ' || s[0] == ',' || s[0] == ':') {
		s = s[1:]
	}
	return s
}

// stringEnd returns the length of the string that s starts with, or 0.
func stringEnd(s string) int {
	for end := 1; ; {
		i := strings.IndexByte(s[end:], '"')
		if i < 0 {
			return 0
		}
		end += i + 1
		backslashes := 0
		for s[end-2-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return end
		}
	}
}

// bracketEnd returns the length of the object or array that s starts with, or 0.
func bracketEnd(s string) int {
	for i, depth := 0, 0; i < len(s); i++ {
		switch s[i] {
		case '"':
			n := stringEnd(s[i:])
			if n == 0 {
				return 0
			}
			i += n - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return 0
}

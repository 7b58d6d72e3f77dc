package agent

import (
	"iter"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"
)

// jsonValue is the text of a JSON value. The empty string stands for a value that is missing or null.
//
// Nearly all the bytes of an agent's output are in long strings that ralph does not need. The methods of jsonValue jump
// over such strings, validate nothing, and leave it to gjson to decode the parts that are wanted. If gjson does the
// search too, BenchmarkRun takes about 50% more CPU time and allocates over three times as much memory.
type jsonValue string

// borrowJSON returns a line as a JSON value without copying the line, so that memory use does not grow however fast the
// CLI prints. The line's buffer is reused, so a parser must not keep a jsonValue. It may keep the result of
// [jsonValue.text], which is a copy.
func borrowJSON(line []byte) jsonValue {
	return jsonValue(unsafe.String(unsafe.SliceData(line), len(line)))
}

// get returns the value at a path of keys through nested objects, or "" if that value is missing or null. With no keys,
// it returns the first complete value in v.
func (v jsonValue) get(path ...string) jsonValue {
	if found, _ := nextValue(v.seek(path)); found != "null" {
		return found
	}
	return ""
}

// seek follows a path of keys, and returns the rest of v from where that value starts. It does not look for the value's
// end, because that would take a pass over the whole value.
func (v jsonValue) seek(path []string) string {
	rest := string(v)
	for _, want := range path {
		if !strings.HasPrefix(rest, "{") {
			return ""
		}
		var key jsonValue
		for key, rest = nextValue(rest[1:]); !key.is(want); key, rest = nextValue(rest) {
			if key == "" {
				return ""
			}
			_, rest = nextValue(rest)
		}
		rest = skipSeparators(rest)
	}
	return rest
}

// items yields the elements of the array at a path of keys. It yields nothing if there is no array there.
func (v jsonValue) items(path ...string) iter.Seq[jsonValue] {
	return func(yield func(jsonValue) bool) {
		elements, isArray := strings.CutPrefix(v.seek(path), "[")
		if !isArray {
			return
		}
		for item, rest := nextValue(elements); item != ""; item, rest = nextValue(rest) {
			if !yield(item) {
				return
			}
		}
	}
}

// fields yields the keys and values of an object. It yields nothing if v is not an object. A key is a part of v, and
// its escapes are not decoded.
func (v jsonValue) fields() iter.Seq2[string, jsonValue] {
	return func(yield func(string, jsonValue) bool) {
		if !strings.HasPrefix(string(v), "{") {
			return
		}
		for key, rest := nextValue(string(v[1:])); key != ""; key, rest = nextValue(rest) {
			var field jsonValue
			field, rest = nextValue(rest)
			if !yield(strings.Trim(string(key), `"`), field) {
				return
			}
		}
	}
}

// is reports whether v is a JSON string that holds word. The word must have no character that JSON would escape.
func (v jsonValue) is(word string) bool {
	return len(v) == len(word)+2 && v[0] == '"' && string(v[1:len(v)-1]) == word
}

func (v jsonValue) isTrue() bool { return v == "true" }

// text returns the content of a JSON string, or any other JSON value as it is written. The result is a copy.
func (v jsonValue) text() string {
	if !strings.HasPrefix(string(v), `"`) {
		return strings.Clone(string(v))
	}
	return strings.Clone(gjson.Parse(string(v)).Str)
}

// shortText is like [jsonValue.text], but decodes only about the first `limit` bytes. If it cuts the text short, it
// adds an ellipsis.
func (v jsonValue) shortText(limit int) string {
	if len(v) <= limit {
		return v.text()
	}
	head := strings.TrimRight(string(v[:limit]), `\`)
	if v[0] == '"' {
		head = gjson.Parse(head + `"`).Str
	}
	return strings.ToValidUTF8(head, "") + "…"
}

// count returns v as a whole number. It returns zero if the number is negative or missing.
func (v jsonValue) count() int64 { return max(gjson.Parse(string(v)).Int(), 0) }

// dollars returns v as an amount of money, or nil if v is not a number, is negative or is absurdly large.
func (v jsonValue) dollars() *float64 {
	if n := gjson.Parse(string(v)); n.Type == gjson.Number && n.Num >= 0 && n.Num < 1e9 {
		return &n.Num
	}
	return nil
}

// nextValue returns the first key or value in s, and the text after it. Both results are empty if the next thing in s
// is a closing bracket, or if s ends before a value starts or inside a string, an object or an array.
func nextValue(s string) (jsonValue, string) {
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
	return jsonValue(s[:end]), s[end:]
}

func skipSeparators(s string) string {
	for s != "" && (s[0] <= ' ' || s[0] == ',' || s[0] == ':') {
		s = s[1:]
	}
	return s
}

// stringEnd returns the length of the JSON string that s starts with, or 0 if that string is cut short.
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

// bracketEnd returns the length of the object or array that s starts with, or 0 if its closing bracket is missing.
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
			depth--
			if depth == 0 {
				return i + 1
			}
		}
	}
	return 0
}

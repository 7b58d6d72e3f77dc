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
	c := v.seek(path)
	if found := c.value(); found != "null" {
		return found
	}
	return ""
}

// seek follows a path of keys, and returns a cursor at the start of that value. It does not look for the value's end,
// because that would take a pass over the whole value. If the value is missing, the cursor has nothing to read.
func (v jsonValue) seek(path []string) jsonCursor {
	c := jsonCursor{rest: string(v)}
	for _, key := range path {
		if !c.find(key) {
			return jsonCursor{}
		}
	}
	return c
}

// items yields the elements of the array at a path of keys. It yields nothing if there is no array there.
func (v jsonValue) items(path ...string) iter.Seq[jsonValue] {
	return func(yield func(jsonValue) bool) {
		c := v.seek(path)
		for range c.elements {
			if item := c.value(); item == "" || !yield(item) {
				return
			}
		}
	}
}

// fields yields the keys and values of an object. It yields nothing if v is not an object. A key is a part of v, and
// its escapes are not decoded.
func (v jsonValue) fields() iter.Seq2[string, jsonValue] {
	return func(yield func(string, jsonValue) bool) {
		c := v.seek(nil)
		for key := range c.keys {
			if !yield(key, c.value()) {
				return
			}
		}
	}
}

// is reports whether v is a JSON string whose content equals `word`. The parameter `word` must have no character that
// JSON would escape.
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

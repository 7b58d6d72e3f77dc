package agent

import "strings"

// jsonCursor moves forward through JSON text, so that a parser can look inside nested values in a single pass. It
// validates nothing. Once it meets text that breaks off, it has nothing more to read.
type jsonCursor struct{ rest string }

// value returns the key or value at the cursor, and moves past it. It returns "" if there is no complete value there.
func (c *jsonCursor) value() jsonValue {
	s := skipSeparators(c.rest)
	end := valueEnd(s)
	if end == 0 {
		c.rest = ""
		return ""
	}
	c.rest = s[end:]
	return jsonValue(s[:end])
}

// find moves the cursor into the object at the cursor, to the value of a key. It reports whether the key is there.
func (c *jsonCursor) find(want string) bool {
	for key := range c.keys {
		if key == want {
			return true
		}
	}
	return false
}

// keys yields each key of the object at the cursor, while the cursor is at that key's value. The caller may read the
// whole value, or leave it to be skipped. A key's escapes are not decoded.
func (c *jsonCursor) keys(yield func(string) bool) {
	if !c.take('{') {
		return
	}
	for c.rest != "" && !c.take('}') {
		key := c.value()
		unread := len(c.rest)
		if key == "" || !yield(strings.Trim(string(key), `"`)) {
			return
		}
		c.skipIfAt(unread)
	}
}

// elements yields once for each element of the array at the cursor, while the cursor is at that element. The caller may
// read the whole element, or leave it to be skipped.
func (c *jsonCursor) elements(yield func() bool) {
	if !c.take('[') {
		return
	}
	for c.rest != "" && !c.take(']') {
		unread := len(c.rest)
		if !yield() {
			return
		}
		c.skipIfAt(unread)
	}
}

// take moves the cursor past a bracket if that bracket comes next, and reports whether it did so.
func (c *jsonCursor) take(bracket byte) bool {
	s := skipSeparators(c.rest)
	if s == "" || s[0] != bracket {
		return false
	}
	c.rest = s[1:]
	return true
}

// skipIfAt skips the value at the cursor if nobody has read it. The parameter `unread` is the length that c.rest had
// when the cursor reached that value.
func (c *jsonCursor) skipIfAt(unread int) {
	if len(c.rest) == unread {
		c.value()
	}
}

// valueEnd returns the length of the key or value that s starts with. It returns 0 if s is empty, starts with a closing
// bracket, or ends inside a string, an object or an array.
func valueEnd(s string) int {
	switch {
	case s == "":
		return 0
	case s[0] == '"':
		return stringEnd(s)
	case s[0] == '{' || s[0] == '[':
		return bracketEnd(s)
	}
	end := 0
	for end < len(s) && s[end] > ' ' && s[end] != ',' && s[end] != '}' && s[end] != ']' {
		end++
	}
	return end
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

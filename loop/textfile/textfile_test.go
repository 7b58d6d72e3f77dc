package textfile

import (
	"strings"
	"testing"
)

func TestTextGoesBackInItsOwnEncoding(t *testing.T) {
	for name, c := range map[string]struct{ data, text string }{
		"empty":             {"", ""},
		"one byte":          {"a", "a"},
		"UTF-8":             {"é\r\n", "é\r\n"},
		"UTF-8 with a mark": {"\xef\xbb\xbfé\r\n", "é\r\n"},
		"only a mark":       {"\xef\xbb\xbf", ""},
		"Latin-1":           {"caf\xe9", "caf\xe9"},
		"invalid UTF-8":     {"\xef\xbb\xbfcaf\xe9", "caf\xe9"},
		"UTF-16LE":          {"\xff\xfe\xe9\x00\x3d\xd8\x00\xde", "é😀"},
		"UTF-16BE":          {"\xfe\xff\x00\xe9\xd8\x3d\xde\x00", "é😀"},
		"long UTF-16":       {"\xff\xfe" + strings.Repeat("\x3d\xd8\x00\xde", 5000), strings.Repeat("😀", 5000)},
	} {
		if got := Decode([]byte(c.data)); got != c.text {
			t.Errorf("%s: decoded %.40q, want %.40q", name, got, c.text)
		}
		if got := Encode(c.text, []byte(c.data)); string(got) != c.data {
			t.Errorf("%s: encoded %.40q, want %.40q", name, got, c.data)
		}
	}
}

func TestPlainHasUnixLineEndings(t *testing.T) {
	if got := Plain([]byte("\xff\xfea\x00\r\x00\n\x00b\x00")); got != "a\nb" {
		t.Errorf("got %q", got)
	}
}

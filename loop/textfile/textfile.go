// Package textfile turns the bytes of a file into text, and edited text back
// into bytes. A file is UTF-8, unless its byte order mark says that it is UTF-16.
package textfile

import (
	"bytes"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader returns the text of r, without its byte order mark. Bytes that are
// not valid UTF-8 pass through unchanged, so that an edit does not damage them.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Decode returns the text of data, as [NewReader] gives it.
func Decode(data []byte) string {
	var text strings.Builder
	text.Grow(len(data))
	_, _ = io.Copy(&text, NewReader(bytes.NewReader(data))) // Neither memory nor these decoders can fail.
	return text.String()
}

// Plain is [Decode] with Windows line endings made into "\n".
func Plain(data []byte) string {
	return strings.ReplaceAll(Decode(data), "\r\n", "\n")
}

// Encode returns text with the encoding and the byte order mark of original,
// which is the file that the text was decoded from.
func Encode(text string, original []byte) []byte {
	for _, encoder := range []transform.Transformer{
		transform.Nop,
		unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder(),
		unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewEncoder(),
	} {
		// These encoders cannot fail either.
		if mark, _, _ := transform.Bytes(encoder, []byte("\uFEFF")); bytes.HasPrefix(original, mark) {
			data, _, _ := transform.Append(encoder, mark, []byte(text))
			return data
		}
	}
	return []byte(text)
}

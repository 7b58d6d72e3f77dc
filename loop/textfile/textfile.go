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

// decoder returns a decoder that passes invalid UTF-8 through unchanged, so that editing a file does not damage it.
func decoder() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

// Decode returns the text of data, without its byte order mark.
func Decode(data []byte) string {
	text, _, _ := transform.String(decoder(), string(data)) // The decoder accepts any bytes.
	return text
}

// NewReader returns a reader of the text in r, decoded in the same way as by [Decode].
func NewReader(r io.Reader) io.Reader { return transform.NewReader(r, decoder()) }

// Plain returns the text of data like [Decode], and also replaces Windows line endings with "\n".
func Plain(data []byte) string {
	return strings.ReplaceAll(Decode(data), "\r\n", "\n")
}

// Encode turns text back into bytes, with the same encoding and byte order mark as before. The parameter `original` is
// the content of the file that the text was decoded from.
func Encode(text string, original []byte) []byte {
	for _, encoder := range []transform.Transformer{
		transform.Nop,
		unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder(),
		unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewEncoder(),
	} {
		// The errors are ignored because these encoders accept any text.
		mark, _, _ := transform.Bytes(encoder, []byte("\uFEFF"))
		if bytes.HasPrefix(original, mark) {
			data, _, _ := transform.Append(encoder, mark, []byte(text))
			return data
		}
	}
	return []byte(text)
}

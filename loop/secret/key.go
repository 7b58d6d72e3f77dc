package secret

import (
	"bytes"
	"strings"
)

// KeyMark is in the first line of every private key in PEM form.
const KeyMark = " PRIVATE KEY"

const (
	keyBegin = "-----BEGIN"
	// minKey is how many characters of base64 the smallest key has, which is one for Ed25519.
	minKey = 64
	// minKeyLine is shorter than a line of any key, but for its last.
	minKeyLine = 40
	maxKey     = 16 << 10
)

// findKeys finds the private keys in PEM form, also in the strings of a program. A match is the key's body.
func findKeys(text []byte) []Match {
	var found []Match
	for at := 0; ; {
		i := bytes.Index(text[at:], []byte(keyBegin))
		if i < 0 {
			return found
		}
		at += i + len(keyBegin)
		rest := text[at:min(at+maxKey, len(text))]
		label, body, _ := bytes.Cut(rest, []byte("-----"))
		if len(label) > 40 || !bytes.Contains(label, []byte(KeyMark)) {
			continue
		}
		offset := at + len(rest) - len(body)
		body, _, _ = bytes.Cut(body, []byte("-----"))
		if start, end, ok := base64Lines(body); ok {
			found = append(found, Match{Start: offset + start, End: offset + end, Kind: "a private key", IsKey: true})
		}
	}
}

// base64Lines returns where the lines of a key begin and end in what follows its header, if there are enough of them.
// Quotes, escapes and a few lines of headers may lie between them.
func base64Lines(body []byte) (start, end int, ok bool) {
	const maxLead, maxGap = 160, 40
	size, wasFull := 0, false
	for at := 0; at < len(body); at++ {
		if body[at] == '\\' {
			at++
			continue
		}
		first := at
		for at < len(body) && (isAlphanumeric(body[at]) || strings.IndexByte("+/=", body[at]) >= 0) {
			at++
		}
		length := at - first
		if size == 0 && first > maxLead || size > 0 && first-end > maxGap {
			break
		}
		if length >= minKeyLine || wasFull && length >= 4 {
			if size == 0 {
				start = first
			}
			end, size, wasFull = at, size+length, length >= minKeyLine
		}
		if length > 0 {
			at--
		}
	}
	return start, end, size >= minKey && !isPatterned(string(body[start:end]))
}

// IsKeyFile reports whether a file that begins with head holds a private key and little else.
// That is so for a bundle of certificates with a key in it, and for the key of a Google service account.
func IsKeyFile(head []byte) bool {
	text := strings.TrimSpace(string(head))
	for strings.HasPrefix(text, "# ") {
		_, text, _ = strings.Cut(text, "\n")
	}
	begins := func(prefix string) bool { return strings.HasPrefix(text, prefix) }
	switch {
	case begins("PuTTY-User-Key-File-"), begins("AGE-SECRET-KEY-1"):
		return true
	case begins(keyBegin), begins("Bag Attributes"):
		return strings.Contains(text, KeyMark+"-----") || strings.Contains(text, KeyMark+" BLOCK-----")
	}
	return begins("{") && strings.Contains(text, `"service_account"`) && len(findKeys(head)) > 0
}

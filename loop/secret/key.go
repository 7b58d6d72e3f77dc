package secret

import (
	"bytes"
	"slices"
	"strings"
)

// KeyMark is a text that occurs in the first line of every private key in PEM form.
const KeyMark = " PRIVATE KEY"

const (
	keyDashes = "-----"
	keyBegin  = keyDashes + "BEGIN"
	// maxLabel limits the length of the label in a key's PEM header, such as " RSA PRIVATE KEY" in "-----BEGIN RSA
	// PRIVATE KEY-----".
	maxLabel = 40
	// maxKeyLead is how far after its header a key's body may begin. A few lines of further headers may come between.
	maxKeyLead = 160
	// minKey is the length in base64 of the smallest private key, which is an Ed25519 key.
	minKey = 64
	// minKeyLine is the least number of characters in a line of a private key. Only the key's last line may be shorter.
	minKeyLine = 40
	// maxKey is how many bytes after a key's header are searched for the key's body.
	maxKey = 16 << 10
)

// findKeys finds the private keys in PEM form, even inside a program's string literals. A match covers a key's body.
func findKeys(text []byte) []Match {
	var found []Match
	for at := 0; ; {
		i := bytes.Index(text[at:], []byte(keyBegin))
		if i < 0 {
			return found
		}
		at += i + len(keyBegin)
		rest := text[at:min(at+maxKey, len(text))]
		label, body, _ := bytes.Cut(rest, []byte(keyDashes))
		if !isKeyLabel(label) {
			continue
		}
		offset := at + len(rest) - len(body)
		body, _, _ = bytes.Cut(body, []byte(keyDashes))
		if start, end, ok := base64Lines(body); ok {
			found = append(found, Match{Start: offset + start, End: offset + end, Kind: "a private key", IsKey: true})
		}
	}
}

func isKeyLabel(label []byte) bool {
	return len(label) <= maxLabel && bytes.Contains(label, []byte(KeyMark))
}

// endsInsideKey reports whether `text` may end in the middle of a private key.
func endsInsideKey(text []byte) bool {
	text = text[max(len(text)-maxKey, 0):]
	i := bytes.LastIndex(text, []byte(keyBegin))
	if i < 0 {
		return false
	}
	label, body, hasLabelEnded := bytes.Cut(text[i+len(keyBegin):], []byte(keyDashes))
	if !hasLabelEnded {
		return len(label) < maxLabel+len(keyDashes)
	}
	if !isKeyLabel(label) || bytes.Contains(body, []byte(keyDashes)) {
		return false
	}
	_, end, _ := base64Lines(body)
	return len(body)-end <= maxKeyLead+minKeyLine
}

// KeyMasker masks a private key that arrives in several messages, such as the lines that a program prints one at a
// time. Unlike a [Writer], it holds no text back. The zero value is ready to use.
type KeyMasker struct {
	// begun is the part of an unfinished key that the earlier messages held, starting with the key's header.
	begun []byte
}

// Mask returns the next message, with every part of a private key in it masked. A message must end at a line's end.
func (k *KeyMasker) Mask(message string) string {
	if k.begun == nil && !strings.Contains(message, keyBegin) {
		return message
	}
	start := len(k.begun)
	text := slices.Concat(k.begun, []byte(message), []byte("\n"))
	k.begun = nil
	if endsInsideKey(text) {
		k.begun = text[bytes.LastIndex(text, []byte(keyBegin)):]
	}
	var found []Match
	for _, m := range findKeys(text) {
		if m.End > start {
			found = append(found, Match{Start: max(m.Start-start, 0), End: m.End - start})
		}
	}
	return string(masked([]byte(message), found))
}

// base64Lines finds the lines of a key in the text after the key's header, and returns where they begin and end. Quotes
// and escapes may lie between the lines. The result `ok` is false if the lines are too short to be a key, or follow a
// pattern and so look made up.
func base64Lines(body []byte) (start, end int, ok bool) {
	const maxGap = 40 // Quotes, escapes and indentation may come between two lines of the key.
	size := 0
	wasFull := false // Only a full line of the key can be followed by a short last line.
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
		if size == 0 && first > maxKeyLead || size > 0 && first-end > maxGap {
			break
		}
		if length >= minKeyLine || wasFull && length >= 4 {
			if size == 0 {
				start = first
			}
			end = at
			size += length
			wasFull = length >= minKeyLine
		}
		if length > 0 {
			at--
		}
	}
	return start, end, size >= minKey && !isPatterned(string(body[start:end]))
}

// IsKeyFile reports whether a file holds a private key and little else. The parameter `head` is the file's first bytes.
// A bundle of certificates with a key in it counts as a key file, and so does the file of a Google service account.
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

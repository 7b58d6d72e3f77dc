package secret

import (
	"io"
	"slices"
)

// maxHeld is how many bytes at the end of a very long word a [Writer] keeps in its buffer, in case they are the start
// of a secret. It is more than the longest form of any secret.
const maxHeld = 64 << 10

// Writer masks the secrets in a stream, even a secret that is split across two writes. To do so, it buffers the last
// word of each write until that word has ended. It also buffers text that may be the start of a private key. A Writer
// is not safe for concurrent use.
type Writer struct {
	set  *Set
	out  io.Writer
	held []byte
}

// NewWriter returns a writer that masks the set's secrets, and passes the result to the writer `out`. Call Flush when
// the stream has ended.
func (s *Set) NewWriter(out io.Writer) *Writer { return &Writer{set: s, out: out} }

func (w *Writer) Write(p []byte) (int, error) {
	w.held = append(w.held, p...)
	if end := w.lastBreak(len(w.held) - len(p)); end > 0 && !endsInsideKey(w.held[:end]) {
		return len(p), w.release(end, w.find(w.held[:end]))
	}
	if len(w.held) < 2*maxHeld {
		return len(p), nil
	}

	// The buffer has grown too large, so all but its last maxHeld bytes are masked and written. No secret is longer
	// than maxHeld, so any secret that begins in the written part is complete and can be recognised.
	end := len(w.held) - maxHeld
	var found []Match
	for _, m := range w.find(w.held) {
		if m.Start < end {
			found = append(found, m)
			end = max(end, m.End)
		}
	}
	return len(p), w.release(end, found)
}

// lastBreak returns the last position after `from` at which the held text can be cut without splitting a word. It
// returns 0 if there is none.
func (w *Writer) lastBreak(from int) int {
	for end := len(w.held); end > from; end-- {
		if w.isBreak(w.held[end-1]) {
			return end
		}
	}
	return 0
}

// isBreak reports whether the stream can be cut after the byte b without splitting a secret. That is so if b occurs in
// no secret, and in no escape sequence that may come before a secret.
func (w *Writer) isBreak(b byte) bool {
	return !tokens().inToken[b] && !w.set.inValue[b] && b != '\\' && b != '[' && b != ';'
}

func (w *Writer) find(text []byte) []Match {
	return inOrder(slices.Concat(w.set.findValues(text), findTokens(text), findKeys(text)))
}

// release writes the bytes w.held[:end] with the matches in `found` masked, and removes those bytes from w.held.
func (w *Writer) release(end int, found []Match) error {
	_, err := w.out.Write(masked(w.held[:end], found))
	w.held = w.held[:copy(w.held, w.held[end:])]
	return err
}

// IsHolding reports whether Flush has anything to write.
func (w *Writer) IsHolding() bool { return len(w.held) > 0 }

// Flush masks and writes the bytes that the Writer has held back, which are the last word of the stream so far.
func (w *Writer) Flush() error {
	if !w.IsHolding() {
		return nil
	}
	return w.release(len(w.held), w.find(w.held))
}

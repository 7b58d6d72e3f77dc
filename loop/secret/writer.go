package secret

import (
	"io"
	"slices"
)

// maxHeld is more than the longest form of any secret.
const maxHeld = 64 << 10

// Writer masks values and tokens in a stream, however that is split into writes. It holds back the last word of a
// write until it has seen where that ends, and never a whole line. It is not safe for concurrent use.
type Writer struct {
	set  *Set
	out  io.Writer
	held []byte
}

// NewWriter returns a writer to out. Flush it when the stream has ended.
func (s *Set) NewWriter(out io.Writer) *Writer { return &Writer{set: s, out: out} }

func (w *Writer) Write(p []byte) (int, error) {
	w.held = append(w.held, p...)
	fresh := len(w.held) - len(p)
	for end := len(w.held); end > fresh; end-- {
		if w.isBreak(w.held[end-1]) {
			return len(p), w.pass(end, w.find(w.held[:end]))
		}
	}
	if len(w.held) < 2*maxHeld {
		return len(p), nil
	}
	// The word goes on and on. A secret that begins in its first part has ended by now.
	end := len(w.held) - maxHeld
	var found []Match
	for _, m := range w.find(w.held) {
		if m.Start < end {
			found = append(found, m)
			end = max(end, m.End)
		}
	}
	return len(p), w.pass(end, found)
}

// isBreak reports whether b is a part of no secret, and of no escape before one.
func (w *Writer) isBreak(b byte) bool {
	return !tokens().inToken[b] && !w.set.inValue[b] && b != '\\' && b != '[' && b != ';'
}

func (w *Writer) find(text []byte) []Match {
	return inOrder(slices.Concat(w.set.findValues(text), findTokens(text)))
}

// pass writes what is held up to end, in which the matches lie.
func (w *Writer) pass(end int, found []Match) error {
	_, err := w.out.Write(masked(w.held[:end], found))
	w.held = w.held[:copy(w.held, w.held[end:])]
	return err
}

// IsHolding reports whether Flush has anything to write.
func (w *Writer) IsHolding() bool { return len(w.held) > 0 }

// Flush writes what has been held back.
func (w *Writer) Flush() error {
	if !w.IsHolding() {
		return nil
	}
	return w.pass(len(w.held), w.find(w.held))
}

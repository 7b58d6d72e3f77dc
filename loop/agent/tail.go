package agent

import (
	"bytes"
	"slices"
	"strings"
)

// minTail is how much of the end of a plain output is kept, at least.
const minTail = 2 << 20

// tail keeps the end of a plain output. What it drops never changes the meaning
// of what it keeps: a promise inside a code fence or an echoed prompt stays so.
type tail struct {
	prompt []byte
	keep   int
	text   []byte
}

func newTail(prompt string) *tail {
	prompt = strings.TrimSpace(prompt)
	return &tail{prompt: []byte(prompt), keep: minTail + 2*len(prompt)}
}

func (t *tail) String() string { return string(t.text) }

func (t *tail) write(p []byte) {
	limit := t.keep + minTail/2
	if len(t.text) > 64<<10 {
		t.text = slices.Grow(t.text, max(limit-len(t.text), 0)+len(p)) // Once, rather than in steps that leave garbage.
	}
	if t.text = append(t.text, p...); len(t.text) < limit {
		return
	}
	// Echoes go first, since they can neither hold a claim nor open a fence. One
	// that is still arriving is shorter than what is kept.
	if len(t.prompt) > 0 && bytes.Contains(t.text, t.prompt) {
		t.text = append(t.text[:0], bytes.ReplaceAll(t.text, t.prompt, []byte{'\n'})...)
	}
	cut := len(t.text) - t.keep
	if cut <= 0 {
		return
	}
	// The rest of a line that is cut in two must not pass for a line of its own.
	lead := "> "
	if end := bytes.LastIndexByte(t.text[:cut], '\n'); end > cut/2 {
		cut, lead = end+1, ""
	}
	if fence := openFence(t.text[:cut]); fence != "" {
		lead = fence + "\n" + lead
	}
	if len(lead) < cut {
		cut -= len(lead)
		copy(t.text[cut:], lead)
		t.text = t.text[:copy(t.text, t.text[cut:])]
	}
}

// openFence returns the mark of the code fence that is open at the end of text, or "".
func openFence(text []byte) string {
	var open []byte
	for line := range bytes.Lines(text) {
		line = bytes.TrimSpace(line)
		if !bytes.HasPrefix(line, []byte("```")) && !bytes.HasPrefix(line, []byte("~~~")) {
			continue
		}
		info := bytes.TrimLeft(line, string(line[:1]))
		switch mark := line[:len(line)-len(info)]; {
		case open == nil && !bytes.ContainsRune(info, '`'):
			open = mark
		case len(info) == 0 && bytes.HasPrefix(mark, open):
			open = nil
		}
	}
	return string(open)
}

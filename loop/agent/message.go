package agent

import (
	"bytes"
	"strings"
)

// How much of the end of a message is kept, at least: of a model's reply, and
// of a plain output, which is mostly narration and may be a flood.
const keptOfReply, keptOfOutput = 2 << 20, 64 << 10

// message keeps the end of a final message that comes in pieces. What it drops never
// changes the meaning of the rest: a promise inside a code fence or an echoed prompt stays so.
type message struct {
	prompt []byte
	keep   int
	text   []byte
}

func newMessage(prompt string, keep int) *message {
	prompt = strings.TrimSpace(prompt)
	return &message{prompt: []byte(prompt), keep: keep + 2*len(prompt)}
}

func (m *message) String() string { return string(m.text) }

func (m *message) write(p []byte) {
	if m.text = append(m.text, p...); len(m.text) < m.keep+m.keep/2 {
		return
	}
	// Echoes go first, since they can neither hold a claim nor open a fence. One
	// that is still arriving is shorter than what is kept.
	if len(m.prompt) > 0 && bytes.Contains(m.text, m.prompt) {
		m.text = append(m.text[:0], bytes.ReplaceAll(m.text, m.prompt, []byte{'\n'})...)
	}
	cut := len(m.text) - m.keep
	if cut <= 0 {
		return
	}
	// The rest of a line that is cut in two must not pass for a line of its own.
	lead := "> "
	if end := bytes.LastIndexByte(m.text[:cut], '\n'); end > cut/2 {
		cut, lead = end+1, ""
	}
	if fence := openFence(m.text[:cut]); fence != "" {
		lead = fence + "\n" + lead
	}
	if len(lead) < cut {
		cut -= len(lead)
		copy(m.text[cut:], lead)
		m.text = m.text[:copy(m.text, m.text[cut:])]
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

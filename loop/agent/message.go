package agent

import (
	"bytes"
	"strings"
)

const (
	// replyKept is how many bytes, at least, are kept of the end of a model's reply.
	replyKept = 2 << 20
	// plainOutputKept is how many bytes, at least, are kept of the end of a program's plain output. Such output is
	// mostly narration, and may be very long.
	plainOutputKept = 64 << 10
)

// messageBuffer collects an agent's final message, which arrives in pieces. If the message grows too long, the buffer
// drops its start.
//
// A promise does not count as a claim if it is only quoted, in a code fence or in a copy of the prompt. The buffer
// makes sure that dropping text never turns such a quotation into a claim.
type messageBuffer struct {
	prompt []byte
	// keep is about how many bytes at the end of the message are kept when the buffer drops the message's start.
	keep int
	text []byte
}

func newMessageBuffer(prompt string, keep int) *messageBuffer {
	prompt = strings.TrimSpace(prompt)
	return &messageBuffer{prompt: []byte(prompt), keep: keep + 2*len(prompt)}
}

func (m *messageBuffer) String() string { return string(m.text) }

func (m *messageBuffer) reset() { m.text = m.text[:0] }

func (m *messageBuffer) write(p []byte) {
	m.text = append(m.text, p...)
	if len(m.text) >= m.keep+m.keep/2 {
		m.dropStart()
	}
}

// dropStart shortens the text to about m.keep bytes.
func (m *messageBuffer) dropStart() {
	// If the agent has echoed its prompt, each complete copy is removed before the message is shortened. Nothing in
	// such a copy counts as a claim or as a code fence. A copy that is still arriving stays whole, because m.keep
	// exceeds the prompt's length.
	if len(m.prompt) > 0 && bytes.Contains(m.text, m.prompt) {
		m.text = append(m.text[:0], bytes.ReplaceAll(m.text, m.prompt, []byte{'\n'})...)
	}
	cut := len(m.text) - m.keep
	if cut <= 0 {
		return
	}

	// If the start of a line is dropped, "> " is put in its place, so that the rest is not mistaken for a whole line.
	lead := "> "
	if end := bytes.LastIndexByte(m.text[:cut], '\n'); end > cut/2 {
		cut = end + 1
		lead = ""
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

// openFence returns the backticks or tildes of the code fence that is open at the end of text, or "" if none is open.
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

// joinTextBlocks joins the text blocks in the content of a reply. Reasoning and tool calls are left out.
func joinTextBlocks(content jsonValue) string {
	var texts []string
	for block := range content.items() {
		if block.get("type").is("text") {
			texts = append(texts, block.get("text").text())
		}
	}
	return strings.Join(texts, "\n")
}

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

// messageBuffer keeps the end of an agent's final message, which arrives in pieces. A promise is not a claim if it is
// inside a code fence, or inside a copy of the prompt that the agent printed. The buffer drops the start of a long
// message in such a way that a quoted promise does not become a claim.
type messageBuffer struct {
	prompt []byte
	// keep is how many bytes remain when the start of the text is dropped.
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
	// Complete copies of the prompt are removed from the text first, because such a copy can neither hold a claim nor
	// open a code fence. A copy that is still arriving is never cut, because it is shorter than the part of the text
	// that is kept.
	if len(m.prompt) > 0 && bytes.Contains(m.text, m.prompt) {
		m.text = append(m.text[:0], bytes.ReplaceAll(m.text, m.prompt, []byte{'\n'})...)
	}
	cut := len(m.text) - m.keep
	if cut <= 0 {
		return
	}

	// If the cut falls inside a line, "> " is put before the rest of that line, so that the rest cannot pass for a line
	// of its own.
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

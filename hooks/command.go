package hooks

import (
	"slices"
	"strings"
	"unicode"
)

// The slash commands, each written /ralph:NAME.
const (
	commandLoop   = "loop"
	commandCancel = "cancel"
	commandStatus = "status"
	commandResume = "resume"
)

// Copilot's terminal UI replaces a typed command with its skill's text, in this
// frame, before any hook sees it. Expansion has Gemini do the same.
const (
	framePreamble  = "The user explicitly invoked the "
	frameOpen      = `<skill-context name="ralph:`
	frameArguments = "\nARGUMENTS:"
	frameClose     = "\n</skill-context>"
)

// Expansion is a prompt that the prompt hook reads as the named command, for an
// agent that expands commands before it calls hooks.
func Expansion(name, instructions, arguments string) string {
	return frameOpen + name + "\">\n" + instructions + frameArguments + " " + arguments + frameClose
}

// command returns the slash command that a prompt is, if any, and the text after it.
func (d dialect) command(prompt string) (name, arguments string) {
	prompt = strings.TrimSpace(strings.ReplaceAll(prompt, "\r\n", "\n"))
	if strings.HasPrefix(prompt, framePreamble) {
		_, prompt, _ = strings.Cut(prompt, "\n\n")
	}
	if framed, ok := strings.CutPrefix(prompt, frameOpen); ok {
		framed, _, _ = strings.Cut(framed, frameClose)
		name, _, _ = strings.Cut(framed, `"`)
		_, arguments, _ = strings.Cut(framed, frameArguments)
	}
	for _, sigil := range d.sigils {
		if typed, ok := strings.CutPrefix(prompt, sigil); ok {
			name, arguments = cutWord(typed)
		}
	}
	if !slices.Contains([]string{commandLoop, commandCancel, commandStatus, commandResume}, name) {
		return "", ""
	}
	return name, strings.TrimSpace(arguments)
}

// slash is a command as the CLI's user types it.
func (d dialect) slash(name string) string { return d.sigils[0] + name }

// cutWord splits text at its first white space.
func cutWord(text string) (word, rest string) {
	if end := strings.IndexFunc(text, unicode.IsSpace); end >= 0 {
		return text[:end], text[end:]
	}
	return text, ""
}

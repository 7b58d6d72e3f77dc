package hooks

import (
	"slices"
	"strings"
	"unicode"
)

// These are the names of ralph's slash commands. In most CLIs, a user types a command as /ralph:NAME.
const (
	commandLoop   = "loop"
	commandCancel = "cancel"
	commandStatus = "status"
	commandResume = "resume"
)

// These strings mark a prompt as the expansion of one of ralph's slash commands. Copilot's terminal UI replaces a typed
// command with the command's instructions, and wraps those in these strings. Hooks see only the result. [Expansion]
// makes Gemini CLI produce the same form.
const (
	framePreamble  = "The user explicitly invoked the "
	frameOpen      = `<skill-context name="ralph:`
	frameArguments = "\nARGUMENTS:"
	frameClose     = "\n</skill-context>"
)

// Expansion returns the prompt text into which the named slash command should expand. Some agent CLIs replace a slash
// command with such text before any hook runs. ralph's prompt hook can still recognise the command in this text.
func Expansion(name, instructions, arguments string) string {
	return frameOpen + name + "\">\n" + instructions + frameArguments + " " + arguments + frameClose
}

// command returns the name and the arguments of the slash command in a prompt. Both are empty for any other prompt.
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
	for _, prefix := range d.commandPrefixes {
		if typed, ok := strings.CutPrefix(prompt, prefix); ok {
			name, arguments = cutWord(typed)
		}
	}
	if !slices.Contains([]string{commandLoop, commandCancel, commandStatus, commandResume}, name) {
		return "", ""
	}
	return name, strings.TrimSpace(arguments)
}

// asTyped returns the named command in the form in which a user of the CLI types it.
func (d dialect) asTyped(name string) string { return d.commandPrefixes[0] + name }

// cutWord splits text at its first white space.
func cutWord(text string) (word, rest string) {
	if end := strings.IndexFunc(text, unicode.IsSpace); end >= 0 {
		return text[:end], text[end:]
	}
	return text, ""
}

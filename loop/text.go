package loop

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
)

// MaxMessage is the number of bytes to which an agent's message is shortened for the journal.
const MaxMessage = 4000

// MaxQuestion is the number of bytes to which an agent's question is shortened.
const MaxQuestion = 1000

const maxHeadline = 120

// Excerpt shortens a text that is longer than `limit` bytes, and returns any other text unchanged. It keeps `limit`
// bytes from the start and the end together, and adds a line between them that says how much was left out.
func Excerpt(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return Elide(text[:limit/2], int64(len(text)-limit), text[len(text)-(limit-limit/2):])
}

// Elide joins the start and the end of a text, with a line between them which says that `cut` bytes were left out.
func Elide(head string, cut int64, tail string) string {
	return strings.ToValidUTF8(fmt.Sprintf("%s\n… %d bytes left out …\n%s", head, cut, tail), "")
}

// Headline returns the first line of text that is not blank. It shortens a long line, and removes control characters
// and any leading "#" or "-".
func Headline(text string) string {
	for line := range strings.Lines(text) {
		words := strings.FieldsFunc(line[:min(len(line), 8*maxHeadline)], func(r rune) bool {
			return unicode.IsSpace(r) || unicode.IsControl(r)
		})
		line = strings.TrimLeft(strings.Join(words, " "), "#- ")
		if runes := []rune(line); len(runes) > maxHeadline {
			return string(runes[:maxHeadline-1]) + "…"
		} else if line != "" {
			return string(runes)
		}
	}
	return ""
}

// Abbreviate joins names with commas. If there are more than five, it gives the first five and the number of the rest.
func Abbreviate(names []string) string {
	const few = 5
	if len(names) <= few {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
}

// Plural returns a number followed by a noun, with an "s" added unless the number is 1. Examples are "1 task" and "2
// tasks".
func Plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Duration formats d in the short form that a person would type, such as "12h" for "12h0m0s".
func Duration(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

// Account returns an agent's final message as the journal keeps it. It removes ralph's tags and any repeat of the
// prompt, and shortens a long message.
func Account(message, prompt string) string {
	message = WithoutEcho(message, prompt)
	for _, tag := range []string{"lesson", "assumed", "blocked", "promise"} {
		message = withoutTag(message, tag)
	}
	return Excerpt(message, MaxMessage)
}

// question returns the last line of an agent's message that asks a question, or "" if there is none.
func question(account string) string {
	for _, line := range slices.Backward(ownLines(account, "")) {
		line = strings.Trim(line, decoration)
		if strings.HasSuffix(line, "?") || strings.HasSuffix(line, "？") || strings.Contains(line, "? ") {
			return Excerpt(line, MaxQuestion)
		}
	}
	return ""
}

// WithoutEcho returns an agent's message without any copy of the agent's whole prompt. Each such copy is replaced by a
// line break.
func WithoutEcho(message, prompt string) string {
	prompt = strings.TrimSpace(prompt)
	if prompt == "" {
		return message
	}
	return strings.ReplaceAll(message, prompt, "\n")
}

package loop

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
)

// MaxMessage is the most bytes of an agent's message that one event keeps.
const MaxMessage = 4000

// MaxQuestion is the most bytes of an agent's question that ralph keeps.
const MaxQuestion = 1000

const maxHeadline = 120

// Excerpt returns text, or its head and tail if it is longer than limit bytes.
func Excerpt(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return Elide(text[:limit/2], int64(len(text)-limit), text[len(text)-(limit-limit/2):])
}

// Elide joins the head and tail of a text, and says how many bytes lay between them.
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

// Plural gives "1 task" or "2 tasks".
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

// WithoutEcho returns an agent's message with a line break in place of each repeat of its prompt.
func WithoutEcho(message, prompt string) string {
	prompt = strings.TrimSpace(prompt)
	if prompt == "" {
		return message
	}
	return strings.ReplaceAll(message, prompt, "\n")
}

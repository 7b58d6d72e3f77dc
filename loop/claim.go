package loop

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Promise is the text with which an agent claims its task.
type Promise struct {
	Text string `json:"text"`
	// Bare also accepts a message whose last sentence is Text in any case, with no tag.
	Bare bool `json:"bare,omitempty"`
}

// Tag is the promise as an agent writes it.
func (p Promise) Tag() string { return "<promise>" + p.Text + "</promise>" }

// ClaimedIn reports whether message, an agent's final one, makes the claim.
// What it repeats from prompt is not its own word.
func (p Promise) ClaimedIn(message, prompt string) bool {
	lines := ownLines(message, prompt)
	want := strings.Join(strings.Fields(p.Text), " ")
	for _, text := range standing(lines, "promise") {
		if text == want {
			return true
		}
	}
	return p.Bare && len(lines) > 0 && strings.EqualFold(lastSentence(lines[len(lines)-1]), want)
}

// ReadCritique reads a critic's final message. Only a clear approval approves.
func ReadCritique(message, prompt string) Critique {
	lines := ownLines(message, prompt)
	text := strings.Join(lines, "\n")
	reasons := Excerpt(withoutTag(text, "verdict"), MaxMessage)
	if strings.Contains(strings.ToUpper(text), "<VERDICT>REJECTED") {
		return Critique{Reasons: reasons}
	}
	// A critic may go on after its verdict on the same line, or put a label before it.
	for i, line := range lines {
		line = strings.TrimPrefix(strings.TrimLeft(line, decoration), "Verdict:")
		lines[i] = strings.Replace(line, "</verdict>", "</verdict>.", 1)
	}
	verdicts := standing(lines, "verdict")
	if len(verdicts) == 0 {
		return Critique{Reasons: strings.TrimSpace("The critic gave no verdict. " + reasons)}
	}
	for _, verdict := range verdicts {
		if !strings.EqualFold(verdict, "APPROVED") {
			return Critique{Reasons: reasons}
		}
	}
	return Critique{Approved: true, Reasons: reasons}
}

// decoration is Markdown that may surround a sentence without being part of it.
const decoration = " \t*_#"

// ownLines returns the lines of message that are not blank, code, a quotation or an echo of prompt.
func ownLines(message, prompt string) []string {
	if prompt = strings.TrimSpace(prompt); prompt != "" {
		message = strings.ReplaceAll(message, prompt, "\n")
	}
	var lines []string
	fence := ""
	for line := range strings.Lines(message) {
		line = strings.TrimSpace(line)
		mark := fenceMark(line)
		switch {
		case fence != "":
			if mark == line && strings.HasPrefix(mark, fence) {
				fence = ""
			}
		case mark != "":
			fence = mark
		case line != "" && !strings.HasPrefix(line, ">"):
			lines = append(lines, line)
		}
	}
	return lines
}

// fenceMark returns the backticks or tildes with which line opens or closes a code fence.
func fenceMark(line string) string {
	for _, char := range []string{"`", "~"} {
		rest := strings.TrimLeft(line, char)
		if mark := line[:len(line)-len(rest)]; len(mark) >= 3 && !strings.Contains(rest, "`") {
			return mark
		}
	}
	return ""
}

// standing returns the text of each <name> tag that is a sentence or a line of its own.
func standing(lines []string, name string) []string {
	var texts []string
	rest := "\n" + strings.Join(lines, "\n") + "\n"
	for {
		before, inside, found := strings.Cut(rest, "<"+name+">")
		text, after, closed := strings.Cut(inside, "</"+name+">")
		if !found || !closed {
			return texts
		}
		if endsSentence(before) && startsSentence(after) {
			texts = append(texts, strings.Join(strings.Fields(text), " "))
		}
		rest = after
	}
}

func endsSentence(before string) bool {
	before = strings.TrimRight(before, decoration)
	if strings.HasSuffix(before, "e.g.") || strings.HasSuffix(before, "i.e.") {
		return false
	}
	last, _ := utf8.DecodeLastRuneInString(before)
	return strings.ContainsRune("\n.!?。！", last)
}

func startsSentence(after string) bool {
	first, _ := utf8.DecodeRuneInString(strings.TrimLeft(after, decoration))
	return strings.ContainsRune("\n.!。！", first)
}

func lastSentence(line string) string {
	line = strings.TrimRightFunc(line, func(r rune) bool { return strings.ContainsRune(".!*_", r) || unicode.IsSpace(r) })
	return strings.Trim(line[strings.LastIndexAny(line, ".!?")+1:], decoration)
}

// withoutTag removes every <name>…</name> from text.
func withoutTag(text, name string) string {
	var kept strings.Builder
	for {
		before, inside, found := strings.Cut(text, "<"+name+">")
		_, after, closed := strings.Cut(inside, "</"+name+">")
		if !found || !closed {
			return strings.TrimSpace(kept.String() + text)
		}
		kept.WriteString(before)
		text = after
	}
}
